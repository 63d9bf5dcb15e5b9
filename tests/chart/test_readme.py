"""The chart's README and version are generated. tests/model/test_settings.py fails while either is out of date."""

import shutil

import pytest

from webhook import __version__
from webhook.chart.files import chart_files
from webhook.chart.readme import write_readme
from webhook.sandbox.bundled import CHART


def rows_of(values):
    return write_readme(values).partition("|---|---|---|\n")[2].splitlines()


def test_each_value_has_a_row_with_the_comment_directly_above_it():
    values = """\
# This describes no key.

# The image.
image:
  # One line,
  # and another.
  tag: ""
  ports: [1, 2]
nodeSelector:
  kubernetes.io/os: linux
affinity: {}
"""
    assert rows_of(values) == [
        "| **`image`** | | The image. |",
        '| `image.tag` | `""` | One line, and another. |',
        "| `image.ports` | `[1, 2]` |  |",
        r'| `nodeSelector.kubernetes\.io/os` | `"linux"` |  |',
        "| `affinity` | `{}` |  |",
    ]


def test_text_is_not_read_as_markup():
    assert rows_of("# <name>, * or `<a|b>`\nkey: '*|'\n") == [r'| `key` | `"*\|"` | \<name>, \* or `<a\|b>` |']


@pytest.mark.parametrize(
    ("edited", "old", "new", "stale"),
    [
        ("values.yaml", "replicas: 2", "replicas: 3", "README.md"),
        ("values.yaml", "Every replica answers", "Each replica answers", "README.md"),
        ("README.md", "`replicas`", "`copies`", "README.md"),
        ("Chart.yaml", f"\nversion: {__version__}", "\nversion: 0.0.1", "Chart.yaml"),
        ("Chart.yaml", f"appVersion: {__version__}", "appVersion: 0.0.1", "Chart.yaml"),
    ],
)
def test_an_edit_by_hand_makes_the_chart_stale(tmp_path, edited, old, new, stale):
    chart = shutil.copytree(CHART, tmp_path / "chart")
    (chart / edited).write_text((chart / edited).read_text().replace(old, new))
    assert [file.name for file, content in chart_files(chart).items() if file.read_text() != content] == [stale]

"""Makes the copy of the chart that is released. The chart in the source tree is never changed."""

import json
import shutil
from pathlib import Path

import yaml

from webhook import __version__
from webhook.chart.files import chart_files
from webhook.sandbox.bundled import CHART


def copy_with_image(folder: Path, repository: str, digest: str) -> Path:
    """The digest goes in `image.tag`. In `image.digest`, it would silently win over a tag that a user sets."""
    chart = shutil.copytree(CHART, folder / CHART.name)
    values = chart / "values.yaml"
    text = _set_image_value(values.read_text(), "repository", repository)
    values.write_text(_set_image_value(text, "tag", f"{__version__}@{digest}"))
    for file, content in chart_files(chart).items():
        file.write_text(content)
    return chart


def _set_image_value(values: str, name: str, value: str) -> str:
    """Replace only that value's text, so that `helm show values` still has the comments."""
    node = yaml.compose(values, yaml.SafeLoader)
    for step in ("image", name):
        assert node
        node = next(child for key, child in node.value if key.value == step)
    assert node
    return values[: node.start_mark.index] + json.dumps(value) + values[node.end_mark.index :]

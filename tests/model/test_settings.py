import pytest
import yaml

from webhook.chart.files import chart_files
from webhook.config.settings import SETTINGS, load_settings
from webhook.model.finding import Invalid
from webhook.sandbox.bundled import CHART


def test_the_defaults_are_the_charts():
    charts = load_settings(yaml.safe_load((CHART / "values.yaml").read_text()))
    assert [setting.path for setting in SETTINGS if charts[setting] != setting.default] == []


def test_the_chart_follows_the_tables():
    stale = [file.name for file, content in chart_files().items() if file.read_text() != content]
    assert stale == [], "run `python -m webhook.chart`"


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"defaults": {"scheduler": "slurm"}}, r'defaults.scheduler: "slurm" is not a supported value. Use "volcano"'),
        ({"volcano": {"hierarchicalQueues": "yes"}}, 'volcano.hierarchicalQueues: must be true, false or "auto"'),
        ({"volcano": []}, "volcano: must be a map"),
        ({"kinds": {"job": "off"}}, "kinds.job: must be true or false"),
    ],
)
def test_a_wrong_value_is_named(values, message):
    with pytest.raises(Invalid, match=message):
        load_settings(values)

import pytest
import yaml
from msgspec.structs import asdict

from webhook.chart import chart_files
from webhook.config.settings import SETTINGS, load_settings
from webhook.model.finding import Invalid
from webhook.sandbox.bundled import CHART


def test_the_defaults_are_the_charts():
    ours, charts = load_settings({}), load_settings(yaml.safe_load((CHART / "values.yaml").read_text()))
    assert asdict(ours) | {"values": None} == asdict(charts) | {"values": None}
    assert [ours[each] for each in SETTINGS] == [charts[each] for each in SETTINGS]


def test_the_chart_follows_the_tables():
    stale = [file.name for file, content in chart_files().items() if file.read_text() != content]
    assert stale == [], "run `python -m webhook.chart`"


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"defaults": {"scheduler": "slurm"}}, r'defaults.scheduler: must be "volcano".* but is "slurm"'),
        ({"volcano": {"hierarchicalQueues": "yes"}}, 'volcano.hierarchicalQueues: must be true, false or "auto"'),
        ({"volcano": []}, "volcano: must be a map"),
        ({"kinds": {"job": "off"}}, "kinds.job: must be true or false"),
    ],
)
def test_a_wrong_value_is_named(values, message):
    with pytest.raises(Invalid, match=message):
        load_settings(values)

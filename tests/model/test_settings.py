import pytest
import yaml

from webhook.model.finding import Invalid
from webhook.model.settings import Settings
from webhook.sandbox.bundled import CHART


def test_the_defaults_are_the_charts():
    assert Settings.from_values({}) == Settings.from_values(yaml.safe_load((CHART / "values.yaml").read_text()))


def test_a_wrong_value_is_named():
    with pytest.raises(Invalid, match=r'defaults.scheduler: must be "volcano".* but is "slurm"'):
        Settings.from_values({"defaults": {"scheduler": "slurm"}})

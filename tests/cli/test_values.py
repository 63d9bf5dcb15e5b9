import pytest

from webhook.cli.failure import Failure
from webhook.cli.values import read_values
from webhook.policy.defaults import SCHEDULER
from webhook.sandbox.bundled import CHART


def read(folder, text):
    (folder / "values.yaml").write_text(text)
    return read_values(str(folder / "values.yaml"))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("defaults: {schedular: kai}", 'no value "defaults.schedular". Did you mean "scheduler"?'),
        ("default: {scheduler: kai}", 'no value "default". Did you mean "defaults"?'),
        ("imagePullSecrets: [{nmae: a}]", 'no value "imagePullSecrets[0].nmae". Did you mean "name"?'),
        ("tls: {provided: {zzz: 1}}\nreplica: 2", '. The chart has no value "replica". Did you mean "replicas"?'),
    ],
)
def test_a_key_that_the_chart_lacks_is_refused_with_the_nearest_name(tmp_path, text, said):
    with pytest.raises(Failure) as failure:
        read(tmp_path, text)
    assert said in str(failure.value)


@pytest.mark.parametrize(
    "text",
    ["podLabels: {any: a}", "global: {any: a}", "resources: {limits: {cpu: 1}}", "USER-SUPPLIED VALUES:"],
)
def test_free_maps_and_the_heading_of_helm_get_values_are_accepted(tmp_path, text):
    assert read(tmp_path, f"{text}\ndefaults: {{scheduler: kai}}")[1][SCHEDULER] == "kai"


def test_the_charts_own_values_are_accepted():
    assert read_values(str(CHART / "values.yaml"))[1][SCHEDULER] == "volcano"

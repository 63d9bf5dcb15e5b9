import pytest

from tests.core import SETTINGS, admitted, cache_of, codes
from tests.manifests import job, namespace
from webhook.model import keys
from webhook.model.record import record_of
from webhook.offline.files import Manifest
from webhook.offline.report import reports_for

TYPO = {keys.PREFIX + "qeue": "a"}


def test_a_warning_is_hidden_by_the_workloads_list_or_its_namespaces():
    hiding = {keys.IGNORE_WARNINGS: "TpuSplit, unknownkey"}
    assert codes(admitted(job(labels=TYPO)).warnings) == ["UnknownKey"]
    for result in (admitted(job(labels=TYPO, annotations=hiding)), admitted(job(labels=TYPO), namespace(None, hiding))):
        assert (result.warnings, record_of(result.obj).warned) == ([], False)


@pytest.mark.parametrize("mode", ["warn", "audit"])
def test_a_refusal_is_not_hidden_where_the_mode_makes_it_a_warning(mode):
    obj = job(labels={keys.QUEUE: "missing"}, annotations={keys.IGNORE_WARNINGS: "QueueNotFound"})
    assert "QueueNotFound" in codes(admitted(obj, namespace({keys.MODE: mode})).warnings)


def test_an_unknown_code_gets_the_nearest():
    (finding,) = admitted(job(annotations={keys.IGNORE_WARNINGS: "MixedPrio"})).warnings
    assert finding.fix == 'Did you mean "MixedPriority"?'


@pytest.mark.parametrize("name", ["max-runtime", "walltime", "timeout", "timelimit"])
def test_another_tools_name_for_a_time_limit_leads_to_ours(name):
    (finding,) = admitted(job(labels={keys.PREFIX + name: "1h"})).warnings
    assert finding.fix == f"Did you mean {keys.TIME_LIMIT}?"


def test_the_warnings_that_only_check_gives_are_hidden_too():
    def warn(obj, *state):
        (report,) = reports_for([Manifest("input", 1, obj)], "ml", cache_of(*state), SETTINGS, None)
        return codes(report.result.warnings)

    hiding = {keys.IGNORE_WARNINGS: "MisspeltField"}
    assert warn(job(backofLimit=1)) == ["MisspeltField"]
    assert warn(job(backofLimit=1, annotations=hiding)) == warn(job(backofLimit=1), namespace(None, hiding)) == []

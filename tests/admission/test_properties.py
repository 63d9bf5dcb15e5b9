"""What holds for every workload, under every scheduler."""

from copy import deepcopy

import jsonpatch
import orjson
from hypothesis import given
from hypothesis import strategies as st

from tests.core import SETTINGS, admitted, cache_of, check
from tests.kai import kai_queue
from tests.manifests import hived_config, limit_range, namespace, priority_class, runtime, trainjob, volcano_job
from tests.strategies import WORKLOADS, jobsets
from webhook.admission.decide import decide
from webhook.admission.restore import restore_edits
from webhook.model import keys
from webhook.model.kinds import kind_of
from webhook.model.tree import patch_between
from webhook.schedulers import SCHEDULER_NAMES


@st.composite
def clusters(draw):
    labels = {keys.SCHEDULER: draw(st.sampled_from(SCHEDULER_NAMES))}
    labels |= {keys.PRIORITY_CLASS: "low"} if draw(st.booleans()) else {}
    ranges = [limit_range(defaultRequest={"cpu": "100m"})] * draw(st.booleans())
    queues = [hived_config(nodes=99), kai_queue()]
    return [namespace(labels), priority_class("low", 1), priority_class("high", 2), *queues, *ranges]


def unshared(obj):
    return orjson.loads(orjson.dumps(obj))


@given(WORKLOADS, clusters())
def test_the_patch_applied_gives_the_object(workload, state):
    given = deepcopy(workload)
    wanted = decide(kind_of(workload), workload, cache_of(*state), SETTINGS).to_store(workload)
    assert keys.ADMITTED in wanted["metadata"]["labels"]
    assert jsonpatch.apply_patch(unshared(workload), patch_between(workload, wanted)) == wanted
    assert workload == given


@given(WORKLOADS, clusters())
def test_a_second_pass_changes_nothing(workload, state):
    first = admitted(workload, *state)
    second = admitted(first.obj, *state)
    assert (second.obj, second.pod_groups, second.pods) == (first.obj, first.pod_groups, first.pods)


@given(jobsets(), clusters())
def test_a_jobset_only_gains_fields_and_none_in_a_container(workload, state):
    for operation in patch_between(workload, admitted(workload, *state).obj):
        assert "ontainers/" not in operation["path"]
        assert operation["op"] == "add" or operation["path"].endswith("/schedulerName")


@given(WORKLOADS, clusters())
def test_the_original_file_restores_to_what_is_stored(workload, state):
    old = admitted(workload, *state).obj
    assert restore_edits(kind_of(workload), workload, old, cache_of(*state), SETTINGS) == old
    assert restore_edits(kind_of(workload), old, old, cache_of(*state), SETTINGS) == old


@given(WORKLOADS | st.sampled_from([trainjob(numNodes=2), volcano_job()]), clusters(), st.data())
def test_a_value_of_the_wrong_type_anywhere_gets_an_answer(workload, state, data):
    broken = unshared(data.draw(st.sampled_from([workload, check(workload, runtime(), *state).obj])))
    holder, key = data.draw(
        st.sampled_from([place for place in places(broken) if place[1] not in ("apiVersion", "kind")])
    )
    holder[key] = data.draw(st.sampled_from([None, True, -1, 1.5, "", "x", [], [None], ["x"], [{}], {}, {"x": []}]))
    result = check(broken, runtime(), *state)
    assert all(error.field and error.message for error in result.errors)
    assert result.obj["kind"] == workload["kind"]


def places(node):
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        yield from places(value) if isinstance(value, dict | list) else ()

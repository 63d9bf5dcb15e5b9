"""A crash of one twin ends as a crash of the whole container would, whatever the stopped twin's exit code is."""

from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.core import admitted, codes, stored
from tests.manifests import child_job, job, jobset, role, tpu7x
from webhook.model import keys
from webhook.model.record import Split
from webhook.model.tree import annotations_of, dig, put
from webhook.tpu.failure_rules import adapt_rules, copy_rules, recover_rules
from webhook.tpu.twin import RULES

SPLIT = Split("main", "main-2")
STOPPED = (137, 143)
CRASHES = (1, 2, 42, 99, *STOPPED)  # No generated rule lists 99.
CONDITIONS = ("DisruptionTarget", "ConfigIssue")
CONDITION_SETS = ((), *zip(CONDITIONS), CONDITIONS)
ALWAYS = {keys.PARALLEL_CONTAINERS: "always"}
NEVER = {keys.PARALLEL_CONTAINERS: "never"}


def on_exit(action, operator, values, container=None):
    named = {"containerName": container} if container else {}
    return {"action": action, "onExitCodes": {**named, "operator": operator, "values": sorted(values)}}


def on_condition(action, name="DisruptionTarget"):
    return {"action": action, "onPodConditions": [{"type": name, "status": "True"}]}


def action_for(rules, exit_codes, conditions):
    """What the Job controller does with a failed pod."""
    for rule in rules:
        if requirement := rule.get("onExitCodes"):
            seen = [
                code for name, code in exit_codes.items() if code and requirement.get("containerName", name) == name
            ]
            if any((code in requirement["values"]) == (requirement["operator"] == "In") for code in seen):
                return rule["action"]
        elif rule["onPodConditions"][0]["type"] in conditions:
            return rule["action"]
    return "Count"


def differences(rules, split_rules, crashes=CRASHES, conditions=CONDITION_SETS):
    return [
        (crashed, crash, stop, present)
        for (crashed, other), crash, stop, present in product((SPLIT, SPLIT[::-1]), crashes, STOPPED, conditions)
        if action_for(split_rules, {crashed: crash, other: stop}, present)
        != action_for(rules, {"main": crash}, present)
    ]


def with_rules(rules, **fields):
    return job(pod=tpu7x(), podFailurePolicy={"rules": rules}, **fields)


def is_split(obj):
    return len(obj["spec"]["template"]["spec"]["containers"]) == 2


ACTIONS = st.sampled_from(["FailJob", "Ignore", "Count"])
VALUES = st.lists(st.sampled_from([(1,), (2,), (42,), (137,), (143,), STOPPED]), min_size=1, max_size=3).map(
    lambda groups: {code for group in groups for code in group}
)
POLICIES = st.lists(
    st.builds(on_exit, ACTIONS, st.sampled_from(["In", "NotIn"]), VALUES, st.sampled_from([None, "main"]))
    | st.builds(on_condition, ACTIONS, st.sampled_from(CONDITIONS)),
    min_size=1,
    max_size=4,
)


@given(POLICIES)
@settings(max_examples=500)
def test_rules_that_are_called_exact_treat_every_crash_as_one_container_would(rules):
    adapted, is_exact = adapt_rules(rules, SPLIT)
    assert not (is_exact and differences(rules, adapted))
    # Even otherwise, only a pod condition or a crash that looks like being stopped can end differently.
    assert differences(rules, adapted, set(CRASHES) - set(STOPPED), [()]) == []


@given(POLICIES)
@settings(max_examples=500)
def test_the_users_rules_are_recovered_from_both_stored_forms(rules):
    assert recover_rules(adapt_rules(rules, SPLIT).rules, SPLIT) == rules
    assert recover_rules(copy_rules(rules, SPLIT), SPLIT) == rules


@given(POLICIES)
def test_auto_never_changes_how_a_crash_ends_and_a_copy_can_opt_out(rules):
    first = admitted(with_rules(rules)).obj
    assert differences(rules, dig(first, *RULES)) == [] if is_split(first) else dig(first, *RULES) == rules
    assert admitted(first).obj == first
    assert dig(admitted(put(first, ("metadata", "labels", keys.PARALLEL_CONTAINERS), "never")).obj, *RULES) == rules


ADAPTED = {
    "fail unless 42": [on_exit("FailJob", "NotIn", [42], "main")],
    "retry signals": [on_exit("Ignore", "In", STOPPED)],
    "retry disruptions first": [on_condition("Ignore"), on_exit("FailJob", "NotIn", [42])],
    "retry signals and disruptions": [
        on_exit("Ignore", "In", STOPPED),
        on_exit("FailJob", "In", [42]),
        on_condition("Ignore"),
    ],
    "fail on anything": [on_exit("FailJob", "NotIn", [0])],
}
AMBIGUOUS = {
    "fail when out of memory": [on_exit("FailJob", "In", [137])],
    "retry only SIGTERM": [on_exit("Ignore", "In", [143])],
    "a condition that comes too late": [on_exit("FailJob", "NotIn", [42]), on_condition("Ignore")],
}


@pytest.mark.parametrize("rules", ADAPTED.values(), ids=ADAPTED)
def test_usual_policies_are_still_split(rules):
    result = admitted(with_rules(rules)).obj
    assert is_split(result)
    assert differences(rules, dig(result, *RULES)) == []


@pytest.mark.parametrize("rules", AMBIGUOUS.values(), ids=AMBIGUOUS)
def test_a_policy_that_no_rules_can_keep_is_split_only_on_demand(rules):
    result = admitted(with_rules(rules))
    assert (is_split(result.obj), codes(result.warnings)) == (False, ["TpuNotSplit"])
    assert "podFailurePolicy" in result.warnings[0].message
    assert is_split(admitted(with_rules(rules, labels=ALWAYS)).obj)


def test_a_jobset_that_was_admitted_with_a_split_keeps_it_when_no_more_rules_fit():
    rules = [*(on_exit("FailJob", "In", [code], "main") for code in range(1, 10)), on_exit("Ignore", "In", STOPPED)]
    workload = jobset(role("slice", pod=tpu7x(), podFailurePolicy={"rules": rules}))
    assert "21 rules" in admitted(workload).warnings[0].message

    earlier = stored(jobset(role("slice", pod=tpu7x())))
    owner = put(earlier, ("spec", "replicatedJobs", 0, "template", *RULES), rules)
    child = admitted(child_job(owner, "slice"), owner).obj
    assert (is_split(child), dig(child, *RULES)) == (True, copy_rules(rules, SPLIT))


@pytest.mark.parametrize(
    ("restart_policy", "limit", "expected"),
    [
        ("OnFailure", 3, 6),
        ("OnFailure", None, 12),
        ("OnFailure", 0, 0),
        ("OnFailure", 2**31 - 1, 2**31 - 1),
        ("Never", 3, 3),
    ],
)
def test_twins_that_restart_in_place_get_twice_the_backoff_limit(restart_policy, limit, expected):
    result = admitted(job(pod=put(tpu7x(), ("spec", "restartPolicy"), restart_policy), backoffLimit=limit))
    assert (result.obj["spec"]["backoffLimit"], codes(result.warnings)) == (expected, ["TpuSplit"])
    assert admitted(result.obj).obj == result.obj


@pytest.mark.parametrize(("in_the_copy", "expected"), [(6, 3), (10, 10)])
def test_a_copy_that_opts_out_gets_its_own_backoff_limit(in_the_copy, expected):
    first = admitted(job(pod=put(tpu7x(), ("spec", "restartPolicy"), "OnFailure"), backoffLimit=3)).obj
    copy = put(
        put(first, ("spec", "backoffLimit"), in_the_copy), ("metadata", "labels"), first["metadata"]["labels"] | NEVER
    )
    result = admitted(copy).obj
    assert (result["spec"]["backoffLimit"], is_split(result)) == (expected, False)
    assert keys.OWN_BACKOFF_LIMIT not in annotations_of(result)

"""A Job, apart from its pod template (Kubernetes' `pkg/apis/batch/validation`)."""

import re
from collections.abc import Iterator
from itertools import pairwise

from webhook.model import codes
from webhook.model.finding import quoted
from webhook.model.shape import Fault, fields, flag, list_of, one_of, text, under, with_rule
from webhook.model.tree import Json, dig, labels_of
from webhook.validation.names import LABEL_KEY, METADATA
from webhook.validation.rules import correction, number
from webhook.workloads.kinds.job import MOST_FAILURE_RULES
from webhook.workloads.template import containers_of
from webhook.workloads.workload import Additions

_MOST_INDEXED_PODS = 100_000
_INTERVAL = re.compile(r"\+?([0-9]{1,18})(?:-\+?([0-9]{1,18}))?")
_GENERATED_LABELS = {prefix + key for prefix in ("", "batch.kubernetes.io/") for key in ("controller-uid", "job-name")}


def _exit_codes(requirement: Json) -> Iterator[Fault]:
    values = requirement.get("values") or ()
    if requirement.get("operator") == "In" and 0 in values:
        yield Fault(("values",), 'exit code 0 is not a failure, so "In" cannot list it.', "Remove the 0.")
    if any(earlier >= later for earlier, later in pairwise(values)):
        yield Fault(("values",), "the exit codes are not in increasing order.", "Sort them, and list each once.")
    if len(values) > 255:
        yield Fault(("values",), f"{len(values)} exit codes are too many.", 'List at most 255, or use "NotIn".')


def _one_trigger(rule: Json) -> Iterator[Fault]:
    codes, conditions = rule.get("onExitCodes") is not None, bool(rule.get("onPodConditions"))
    if codes and conditions:
        yield Fault((), "a rule cannot have both onExitCodes and onPodConditions.", "Split it into two rules.")
    elif not codes and not conditions:
        yield Fault((), "the rule does not say when it applies.", "Add onExitCodes or onPodConditions.")


_COUNT = number(0)
_FAILURE_RULE = with_rule(
    fields(
        "action",
        action=one_of("FailJob", "FailIndex", "Ignore", "Count"),
        onExitCodes=with_rule(
            fields(
                "operator",
                "values",
                containerName=text,
                operator=one_of("In", "NotIn"),
                values=list_of(number(-(2**31), 2**31 - 1)),
            ),
            _exit_codes,
        ),
        onPodConditions=list_of(fields("type", type=LABEL_KEY, status=one_of("True", "False", "Unknown"))),
    ),
    _one_trigger,
)
_SPEC = fields(
    completionMode=one_of("Indexed", "NonIndexed"),
    activeDeadlineSeconds=_COUNT,
    backoffLimit=_COUNT,
    backoffLimitPerIndex=_COUNT,
    maxFailedIndexes=_COUNT,
    ttlSecondsAfterFinished=_COUNT,
    podReplacementPolicy=one_of("Failed", "TerminatingOrFailed"),
    podFailurePolicy=fields(rules=list_of(_FAILURE_RULE)),
    successPolicy=fields("rules", rules=list_of(fields(succeededIndexes=text, succeededCount=_COUNT))),
    manualSelector=flag,
    selector=fields(matchLabels=fields()),
)
JOB = fields(metadata=METADATA, spec=_SPEC)


def contradictions(spec: Json, additions: Additions) -> Iterator[Fault]:
    """The faults between the fields of a Job's spec, whose types have been confirmed."""
    mode = spec.get("completionMode") or additions.completion_mode
    if mode == "Indexed":
        yield from _check_indexed(spec)
    elif mode == "NonIndexed":
        for key in ("backoffLimitPerIndex", "maxFailedIndexes", "successPolicy"):
            if spec.get(key) is not None:
                yield Fault((key,), f"{key} needs an Indexed Job.", 'Set completionMode to "Indexed", or remove it.')
    yield from _restart_policy(spec, additions.restart_policy)
    if spec.get("podFailurePolicy") is not None:
        yield from _failure_policy(spec)
    if spec.get("manualSelector"):
        if spec.get("selector") is None:
            yield Fault(("manualSelector",), "manualSelector needs a selector.", "Remove it, or add a selector.")
    elif "selector" in spec and (dig(spec, "selector", "matchLabels") or {}).keys() - _GENERATED_LABELS:
        yield Fault(("selector",), "Kubernetes generates a Job's selector itself.", "Remove the selector.")


def find_copied_selector(job: Json) -> Iterator[Fault]:
    """Kubernetes writes a Job's own UID and name into its selector and its pods' labels. A copy has another Job's."""
    spec = job["spec"]
    if spec.get("manualSelector") or not (selected := dig(spec, "selector", "matchLabels")):
        return
    own = {"controller-uid": dig(job, "metadata", "uid"), "job-name": dig(job, "metadata", "name")}
    for key, value in (*selected.items(), *labels_of(spec["template"]).items()):
        if key in _GENERATED_LABELS and value != own[key.rpartition("/")[2]]:
            fix = "Remove the selector, and the labels controller-uid and job-name from the pod template."
            yield Fault(("selector",), "this selector was generated for another Job.", fix)
            return


def _restart_policy(spec: Json, default: str) -> Iterator[Fault]:
    given = spec["template"]["spec"].get("restartPolicy")
    policy = given or default
    has_rules = spec.get("podFailurePolicy") is not None
    if policy == "Never" or (policy == "OnFailure" and not has_rules):
        return
    problem = f"no Job can be made with {quoted(policy)}{'' if given else ', which is the default,'}"
    problem = f"{problem} and a podFailurePolicy." if has_rules else f"{problem.removesuffix(',')}."
    fix = 'Use "Never".' if has_rules else 'Use "Never" or "OnFailure".'
    yield Fault(("template", "spec", "restartPolicy"), problem, fix, codes.UNUSABLE_RESTART_POLICY)


def _failure_policy(spec: Json) -> Iterator[Fault]:
    rules = spec["podFailurePolicy"].get("rules") or ()
    if len(rules) > MOST_FAILURE_RULES:
        problem = f"no Job can be made with {len(rules)} rules."
        yield Fault(
            ("podFailurePolicy", "rules"), problem, f"Use at most {MOST_FAILURE_RULES}.", codes.TOO_MANY_FAILURE_RULES
        )
    if spec.get("podReplacementPolicy") == "TerminatingOrFailed":
        problem = '"TerminatingOrFailed" cannot be used with a podFailurePolicy.'
        yield Fault(("podReplacementPolicy",), problem, 'Use "Failed".')
    containers = {container["name"] for _, _, container in containers_of(spec["template"])}
    for index, rule in enumerate(rules):
        at = ("podFailurePolicy", "rules", index)
        if rule.get("action") == "FailIndex" and spec.get("backoffLimitPerIndex") is None:
            yield Fault((*at, "action"), '"FailIndex" needs backoffLimitPerIndex.', 'Set that, or use "FailJob".')
        if (name := dig(rule, "onExitCodes", "containerName")) and name not in containers:
            fix = correction(name, containers, "Name one of its containers, or remove containerName to match them all.")
            yield Fault((*at, "onExitCodes", "containerName"), f"the pod has no container named {quoted(name)}.", fix)


def _check_indexed(spec: Json) -> Iterator[Fault]:
    # Completions default to 1 only if parallelism is not set either. Otherwise the Job's reader reports them missing.
    completions = spec.get("completions")
    if completions is None and spec.get("parallelism") is None:
        completions = 1
    if (parallelism := spec.get("parallelism") or 0) > _MOST_INDEXED_PODS:
        problem = f"an Indexed Job cannot run {parallelism} pods at once."
        yield Fault(("parallelism",), problem, f"Use at most {_MOST_INDEXED_PODS}.")
    if (most_failed := spec.get("maxFailedIndexes")) is not None:
        if spec.get("backoffLimitPerIndex") is None:
            yield Fault(("maxFailedIndexes",), "maxFailedIndexes needs backoffLimitPerIndex.", "Set both, or neither.")
        if completions is not None and most_failed > completions:
            problem = f"{most_failed} is more than the Job's completions."
            yield Fault(("maxFailedIndexes",), problem, f"Use at most {completions}.")
    if spec.get("successPolicy") and completions is not None:
        for index, rule in enumerate(spec["successPolicy"].get("rules") or ()):
            yield from under(("successPolicy", "rules", index), _success_rule(rule, completions))


def _success_rule(rule: Json, completions: int) -> Iterator[Fault]:
    intervals, count = rule.get("succeededIndexes"), rule.get("succeededCount")
    if intervals is None and count is None:
        yield Fault((), "the rule does not say when the Job succeeds.", "Add succeededIndexes or succeededCount.")
    available = _indexes_in(intervals, completions) if intervals else completions
    if available is None:
        problem = f"{quoted(intervals)} is not a list of this Job's indexes, which are all below {completions}."
        yield Fault(("succeededIndexes",), problem, 'List them in increasing order, in the form "0,2-4".')
    elif count is not None and count > available:
        yield Fault(("succeededCount",), f"{count} is more than the indexes it counts.", f"Use at most {available}.")


def _indexes_in(intervals: str, completions: int) -> int | None:
    """How many indexes `0,2-4` names, or None if it is not valid."""
    total, previous = 0, -1
    for interval in intervals.split(","):
        if not (match := _INTERVAL.fullmatch(interval)):
            return None
        first, last = int(match[1]), int(match[2] or match[1])
        if not previous < first <= last < completions or (match[2] and first == last):
            return None
        total, previous = total + last - first + 1, last
    return total

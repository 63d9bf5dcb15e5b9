"""The Service and the StatefulSets that the LeaderWorkerSet controller makes. Its webhook looks at neither."""

from collections.abc import Iterator

from webhook.model import codes
from webhook.model.finding import Finding, error, quoted, warning
from webhook.validation.operators.operator import LONGEST_LABEL, Operator, as_errors, find_name_faults, name_of
from webhook.workloads.kinds import leaderworkerset
from webhook.workloads.workload import Workload

# A StatefulSet's pods have a label that holds its name, "-" and a hash. The hash has 10 characters three times in
# four, and fewer than 8 about once in 400 times.
_LONGEST_STATEFUL_SET = LONGEST_LABEL - 11
_LONGEST_WITH_LUCK = LONGEST_LABEL - 8


def _check(workload: Workload) -> Iterator[Finding]:
    name = name_of(workload)
    yield from as_errors(find_name_faults(name, "the LeaderWorkerSet controller"))
    yield from _check_name_length(name, workload)
    for role in workload.roles:
        spec = role.pod["spec"] if role.parallelism else {}
        if (policy := spec.get("restartPolicy")) not in (None, "", "Always"):
            problem = f"these pods belong to a StatefulSet, and none can be made with {quoted(policy)}."
            fix = "Remove it. What a failure does to the replica is set in spec.leaderWorkerTemplate.restartPolicy."
            yield error(codes.UNUSABLE_RESTART_POLICY, role.field("spec", "restartPolicy"), problem, fix)
        if spec.get("activeDeadlineSeconds") is not None:
            problem = "these pods belong to a StatefulSet, whose pods cannot have a deadline."
            yield error(codes.INVALID_TEMPLATE, role.field("spec", "activeDeadlineSeconds"), problem, "Remove it.")


def _check_name_length(name: str, workload: Workload) -> Iterator[Finding]:
    """The workers of each replica have a StatefulSet that is named `<name>-<replica>`."""
    has_workers = sum(role.parallelism for role in workload.roles) > 1
    first, last = (len("-0"), len(f"-{workload.copies - 1}")) if has_workers else (0, 0)
    if len(name) + last > _LONGEST_STATEFUL_SET:
        is_certain = len(name) + first > _LONGEST_WITH_LUCK
        problem = (
            f"the name has {len(name)} characters, so its StatefulSets {'cannot' if is_certain else 'may fail to'} "
            f"create pods. Those get a label that adds a hash to the name and must fit in {LONGEST_LABEL}."
        )
        fix = f"Use at most {_LONGEST_STATEFUL_SET - last} characters."
        yield (error if is_certain else warning)(codes.NAME_TOO_LONG, "metadata.name", problem, fix)


OPERATORS = {
    leaderworkerset.KIND: Operator(
        check=_check,
        ignores_empty_roles=True,
        uses_cluster_dns=lambda workload: True,
        if_replicas_never_fit="Some replicas will never start, and a rolling update will wait for them.",
    )
}

"""The questions that the checks ask about an operator, and the pieces that the operators' rules share.

A rule is an error only if every supported version of the operator rejects the workload. Otherwise it is a warning.
The rules read fields that the kind's shape does not name, so each confirms the types that it relies on.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from webhook.model import codes
from webhook.model.finding import Finding, error, quoted, warning
from webhook.model.shape import Fault, one_of
from webhook.model.tree import Json, Path, dig, field_name
from webhook.validation.names import OBJECT_NAME
from webhook.workloads.workload import Role, Workload

LONGEST_LABEL = 63
POD_RESTART_POLICY = one_of("Always", "OnFailure", "Never")

_SERVICE_NAME = re.compile(r"[a-z][-a-z0-9]*")


class Leftovers(NamedTuple):
    """The pods that keep running after a job has ended, and the field that would remove them."""

    roles: Sequence[Role]
    field: str
    when: str  # This completes "they keep running after ...".
    fix: str


class Operator(Struct, frozen=True, kw_only=True):
    check: Callable[[Workload], Iterable[Finding]] = lambda workload: ()
    # Whether the pods find each other by names that only the cluster's DNS knows.
    uses_cluster_dns: Callable[[Workload], bool] = lambda workload: False
    # The fields that limit the workload's time, and whose clocks run while its pods wait to be scheduled.
    find_deadlines: Callable[[Workload], Iterable[str]] = lambda workload: ()
    find_leftovers: Callable[[Workload], Leftovers | None] = lambda workload: None
    if_replicas_never_fit: str = ""  # What follows if only the gang's minimum fits. It is empty if that does no harm.
    min_member_field: str = ""  # The kind's own way to start with fewer pods.
    ignores_empty_roles: bool = False  # Whether the template of a role with no pods in each replica goes unused.
    runs_pytorch: bool = False


def as_errors(faults: Iterable[Fault], at: Path = ()) -> Iterator[Finding]:
    for fault in faults:
        code = codes.INVALID_FIELD if fault.is_wrong_type else codes.REJECTED_BY_OPERATOR
        yield error(code, field_name((*at, *fault.path)), fault.problem, fault.fix)


def as_warnings(faults: Iterable[Fault], consequence: str, at: Path = ()) -> Iterator[Finding]:
    for fault in faults:
        problem = f"{fault.problem} {consequence}"
        yield warning(codes.REJECTED_BY_OPERATOR, field_name((*at, *fault.path)), problem, fault.fix)


def find_set_field(obj: Json, *path: str) -> list[str]:
    return [field_name(path)] if is_positive(dig(obj, *path)) else []


def is_positive(value: Any) -> bool:
    return type(value) is int and value > 0


def name_of(workload: Workload) -> str:
    """Return the workload's name. It is empty if the API server would refuse it, since that says enough."""
    name: str = workload.obj["metadata"].get("name") or ""
    return "" if OBJECT_NAME.faults(name) else name


def find_name_faults(name: str, operator: str) -> Iterator[Fault]:
    """An object's name may have dots and start with a digit, but a Service's may not."""
    if name and not _SERVICE_NAME.fullmatch(name):
        flaw = "has a dot" if "." in name else "starts with a digit"
        better = ("job-" if name[0].isdigit() else "") + name.replace(".", "-")
        problem = f"{quoted(name)} {flaw}, so {operator} cannot name a Service after it."
        yield Fault(("metadata", "name"), problem, f"Use a name such as {quoted(better)}.")


def check_name_length(name: str, suffix: str, uses: str) -> Iterator[Finding]:
    if name and len(name + suffix) > LONGEST_LABEL:
        addition = f"add {quoted(suffix)} and " if suffix else ""
        problem = f"the name has {len(name)} characters, but its {uses} {addition}must fit in {LONGEST_LABEL}."
        fix = f"Use at most {LONGEST_LABEL - len(suffix)} characters."
        yield error(codes.NAME_TOO_LONG, "metadata.name", problem, fix)

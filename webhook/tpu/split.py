"""Whether to run a TPU7x pod as two containers of two chips, one on each of its host's NUMA nodes.

This is the one place where Gangkeeper changes how a user's code runs. When in doubt, it does not split.
"""

from collections.abc import Iterator

from webhook.gangs.requests import Defaults, asked_by
from webhook.model import codes, keys
from webhook.model.finding import Finding, error, quoted, warning
from webhook.model.quantity import ONE
from webhook.model.record import Split
from webhook.model.tree import Json, dig, labels_of
from webhook.tpu import failure_rules, obstacles, ranks, twin
from webhook.tpu.generations import CHIPS_IN_A_SLICE_HOST
from webhook.tpu.hardware import ACCELERATOR, CHIPS, is_tpu7x
from webhook.workloads.kinds.job import MOST_FAILURE_RULES
from webhook.workloads.template import containers_of
from webhook.workloads.workload import Role, Workload

# These findings announce a split, so they would be untrue of an object that is not admitted.
ANNOUNCEMENTS = (codes.TPU_SPLIT, codes.TPU_SPLIT_UNPINS_CPUS)

_INEXACT_RULES = "the exit code of a stopped second container (137 or 143) could decide its podFailurePolicy"
_HOW_TO_HIDE = f'Label the workload {keys.PARALLEL_CONTAINERS}: "never" to hide this.'
_TOOLS_THAT_SPLIT = frozenset({"gcluster.google.com/workload", "xpk.google.com/workload"})


def has_chosen(workload: Workload) -> bool:
    """Google's tools split by default, so one container from them is the user's own opt-out."""
    places = [workload.labels, labels_of(workload.inherited), *(labels_of(role.pod) for role in workload.roles)]
    return not all(map(_TOOLS_THAT_SPLIT.isdisjoint, places))


def whole_host_container(pod: Json) -> Json | None:
    """Return the container that holds all four chips, if there is one."""
    holders = [
        (section, container)
        for section, _, container in containers_of(pod)
        if asked_by(container).get(CHIPS) and (section == "containers" or container.get("restartPolicy") == "Always")
    ]
    match holders:
        case [("containers", container)] if asked_by(container)[CHIPS] == CHIPS_IN_A_SLICE_HOST * ONE:
            return container
    return None


def plan_split(role: Role, switch: str, defaults: Defaults, frozen: str | None) -> tuple[Split | None, list[Finding]]:
    """Return the split for a role, if any, and what to tell the user. `frozen` is a reason not to edit containers."""
    container = whole_host_container(role.pod) if switch != "never" and is_tpu7x(role.pod) else None
    if not container:
        return None, []
    split = Split(container["name"], twin.twin_name(role.pod, container["name"]))
    field = role.field("spec", "containers", role.pod["spec"]["containers"].index(container))
    subject = f"container {quoted(split.container)} keeps all 4 TPU7x chips"
    rules, is_exact = failure_rules.adapt_rules(dig(role.job, *twin.RULES) or [], split)
    if reason := frozen or _find_excess_rules(rules) or impossible(role, container, split, defaults):
        return None, [warning(codes.TPU_NOT_SPLIT, field, f"{subject}, because {reason}.", _HOW_TO_HIDE)]
    if switch == "auto" and (reason := _find_risk(role, container) or (None if is_exact else _INEXACT_RULES)):
        fix = f'Label the workload {keys.PARALLEL_CONTAINERS}: "always" to split it anyway, or "never" to hide this.'
        return None, [warning(codes.TPU_NOT_SPLIT, field, f"{subject}, because {reason}.", fix)]
    return split, list(_announce(container, split, field, defaults))


def impossible(role: Role, container: Json, split: Split, defaults: Defaults) -> str | None:
    """Return a reason against the split that not even `always` overrides."""
    return (
        _find_excess_rules(failure_rules.copy_rules(dig(role.job, *twin.RULES) or [], split))
        or obstacles.find_pathways(container)
        or obstacles.find_claims(container)
        or twin.find_indivisible(container, defaults)
    )


def check_generation(role: Role) -> Iterator[Finding]:
    """A workload that insists on a split must say which TPUs it gets."""
    if is_tpu7x(role.pod) is None:
        yield error(
            codes.TPU_GENERATION_UNKNOWN,
            f"metadata.labels[{keys.PARALLEL_CONTAINERS}]",
            f'"always" splits only TPU7x pods, and nothing says which TPUs {quoted(role.name)} gets.',
            f"Add the node selector {ACCELERATOR}: tpu7x, or remove the label.",
        )


def split_template(role: Role, pod: Json, split: Split, defaults: Defaults) -> Json:
    renumber = ranks.has_trainer_ranks(role, dig(pod, "spec", "containers", split.container))
    pod = twin.split_pod(pod, split, defaults)
    return ranks.prepare_for_ranks(pod, split, role.parallelism) if renumber else pod


def _find_excess_rules(rules: list[Json]) -> str | None:
    if len(rules) > MOST_FAILURE_RULES:
        return f"its podFailurePolicy would need {len(rules)} rules, and a Job may have {MOST_FAILURE_RULES}"
    return None


def _find_risk(role: Role, container: Json) -> str | None:
    return (
        obstacles.find_launcher(container)
        or obstacles.find_server(container)
        or obstacles.find_waiting(container)
        or obstacles.find_own_rank(ranks.strip_trainer_ranks(role, container))
        or obstacles.find_own_volume(role.pod, container)
        or obstacles.find_single_host(role)
    )


def _announce(container: Json, split: Split, field: str, defaults: Defaults) -> Iterator[Finding]:
    yield warning(
        codes.TPU_SPLIT,
        field,
        f"the command now runs twice on each TPU7x host, in {quoted(split.container)} and {quoted(split.twin)}, with "
        "2 chips each.",
        f'To opt out, label the workload {keys.PARALLEL_CONTAINERS}: "never".',
    )
    resources = twin.write_out(container, defaults)
    cpus = (resources["limits"] | resources["requests"]).get("cpu", 0)
    if cpus % (2 * ONE) == ONE:
        message = f"half of {cpus // ONE} cpu is not a whole number, so no CPUs can be pinned."
        yield warning(codes.TPU_SPLIT_UNPINS_CPUS, f"{field}.resources", message, "Use an even number.")

"""What a workload asks of Volcano, which Volcano's controller or an operator would have carried to its PodGroup."""

from webhook.gangs.gang import Gang
from webhook.model import codes
from webhook.model.finding import Finding, error, quoted, warning
from webhook.model.record import FIRST_RULES, Policy
from webhook.model.tree import Json, Path, annotations_of, dig, labels_of
from webhook.workloads.workload import Workload

MODE = "volcano.sh/network-topology-mode"
TIER = "volcano.sh/network-topology-highest-tier"
# KubeRay reads a network topology from labels, and spells the tier in its own way.
_SPELLINGS = (("annotations", MODE, TIER), ("labels", MODE, f"{TIER}-allowed"))
_TOPOLOGY_KEYS = frozenset(key for _, *names in _SPELLINGS for key in names)
# These are all the keys that Volcano 1.15's scheduler and its plugins read on a PodGroup.
METADATA_KEYS = (
    ("labels", "volcano.sh/preemptable"),
    ("annotations", "sla-waiting-time"),
    *(
        ("annotations", f"volcano.sh/{name}")
        for name in (
            "sla-waiting-time",
            "preemptable",
            "revocable-zone",
            "jdb-min-available",
            "jdb-max-unavailable",
            "task-topology-affinity",
            "task-topology-anti-affinity",
            "task-topology-task-order",
        )
    ),
)
FIELDS: tuple[Path, ...] = (
    *(("metadata", part, key) for part, *names in _SPELLINGS for key in names),
    *(("metadata", *key) for key in METADATA_KEYS),
)


def read_topology(workload: Workload) -> tuple[Json | None, list[Finding]]:
    """Return the topology of the whole workload. Those of its pod templates are only checked."""
    findings: list[Finding] = []
    own = {"annotations": annotations_of(workload.inherited) | dict(workload.annotations), "labels": workload.labels}
    topology = _read({"metadata": own}, "", findings)
    for role in workload.roles:
        if role.path and _has_topology(role.pod):
            _read(role.pod, f"{role.field()}.", findings)
    return topology, findings


def topology_of(gang: Gang, policy: Policy) -> Json | None:
    """A group has one topology: the workload's, or else that of its first pod template that has one."""
    if policy.group_options or policy.rules == FIRST_RULES:
        return policy.group_options
    return next(filter(None, (_read(member.role.pod, "", []) for member in gang.members)), None)


def _has_topology(holder: Json) -> bool:
    return not (_TOPOLOGY_KEYS.isdisjoint(annotations_of(holder)) and _TOPOLOGY_KEYS.isdisjoint(labels_of(holder)))


def _read(holder: Json, origin: str, findings: list[Finding]) -> Json | None:
    for part, mode_key, tier_key in _SPELLINGS if _has_topology(holder) else ():
        given = dig(holder, "metadata", part) or {}
        if given.get(mode_key) is not None or given.get(tier_key) is not None:
            at = f"{origin}metadata.{part}"
            return _parse(given.get(mode_key), given.get(tier_key), f"{at}[{mode_key}]", f"{at}[{tier_key}]", findings)
    return None


def _parse(
    mode: str | None, tier: str | None, mode_field: str, tier_field: str, findings: list[Finding]
) -> Json | None:
    topology: Json = {"mode": "hard" if mode is None else mode.lower()}
    mistakes = []
    if topology["mode"] not in ("hard", "soft"):
        mistakes.append((mode_field, mode, 'Use "hard" or "soft".'))
    if tier is None:
        if topology["mode"] == "hard":
            problem, fix = (
                '"hard" with no tier enforces nothing.',
                "Set this to the highest tier that the job may span.",
            )
            findings.append(warning(codes.TOPOLOGY_WITHOUT_TIER, tier_field, problem, fix))
    elif tier.isascii() and tier.isdigit() and len(tier) < 10:
        topology["highestTierAllowed"] = int(tier)
    else:
        mistakes.append((tier_field, tier, "Use 0 or a higher tier."))
    findings += (
        error(codes.INVALID_TOPOLOGY, field, f"{quoted(bad)} is not valid.", fix) for field, bad, fix in mistakes
    )
    return None if mistakes else topology

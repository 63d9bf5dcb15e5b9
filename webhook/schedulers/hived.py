"""HiveD: each pod describes its whole gang in an annotation, and HiveD, not a device plugin, picks its GPUs."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache

import orjson

from webhook.gangs.gang import Gang, Member, priority_of
from webhook.gangs.requests import asked_by, over_containers
from webhook.gangs.submission import Submission
from webhook.model import kinds
from webhook.model.cache import found
from webhook.model.finding import Finding, counted, error, quoted, suggestion, warning
from webhook.model.kinds import Ref
from webhook.model.quantity import ONE
from webhook.model.settings import Settings
from webhook.model.shape import fields, integer, list_of, require, text
from webhook.model.tree import Json, Path, annotations_of, dig
from webhook.schedulers.group import Groups, PodEdits
from webhook.schedulers.hived_cells import Chain, misfit, parse_yaml, virtual_clusters
from webhook.workloads.template import POD_IN_DEPTH, containers_of
from webhook.workloads.workload import Role

SPEC = "hivedscheduler.microsoft.com/pod-scheduling-spec"
ENABLE = "hivedscheduler.microsoft.com/pod-scheduling-enable"
_ISOLATION = "metadata.annotations['hivedscheduler.microsoft.com/pod-leaf-cell-isolation']"
_VISIBLE_DEVICES = {"nvidia.com/gpu": "NVIDIA_VISIBLE_DEVICES", "amd.com/gpu": "AMD_VISIBLE_DEVICES"}
_OPPORTUNISTIC, _HIGHEST_PRIORITY = -1, 1000

_MEMBER = fields("podNumber", "leafCellNumber", podNumber=integer, leafCellNumber=integer)
_SPEC_SHAPE = fields(
    "virtualCluster",
    "leafCellNumber",
    virtualCluster=text,
    priority=integer,
    leafCellNumber=integer,
    leafCellType=text,
    affinityGroup=fields("name", "members", name=text, members=list_of(_MEMBER)),
)

HAS_QUEUES = True
TAKES_OVER = tuple(_VISIBLE_DEVICES)
GROUPS: Groups | None = None


def evidence(settings: Settings) -> Ref:
    namespace, _, name = settings.hived_config_map.rpartition("/")
    return Ref(kinds.CONFIG_MAP, name, namespace or "default")


def scheduler_name(settings: Settings, queue: str) -> str:
    return settings.hived_name.replace("{queue}", queue)


def named_group(pod: Json) -> str | None:
    return "its own affinity group" if SPEC in annotations_of(pod) else None


def named_queue(pod: Json) -> tuple[str, str] | None:
    spec = _parsed(annotations_of(pod).get(SPEC) or "")
    return (SPEC, spec["virtualCluster"]) if spec else None


def pod_edits(submission: Submission, role: Role, group: str) -> PodEdits:
    gang = next((gang for gang in submission.gangs if gang.name == group), None)
    spec = _spec_for(submission, role, gang)
    return {("metadata", "annotations", SPEC): orjson.dumps(spec).decode()} if spec else {}


def container_edits(pod: Json) -> PodEdits:
    """With the GPU resource left in, the device plugin would pick other GPUs than the ones that HiveD reserved."""
    edits: dict[Path, object] = {}
    for section, _, container in containers_of(pod) if SPEC in annotations_of(pod) else ():
        at = ("spec", section, container["name"])
        for resource, variable in _VISIBLE_DEVICES.items():
            if not asked_by(container).get(resource):
                continue
            for part in ("limits", "requests"):
                if dig(container, "resources", part, resource) is not None:
                    edits[*at, "resources", part, ENABLE] = "1"
                    edits[*at, "resources", part, resource] = None
            source = {"fieldRef": {"apiVersion": "v1", "fieldPath": _ISOLATION}}
            edits[*at, "env", variable] = {"name": variable, "valueFrom": source}
    return edits


def check(submission: Submission) -> Iterator[Finding]:
    for role in submission.workload.roles:
        require(role.pod, POD_IN_DEPTH, role.path, role.origin)
        yield from _check_role(submission, role)
    config = evidence(submission.settings)
    config_map = found(submission.cache, config)
    if not config_map:
        return
    name, field, _ = submission.queue
    clusters = virtual_clusters(dig(config_map, "data", "hivedscheduler.yaml") or "")
    if clusters is None:
        yield warning("HivedConfigUnreadable", "", f"{config} is not a HiveD configuration, so sizes were not checked.")
    elif name not in clusters:
        message = f"virtual cluster {quoted(name)} does not exist. {suggestion(name, clusters)}"
        yield error("QueueNotFound", field, message, config)
    else:
        yield from _check_sizes(submission, clusters[name], config)


def _check_role(submission: Submission, role: Role) -> Iterator[Finding]:
    own = annotations_of(role.pod).get(SPEC)
    if own is not None and not _parsed(own):
        yield error(
            "InvalidHivedSpec",
            role.field("metadata", "annotations", SPEC),
            "HiveD would reject this. It needs a virtualCluster, a priority from -1 to 1000, a leafCellNumber of 1 or "
            "more, and this pod's size among any affinityGroup's members. Mend it, or remove it and ask for GPUs.",
        )
    elif own is None and _gpus(role) and priority_of(role.priority_class, submission.cache) > _HIGHEST_PRIORITY:
        message = f"class {quoted(role.priority_class)} is above HiveD's range, and counts as {_HIGHEST_PRIORITY}."
        yield warning("HivedPriorityCapped", role.field("spec", "priorityClassName"), message)


def _check_sizes(submission: Submission, chains: tuple[Chain, ...], config: Ref) -> Iterator[Finding]:
    cluster = f"virtual cluster {quoted(submission.queue.name)}"
    for gang, demand in zip(submission.gangs, submission.demands, strict=True):
        findings = []
        for spec in _specs_of(submission, gang):
            if spec.get("priority") == _OPPORTUNISTIC or spec.get("pinnedCellId"):
                break  # It runs outside the virtual cluster's own cells.
            usable = [chain for chain in chains if spec.get("leafCellType") in (None, "", chain.gpu)]
            sizes = _sizes_in(spec)
            if reason := misfit(sizes, usable, cluster):
                message = f"{reason}. Ask for less, or use another virtual cluster."
                findings.append(error("QueueTooSmall", demand.field, message, config))
            elif len(sizes) > 1:
                message = "HiveD places small pods first, so it may fail to pack these mixed sizes. Use one size."
                findings.append(warning("HivedMixedSizes", demand.field, message))
        else:
            needed = sum(size * pods for size, pods in _sizes_of(demand.members, submission.ganged).items())
            held = sum(chain.gpus for chain in chains)
            if demand.waits and needed > held and not any(each.severity == "error" for each in findings):
                message = f"{demand.subject} need {counted(needed, 'GPU')} together, but {cluster} has {held}."
                findings.append(error("QueueTooSmall", demand.field, f"{message} Ask for less.", config))
        yield from dict.fromkeys(findings)


def _specs_of(submission: Submission, gang: Gang) -> Iterator[Json]:
    for member in gang.members:
        own = annotations_of(member.role.pod).get(SPEC)
        if spec := _spec_for(submission, member.role, gang) if own is None else _parsed(own):
            yield spec


def _spec_for(submission: Submission, role: Role, gang: Gang | None) -> Json | None:
    if not (gpus := _gpus(role)):
        return None
    value = priority_of(gang.priority_class if gang else role.priority_class, submission.cache)
    spec: Json = {
        "virtualCluster": submission.queue.name,
        "priority": max(_OPPORTUNISTIC, min(value, _HIGHEST_PRIORITY)),
        "leafCellNumber": gpus,
        "ignoreK8sSuggestedNodes": False,  # The default would override node selectors and taints.
    }
    if submission.ganged and gang and role.pods:
        sizes = sorted(_sizes_of(gang.members, ganged=True).items())
        spec["affinityGroup"] = {
            "name": f"{submission.workload.namespace}/{gang.name}",  # These names are cluster-wide.
            "members": [{"podNumber": pods, "leafCellNumber": size} for size, pods in sizes],
        }
    return spec


def _sizes_of(members: Iterable[Member], ganged: bool) -> Counter[int]:
    """Pods by GPU count. HiveD rejects any pod beyond its group's number, so count all, and never the minimum."""
    sizes: Counter[int] = Counter()
    for member in members:
        if gpus := _gpus(member.role):
            sizes[gpus] += member.role.pods if ganged else 1
    return sizes


def _sizes_in(spec: Json) -> Counter[int]:
    sizes: Counter[int] = Counter()
    for member in dig(spec, "affinityGroup", "members") or ():
        sizes[member["leafCellNumber"]] += member["podNumber"]
    return sizes or Counter({spec["leafCellNumber"]: 1})


def _gpus(role: Role) -> int:
    asked = over_containers(role.pod["spec"], asked_by)
    return min(sum(asked.get(resource, 0) for resource in _VISIBLE_DEVICES) // ONE, 2**31 - 1)


@lru_cache(maxsize=64)
def _parsed(annotation: str) -> Json | None:
    """A scheduling spec that someone wrote, if HiveD would accept it."""
    if not annotation:
        return None
    spec = parse_yaml(annotation.replace("gpuType", "leafCellType").replace("gpuNumber", "leafCellNumber"))
    if _SPEC_SHAPE(spec):
        return None
    sizes = _sizes_in(spec)
    priority_fits = _OPPORTUNISTIC <= (spec.get("priority") or 0) <= _HIGHEST_PRIORITY
    return spec if priority_fits and spec["leafCellNumber"] in sizes and min(*sizes, *sizes.values()) > 0 else None

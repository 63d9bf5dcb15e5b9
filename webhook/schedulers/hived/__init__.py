"""HiveD. Each pod describes its whole gang in an annotation, and HiveD picks its GPUs in place of a device plugin."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any

from webhook.gangs.demand import measure
from webhook.gangs.gang import Gang
from webhook.gangs.other_queues import OtherQueues, most_tried
from webhook.gangs.priority import priority_of
from webhook.gangs.requests import asked_by, over_containers
from webhook.gangs.submission import Submission
from webhook.model import codes
from webhook.model.cache import Cache, look_up
from webhook.model.finding import Finding, Suggestion, counted, error, has_errors, quoted, warning
from webhook.model.kinds import Ref
from webhook.model.limits import too_large
from webhook.model.quantity import ONE, Resources
from webhook.model.settings import Settings, config_map_setting, scheduler_name_setting
from webhook.model.shape import require
from webhook.model.tree import Json, Path, annotations_of, dig
from webhook.schedulers.hived import annotation as hived_spec
from webhook.schedulers.hived.annotation import HIGHEST_PRIORITY, OPPORTUNISTIC
from webhook.schedulers.hived.cells import Chain, misfit, virtual_clusters
from webhook.schedulers.scheduler import SCHEDULER_NAME, Diagnosis, PodEdits, Queues, Scheduler
from webhook.workloads.template import POD_IN_DEPTH, containers_of
from webhook.workloads.workload import Role, Workload

SPEC = "hivedscheduler.microsoft.com/pod-scheduling-spec"
ENABLE = "hivedscheduler.microsoft.com/pod-scheduling-enable"

_SPEC: Path = ("metadata", "annotations", SPEC)
_ISOLATION = "metadata.annotations['hivedscheduler.microsoft.com/pod-leaf-cell-isolation']"
_VISIBLE_DEVICES = {"nvidia.com/gpu": "NVIDIA_VISIBLE_DEVICES", "amd.com/gpu": "AMD_VISIBLE_DEVICES"}
_MOST_SIZES = 16  # Every pod lists every size in its gang.

_NAME = scheduler_name_setting("hived", "hivedscheduler-ds-{queue}", "{queue} stands for the virtual cluster.")
_CONFIG_MAP = config_map_setting("hived", "default/hivedscheduler-config", "The namespace/name of its configuration.")


def _own_spec(pod: Json) -> Json | None:
    return hived_spec.parse(annotations_of(pod).get(SPEC) or "")


def _named_queues(holder: Json) -> Iterator[tuple[Path, str]]:
    if spec := _own_spec(holder):
        yield _SPEC, spec["virtualCluster"]


def _pod_edits(submission: Submission, group: str, gang: Gang | None, roles: Sequence[Role]) -> Iterator[PodEdits]:
    for spec in _specs(submission, gang, roles):
        yield {_SPEC: hived_spec.render(spec)} if spec else {}


def _container_edits(pod: Json) -> PodEdits:
    """Take the GPUs out, or the device plugin would pick other GPUs than the ones that HiveD reserved."""
    edits: dict[Path, Any] = {}
    for section, _, container in containers_of(pod) if SPEC in annotations_of(pod) else ():
        at, asked = ("spec", section, container["name"]), asked_by(container)
        for resource, variable in _VISIBLE_DEVICES.items():
            if not asked.get(resource):
                continue
            for part in ("limits", "requests"):
                if dig(container, "resources", part, resource) is not None:
                    edits[*at, "resources", part, ENABLE] = "1"
                    edits[*at, "resources", part, resource] = None
            source = {"fieldRef": {"apiVersion": "v1", "fieldPath": _ISOLATION}}
            edits[*at, "env", variable] = {"name": variable, "valueFrom": source}
    return edits


def _pasted_edits(pod: Json) -> PodEdits:
    """The annotation is the only place that still has the number of GPUs, so they go back to a container."""
    annotation = annotations_of(pod).get(SPEC)
    if not annotation or not (spec := hived_spec.parse(annotation)) or not hived_spec.is_ours(annotation, spec):
        return {}
    edits: dict[Path, Any] = {_SPEC: None, SCHEDULER_NAME: None}
    holder = next((container for container in pod["spec"]["containers"] if ENABLE in asked_by(container)), None)
    if holder and not _gpus(pod):
        named = (name for name, variable in _VISIBLE_DEVICES.items() if dig(holder, "env", variable))
        resource = next(named, "nvidia.com/gpu")
        for part in ("limits", "requests"):
            if dig(holder, "resources", part, ENABLE) is not None:
                at = ("spec", "containers", holder["name"], "resources", part)
                edits |= {(*at, resource): str(spec["leafCellNumber"]), (*at, ENABLE): None}
        # Under another scheduler this variable would be empty, and would hide the GPUs from the container.
        if dig(holder, "env", _VISIBLE_DEVICES[resource], "valueFrom", "fieldRef", "fieldPath") == _ISOLATION:
            edits["spec", "containers", holder["name"], "env", _VISIBLE_DEVICES[resource]] = None
    return edits


def _check(submission: Submission) -> Iterator[Finding]:
    for role in submission.workload.roles:
        require(role.pod, POD_IN_DEPTH, role.path, role.origin)
        yield from _check_role(submission, role)
        yield from _check_containers(role)
    if len({_gpus(role.pod) for role in submission.workload.roles}) > _MOST_SIZES:
        raise too_large(f"the pods have more than {_MOST_SIZES} different numbers of GPUs.", "Use fewer sizes.")
    config = submission.settings.config_map(_CONFIG_MAP)
    if not (config_map := look_up(submission.cache, config)):
        return
    name, field = submission.queue.name, submission.queue.field
    clusters = virtual_clusters(dig(config_map, "data", "hivedscheduler.yaml") or "")
    if clusters is None:
        problem = f"{config} is not a HiveD configuration, so sizes were not checked."
        yield warning(codes.HIVED_CONFIG_UNREADABLE, "", problem, "Have your platform team correct it.")
    elif name not in clusters:
        problem = f"virtual cluster {quoted(name)} does not exist."
        yield error(codes.QUEUE_NOT_FOUND, field, problem, Suggestion(name, _allowed(submission, clusters)), config)
    else:
        others = OtherQueues("virtual cluster", partial(_that_would_hold, submission, clusters, config))
        yield from _check_sizes(submission, clusters[name], config, others)


def _allowed(submission: Submission, clusters: Iterable[str]) -> list[str]:
    return sorted(name for name in clusters if submission.allowed_queues is None or name in submission.allowed_queues)


def _that_would_hold(submission: Submission, clusters: Mapping[str, tuple[Chain, ...]], config: Ref) -> Iterator[str]:
    for name in islice(
        _allowed(submission, clusters.keys() - {submission.queue.name}), most_tried(len(submission.workload.roles))
    ):
        if not has_errors(_check_sizes(submission, clusters[name], config, OtherQueues("", tuple))):
            yield name


def _check_role(submission: Submission, role: Role) -> Iterator[Finding]:
    if SPEC in annotations_of(role.pod):
        if not _own_spec(role.pod):
            yield error(
                codes.INVALID_HIVED_SPEC,
                role.field(*_SPEC),
                "HiveD would reject this. It needs a virtualCluster, a priority from -1 to 1000, a leafCellNumber of 1 "
                "or more, and this pod's size among the members of any affinityGroup.",
                "Remove it and ask for nvidia.com/gpu, and Gangkeeper will write it.",
            )
    elif (
        role.priority_class
        and priority_of(role.priority_class, submission.cache) > HIGHEST_PRIORITY
        and _gpus(role.pod)
    ):
        problem = f"class {quoted(role.priority_class)} is above HiveD's range, and counts as {HIGHEST_PRIORITY}."
        yield warning(
            codes.HIVED_PRIORITY_CAPPED,
            role.field("spec", "priorityClassName"),
            problem,
            "Use a class with a lower value.",
        )


def _check_containers(role: Role) -> Iterator[Finding]:
    """HiveD tells a pod its GPUs in one list, which each of its containers gets whole."""

    def count_holder(container: Json) -> Resources:
        return {"containers": any(map(asked_by(container).get, _VISIBLE_DEVICES))}

    if (holders := over_containers(role.pod["spec"], count_holder).get("containers", 0)) > 1:
        problem = f"{holders} containers that run at the same time ask for GPUs, and HiveD gives each of them all GPUs."
        fix = "Ask for GPUs in one container, or run each in a pod of its own."
        yield error(codes.HIVED_SHARED_GPUS, role.field("spec", "containers"), problem, fix)


def _check_growth(workload: Workload) -> Iterator[Finding]:
    """A gang's size is written into its pods, and HiveD rejects any pod beyond it."""
    pods: Counter[tuple[str, int]] = Counter()
    for role in workload.roles:
        spec = _own_spec(role.pod)
        if spec and (group := dig(spec, "affinityGroup", "name")):
            size = spec["leafCellNumber"]
            pods[group, size] += role.pods
            if pods[group, size] > (room := dict(hived_spec.sizes_in(spec))[size]):
                problem = f"HiveD holds room for {counted(room, 'pod')} of this size, and rejects {pods[group, size]}."
                fix = "Delete the job, and create it again at the new size."
                yield error(codes.HIVED_CANNOT_GROW, role.size_field, problem, fix)


def _check_sizes(
    submission: Submission, chains: tuple[Chain, ...], config: Ref, others: OtherQueues
) -> Iterator[Finding]:
    fix = others.or_else("Ask for less", "have the virtual cluster enlarged")
    cluster, held = f"virtual cluster {quoted(submission.queue.name)}", sum(chain.gpus for chain in chains)
    totals = measure(submission.demands, "gpus", lambda role: {"gpus": _gpus(role.pod)})
    for gang, demand, needed in zip(submission.gangs, submission.demands, totals, strict=False):
        roles = [member.role for member in gang.members]
        made = zip(roles, _specs(submission, gang, roles), strict=True)
        specs = [spec for role, ours in made if (spec := _own_spec(role.pod) or ours)]
        if any(spec.get("priority") == OPPORTUNISTIC or spec.get("pinnedCellId") for spec in specs):
            continue  # It runs outside the virtual cluster's own cells.
        fits = True
        for cell_type, sizes in {(spec.get("leafCellType"), hived_spec.sizes_in(spec)) for spec in specs}:
            usable = [chain for chain in chains if cell_type in (None, "", chain.gpu)]
            if reason := misfit(Counter(dict(sizes)), usable, cluster):
                fits = False
                yield error(codes.QUEUE_TOO_SMALL, demand.field, f"{reason}.", fix, config)
            elif len(sizes) > 1:
                problem = "HiveD places small pods first, so it may fail to pack these mixed sizes."
                yield warning(codes.HIVED_MIXED_SIZES, demand.field, problem, "Use one size.")
        if fits and demand.waits and needed > held:
            problem = f"{demand.subject} need {counted(needed, 'GPU')} together, but {cluster} has {held}."
            yield error(codes.QUEUE_TOO_SMALL, demand.field, problem, fix, config)


def _specs(submission: Submission, gang: Gang | None, roles: Iterable[Role]) -> Iterator[Json | None]:
    """Yield the scheduling spec of each role, or None for a role with no GPUs."""
    group, sizes = None, Counter[int]()
    if gang and submission.policy.gang:
        # HiveD rejects any pod beyond its group's number, so all pods count, and not only the minimum.
        for member in gang.members:
            sizes[_gpus(member.role.pod)] += 0 if member.role.is_independent else member.role.pods
        del sizes[0]
        sizes = +sizes
        group = hived_spec.affinity_group(f"{submission.workload.namespace}/{gang.name}", sizes)
    gang_priority = priority_of(gang.priority_class, submission.cache) if gang else None
    for role in roles:
        priority = priority_of(role.priority_class, submission.cache) if gang_priority is None else gang_priority
        gpus = _gpus(role.pod)
        its_group = group if role.pods and not role.is_independent else None
        yield hived_spec.spec(submission.queue.name, priority, gpus, its_group) if gpus else None


def _gpus(pod: Json) -> int:
    asked = over_containers(pod["spec"], asked_by)
    return min(sum(asked.get(resource, 0) for resource in _VISIBLE_DEVICES) // ONE, 2**31 - 1)


def _diagnose(cache: Cache, settings: Settings) -> Iterator[Finding]:
    config = settings.config_map(_CONFIG_MAP)
    config_map = look_up(cache, config)
    if config_map and virtual_clusters(dig(config_map, "data", "hivedscheduler.yaml") or "") is None:
        problem = "it has no valid hivedscheduler.yaml, so Gangkeeper checks no virtual cluster or size."
        yield error(
            codes.HIVED_CONFIG_UNREADABLE, str(config), problem, "Correct it, or the chart value hived.configMap."
        )


SCHEDULER = Scheduler(
    name="hived",
    settings=(_NAME, _CONFIG_MAP),
    config_maps=(_CONFIG_MAP,),
    evidence=lambda settings: settings.config_map(_CONFIG_MAP),
    scheduler_name=lambda settings, queue: settings[_NAME].replace("{queue}", queue),
    named_group=lambda pod: "its own affinity group" if SPEC in annotations_of(pod) else None,
    pod_edits=_pod_edits,
    pasted_edits=_pasted_edits,
    container_edits=_container_edits,
    takes_over=tuple(_VISIBLE_DEVICES),
    marker_resources=(ENABLE,),
    queues=Queues(named_in=_named_queues, pod_edits=lambda pod, queue: {} if _own_spec(pod) else None),
    check=_check,
    check_stored=_check_growth,
    diagnosis=Diagnosis(check=_diagnose),
)

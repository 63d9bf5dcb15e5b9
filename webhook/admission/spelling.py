"""Keys under our prefix that do nothing: misspelt, or in the wrong place."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from webhook.model import keys
from webhook.model.finding import Finding, nearest, warning
from webhook.model.tree import Path, annotations_of, field_name, labels_of
from webhook.schedulers.volcano import TOPOLOGY_MODE, TOPOLOGY_TIER
from webhook.workloads.workload import Workload

_EITHER = "a label of the workload itself or of its namespace"
_PLACES = {
    **dict.fromkeys((keys.MODE, keys.SCHEDULER, keys.PRIORITY_CLASS), "a label of the namespace"),
    **dict.fromkeys((keys.QUEUE, keys.GANG, keys.PARALLEL_CONTAINERS), _EITHER),
    **dict.fromkeys((keys.ALLOWED_QUEUES, keys.ALLOWED_PRIORITY_CLASSES), "an annotation of the namespace"),
    keys.GROUP: "a label of a Pod that has no controller",
    keys.MIRROR: "a label of a Kueue ClusterQueue",
}
_TOPOLOGY = dict.fromkeys((TOPOLOGY_MODE, TOPOLOGY_TIER), "the workload")
_NOT_ON_PODS = {**_TOPOLOGY, keys.MIN_MEMBER: "the Job or the Job template"}
_NOT_ON_JOB_TEMPLATES = {**_TOPOLOGY, keys.QUEUE_NAME: "the workload or the pod template"}
_OURS = {keys.DECISION, keys.ADMITTED, keys.EDIT, keys.RANKED, keys.POD_GROUP, keys.WORKLOAD, keys.WOKEN}
_WORKLOAD_LABELS = frozenset({keys.QUEUE, keys.GANG, keys.PARALLEL_CONTAINERS})


def check_spelling(workload: Workload) -> Iterator[Finding]:
    known = _WORKLOAD_LABELS | {keys.GROUP} if workload.group or workload.controlled else _WORKLOAD_LABELS
    yield from unknown_keys(workload.labels, known, "metadata.labels")
    yield from unknown_keys(workload.annotations, (), "metadata.annotations")
    for role in workload.roles:
        for template, path in ((role.pod, role.path), (role.job, role.job_path)):
            labels = labels_of(template) if template and path else {}
            stray = [key for key in labels if key.startswith(keys.PREFIX) and labels[key] != workload.labels.get(key)]
            if stray:
                yield from unknown_keys(stray, (), role.origin + field_name((*path, "metadata", "labels")))
        if role.job and (annotations := annotations_of(role.pod)):
            yield from _misplaced(annotations, _NOT_ON_PODS, role.origin, role.path)
        if role.job and role.job_path and (annotations := annotations_of(role.job)):
            yield from _misplaced(annotations, _NOT_ON_JOB_TEMPLATES, role.origin, role.job_path)


def _misplaced(annotations: Collection[str], places: Mapping[str, str], origin: str, at: Path) -> Iterator[Finding]:
    for key in filter(places.__contains__, annotations):
        field = origin + field_name((*at, "metadata", "annotations", key))
        yield warning("MisplacedKey", field, f"this has no effect here. It is an annotation of {places[key]}.")


def unknown_keys(given: Iterable[str], known: Collection[str], field: str) -> Iterator[Finding]:
    for key in given:
        if not key.startswith(keys.PREFIX) or key in known or key in _OURS:
            continue
        if key in _PLACES:
            yield warning("MisplacedKey", f"{field}[{key}]", f"this has no effect here. It is {_PLACES[key]}.")
        else:
            names = (each.removeprefix(keys.PREFIX) for each in _PLACES)
            match = nearest(key.removeprefix(keys.PREFIX), names, cutoff=0)
            yield warning("UnknownKey", f"{field}[{key}]", f"this has no effect. Did you mean {keys.PREFIX}{match}?")

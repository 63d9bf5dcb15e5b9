"""Mistakes in the namespaces' labels and annotations, and in the chart's defaults behind them.

The core is asked about the smallest possible Job, so each scheduler judges its own queues as it does at admission.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from webhook.admission.decide import decide
from webhook.kueue import cluster_queue_of
from webhook.model import codes, keys, kinds
from webhook.model.cache import ABSENT, Cache, list_objects, look_up, names
from webhook.model.finding import Finding, Suggestion, error, has_errors, nearest, quoted
from webhook.model.kinds import Ref
from webhook.model.settings import Settings
from webhook.model.tree import Json, annotations_of, labels_of, put
from webhook.policy.namespace import DISABLED, ENFORCE, Namespace, read_namespace
from webhook.policy.resolve import choose_scheduler
from webhook.schedulers import SCHEDULERS
from webhook.schedulers.scheduler import CHART_VALUE, Scheduler

_QUEUE_CODES = (codes.QUEUE_NOT_FOUND, codes.QUEUE_NOT_ALLOWED, codes.QUEUE_CLOSED, codes.QUEUE_NOT_A_LEAF)
_CLASS_CODES = (codes.PRIORITY_CLASS_NOT_FOUND, codes.PRIORITY_CLASS_NOT_ALLOWED)
_CLASS_KINDS = (kinds.PRIORITY_CLASS, kinds.WORKLOAD_PRIORITY_CLASS)
_LABELS = (keys.MODE, keys.SCHEDULER, keys.QUEUE, keys.PRIORITY_CLASS, keys.GANG, keys.PARALLEL_CONTAINERS, keys.NODES)
_KEYS = (*_LABELS, keys.ALLOWED_QUEUES, keys.ALLOWED_PRIORITY_CLASSES)


def check(cache: Cache, settings: Settings) -> Iterator[Finding]:
    for namespace in every_namespace(cache, settings):
        yield from (replace(finding, severity="error") for finding in namespace.findings)
        yield from _check_prefixes(namespace, cache)
    for namespace in _list_enrolled_or_new(cache, settings):
        yield from _check_scheduler(namespace, cache, settings)
        yield from _check_defaults(namespace, cache, settings)
        if uses_local_queues(namespace, cache, settings):
            yield from _check_local_queues(namespace, cache)
        else:
            yield from _check_allowed_queues(namespace, cache, settings)
        yield from _check_allowed_classes(namespace, cache)


def every_namespace(cache: Cache, settings: Settings) -> list[Namespace]:
    """List the namespaces that are neither exempt nor being deleted."""
    objects = (obj["metadata"] for obj in list_objects(cache, kinds.NAMESPACE))
    lasting = {metadata["name"] for metadata in objects if not metadata.get("deletionTimestamp")}
    return [read_namespace(name, cache, settings) for name in sorted(lasting - settings.exempt_namespaces)]


def enrolled_namespaces(cache: Cache, settings: Settings) -> list[Namespace]:
    """List the namespaces that are governed, and those that have Gangkeeper's other labels but no mode yet."""

    def is_enrolled(namespace: Namespace) -> bool:
        obj = look_up(cache, namespace.ref)
        given = {*labels_of(obj), *annotations_of(obj)}
        return namespace.mode != DISABLED or (keys.MODE not in given and not given.isdisjoint(_KEYS))

    return list(filter(is_enrolled, every_namespace(cache, settings)))


def schedulers_in_use(cache: Cache, settings: Settings) -> list[Scheduler]:
    named = {namespace.scheduler for namespace in _list_enrolled_or_new(cache, settings)}
    return [scheduler for name, scheduler in SCHEDULERS.items() if name in named]


def uses_local_queues(namespace: Namespace, cache: Cache, settings: Settings) -> bool:
    """Return whether `allowed-queues` names Kueue's LocalQueues, as it does where jobs get no gang scheduler."""
    findings: list[Finding] = []
    has_scheduler = choose_scheduler(namespace, cache, settings, findings) or has_errors(findings)
    return not has_scheduler and cache.serves(kinds.LOCAL_QUEUE)


def smallest_job(namespace: str) -> Json:
    pod = {"restartPolicy": "Never", "containers": [{"name": "doctor", "image": "registry.invalid/never-pulled"}]}
    return {
        "apiVersion": kinds.JOB.api_version,
        "kind": kinds.JOB.name,
        "metadata": {"generateName": "gangkeeper-doctor-", "namespace": namespace},
        "spec": {"suspend": True, "template": {"spec": pod}},
    }


def _list_enrolled_or_new(cache: Cache, settings: Settings) -> list[Namespace]:
    """Until a namespace is enrolled, one with no name and no labels stands for the first that will be."""
    if namespaces := enrolled_namespaces(cache, settings):
        return namespaces
    return [read_namespace("", cache, settings)] if list_objects(cache, kinds.NAMESPACE) else []


def _check_prefixes(namespace: Namespace, cache: Cache) -> Iterator[Finding]:
    """The webhook is not called for a namespace labelled `gangkeper.io/mode`, so only `doctor` can point that out."""
    obj = look_up(cache, namespace.ref)
    for part, given in (("labels", labels_of(obj)), ("annotations", annotations_of(obj))):
        for key in given:
            prefix, _, name = key.rpartition("/")
            meant = keys.PREFIX + name
            if key != meant and meant in _KEYS and nearest(f"{prefix}/", [keys.PREFIX], cutoff=0.8):
                subject = namespace.field(part, key)
                yield error(codes.UNKNOWN_KEY, subject, "this has no effect.", f"Did you mean {meant}?")


def _check_scheduler(namespace: Namespace, cache: Cache, settings: Settings) -> Iterator[Finding]:
    scheduler = SCHEDULERS.get(namespace.scheduler)
    if not scheduler or scheduler.is_installed(cache, settings):
        return
    evidence = scheduler.evidence(settings)
    sign = f"{evidence} does not exist" if evidence.name else f"the cluster does not serve {evidence.kind.resource}"
    subject, effect = _chart_value("defaults", "scheduler"), "jobs that rely on this default are not gang-scheduled"
    if namespace.names_scheduler:
        subject, effect = namespace.field("labels", keys.SCHEDULER), "enforce refuses every job in this namespace"
    problem = f"scheduler {quoted(scheduler.name)} is not installed ({sign}), so {effect}."
    yield error(codes.SCHEDULER_NOT_INSTALLED, subject, problem, 'Install it, or name another scheduler or "none".')


def _check_defaults(namespace: Namespace, cache: Cache, settings: Settings) -> Iterator[Finding]:
    """A namespace may leave the chart's default queue out of its allow-list, to make each job name its own."""
    queues = SCHEDULERS[namespace.scheduler].queues if namespace.scheduler in SCHEDULERS else None
    queue_value = _chart_value(*(queues.default.path if queues and queues.default else ("defaults", "queue")))
    names_class = bool(labels_of(look_up(cache, namespace.ref)).get(keys.PRIORITY_CLASS))
    for finding in _find_errors(smallest_job(namespace.ref.name), cache, settings):
        if finding.code == codes.TWO_QUEUES or (finding.code in _QUEUE_CODES and namespace.queues):
            yield _advise_admin(finding)
        elif finding.code in _QUEUE_CODES and finding.code != codes.QUEUE_NOT_ALLOWED:
            yield _advise_admin(replace(finding, field=queue_value))
        elif finding.code in _CLASS_CODES:
            subject = finding.field if names_class else _chart_value("defaults", "priorityClass")
            yield _advise_admin(replace(finding, field=subject))


def _check_allowed_queues(namespace: Namespace, cache: Cache, settings: Settings) -> Iterator[Finding]:
    for name in sorted(namespace.allowed_queues or ()):
        job = put(smallest_job(namespace.ref.name), ("metadata", "labels", keys.QUEUE), name)
        for finding in _find_errors(job, cache, settings):
            if finding.code == codes.QUEUE_NOT_FOUND:
                subject = namespace.field("annotations", keys.ALLOWED_QUEUES)
                yield replace(finding, field=subject, advice="Create it, or correct this list.")


def _check_local_queues(namespace: Namespace, cache: Cache) -> Iterator[Finding]:
    subject, home = namespace.field("annotations", keys.ALLOWED_QUEUES), namespace.ref.name
    for name in sorted(namespace.allowed_queues or ()):
        ref = Ref(kinds.LOCAL_QUEUE, name, home)
        if cache.get(ref) is ABSENT:
            problem = f"LocalQueue {quoted(name)} does not exist in this namespace."
            fix = Suggestion(name, names(cache, kinds.LOCAL_QUEUE, home))
            yield _advise_admin(error(codes.QUEUE_NOT_FOUND, subject, problem, fix))
        elif (quota := cluster_queue_of(home, name, cache)) and cache.get(quota) is ABSENT:
            problem = f"it leads to ClusterQueue {quoted(quota.name)}, which does not exist."
            fix = Suggestion(quota.name, names(cache, kinds.CLUSTER_QUEUE))
            yield _advise_admin(error(codes.QUEUE_NOT_FOUND, str(ref), problem, fix))


def _check_allowed_classes(namespace: Namespace, cache: Cache) -> Iterator[Finding]:
    """The list also covers Kueue's WorkloadPriorityClasses."""
    for name in sorted(namespace.allowed_classes or ()):
        if all(cache.get(Ref(kind, name)) is ABSENT for kind in _CLASS_KINDS):
            existing = [name for kind in _CLASS_KINDS for name in names(cache, kind) if not name.startswith("system-")]
            subject = namespace.field("annotations", keys.ALLOWED_PRIORITY_CLASSES)
            problem = f"priority class {quoted(name)} does not exist."
            yield _advise_admin(error(codes.PRIORITY_CLASS_NOT_FOUND, subject, problem, Suggestion(name, existing)))


def _find_errors(job: Json, cache: Cache, settings: Settings) -> list[Finding]:
    return decide(kinds.JOB, job, cache, settings, mode=ENFORCE).errors


def _advise_admin(finding: Finding) -> Finding:
    """The core writes for researchers, who cannot create a queue or a class. The readers of `doctor` can."""
    if not finding.code.endswith("NotFound"):
        return finding
    guess = f"{finding.fix} " if finding.fix.startswith("Did you mean") else ""
    return replace(finding, advice=f"{guess}Create it, or correct this name.")


def _chart_value(*path: str) -> str:
    return f"{CHART_VALUE} {'.'.join(path)}"

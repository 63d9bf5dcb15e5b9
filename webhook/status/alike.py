"""The jobs of a sweep differ only in their names and commands, so a slow test that one has passed is not repeated.

Only a pass is remembered. A problem is always found anew, so no workload gets another's message.
"""

from collections.abc import Callable, Mapping
from functools import wraps

import msgspec

from webhook.model import keys
from webhook.model.record import record_of
from webhook.model.tree import Json, annotations_of, labels_of
from webhook.status.context import Context, Reason

Test = Callable[[Context], Reason | None]

_CONTAINERS = ("containers", "initContainers")
_OWN_TO_EACH = frozenset(
    {
        keys.DECISION,
        keys.WORKLOAD,
        keys.POD_GROUP,
        "kubectl.kubernetes.io/last-applied-configuration",
        *(f"{prefix}{name}" for prefix in ("", "batch.kubernetes.io/") for name in ("job-name", "controller-uid")),
    }
)


def once_for_like_jobs(test: Test) -> Test:
    """This is for a test of sizes, queues and nodes. It applies only to a plain workload whose pods all wait."""

    @wraps(test)
    def run(context: Context) -> Reason | None:
        if not (likeness := _find_likeness(context)):
            return test(context)
        cache, key = context.cache, (test, likeness)
        if key in cache.passed:
            cache.unread |= cache.passed[key]
            return None
        if not (reason := test(context)):
            cache.passed[key] = set(cache.unread)
        return reason

    return run


def _find_likeness(context: Context) -> bytes | None:
    if context.cache.likeness[0] is not context:
        context.cache.likeness = context, _describe(context)
    return context.cache.likeness[1]


def _describe(context: Context) -> bytes | None:
    state, workload = context.state, context.tree.workload
    if len(state.gangs) != 1 or context.gangs != state.gangs or len(workload.roles) != 1 or workload.group:
        return None
    (gang,), (role,), record = state.gangs, workload.roles, record_of(workload.obj)
    if not (record and gang.pods and role.job is workload.obj) or gang.counts.placed or workload.problems:
        return None
    pod, dropped = gang.pods[0], {*_CONTAINERS, "hostname", "subdomain"}
    specs = (role.pod["spec"], pod["spec"])
    return msgspec.json.encode(
        (
            (workload.namespace, state.queue, record.policy, workload.suspended, gang.live, gang.ours),
            (gang.min_member, gang.resources, gang.counts, role.parallelism, role.minimum),
            workload.obj["spec"].get("completions"),
            [_keep_shared(holder, gang.gang.name) for holder in (workload.obj, role.pod)],
            {name: value for name, value in specs[0].items() if name not in dropped},
            {name: value for name, value in specs[1].items() if name not in dropped and name != "volumes"},
            [
                [container.get(name) for name in ("resources", "ports", "restartPolicy")]
                for spec in specs
                for part in _CONTAINERS
                for container in spec.get(part) or ()
            ],
        )
    )


def _keep_shared(holder: Json, group: str) -> list[Mapping[str, str]]:
    return [
        {key: value for key, value in entries.items() if key not in _OWN_TO_EACH and value != group}
        for entries in (labels_of(holder), annotations_of(holder))
    ]

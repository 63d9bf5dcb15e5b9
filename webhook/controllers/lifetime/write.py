"""Stores a step. The switch, the label and the annotation go in one patch, which fails if the workload has changed."""

from webhook.admission.hold import HOLD, LIFETIME, REQUEUE
from webhook.cluster.errors import ApiError
from webhook.controllers.leader import MeteredClient
from webhook.controllers.work import NotYet
from webhook.lifetime.steps import Action, Step
from webhook.lifetime.stored import VERSION, Lifetime, read_hold, write_lifetime
from webhook.model import kinds
from webhook.model.kinds import Kind, Ref
from webhook.model.tree import Json, dig, put
from webhook.state.tree import WorkloadTree, has_finished
from webhook.workloads import INTEGRATIONS
from webhook.workloads.integration import DEADLINE

_COMMANDS = {Action.SUSPEND: "AbortJob", Action.RESUME: "ResumeJob"}
_DECIDING = ("uid", "generation", "labels", "annotations")


async def take_step(client: MeteredClient, tree: WorkloadTree, step: Step) -> None:
    """A Volcano Job needs a Command too. In this order, a leader that stops between the two writes loses nothing."""
    needs_command = INTEGRATIONS[tree.kind].pods.are_aborted
    if needs_command and step.action is Action.RESUME and tree.suspended:
        await _send_command(client, tree, step.action)
    if patch := _build_patch(tree.kind, tree.head, step):
        await _patch(client, tree, patch, is_requeue=step.hold == REQUEUE)
    if needs_command and step.action is Action.SUSPEND:
        await _send_command(client, tree, step.action)


def _build_patch(kind: Kind, head: Json, step: Step) -> Json:
    metadata: Json = {}
    if step.lifetime:
        text = None if step.lifetime == Lifetime(VERSION, step.lifetime.uid) else write_lifetime(step.lifetime)
        if text != dig(head, *LIFETIME):
            metadata["annotations"] = {LIFETIME[-1]: text}
    if step.hold != read_hold(head):
        metadata["labels"] = {HOLD[-1]: step.hold}
    patch: Json = {"metadata": metadata} if metadata else {}
    if step.action is Action.FAIL:
        return put(patch, DEADLINE, 1)
    if step.action and (switch := INTEGRATIONS[kind].suspend):
        return put(patch, switch, step.action is Action.SUSPEND)
    return patch


async def _patch(client: MeteredClient, tree: WorkloadTree, patch: Json, *, is_requeue: bool) -> None:
    """A large Job's status changes faster than its pods can be listed. That is no reason to let it outrun its limit."""
    ref, head = Ref.to(tree.kind, tree.head), tree.head
    if await _try_patch(client, ref, head, patch):
        return
    current = None if is_requeue else await client.find(ref)
    if not current or has_finished(tree.kind, current) != has_finished(tree.kind, head):
        raise NotYet
    is_same = all(current["metadata"].get(field) == head["metadata"].get(field) for field in _DECIDING)
    if not (is_same and await _try_patch(client, ref, current, patch)):
        raise NotYet


async def _try_patch(client: MeteredClient, ref: Ref, seen: Json, patch: Json) -> bool:
    try:
        await client.patch(ref, put(patch, ("metadata", "resourceVersion"), seen["metadata"]["resourceVersion"]))
    except ApiError as failure:
        if failure.status not in (404, 409):
            raise
        return False
    return True


async def _send_command(client: MeteredClient, tree: WorkloadTree, action: Action) -> None:
    """Volcano deletes a Command when it acts on it. Until then, the fixed name keeps a second one from being made."""
    metadata, kind = tree.head["metadata"], kinds.VOLCANO_COMMAND
    target = {"apiVersion": tree.kind.api_version, "kind": tree.kind.name}
    target |= {"name": metadata["name"], "uid": metadata["uid"]}
    name = f"gangkeeper-{_COMMANDS[action].lower()}-{metadata['uid']}"
    command = {
        "apiVersion": kind.api_version,
        "kind": kind.name,
        "metadata": {"name": name, "namespace": metadata["namespace"], "ownerReferences": [target]},
        "action": _COMMANDS[action],
        "target": target,
    }
    try:
        await client.create(kind, command)
    except ApiError as failure:
        if failure.status != 409:
            raise

"""Applies the examples with kubectl, as a user would, and reads the result of each back from the cluster."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from webhook.model import kinds
from webhook.model.tree import Json, dig
from webhook.sandbox.bundled import EXAMPLES
from webhook.sandbox.control_plane import ControlPlane
from webhook.sandbox.process import Process, SandboxError
from webhook.sandbox.volcano import open_queues
from webhook.workloads import INTEGRATIONS

NAMESPACE = "gangkeeper-demo"

_SET_UP = EXAMPLES / "cluster.yaml"
_NODES = EXAMPLES / "nodes" / "cluster.yaml"
_SELECTOR_TYPO = EXAMPLES / "nodes" / "refused-selector-typo.yaml"
_DEBUG_QUEUE = EXAMPLES / "limits" / "cluster.yaml"
_ABOVE_LIMITS = EXAMPLES / "limits" / "refused-debug-queue.yaml"
_GROUP_NAME = "scheduling.k8s.io/group-name"
_DENIED = re.compile(r'admission webhook "[^"]*gangkeeper\.io" denied the request:\s*(.*)', re.DOTALL)


@dataclass(frozen=True, slots=True)
class Outcome:
    file: Path
    summary: str  # The file's opening comment.
    skipped: str = ""  # Why it was not applied.
    refusal: str = ""
    warnings: tuple[str, ...] = ()
    stored: tuple[Json, ...] = ()
    groups: tuple[Json, ...] = ()
    later_groups: tuple[str, ...] = ()  # The groups that pod templates name, but whose stage has not started yet.
    operator: str = ""  # The operator whose pods its PodGroup waits for.


def set_up(plane: ControlPlane) -> None:
    """Create what a platform team would: a namespace, a queue, a PriorityClass and a training runtime."""
    items = [manifest for manifest in _load(_SET_UP) if _is_served(plane, manifest)]
    plane.kubectl("apply", "--filename=-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    open_queues(plane)


def apply_examples(plane: ControlPlane, webhook: Process) -> Iterator[Outcome]:
    account = f"/api/v1/namespaces/{NAMESPACE}/serviceaccounts/default"
    webhook.wait_until(lambda: plane.read(account), "get a namespace that is ready for pods")
    # This is shown last but applied first, because stored jobs would get Events about its made-up Nodes.
    with_nodes = _apply_with_nodes(plane, webhook, _SELECTOR_TYPO)
    files = set(EXAMPLES.glob("*.yaml")) - {_SET_UP}
    for file in sorted(files, key=lambda file: (file.name.startswith("refused"), file.stem)):
        yield _apply(plane, webhook, file)
    yield _apply_with_debug_queue(plane, webhook, _ABOVE_LIMITS)
    yield with_nodes


def _apply_with_debug_queue(plane: ControlPlane, webhook: Process, file: Path) -> Outcome:
    """The queue exists only for this example, so that no other message offers it."""
    if not plane.serves(kinds.QUEUE):
        return Outcome(file, _read_summary(file), skipped="This cluster has no CRD for Queue.")
    plane.kubectl("apply", "--filename", _DEBUG_QUEUE)
    open_queues(plane)
    outcome = _apply(plane, webhook, file)
    plane.kubectl("delete", "--filename", _DEBUG_QUEUE)
    return outcome


def _apply_with_nodes(plane: ControlPlane, webhook: Process, file: Path) -> Outcome:
    """The Nodes exist only for this example, so that a person's own jobs are not compared with made-up machines."""

    def is_refused() -> bool:
        return bool(plane.kubectl("apply", "--dry-run=server", "--filename", file, check=False).returncode)

    plane.kubectl("apply", "--filename", _NODES)
    webhook.wait_until(is_refused, "see the example's Nodes")
    outcome = _apply(plane, webhook, file)
    nodes = [manifest["metadata"]["name"] for manifest in _load(_NODES) if kinds.kind_of(manifest) is kinds.NODE]
    plane.kubectl("delete", kinds.NODE.plural, *nodes)
    webhook.wait_until(lambda: not is_refused(), "forget the example's Nodes")
    return outcome


def _apply(plane: ControlPlane, webhook: Process, file: Path) -> Outcome:
    summary = _read_summary(file)
    if missing := [manifest["kind"] for manifest in _load(file) if not _is_served(plane, manifest)]:
        return Outcome(file, summary, skipped=f"This cluster has no CRD for {missing[0]}.")
    applied = plane.kubectl("apply", "--filename", file, "--output=json", check=False)
    warnings = tuple(dict.fromkeys(re.findall(r"^Warning: (.*)", applied.stderr, re.MULTILINE)))
    if applied.returncode:
        if not (denied := _DENIED.search(applied.stderr)):
            raise SandboxError(f"cannot apply {file.name}:\n{applied.stderr.strip()}")
        return Outcome(file, summary, refusal=denied[1].strip(), warnings=warnings)

    answer = json.loads(applied.stdout)
    stored = tuple(answer.get("items", [answer]))
    if operator := _operator_of(stored[0]):
        return Outcome(file, summary, warnings=warnings, stored=stored, operator=operator)
    named = dict.fromkeys(_find_group_names(list(stored)))

    def find_groups() -> dict[str, Json]:
        by_name = {group["metadata"]["name"]: group for group in plane.objects(kinds.VOLCANO_GROUP)}
        return {name: by_name[name] for name in named if name in by_name}

    if named:
        webhook.wait_until(find_groups, f"make a PodGroup for {file.name}")
    made = find_groups()
    later = tuple(name for name in named if name not in made)
    return Outcome(file, summary, warnings=warnings, stored=stored, groups=tuple(made.values()), later_groups=later)


def _read_summary(file: Path) -> str:
    return file.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")


def _operator_of(obj: Json) -> str:
    """Return the operator that has to create an object's pods before its PodGroup is made, if there is one."""
    integration = INTEGRATIONS.get(kind) if (kind := kinds.kind_of(obj)) else None
    return integration.operator if integration and integration.pods.are_watched else ""


def _find_group_names(node: Any) -> Iterator[str]:
    """Yield the name of the PodGroup of each pod or pod template anywhere inside `node`."""
    if name := dig(node, "metadata", "annotations", _GROUP_NAME):
        yield name
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _find_group_names(child)


def _load(file: Path) -> list[Json]:
    return list(yaml.safe_load_all(file.read_bytes()))


def _is_served(plane: ControlPlane, manifest: Json) -> bool:
    kind = kinds.kind_of(manifest)
    return kind is None or plane.serves(kind)

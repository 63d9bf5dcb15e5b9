"""The CEL expression by which the API server knows an update that drops or forges what Gangkeeper wrote."""

import re

from webhook.admission.hold import HOLD, LIFETIME
from webhook.model import keys
from webhook.model.tree import Path
from webhook.schedulers import GROUPS
from webhook.workloads import INTEGRATIONS

_ON_THE_WORKLOAD = (("metadata", "labels", keys.ADMITTED), ("metadata", "annotations", keys.DECISION), HOLD, LIFETIME)
_ON_EACH_TEMPLATE = (
    ("spec", "schedulerName"),
    ("spec", "priorityClassName"),
    ("metadata", "labels", keys.MEMBER),
    *(groups.marker for groups in GROUPS.values()),
)


def write_condition() -> str:
    """It holds if a field on the workload changes, or if a pod template lacks a field that all of them had."""
    changes = [f"{_select('object', path)} != {_select('oldObject', path)}" for path in _ON_THE_WORKLOAD]
    tests = (f"!({_select('t', path)}.orValue('') in ['', 'default-scheduler'])" for path in _ON_EACH_TEMPLATE)
    losses = " || ".join(f"!both[0].all(t, {test}) && both[1].all(t, {test})" for test in dict.fromkeys(tests))
    by_kind = "".join(
        f"object.kind == '{kind.name}' ? {' + '.join(map(_list_templates, integration.pods.templates))} : "
        for kind, integration in INTEGRATIONS.items()
        if integration.pods.templates
    )
    return " || ".join([*changes, f"[[object, oldObject].map(o, {by_kind}[])].exists(both, {losses})"])


def _list_templates(pattern: str) -> str:
    """Turn one of `Pods.templates` into an expression for a list."""
    outer, *repeated = re.split(r"(\[\]|\{\})\.", pattern)
    holder = _select("o", ("spec", *outer.split(".")))
    if not repeated:
        return f"[?{holder}]"
    brackets, inner = repeated
    items = f"{holder}.orValue({brackets})"
    item = "x" if brackets == "[]" else f"{items}[x]"
    return f"{items}.map(x, {_select(item, tuple(inner.split('.')))}.orValue({{}}))"


def _select(variable: str, path: Path) -> str:
    return variable + "".join(f".?{step}" if str(step).isalpha() else f"[?'{step}']" for step in path)

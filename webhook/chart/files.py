"""What the chart's version, values, schema, tables and README should be."""

import json
import re
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml

from webhook import __version__
from webhook.chart.conditions import write_condition
from webhook.chart.readme import write_readme
from webhook.config import watches
from webhook.config.settings import CONFIG_MAPS, SETTINGS
from webhook.model.kinds import Kind
from webhook.model.settings import Setting
from webhook.model.shape import anything
from webhook.model.tree import Json, put
from webhook.sandbox.bundled import CHART
from webhook.schedulers import GROUPS
from webhook.status.rights import LISTED
from webhook.workloads import INTEGRATIONS
from webhook.workloads.integration import Integration, RoleChild

_NOTICE = "# `python -m webhook.chart` writes"
_BEGIN = f"{_NOTICE} the defaults from here to the next such line.\n"
_END = f"{_NOTICE} the defaults down to here.\n"
_SECTIONS = {
    "defaults": "What a namespace gets unless its own gangkeeper.io/ labels say otherwise. See docs/labels.md."
}
_SCHEMAS: dict[type, Json] = {
    bool: {"type": "boolean"},
    int: {"type": "integer", "minimum": 0},
    str: {"type": "string"},
    list: {"type": "array", "items": {"type": "string", "minLength": 1}},
}
_OPERATOR_USERS = Setting(
    ("operatorUsers",),
    sorted({user for integration in INTEGRATIONS.values() for user in integration.pods.users}),
    anything,
    "The users as whom the operators create pods. Those pods skip the webhook, because their workload was checked.",
)
_STATUS_ROLE = Setting(
    ("status", "clusterRole"),
    False,
    anything,
    "Create a ClusterRole with the rights that `gangkeeper status` needs, for you to bind. See docs/status.md.",
)


def chart_files(chart: Path = CHART) -> dict[Path, str]:
    """Return what each generated file should hold."""
    before, _, rest = (chart / "values.yaml").read_text().partition(_BEGIN)
    after = rest.partition(_END)[2]
    settings: list[Setting[Any]] = [*SETTINGS, _OPERATOR_USERS, _STATUS_ROLE]
    schema = _schema(json.loads((chart / "values.schema.json").read_text()), settings)
    values = f"{before}{_BEGIN}{''.join(_values(settings))}\n{_END}{after}"
    metadata = (chart / "Chart.yaml").read_text()
    return {
        chart / "Chart.yaml": re.sub(r"(?m)^(version|appVersion): .*", rf"\1: {__version__}", metadata),
        chart / "README.md": write_readme(values),
        chart
        / "generated.yaml": f"{_NOTICE} this file.\n{yaml.safe_dump(_tables(), default_flow_style=None, width=116)}",
        chart / "values.yaml": values,
        chart / "values.schema.json": f"{json.dumps(schema, indent=2)}\n",
    }


def _tables() -> Json:
    return {
        "kinds": [_kind(integration) for integration in INTEGRATIONS.values()],
        "reads": _rules(watch.kind for watch in watches.COMMON),
        "podGroups": _rules(GROUPS),
        "statusReads": _rules(LISTED),
        "configMaps": [{"section": setting.path[0]} for setting in CONFIG_MAPS],
        "dropsOurFields": write_condition(),
        "settings": sorted({setting.path[0] for setting in SETTINGS}),
    }


def _kind(integration: Integration) -> Json:
    kind, children = integration.kind, integration.children
    reads = [
        kind,
        *(watch.kind for watch in integration.watches),
        *([integration.pods.parts.kind] if integration.pods.parts else ()),
    ]
    return {
        "name": integration.name,
        "kind": kind.name,
        "rule": {"apiGroups": [kind.group], "apiVersions": list(kind.versions), "resources": [kind.plural]},
        "reads": [] if integration.template else _rules(reads),
        "isTemplate": bool(integration.template),
        "needs": [INTEGRATIONS[child.kind].name for child in children],
        "hasExplicitGroup": integration.has_explicit_group,
        "hasRoleJobs": any(isinstance(child, RoleChild) for child in children),
        "canBeStopped": integration.can_be_stopped,
        "hasOperator": bool(integration.pods.users),
        "sizeSubresource": "resize" if integration.is_pod else "scale" if integration.pods.scaled_by else "",
    }


def _rules(kinds: Iterable[Kind]) -> list[Json]:
    by_group: dict[str, list[str]] = {}
    for kind in dict.fromkeys(kinds):
        by_group.setdefault(kind.group, []).append(kind.plural)
    return [{"apiGroups": [group], "resources": resources} for group, resources in by_group.items()]


def _values(settings: Iterable[Setting[Any]]) -> Iterator[str]:
    section = ""
    for setting in settings:
        indent = "  " * (len(setting.path) - 1)
        if setting.path[0] != section:
            section = setting.path[0]
            yield f"\n{_comment(_SECTIONS.get(section, ''), '')}" + f"{section}:\n" * bool(indent)
        yield _comment(setting.description, indent)
        yield textwrap.indent(yaml.safe_dump({setting.path[-1]: setting.default}, sort_keys=False), indent)


def _comment(text: str, indent: str) -> str:
    return "".join(f"{indent}# {line}\n" for line in textwrap.wrap(text, 116 - len(indent), break_on_hyphens=False))


def _schema(schema: Json, settings: list[Setting[Any]]) -> Json:
    """No generated value is required here, so that a release's stored values stay valid when one is added."""
    for *sections, _ in (setting.path for setting in settings):
        for section in sections:
            schema = put(schema, ("properties", section), {"type": "object", "additionalProperties": False})
    for setting in settings:
        path = tuple(step for name in setting.path for step in ("properties", name))
        schema = put(schema, path, setting.schema or _schema_of(setting.default))
    return schema


def _schema_of(default: Any) -> Json:
    if type(default) is not dict:
        return _SCHEMAS[type(default)]
    properties = {key: _schema_of(value) for key, value in default.items()}
    return {"type": "object", "additionalProperties": False, "properties": properties}

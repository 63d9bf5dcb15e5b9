"""Finds the Helm release of Gangkeeper in a cluster, and the values that it runs with."""

from collections.abc import Mapping

from msgspec import Struct

from webhook.cluster.inventory import Inventory
from webhook.config.settings import load_settings
from webhook.model import kinds
from webhook.model.cache import UNKNOWN, Missing
from webhook.model.finding import Invalid
from webhook.model.kinds import Kind, Ref
from webhook.model.settings import Settings
from webhook.model.tree import Json, dig
from webhook.model.yaml_documents import first_document

SERVICE = Kind("", ("v1",), "Service", "services")
WEBHOOK_KINDS = (kinds.MUTATING_WEBHOOKS, kinds.VALIDATING_WEBHOOKS)

_OF_THE_CHART = "app.kubernetes.io/name=gangkeeper"


class Release(Struct, frozen=True):
    """Its Service, Deployment, ConfigMap, Lease and webhook configurations all have the same name."""

    name: str
    namespace: str

    def ref(self, kind: Kind) -> Ref:
        return Ref(kind, self.name, self.namespace if kind.namespaced else "")


class Installation(Struct, frozen=True):
    releases: tuple[Release, ...]  # There should be exactly one. The other fields describe the first.
    is_certain: bool  # False if the caller may not read enough to tell whether there is a release.
    configurations: Mapping[Kind, Json | Missing]  # The webhook configurations.
    values: Json | None = None  # The values that the release runs with, if they could be read.
    values_fault: str = ""  # Why they could not be read, if they are missing or damaged.

    def settings(self, values: Json | None) -> Settings:
        """Return the settings for valid values, or else for the release's own, or else for the chart's defaults."""
        namespace = self.releases[0].namespace if self.releases else None
        return load_settings((self.values if values is None else values) or {}, namespace)

    @property
    def has_unknown_values(self) -> bool:
        """Whether some release may be running with values that could not be read."""
        return self.values is None and (bool(self.releases) or not self.is_certain)


async def find_installation(inventory: Inventory) -> Installation:
    listed = {kind: await inventory.select(kind, {"labelSelector": _OF_THE_CHART}) for kind in WEBHOOK_KINDS}
    releases = {release for objects in listed.values() for obj in objects or () for release in _list_callees(obj)}
    is_certain = bool(releases)
    if not releases:  # The emergency switch deletes the webhook configurations, and leaves the rest.
        selector = f"{_OF_THE_CHART},app.kubernetes.io/component=webhook"
        services = await inventory.select(SERVICE, {"labelSelector": selector})
        releases = {Release(obj["metadata"]["name"], obj["metadata"]["namespace"]) for obj in services or ()}
        is_certain = services is not None or None not in listed.values()
    if not releases:
        return Installation((), is_certain, {})

    ordered = tuple(sorted(releases, key=lambda release: (release.namespace, release.name)))
    configurations = {kind: _find_by_name(ordered[0].name, objects) for kind, objects in listed.items()}
    values, fault = _read_values(await inventory.read(ordered[0].ref(kinds.CONFIG_MAP)))
    return Installation(ordered, True, configurations, values, fault)


def _list_callees(configuration: Json) -> set[Release]:
    services = (dig(webhook, "clientConfig", "service") for webhook in configuration.get("webhooks") or ())
    return {Release(service["name"], service["namespace"]) for service in services if service}


def _find_by_name(name: str, objects: list[Json] | None) -> Json | Missing:
    if objects is None:
        return UNKNOWN
    return next((obj for obj in objects if obj["metadata"]["name"] == name), Missing.ABSENT)


def _read_values(config_map: Json | Missing) -> tuple[Json | None, str]:
    """Return the values, or None and what is wrong with them. Nothing is wrong if they may not be read."""
    if isinstance(config_map, Missing):
        return None, "" if config_map is UNKNOWN else f"it {config_map.value}."
    values = first_document(dig(config_map, "data", "values.yaml") or "")
    if not isinstance(values, dict):
        return None, "its values.yaml is missing, or is not a map in YAML."
    try:
        load_settings(values)
    except Invalid as invalid:
        return None, f"its values.yaml is not valid: {invalid.findings[0].field} {invalid.findings[0].problem}"
    return values, ""

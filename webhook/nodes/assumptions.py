"""What happens to a pod after its review, as far as that lets it use more nodes."""

from functools import lru_cache

import msgspec
from msgspec import Struct

from webhook.gangs.requests import defaults_in
from webhook.model import kinds
from webhook.model.cache import Cache, KnownNodes, look_up
from webhook.model.kinds import Ref
from webhook.model.placement import EXTENDED_RESOURCE_TOLERATION, TOLERATIONS
from webhook.model.settings import Setting, Settings
from webhook.model.shape import flag, list_of, text
from webhook.model.tree import Json, annotations_of, dig

DEFAULT_TOLERATIONS = "scheduler.alpha.kubernetes.io/defaultTolerations"

# Dynamic resource allocation serves the first, and Volcano shares out the second by itself. Nodes need list neither.
_NEVER_ON_NODES = ("deviceclass.resource.kubernetes.io/", "volcano.sh/")


def _prefixes(name: str, description: str) -> Setting[list[str]]:
    return Setting(("nodes", name), [], list_of(text), description)


WATCH = Setting(
    ("nodes", "watch"),
    True,
    flag,
    "Whether jobs are compared with the cluster's nodes. If false, Gangkeeper may not read Nodes. See docs/nodes.md.",
)
IGNORED_TAINTS = _prefixes("ignoredTaints", "Prefixes of taints that pass, or that a webhook tolerates for the pod.")
IGNORED_LABELS = _prefixes("ignoredLabels", "Prefixes of node selector keys that a webhook removes or rewrites.")
IGNORED_RESOURCES = _prefixes("ignoredResources", "Prefixes of resources that nodes need not list.")
SETTINGS = (WATCH, EXTENDED_RESOURCE_TOLERATION, IGNORED_TAINTS, IGNORED_LABELS, IGNORED_RESOURCES)


class Assumptions(Struct, frozen=True):
    ignored_taints: tuple[str, ...]  # These three are prefixes.
    ignored_labels: tuple[str, ...]
    ignored_resources: tuple[str, ...]
    device_class_resources: frozenset[str]
    extended_resource_toleration: bool
    default_resources: tuple[str, ...]  # The resources that a LimitRange gives to every container, even as 0.
    tolerations: tuple[Json, ...]  # These will be added to every pod.
    applies_spread_constraints: bool = True  # KAI's scheduler does not.


def assumptions_in(namespace: str, nodes: KnownNodes, cache: Cache, settings: Settings) -> Assumptions:
    annotation = annotations_of(look_up(cache, Ref(kinds.NAMESPACE, namespace))).get(DEFAULT_TOLERATIONS)
    return Assumptions(
        ignored_taints=tuple(settings[IGNORED_TAINTS]),
        ignored_labels=tuple(settings[IGNORED_LABELS]),
        ignored_resources=(*_NEVER_ON_NODES, *settings[IGNORED_RESOURCES]),
        device_class_resources=frozenset(dig(obj, "spec", "extendedResourceName") for obj in nodes.device_classes),
        extended_resource_toleration=settings[EXTENDED_RESOURCE_TOLERATION],
        default_resources=tuple(defaults_in(cache, namespace).requests),
        tolerations=_parse_tolerations(annotation) if annotation else (),
    )


@lru_cache(maxsize=64)
def _parse_tolerations(annotation: str) -> tuple[Json, ...]:
    """An annotation that cannot be read adds no toleration."""
    try:
        tolerations = msgspec.json.decode(annotation)
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return ()
    return () if TOLERATIONS.faults(tolerations) else tuple(tolerations)

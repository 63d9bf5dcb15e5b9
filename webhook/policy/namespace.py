"""What a namespace's labels, and behind them the chart's defaults, ask for."""

from collections.abc import Iterator, Mapping
from functools import lru_cache

from msgspec import Struct

from webhook.gangs.submission import Queue
from webhook.model import codes, keys, kinds
from webhook.model.cache import Cache, look_up
from webhook.model.finding import Finding, listed, quoted, warning
from webhook.model.kinds import Ref
from webhook.model.settings import NODE_POLICIES, SWITCH, Settings
from webhook.model.tree import Json, annotations_of, dig, labels_of
from webhook.policy import defaults, limits
from webhook.policy.defaults import MODES
from webhook.policy.ignored_warnings import check_ignored_codes, read_ignored_codes
from webhook.policy.limits import Limits, read_limits
from webhook.policy.recovery import check_recovery_timeout
from webhook.policy.unknown_keys import unknown_keys
from webhook.schedulers import SCHEDULER_NAMES

ENFORCE, WARN, AUDIT, DISABLED = "enforce", "warn", "audit", "disabled"

_Items = tuple[tuple[str, str], ...]

_SWITCHES = {
    keys.MODE: MODES,
    keys.SCHEDULER: SCHEDULER_NAMES,
    keys.GANG: SWITCH,
    keys.PARALLEL_CONTAINERS: SWITCH,
    keys.NODES: NODE_POLICIES,
}
_LABELS = frozenset({*_SWITCHES, keys.QUEUE, keys.PRIORITY_CLASS, keys.RECOVERY_TIMEOUT, *limits.LABELS})
_ANNOTATIONS = frozenset(
    {keys.ALLOWED_QUEUES, keys.ALLOWED_PRIORITY_CLASSES, keys.IGNORE_WARNINGS, *limits.ANNOTATIONS}
)


class Namespace(Struct, frozen=True):
    ref: Ref
    known: bool
    labels: Mapping[str, str]
    is_exempt: bool  # Gangkeeper leaves it alone, whatever its labels say.
    mode: str
    scheduler: str
    names_scheduler: bool
    queues: tuple[Queue, ...]  # There are two only if its label and its annotation disagree.
    priority_class: str
    gang: str
    parallel_containers: str
    nodes: str
    allowed_queues: frozenset[str] | None
    allowed_classes: frozenset[str] | None
    limits: Limits | None
    recovery_timeout: str  # As it is written, or empty.
    ignored_warnings: frozenset[str]
    findings: tuple[Finding, ...]

    @property
    def has_rules(self) -> bool:
        """Whether its platform team has forbidden anything."""
        has_lists = self.allowed_queues is not None or self.allowed_classes is not None
        return has_lists or bool(self.limits and self.limits.has_maximum)

    def field(self, part: str, key: str) -> str:
        return _field(self.ref.name, part, key)


def read_namespace(name: str, cache: Cache, settings: Settings) -> Namespace:
    """A namespace that cannot be seen is taken to enforce, because the webhook is rarely called for any other."""
    obj = look_up(cache, Ref(kinds.NAMESPACE, name))
    return _interpret(name, bool(obj), tuple(labels_of(obj).items()), tuple(annotations_of(obj).items()), settings)


def read_namespace_of(obj: Json, cache: Cache, settings: Settings) -> Namespace:
    return read_namespace(str(dig(obj, "metadata", "namespace") or ""), cache, settings)


@lru_cache(maxsize=1024)
def _interpret(name: str, known: bool, label_items: _Items, annotation_items: _Items, settings: Settings) -> Namespace:
    labels, annotations = dict(label_items), dict(annotation_items)
    valid = {key: value for key, values in _SWITCHES.items() if (value := (labels.get(key) or "").lower()) in values}
    mode = valid.get(keys.MODE) or (ENFORCE if not known or keys.MODE in labels else settings[defaults.MODE])
    spellings = (("labels", keys.QUEUE, labels), ("annotations", keys.QUEUE_NAME, annotations))
    queues = {given[key]: _field(name, part, key) for part, key, given in spellings if given.get(key)}
    return Namespace(
        Ref(kinds.NAMESPACE, name),
        known=known,
        labels=labels,
        is_exempt=name in settings.exempt_namespaces,
        mode=DISABLED if mode == "off" else mode,
        scheduler=valid.get(keys.SCHEDULER, settings[defaults.SCHEDULER]),
        names_scheduler=keys.SCHEDULER in valid,
        queues=tuple([Queue(*queue) for queue in queues.items()]),
        priority_class=labels.get(keys.PRIORITY_CLASS) or settings[defaults.PRIORITY_CLASS],
        gang=valid.get(keys.GANG, settings[defaults.GANG]),
        parallel_containers=valid.get(keys.PARALLEL_CONTAINERS, settings[defaults.PARALLEL_CONTAINERS]),
        nodes=valid.get(keys.NODES, settings[defaults.NODES]),
        allowed_queues=_names(annotations.get(keys.ALLOWED_QUEUES)),
        allowed_classes=_names(annotations.get(keys.ALLOWED_PRIORITY_CLASSES)),
        limits=read_limits(Ref(kinds.NAMESPACE, name), {"metadata": {"labels": labels, "annotations": annotations}}),
        recovery_timeout=labels.get(keys.RECOVERY_TIMEOUT) or "",
        ignored_warnings=read_ignored_codes(annotations.get(keys.IGNORE_WARNINGS)),
        findings=tuple(_mistakes(name, labels, annotations, valid)),
    )


def _mistakes(
    name: str, labels: dict[str, str], annotations: dict[str, str], valid: dict[str, str]
) -> Iterator[Finding]:
    """These are only warnings, because one mistake on a namespace must not stop all of its jobs."""
    for key, values in _SWITCHES.items():
        if key in labels and key not in valid:
            fallback = f'"{ENFORCE}"' if key == keys.MODE else "the default"
            message = f"{quoted(labels[key])} is not valid, so {fallback} applies."
            yield warning(codes.INVALID_NAMESPACE_LABEL, _field(name, "labels", key), message, f"Use {listed(values)}.")
    for finding in check_recovery_timeout(labels, _field(name, "labels", keys.RECOVERY_TIMEOUT)):
        yield warning(
            codes.INVALID_NAMESPACE_LABEL, finding.field, f"{finding.problem} The default applies.", finding.fix
        )
    yield from check_ignored_codes(annotations, _field(name, "annotations", keys.IGNORE_WARNINGS))
    yield from unknown_keys(((key, f"Namespace[{name}].metadata.labels") for key in labels), _LABELS)
    yield from unknown_keys(((key, f"Namespace[{name}].metadata.annotations") for key in annotations), _ANNOTATIONS)


def _names(comma_separated: str | None) -> frozenset[str] | None:
    return None if comma_separated is None else frozenset(map(str.strip, comma_separated.split(","))) - {""}


def _field(name: str, part: str, key: str) -> str:
    return f"Namespace[{name}].metadata.{part}[{key}]"

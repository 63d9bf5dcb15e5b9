"""The limits for each job, which a platform team sets on a namespace or on a queue."""

import re
from functools import lru_cache

from msgspec import Struct

from webhook.model import codes, keys
from webhook.model.duration import advise_duration, parse_duration
from webhook.model.finding import Finding, quoted, warning
from webhook.model.kinds import Ref
from webhook.model.limits import MOST_RESOURCE_NAMES
from webhook.model.quantity import Resources, is_bytes, parse
from webhook.model.tree import Json, annotations_of, labels_of

LABELS = (keys.DEFAULT_TIME_LIMIT, keys.MAX_TIME_LIMIT)
ANNOTATIONS = (keys.MAX_RESOURCES, keys.MAX_PER_ACCELERATOR)
PODS = "pods"
_QUOTA_PREFIXES = ("requests.", "limits.", "count/")  # A ResourceQuota has such names, but no pod asks for them.


class Limits(Struct, frozen=True):
    holder: Ref  # The namespace or the queue.
    default_time: int | None
    max_time: int | None
    max_resources: Resources
    max_per_accelerator: Resources
    findings: tuple[Finding, ...]  # A value that cannot be read sets no limit, so that it stops nobody.

    @property
    def has_maximum(self) -> bool:
        return bool(self.max_time or self.max_resources or self.max_per_accelerator)

    @property
    def whose(self) -> str:
        noun = self.holder.kind.name
        return f"{noun if noun == 'ClusterQueue' else noun.lower()} {quoted(self.holder.name)}"


def read_limits(holder: Ref, obj: Json) -> Limits | None:
    """Return None if the object sets no limit."""
    values = (*map(labels_of(obj).get, LABELS), *map(annotations_of(obj).get, ANNOTATIONS))
    return _interpret(holder, *values) if values.count(None) < len(values) else None


@lru_cache(maxsize=1024)
def _interpret(holder: Ref, *values: str | None) -> Limits:
    findings = []

    def report(part: str, key: str, problem: str, fix: str) -> None:
        field = f"{holder.kind.name}[{holder.name}].metadata.{part}[{key}]"
        findings.append(warning(codes.INVALID_LIMIT, field, f"{problem}, so it sets no limit.", fix))

    def read_time(key: str, text: str | None) -> int | None:
        if text is not None and not parse_duration(text):
            report("labels", key, f"{quoted(text)} is not a duration", advise_duration(text))
        return parse_duration(text)

    def read_amounts(key: str, text: str | None) -> Resources:
        amounts: Resources = {}
        items = list(filter(None, map(str.strip, re.split("[,\n]", text or ""))))
        for item in items[:MOST_RESOURCE_NAMES]:
            if parsed := _parse_amount(item):
                name, amount = parsed
                amounts[name] = min(amount, amounts.get(name, amount))
            else:
                fix = 'Write a list such as "nvidia.com/gpu=8,cpu=96,memory=1Ti".'
                report("annotations", key, f"{quoted(item)} is not a resource's name and an amount", fix)
        if len(items) > MOST_RESOURCE_NAMES:
            fix = f"List at most {MOST_RESOURCE_NAMES} resources."
            report("annotations", key, f"the list from {quoted(items[MOST_RESOURCE_NAMES])} on is not read", fix)
        return amounts

    default_time, max_time = map(read_time, LABELS, values[:2])
    max_resources, max_per_accelerator = map(read_amounts, ANNOTATIONS, values[2:])
    return Limits(holder, default_time, max_time, max_resources, max_per_accelerator, tuple(findings))


def _parse_amount(item: str) -> tuple[str, int] | None:
    name, _, quantity = map(str.strip, item.partition("="))
    try:
        amount = parse(quantity)
    except ValueError:
        return None
    is_resource = name in ("cpu", PODS) or is_bytes(name) or ("/" in name and not name.startswith(_QUOTA_PREFIXES))
    return (name, amount) if is_resource and amount >= 0 else None

"""Reads the cluster, and gathers the effects by namespace and code."""

from collections import defaultdict
from typing import NamedTuple

from webhook.audit.effects import ACTIONS, Action, effects_on
from webhook.audit.subjects import audited_kinds, subject_of
from webhook.cluster.client import Client
from webhook.cluster.installation import find_installation
from webhook.cluster.inventory import Inventory, Skipped
from webhook.model import kinds
from webhook.model.cache import ABSENT, UNKNOWN, Cache, known
from webhook.model.finding import quoted
from webhook.model.kinds import Ref
from webhook.model.settings import Settings
from webhook.model.tree import Json
from webhook.model.watch import reason_for


class Affected(NamedTuple):
    kind: str
    name: str
    field: str
    message: str


class Group(NamedTuple):
    namespace: str
    action: Action
    code: str
    objects: list[Affected]


class Audit(NamedTuple):
    audited: int  # How many objects were audited.
    groups: list[Group]
    skipped: list[Skipped]
    is_complete: bool = True  # False if something that was skipped could have changed the result.


class CannotAudit(Exception):
    """There is nothing that the caller could be told about."""


async def audit(client: Client, namespace: str | None, values: Json | None) -> Audit:
    """Audit one namespace, or all of them. `values` replace those of the release."""
    inventory = Inventory(client, namespace)
    installation = await find_installation(inventory)
    settings, skipped = installation.settings(values), []
    about_the_release = set(inventory.skipped())  # These matter only if they hide the values.
    if values is None and installation.values is None:
        why = "they could not be read" if installation.has_unknown_values else "it is not installed"
        skipped.append(Skipped("Gangkeeper's values", f"{why}, so the chart's defaults apply. Pass --values."))
    if namespace in settings.exempt_namespaces:
        return Audit(0, [], [Skipped(f"Namespace {namespace}", "it is exempt, so Gangkeeper never governs it.")])
    if namespace and await inventory.read(Ref(kinds.NAMESPACE, namespace)) is ABSENT:
        raise CannotAudit(f"there is no namespace {quoted(namespace)}.")

    lists = await inventory.settle(lambda: [inventory.list(kind, namespace) for kind in audited_kinds(settings)])
    if lists and all(each is UNKNOWN for each in lists):
        place = f"in namespace {quoted(namespace)}" if namespace else "across namespaces"
        raise CannotAudit(f"you may not list any kind of workload {place}. Name a namespace of yours with -n.")
    result = await inventory.settle(lambda: _audit(inventory, namespace, settings))
    lacks_values = values is None and installation.has_unknown_values
    is_complete = not (lacks_values or result.skipped or set(inventory.skipped()) - about_the_release)
    return result._replace(skipped=[*skipped, *result.skipped, *inventory.skipped()], is_complete=is_complete)


def _audit(cache: Cache, only: str | None, settings: Settings) -> Audit:
    groups: dict[tuple[str, Action, str], set[Affected]] = defaultdict(set)
    audited, skipped = set(), []
    for kind in audited_kinds(settings):
        for obj in list(known(cache, kind, only)):
            ref = Ref.to(kind, obj)
            try:
                subject = (
                    None if ref.namespace in settings.exempt_namespaces else subject_of(kind, obj, cache, settings)
                )
                effects = list(effects_on(subject, cache, settings)) if subject else []
            except Exception as failure:  # One object must not hide all the others, whatever is wrong with it.
                skipped.append(Skipped(str(ref), f"it is malformed: {reason_for(failure)}."))
                continue
            if not subject:
                continue
            audited.add((kind, ref.namespace, subject.kind, subject.name))
            for action, code, field, message in effects:
                groups[ref.namespace, action, code].add(Affected(subject.kind, subject.name, field, message))
    order = sorted(groups, key=lambda key: (key[0], ACTIONS.index(key[1]), key[2]))
    return Audit(len(audited), [Group(*key, sorted(groups[key])) for key in order], skipped)

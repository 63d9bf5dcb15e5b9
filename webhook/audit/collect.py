"""Reads the cluster, and gathers the effects by namespace and code."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from webhook import workloads
from webhook.audit.dependents import GROUP_LEFT, find_applied, find_dependencies, find_named_groups
from webhook.audit.effects import ACTIONS, Action, Effect, effects_on
from webhook.audit.subjects import list_audited_kinds, name_of, subject_of
from webhook.cluster.client import Client
from webhook.cluster.installation import find_installation
from webhook.cluster.inventory import Inventory, Skipped
from webhook.cluster.watch_cache import is_our_group
from webhook.model import kinds
from webhook.model.cache import ABSENT, UNKNOWN, Cache, EmptyCache, list_objects
from webhook.model.finding import quoted
from webhook.model.kinds import Kind, Ref
from webhook.model.settings import Settings
from webhook.model.tree import Json, dig
from webhook.model.watch import reason_for
from webhook.schedulers import GROUPS
from webhook.state.tree import has_finished
from webhook.workloads import INTEGRATIONS
from webhook.workloads.workload import controller_of

_WITH_RECORDS = [kind for kind, integration in INTEGRATIONS.items() if not integration.template and kind not in GROUPS]
_Listed = tuple[Kind, str, str, str]  # An object's kind and namespace, and the kind and name that are shown.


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


async def audit(client: Client, namespace: str | None, values: Json | None, *, dependents: bool = False) -> Audit:
    """Audit one namespace, or all of them. `values` replace those of the release.

    With `dependents`, say what still depends on Gangkeeper, and not what `enforce` would do.
    """
    inventory = Inventory(client, namespace)
    installation = await find_installation(inventory)
    settings, skipped = installation.settings(values), []
    about_the_release = set(inventory.skipped())  # These matter only if they hide the values.
    if values is None and installation.values is None and not dependents:
        why = "they could not be read" if installation.has_unknown_values else "it is not installed"
        skipped.append(Skipped("Gangkeeper's values", f"{why}, so the chart's defaults apply. Pass --values."))
    if namespace in settings.exempt_namespaces and not dependents:
        return Audit(0, [], [Skipped(f"Namespace {namespace}", "it is exempt, so Gangkeeper never governs it.")])
    if namespace and await inventory.read(Ref(kinds.NAMESPACE, namespace)) is ABSENT:
        raise CannotAudit(f"there is no namespace {quoted(namespace)}.")

    wanted, gather = (_WITH_RECORDS, _find_dependents) if dependents else (list_audited_kinds(settings), _audit)
    lists = await inventory.settle(lambda: [inventory.list(kind, namespace) for kind in wanted])
    if lists and all(listing is UNKNOWN for listing in lists):
        place = f"in namespace {quoted(namespace)}" if namespace else "across namespaces"
        raise CannotAudit(f"you may not list any kind of workload {place}. Name a namespace of yours with -n.")
    if not dependents:  # Each pass that has to read something is repeated, so a few objects find most of that first.
        await inventory.settle(lambda: _audit(inventory, namespace, settings, _sample))
    result = await inventory.settle(lambda: gather(inventory, namespace, settings))
    lacks_values = values is None and installation.has_unknown_values and not dependents
    is_complete = not (lacks_values or result.skipped or set(inventory.skipped()) - about_the_release)
    return result._replace(skipped=[*skipped, *result.skipped, *inventory.skipped()], is_complete=is_complete)


def _sample(objects: Collection[Json]) -> list[Json]:
    """Choose one object of each namespace."""
    return list({dig(obj, "metadata", "namespace"): obj for obj in objects}.values())


def _audit(
    cache: Cache, only: str | None, settings: Settings, choose: Callable[[Collection[Json]], list[Json]] = list
) -> Audit:
    effects, skipped = defaultdict[_Listed, list[Effect]](list), []
    for kind in list_audited_kinds(settings):
        for obj in choose(list_objects(cache, kind, only)):
            ref = Ref.to(kind, obj)
            if ref.namespace in settings.exempt_namespaces:
                continue
            try:
                if subject := subject_of(kind, obj, cache, settings):
                    its_effects = list(effects_on(subject, cache, settings))
                    effects[kind, ref.namespace, subject.kind, subject.name] += its_effects
            except Exception as failure:  # One object must not hide all the others, whatever is wrong with it.
                skipped.append(Skipped(str(ref), f"it is malformed: {reason_for(failure)}."))
    return _sum_up(effects, skipped)


def _find_dependents(cache: Cache, only: str | None, settings: Settings) -> Audit:
    """Every kind and namespace is read, because the chart's values may have been different before."""
    effects: dict[Ref, list[Effect]] = {}
    in_use, skipped = set[Ref](), []
    for kind in _WITH_RECORDS:
        for obj in list(list_objects(cache, kind, only)):
            if has_finished(kind, obj) or (kind is kinds.POD and controller_of(obj)):
                continue
            try:
                workload = workloads.read(kind, obj, EmptyCache())  # A TrainJob's runtime may be gone.
                in_use |= find_named_groups(workload)
                its_effects = effects.setdefault(find_applied(kind, obj, cache), [])
                its_effects += find_dependencies(workload, cache, settings)
            except Exception as failure:
                skipped.append(Skipped(str(Ref.to(kind, obj)), f"it is malformed: {reason_for(failure)}."))
    # A workload that could not be read may be using any group.
    saw_all = not any(kind in cache.malformed or cache.list(kind, only) is UNKNOWN for kind in _WITH_RECORDS)
    for kind in GROUPS if saw_all and not skipped else ():
        ours = {Ref.to(kind, group) for group in list_objects(cache, kind, only) if is_our_group(group)}
        effects |= {ref: [GROUP_LEFT] for ref in ours - in_use}
    return _sum_up({(ref.kind, ref.namespace, name_of(ref.kind), ref.name): effects[ref] for ref in effects}, skipped)


def _sum_up(effects: Mapping[_Listed, list[Effect]], skipped: list[Skipped]) -> Audit:
    groups: dict[tuple[str, Action, str], set[Affected]] = defaultdict(set)
    for (_, namespace, kind, name), its_effects in effects.items():
        for action, code, field, message in its_effects:
            groups[namespace, action, code].add(Affected(kind, name, field, message))
    order = sorted(groups, key=lambda key: (key[0], ACTIONS.index(key[1]), key[2]))
    return Audit(len(effects), [Group(*key, sorted(groups[key])) for key in order], skipped)

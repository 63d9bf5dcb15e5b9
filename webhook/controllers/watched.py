"""The workloads as the leader's watches show them, by the key that the controllers use.

A key is the Ref of the object that a user applied, or of a group of Pods. The cache keeps a workload and its PodGroups
under one scope. A key can have several scopes, as a RayJob has those of its cluster and of its submitter.
"""

import asyncio
import logging
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from webhook import workloads
from webhook.cluster.store import Key, Store
from webhook.controllers.leader import Leader, listening
from webhook.controllers.work import in_turns
from webhook.model import kinds
from webhook.model.cache import Cache, Missing, look_up
from webhook.model.kinds import Kind, Ref
from webhook.model.record import record_of
from webhook.model.settings import Settings
from webhook.model.tree import Json
from webhook.podgroups.wanted import origin_of
from webhook.schedulers import GROUPS, SCHEDULER_NAMES
from webhook.state.tree import WorkloadTree, group_of
from webhook.state.workload import WorkloadState, state_of
from webhook.workloads import INTEGRATIONS
from webhook.workloads.integration import RoleChild
from webhook.workloads.kinds import pod
from webhook.workloads.workload import MAIN, POD_GROUP, Workload

log = logging.getLogger(__name__)

# This is given a key, and whether the news is urgent. What a new leader finds when it starts is not.
Listener = Callable[[Ref, bool], None]

_MOST_OWNERS = 2  # Ray's clean-up Job belongs to a RayCluster, which belongs to a RayJob.
_DEFAULTS = (kinds.LIMIT_RANGE, kinds.RUNTIME_CLASS, kinds.PRIORITY_CLASS)  # These change what a gang asks for.
_MOST_RECENT = 16
_RECENT_SECONDS = 2.0


class WatchedWorkloads:
    def __init__(self, leader: Leader) -> None:
        self.listeners: list[Listener] = []
        self.kinds = [kind for kind in workloads.enabled_kinds(leader.settings) if kind not in GROUPS]
        self._leader, self._cache = leader, leader.cache
        self._grouped = [kind for kind in self.kinds if INTEGRATIONS[kind].pods.left]
        self._kind_named = {kind.name: kind for kind in self._grouped} | {POD_GROUP: kinds.POD}
        self._key_of: dict[str, Ref] = {}
        self._scopes_of: dict[Ref, tuple[str, ...]] = {}
        # The restored Pods and Jobs have keys of their own, but their PodGroups are under their workload's scope.
        self._restored_in: dict[str, set[Ref]] = {}
        self._origin_of: dict[Ref, str] = {}
        self._recent: dict[Ref, tuple[float, Sequence[WorkloadState]]] = {}  # Each has the time when it was built.

    async def run(self) -> None:
        """Tell the listeners of every key, and then of each change to a workload, its parts or its PodGroups."""
        stores, parts = self._cache.stores, {kind: INTEGRATIONS[kind].pods.parts for kind in self.kinds}
        by_key: list[tuple[list[Callable[[Key], None]], Callable[[Key], None]]]
        by_key = [(stores[kind].key_listeners, partial(self._notice_workload, stores[kind])) for kind in self.kinds]
        by_key += [(stores[kinds.NAMESPACE].key_listeners, lambda key: self._notice_defaults(key[1]))]
        by_scope: list[tuple[list[Callable[[str], None]], Callable[[str], None]]] = [
            *((stores[kind].listeners, self._notice_scope) for kind in (*self._grouped, *GROUPS)),
            *((stores[kind].listeners, self._notice_defaults) for kind in _DEFAULTS),
            *(
                (self._cache.parts[its_parts].listeners, partial(self._notice_part, stores[kind]))
                for kind, its_parts in parts.items()
                if its_parts
            ),
        ]
        with listening(*by_key), listening(*by_scope):
            for kind in self.kinds:
                async for key in in_turns(stores[kind].all_keys()):
                    self._notice_workload(stores[kind], key, urgent=False)
            async for scope in in_turns([scope for kind in GROUPS for scope in stores[kind].scopes()]):
                if scope not in self._key_of:
                    self._notice_scope(scope, urgent=False)
            await asyncio.Future()

    def states_of(self, key: Ref) -> Sequence[WorkloadState]:
        """The controllers look at a change one after another, so the later ones get what the first has just built."""
        built_at, states = self._recent.get(key, (-math.inf, ()))
        return states if time.monotonic() - built_at < _RECENT_SECONDS else self.build_states(key)

    def build_states(self, key: Ref) -> Sequence[WorkloadState]:
        """Build the state of each admitted object under a key that can have PodGroups. Most keys have one."""
        states = []
        for scope in self._scopes_of.get(key, ()):
            for kind in self._grouped:
                store = self._cache.stores[kind]
                for members in self._read_members(store, scope) if scope in store.scopes() else ():
                    try:
                        parts = self._parts_of(members[0])
                        states.append(build_state(members, parts, self._cache, self._leader.settings))
                    except Exception as failure:  # One workload must not stop the rest, whatever is wrong with it.
                        store.skip(members[0].obj, failure)
        self._recent[key] = time.monotonic(), states
        if len(self._recent) > _MOST_RECENT:
            del self._recent[next(iter(self._recent))]
        return states

    def restored_for(self, key: Ref) -> list[WorkloadState]:
        """Build the state of each restored Pod or Job that says it came from the workload under a key."""
        refs = sorted(ref for scope in self._scopes_of.get(key, ()) for ref in self._restored_in.get(scope, ()))
        return [state for ref in refs for state in self.build_states(ref) if origin_of(state.tree.head)]

    def groups_of(self, key: Ref) -> dict[Ref, Json]:
        stored = ((kind, group) for kind in GROUPS for group in self._within(kind, key))
        return {Ref.to(kind, group): group for kind, group in stored}

    def applied_under(self, key: Ref) -> list[Json]:
        """Return the object that a key stands for, or the Pods of a group, as far as the cache has them."""
        if key.kind not in self.kinds:
            return []
        if not INTEGRATIONS[key.kind].is_pod:
            return [obj] if (obj := look_up(self._cache, key)) else []
        return sorted(self._within(key.kind, key), key=lambda member: member["metadata"]["name"])

    def _within(self, kind: Kind, key: Ref) -> Iterator[Json]:
        for scope in self._scopes_of.get(key, ()):
            yield from self._cache.stores[kind].within(scope)

    def _read_members(self, store: Store, scope: str) -> Iterator[list[Workload]]:
        """Yield each workload alone, and the Pods of a `group` together. A forged record can add a workload here."""
        peers = []
        for obj in sorted(store.within(scope), key=lambda obj: obj["metadata"]["name"]):
            try:
                workload, record = workloads.read(store.source.kind, obj, self._cache), record_of(obj)
            except Exception as failure:
                store.skip(obj, failure)
                continue
            # A scheduler that only a later release knows is left out, so that its groups are left alone.
            if record and record.policy.scheduler in SCHEDULER_NAMES and not workload.controlled:
                if workload.group:
                    peers.append(workload)
                else:
                    yield [workload]
        if peers:
            yield peers

    def _parts_of(self, workload: Workload) -> Iterable[Json]:
        parts = INTEGRATIONS[workload.kind].pods.parts
        return self._cache.parts[parts].within(f"{workload.namespace}/{workload.name}") if parts else ()

    def _notice_workload(self, store: Store, stored: Key, *, urgent: bool = True) -> None:
        ref, obj = Ref(store.source.kind, stored[1], stored[0]), store.get(*stored)
        try:
            key = ref if isinstance(obj, Missing) else self._find_key(ref, obj)
        except Exception:  # This runs inside a watch, which one workload must not end.
            self._leader.count_error("podgroups")
            log.exception("cannot follow %s", ref)
            return
        if ref.kind in self._grouped and (scope := store.scope_at(*stored)):
            self._link(scope, key)
        self._announce(key, urgent)
        self._notice_origin(ref, "" if isinstance(obj, Missing) else origin_of(obj), urgent)

    def _notice_origin(self, ref: Ref, origin: str, urgent: bool) -> None:
        if old := self._origin_of.pop(ref, ""):
            self._restored_in[old].discard(ref)
            if not self._restored_in[old]:
                del self._restored_in[old]
        if scope := origin and f"{ref.namespace}/{origin}":
            self._origin_of[ref] = scope
            self._restored_in.setdefault(scope, set()).add(ref)
        for changed in {old, scope}:
            self._notice_scope(changed, urgent=urgent)

    def _find_key(self, ref: Ref, obj: Json) -> Ref:
        if INTEGRATIONS[ref.kind].is_pod:
            return ref._replace(name=group_of(obj) or ref.name)
        for _ in range(_MOST_OWNERS):
            if not obj or not (claim := workloads.claim_of(ref.kind, obj)):
                break
            ref, obj = claim.owner.ref, look_up(self._cache, claim.owner.ref)
        return ref

    def _notice_scope(self, scope: str, *, urgent: bool = True) -> None:
        if not scope:
            return
        namespace, _, identity = scope.partition("/")
        kind_name, _, name = identity.partition("/")
        # A group can outlast its workload, or be for a kind that this release does not know.
        kind = self._kind_named.get(kind_name)
        key = self._key_of.get(scope) or Ref(kind or kinds.VOLCANO_GROUP, name if kind else identity, namespace)
        is_empty = not any(scope in self._cache.stores[kind].scopes() for kind in (*self._grouped, *GROUPS))
        self._link(scope, None if is_empty and scope not in self._restored_in else key)
        self._announce(key, urgent)

    def _notice_part(self, owners: Store, scope: str) -> None:
        namespace, _, name = scope.partition("/")
        if key := self._key_of.get(owners.scope_at(namespace, name) or ""):
            self._announce(key, True)

    def _notice_defaults(self, namespace: str) -> None:
        for key in self._scopes_of:
            if namespace in ("", key.namespace):
                self._announce(key, False)

    def _link(self, scope: str, key: Ref | None) -> None:
        if (old := self._key_of.get(scope)) == key:
            return
        if old:
            del self._key_of[scope]
            if rest := tuple(other for other in self._scopes_of.pop(old) if other != scope):
                self._scopes_of[old] = rest
            self._announce(old, False)
        if key:
            self._key_of[scope] = key
            self._scopes_of[key] = (*self._scopes_of.get(key, ()), scope)

    def _announce(self, key: Ref, urgent: bool) -> None:
        self._recent.pop(key, None)
        for listener in self.listeners:
            listener(key, urgent)


def build_state(
    members: Sequence[Workload], candidates: Iterable[Json], cache: Cache, settings: Settings
) -> WorkloadState:
    """`members` is one workload, or the Pods of a `group`. `candidates` has its parts, and may have those of others."""
    return state_of(_build_tree(members, candidates), cache, settings, cache.get)


def _build_tree(members: Sequence[Workload], candidates: Iterable[Json]) -> WorkloadTree:
    # If the Pods of a group disagree on its size, the largest size counts.
    active = [member for member in members if not member.group or pod.is_active(member.obj)] or members
    workload = max(active, key=lambda member: sum(role.pods for role in member.roles))
    kind, obj, integration = workload.kind, workload.obj, INTEGRATIONS[workload.kind]
    tree = partial(WorkloadTree, kind, obj, workload, suspended=workload.suspended)
    if integration.is_pod:
        pods = [member.obj for member in members]
        return tree({MAIN: pods}, pods if workload.group else ())
    if not integration.pods.parts:
        return tree(None, counting_jobs={role.name: [obj] for role in workload.roles})
    parts = [part for part in candidates if integration.pods.parts.belongs_to(part, workload)]
    by_role = defaultdict[str, list[Json]](list)
    if integration.pods.parts.kind is kinds.POD:
        for part in parts:
            by_role[integration.pods.role_of(part, workload)].append(part)
        return tree(by_role, parts)
    relation = next(child for child in integration.children if isinstance(child, RoleChild))
    for part in parts:
        by_role[relation.role_of(part, workload.name)].append(part)
    return tree(None, parts, counting_jobs=by_role)

"""The reconcile that makes every write to a workload.

It has the workload controller's keys in a queue of its own, so that a list of pods never delays a PodGroup.
"""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from webhook import workloads
from webhook.admission.hold import HOLD, LIFETIME, REQUEUE
from webhook.cluster.errors import ApiError
from webhook.cluster.store import WATCH_SECONDS, Key
from webhook.controllers.events import RENEW_AFTER, EventRecorder, Subject
from webhook.controllers.leader import Leader, listening
from webhook.controllers.lifetime.live import LiveReader
from webhook.controllers.lifetime.metrics import LifetimeMetrics
from webhook.controllers.lifetime.write import take_step
from webhook.controllers.watched import WatchedWorkloads
from webhook.controllers.work import Again, NotYet
from webhook.lifetime.broken import Break
from webhook.lifetime.clock import find_limit
from webhook.lifetime.deadlock import Contender, describe_contender, find_incomplete_gang, find_queue_deadlock
from webhook.lifetime.exemptions import find_timeout
from webhook.lifetime.looks import Glance, Memory, find_look_time, find_notice_time, give_notice
from webhook.lifetime.outlook import explain_break
from webhook.lifetime.stages import find_waiting_stage, read_queue_quota
from webhook.lifetime.steps import Action, Situation, Step, next_step
from webhook.lifetime.stored import Lifetime, UnreadableLifetime, read_hold, read_lifetime
from webhook.model import keys, kinds
from webhook.model.cache import list_objects
from webhook.model.finding import Invalid
from webhook.model.kinds import Ref
from webhook.model.tree import Json, put
from webhook.policy.recovery import MAY_SUSPEND
from webhook.state.tree import has_finished
from webhook.state.workload import WorkloadState
from webhook.status.workload_tree import WORDS
from webhook.workloads import INTEGRATIONS
from webhook.workloads.workload import controller_of

log = logging.getLogger(__name__)

_CALLS_PER_SECOND = 50
_WORKERS = 4
_REQUEUES_PER_MINUTE = 10
_CHANGES_GATHER = 0.2  # Seconds. A gang's pods change in bursts.
_FOR_A_RIVAL = 2.0  # Seconds between glances at a rival, which has a key of its own. A glance costs no call.
_AT_A_QUEUE = 60.0  # Seconds between glances at a queue that has contenders, since its bounds can change.
_KIND_NAMED = {name: kind for kind, name in WORDS.items()}


@dataclass(slots=True)
class _Notes(Memory):
    told_broken_at: float = -math.inf
    told_limit: int = 0


class LifetimeController:
    def __init__(
        self, leader: Leader, watched: WatchedWorkloads, events: EventRecorder, metrics: LifetimeMetrics
    ) -> None:
        self._leader, self._cache, self._settings = leader, leader.cache, leader.settings
        self._watched, self._events, self._metrics = watched, events, metrics
        self._work = leader.make_queue("lifetime", self._reconcile, _CALLS_PER_SECOND)
        self._live, self._leading_since = LiveReader(leader), time.time()
        self._notes: dict[Ref, _Notes] = {}
        self._contenders = defaultdict[str, dict[Ref, Contender]](dict)  # By namespace.
        self._requeued_at: dict[Ref, float] = {}  # Those of the last minute, by any leader.
        watched.listeners.append(self._notice)

    async def run(self) -> None:
        try:
            with listening((self._cache.stores[kinds.NAMESPACE].key_listeners, self._notice_namespace)):
                await self._work.run(_WORKERS)
        finally:
            self._metrics.clear()

    def suspect(self, key: Ref) -> None:
        """Take word that a gang is broken. Under most schedulers no watch shows one that has no ready pod."""
        if (notes := self._notes.get(key)) and key not in self._metrics.broken:
            notes.look_again_at = 0
            self._work.add(key)

    def _notice(self, key: Ref, urgent: bool) -> None:
        if key.kind in WORDS:
            if notes := self._notes.get(key):
                notes.has_changed = True
            self._work.add(key, urgent=urgent, after=_CHANGES_GATHER if urgent else 0)

    def _notice_namespace(self, stored: Key) -> None:
        for key in self._notes:
            if key.namespace == stored[1]:
                self._notice(key, False)

    async def _reconcile(self, key: Ref) -> Again | None:
        try:
            self._leader.require_watches(key.kind, kinds.NAMESPACE)
        except NotYet:
            if notes := self._notes.get(key):  # What happens meanwhile is not seen, so it must not count as run time.
                notes.had_pods_on_nodes, notes.leading_since = False, time.time()
            raise
        if not (head := self._find_head(key)):
            self._forget(key)
            return None
        now, uid = time.time(), head["metadata"]["uid"]
        if key not in self._notes or self._notes[key].uid != uid:
            self._forget(key)
            self._notes[key] = _Notes(uid, self._leading_since)
        notes, glance = self._notes[key], self._glance(key, head)
        notes.note_glance(glance, now)
        look_at = find_look_time(glance, notes, now)
        if look_at <= now:
            await self._look(key, glance, notes)
            return Again(_CHANGES_GATHER)
        if look_at == math.inf and has_finished(key.kind, head):
            self._forget(key)
            return None
        if notes.short_since == math.inf:
            self._metrics.broken.discard(key)
            notes.told_broken_at = -math.inf
        times = [look_at, self._give_notice(glance, notes, now), now + _FOR_A_RIVAL if glance.rival_waits else math.inf]
        if any(rival.queue for rival in self._list_rivals(key).values()):
            times.append(now + _AT_A_QUEUE)
        return Again(min(times) - now) if min(times) < math.inf else None

    def _find_head(self, key: Ref) -> Json | None:
        """Only the object that a user applied has a life of its own. One Pod stands for its group."""
        applied = self._watched.applied_under(key)
        head = next((obj for obj in applied if not has_finished(key.kind, obj)), next(iter(applied), None))
        if not head or workloads.claim_of(key.kind, head) or (INTEGRATIONS[key.kind].is_pod and controller_of(head)):
            return None
        # Without the right to patch, what an earlier installation left on the workload calls for no step.
        return head if self._settings[MAY_SUSPEND] else put(put(head, HOLD, None), LIFETIME, None)

    def _forget(self, key: Ref) -> None:
        self._notes.pop(key, None)
        self._metrics.forget(key)
        self._set_contender(key, None)

    def _glance(self, key: Ref, head: Json) -> Glance:
        is_finished, lifetime = has_finished(key.kind, head), self._read_lifetime(key, head)
        states = [] if is_finished else self._watched.states_of(key)
        contenders = (describe_contender(key.kind, head, state) for state in states)
        has_quota = list_objects(self._cache, kinds.RESOURCE_QUOTA, key.namespace)
        self._set_contender(key, next((rival for rival in contenders if rival and (rival.queue or has_quota)), None))
        return Glance(
            key.kind,
            head,
            states,
            lifetime,
            find_limit(key.kind, head, self._cache, self._settings),
            find_timeout(head, self._cache, self._settings),
            is_contended=self._is_contended(key, states),
            rival_waits=bool(lifetime and read_hold(head) == REQUEUE and self._lacks_pods(lifetime.rival, key)),
        )

    def _read_lifetime(self, key: Ref, head: Json) -> Lifetime | None:
        try:
            lifetime = read_lifetime(head)
        except UnreadableLifetime as problem:
            if not has_finished(key.kind, head):
                message = (
                    f"The annotation {keys.LIFETIME} cannot be read, because {problem}. So Gangkeeper neither stops "
                    "this job at a time limit nor requeues it. To correct that, submit the job again."
                )
                self._events.warn(Subject.of(key.kind, head), "UnreadableClock", message)
            return None
        self._metrics.rows.pop(key, None)
        if lifetime.requeues:
            self._metrics.rows[key] = lifetime.requeues
        if lifetime.requeued_at > time.time() - 60:
            self._requeued_at.setdefault(key, lifetime.requeued_at + 1)
        return lifetime

    def _set_contender(self, key: Ref, contender: Contender | None) -> None:
        before, contenders = self._list_rivals(key), self._contenders[key.namespace]
        contenders.pop(key, None)
        if contender:
            contenders[key] = contender
        elif not contenders:
            del self._contenders[key.namespace]
        if before.keys() != (after := self._list_rivals(key)).keys():
            for rivals in (before, after):
                if len(rivals) == 1:
                    self._work.add(next(iter(rivals)))  # It has got its first rival, or has lost its last one.

    def _list_rivals(self, key: Ref) -> dict[Ref, Contender]:
        contenders = self._contenders.get(key.namespace, {})
        if not (own := contenders.get(key)):
            return {}
        return {other: rival for other, rival in contenders.items() if other != key and rival.queue == own.queue}

    def _is_contended(self, key: Ref, states: Sequence[WorkloadState]) -> bool:
        """The watches show a queue's bounds, so stages that wait for anything else cost no call."""
        if not (rivals := self._list_rivals(key)) or not (own := self._contenders[key.namespace][key]).queue:
            return bool(rivals)
        quota = read_queue_quota(states[0], self._cache, self._cache, self._settings)
        return own in find_queue_deadlock([own, *rivals.values()], quota)

    def _lacks_pods(self, rival: str, key: Ref) -> bool:
        word, _, name = rival.partition("/")
        states = self._watched.states_of(Ref(_KIND_NAMED[word], name, key.namespace)) if word in _KIND_NAMED else ()
        return any(find_incomplete_gang(state) or find_waiting_stage(state) for state in states)

    async def _look(self, key: Ref, glance: Glance, notes: _Notes) -> None:
        notes.has_changed, notes.look_again_at = False, 0  # If this fails, the retry looks again.
        if glance.has_pods_on_nodes:  # If the live read disagrees, the watch may have been dead for this long.
            notes.saw_running_at -= WATCH_SECONDS
        try:
            seen = await self._live.read(key, self._list_rivals(key))
        except Invalid:  # Nothing can be known about such a workload, and `status` says what is wrong with it.
            notes.looked_at, notes.look_again_at = time.time() + RENEW_AFTER, math.inf
            return
        if not seen or (seen[0].tree.head["metadata"]["uid"] != notes.uid and not seen[0].tree.workload.group):
            raise NotYet
        (state, broken), now = seen, time.time()
        situation = Situation(
            state, broken, notes.witness, notes.whole_since, glance.rival_waits, self._find_free_turn(now)
        )
        step = next_step(situation, self._cache, self._settings, now)
        self._report_break(key, state, broken, step, notes)
        if self._settings[MAY_SUSPEND] and INTEGRATIONS[key.kind].can_be_stopped:
            await self._take(key, state, step)
        notes.note_look(state, step, now)

    async def _take(self, key: Ref, state: WorkloadState, step: Step) -> None:
        subject, is_requeue = (
            Subject.of(key.kind, state.tree.head),
            step.action is Action.SUSPEND and step.hold == REQUEUE,
        )
        try:
            if is_requeue:
                self._requeued_at[key] = time.time()  # It takes its turn before any other worker can.
                await self._live.require_current_namespace(key.namespace)
            await take_step(self._leader.client, state.tree, step)
        except (ApiError, NotYet) as failure:
            if is_requeue and getattr(failure, "status", 409) in range(400, 500):  # Otherwise it may have been stored.
                self._requeued_at.pop(key, None)
            if isinstance(failure, ApiError):
                message = f"Gangkeeper could not change this job, and will try again: {failure}"
                self._events.warn(subject, "WorkloadNotChanged", message)
            raise
        if not step.note:
            return
        log.info("%s: %s", key, step.note.reason)
        if step.action:
            self._events.report(subject, "Normal" if step.note.reason == "Resumed" else "Warning", *step.note)
        else:
            self._events.warn(subject, *step.note)
        if step.action in (Action.SUSPEND, Action.FAIL):
            (self._metrics.requeues if is_requeue else self._metrics.stops).inc()

    def _find_free_turn(self, now: float) -> float:
        """Return when the next requeue may begin. A fault of the whole cluster must not restart every job at once."""
        self._requeued_at = {key: at for key, at in self._requeued_at.items() if at > now - 60}
        return min(self._requeued_at.values()) + 60 if len(self._requeued_at) >= _REQUEUES_PER_MINUTE else 0

    def _report_break(self, key: Ref, state: WorkloadState, broken: Break | None, step: Step, notes: _Notes) -> None:
        if not broken or step.due is None:
            self._metrics.broken.discard(key)
            notes.told_broken_at = -math.inf
            return
        self._metrics.broken.add(key)
        if (now := time.time()) >= notes.told_broken_at + RENEW_AFTER:
            notes.told_broken_at = now
            message, fix, _ = explain_break(broken, step.due, now)
            message = f"This {key.kind.name} cannot go on, because {message}. {fix}"
            self._events.report(Subject.of(key.kind, state.tree.head), "Warning", "BrokenGang", message)

    def _give_notice(self, glance: Glance, notes: _Notes, now: float) -> float:
        """Warn once of each limit that is near. Return when to do so, if that is still to come."""
        if not glance.lifetime or notes.told_limit == glance.limit.seconds:
            return math.inf
        if (notice_at := find_notice_time(glance.lifetime, glance.limit)) > now:
            return notice_at
        notes.told_limit = glance.limit.seconds
        notice = give_notice(glance.kind, glance.lifetime, glance.limit, now)
        self._events.report(Subject.of(glance.kind, glance.head), "Warning", *notice)
        return math.inf

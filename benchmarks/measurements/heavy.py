"""CPU of the heaviest reviews that the input limits allow, and of a tenth of each."""

import asyncio
import gc
import time
from base64 import b64decode
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count

import jsonpatch
import orjson

from benchmarks.figures import Figure, InvalidMeasurement, Row, at_most, interleaved
from benchmarks.heavy_workloads import CASES, FRESH, Case
from tests.core import SETTINGS, cache_of, stored
from webhook import workloads
from webhook.cluster.errors import ApiError
from webhook.kueue import CLASS_LABEL
from webhook.model import kinds
from webhook.model.cache import Cache, list_objects, look_up
from webhook.model.kinds import Ref
from webhook.model.record import Policy, Record, is_admitted, record_of, with_record
from webhook.model.tree import Json, dig, put
from webhook.podgroups.wanted import StoredWorkload, wanted_gangs
from webhook.schedulers.hived import annotation as hived_spec
from webhook.server.hooks import Hooks
from webhook.server.metrics import Metrics
from webhook.server.review import API_VERSION, parse_review
from webhook.validation.repeats import PASSED_PARTS

_MOST_MILLISECONDS = 500
_MOST_GROWTH = 20  # Ten times the input may cost twice as much for each part, because it fits no processor cache.
_RECORD = Record("Job/train", Policy("volcano", "volcano", "default", "", True, "auto", None), {}, user=FRESH)
_FIRST_ROLES_REPLICAS = ("spec", "replicatedJobs", 0, "replicas")
_CONTENDING = 0.6  # A hook that takes less than this share of the slowest one's time will never be the slowest.
_trial_numbers = count(1)

Trial = Callable[[], float]


def measure(quick: bool) -> Iterator[Row]:
    builders = {name: partial(_slowest_hook, build) for name, build in CASES.items()}
    for name, build in (builders | {"groups that reserve later stages": _groups}).items():
        gc.unfreeze()  # Free the last case.
        gc.collect()
        samples = interleaved({"limit": build(1), "tenth": build(0.1)}, 1 if quick else 3)
        limit, tenth = (Figure(samples[size], "ms") for size in ("limit", "tenth"))
        yield Row(f"Heavy review: {name}", limit, at_most(_MOST_MILLISECONDS))
        yield Row(f"Heavy review: {name}", limit, at_most(_MOST_GROWTH), "a tenth", tenth)
    gc.unfreeze()


def _slowest_hook(build: Callable[[float], Case], share: float) -> Trial:
    trials = list(hook_trials(build(share)).values())

    def time_slowest() -> float:
        """A hook that is far from the slowest takes no part in the later rounds."""
        spent = [trial() for trial in trials]
        trials[:] = [trial for trial, its in zip(trials, spent, strict=True) if its >= _CONTENDING * max(spent)]
        return max(spent)

    return time_slowest


def hook_trials(case: Case) -> dict[str, Trial]:
    """Return a trial for each hook and operation. The update changes a class and a size, so it is checked."""
    cache = cache_of(*case.state)
    hooks = Hooks(cache, _UnchangedCluster(cache), SETTINGS, Metrics(cache, lambda: None), bytes)

    def answer(hook: str, body: bytes) -> Json:
        return asyncio.run(getattr(hooks, hook)(parse_review(body), enforced=True))

    first = answer("mutate", _body(case.workload))
    mutated = case.workload
    if "patch" in first:  # The copy shares no parts, unlike the original.
        mutated = jsonpatch.apply_patch(orjson.loads(orjson.dumps(mutated)), orjson.loads(b64decode(first["patch"])))
    if "[TooLarge]" in str(answer("validate", _body(mutated))) and not case.too_large:
        raise InvalidMeasurement("a heavy workload is beyond the input limits, so it was not checked")
    old = mutated if is_admitted(mutated) else with_record(mutated, _RECORD)
    smaller = put(old, _FIRST_ROLES_REPLICAS, 0) if dig(old, *_FIRST_ROLES_REPLICAS) else old
    relabelled = ("metadata", "labels", CLASS_LABEL)
    bodies = {
        ("mutate", "CREATE"): _body(case.workload),
        ("validate", "CREATE"): _body(mutated),
        ("mutate", "UPDATE"): _body(put(case.workload, relabelled, "other"), old),
        ("validate", "UPDATE"): _body(put(old, relabelled, "other"), smaller),
    }

    def time_hook(hook: str, body: bytes) -> float:
        PASSED_PARTS.clear()
        return _cpu(partial(answer, hook, body.replace(FRESH.encode(), b"fresh-%06d" % next(_trial_numbers))))

    return {" ".join(key): partial(time_hook, key[0], body) for key, body in bodies.items()}


def _groups(share: float) -> Trial:
    """The controller shares its thread with the reviews, so its work on one workload holds them up too."""
    cache, obj = cache_of(), stored(CASES["InOrder"](share).workload)
    jobset = StoredWorkload(workloads.read(kinds.JOB_SET, obj, cache), record_of(obj))
    return partial(_cpu, partial(wanted_gangs, jobset, cache, SETTINGS))


class _UnchangedCluster:
    """Answers a review's live reads with what the cache holds already."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache

    async def get(self, ref: Ref) -> Json:
        if not (obj := look_up(self._cache, ref)):
            raise ApiError(404, "not found")
        return obj

    async def list(self, ref: Ref, query: object = None) -> list[Json]:
        return list(list_objects(self._cache, ref.kind, ref.namespace or None))


def _body(obj: Json, old: Json | None = None) -> bytes:
    operation = "UPDATE" if old else "CREATE"
    request = {"uid": "1", "namespace": "ml", "operation": operation, "object": obj, "oldObject": old}
    request["userInfo"] = {"username": FRESH}  # It goes into the record.
    return orjson.dumps({"apiVersion": API_VERSION, "kind": "AdmissionReview", "request": request})


def _cpu(work: Callable[[], object]) -> float:
    """The garbage collector is set as a replica sets it. What is frozen stays so, which keeps the next call short."""
    hived_spec._parse.cache_clear()  # A user can send new annotations each time.
    threshold = gc.get_threshold()
    gc.collect()
    gc.freeze()
    gc.set_threshold(50_000)
    started = time.process_time()
    work()
    spent = time.process_time() - started
    gc.set_threshold(*threshold)
    return 1000 * spent

"""`python -m benchmarks.profile` shows where the ASGI application spends CPU time on a review.

It replays reviews that were recorded from a real API server. Only the first run needs to start one.
"""

import argparse
import asyncio
import cProfile
import gc
import os
import pstats
import sys
import time
from pathlib import Path
from typing import NoReturn

import orjson
from starlette.types import ASGIApp, Message

from benchmarks import manifests
from benchmarks.figures import Figure, InvalidMeasurement
from benchmarks.recording import HOOKS, file_for, record
from webhook.admission.decision import Decision
from webhook.cli.values import read_values
from webhook.cluster.client import Client, Query
from webhook.cluster.watch_cache import WatchCache
from webhook.model import kinds
from webhook.model.kinds import Ref
from webhook.model.record import record_of, with_record
from webhook.model.tree import Json
from webhook.offline.files import Manifest
from webhook.offline.state import FileCache
from webhook.server.app import App
from webhook.server.hooks import Hooks
from webhook.server.metrics import Metrics
from webhook.server.seal import add_seal

_RECORDINGS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gangkeeper" / "reviews"
_ROUNDS = 15
_ROLES_IN_A_BATCH = 100


class _NoCalls(Client):
    def __init__(self) -> None:
        pass

    async def get(self, ref: Ref) -> NoReturn:
        raise InvalidMeasurement(f"the review asked the API server for {ref}")

    async def list(self, ref: Ref, query: Query | None = None) -> NoReturn:
        await self.get(ref)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.profile", description="Profile the review path.")
    add = parser.add_argument
    add("--roles", type=int, nargs="+", choices=manifests.ROLES, default=manifests.ROLES)
    add("--sort", choices=("tottime", "cumtime", "ncalls"), default="tottime")
    add("--top", type=int, default=25, metavar="N", help="functions to list; 0 for the timings alone")
    add("--decide-again", action="store_true", help="have /validate decide again, as it does for a Job")
    add("--record", action="store_true", help="record the reviews again, as after a change to the patch or the JobSets")
    args = parser.parse_args()
    if args.record or not all(file_for(_RECORDINGS, hook, n).exists() for hook in HOOKS for n in manifests.ROLES):
        print(f"Recording reviews from a real API server into {_RECORDINGS}.", file=sys.stderr)
        record(_RECORDINGS)
    app = _application()
    gc.freeze()  # As a replica does.
    gc.set_threshold(50_000)
    for roles in args.roles:
        asyncio.run(_profile(app, roles, args.sort, args.top, args.decide_again))


def _application() -> ASGIApp:
    # A Kueue object makes Kueue count as installed, as its CRDs do in the benchmarks' clusters.
    objects = [*manifests.platform(), manifests.manifest(kinds.FLAVOR, "gpus")]
    cache = FileCache((Manifest("", 0, obj) for obj in objects), whole=True)
    settings = read_values(None)[1]
    return App(Hooks(cache, _NoCalls(), settings, Metrics(WatchCache(settings), lambda: None), bytes), lambda: True)


async def _profile(app: ASGIApp, roles: int, sort: str, top: int, decides_again: bool) -> None:
    bodies = {hook: file_for(_RECORDINGS, hook, roles).read_bytes() for hook in HOOKS}
    patch, verdict = [_response(await _post(app, hook, body)) for hook, body in bodies.items()]
    if not decides_again:
        bodies["validate"] = _seal_again(bodies["validate"])
    if "patch" not in patch or not verdict["allowed"] or verdict.get("warnings"):
        raise InvalidMeasurement(f"the recorded JobSet was not patched and passed cleanly. Try --record. {verdict}")
    count = _ROLES_IN_A_BATCH // roles

    async def batch() -> list[float]:
        """The hooks take turns, as they do for the API server, since the second can reuse the work of the first."""
        seconds = dict.fromkeys(HOOKS, 0.0)
        for hook in HOOKS * count:
            started = time.process_time()
            await _post(app, hook, bodies[hook])
            seconds[hook] += time.process_time() - started
        return [1000 * each / count for each in seconds.values()]

    rounds = [await batch() for _ in range(_ROUNDS)]
    print(f"{roles} roles: {Figure([sum(each) for each in rounds], 'ms')} of CPU")
    for hook, samples in zip(HOOKS, zip(*rounds, strict=True), strict=True):
        print(f"  {hook}, {len(bodies[hook]) / 1000:.0f} KB: {Figure(samples, 'ms')}")
    if top:
        with cProfile.Profile() as profile:
            for _ in range(_ROUNDS):
                await batch()
        print(f"\nThe profile of {count * _ROUNDS} JobSets:")
        pstats.Stats(profile).strip_dirs().sort_stats(sort).print_stats(top)


def _seal_again(body: bytes) -> bytes:
    """The recorded seal is for the state of the cluster that it was recorded in."""
    review = orjson.loads(body)
    obj = review["request"]["object"]
    record = record_of(obj)
    assert record
    review["request"]["object"] = add_seal(with_record(obj, record), Decision("enforce", obj), b"")
    return orjson.dumps(review, option=orjson.OPT_SORT_KEYS)


async def _post(app: ASGIApp, hook: str, body: bytes) -> bytes:
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    scope = {"type": "http", "method": "POST", "path": f"/{hook}/enforce", "query_string": b"", "headers": headers}
    scope["state"] = {"client_name": None}
    sent: list[Message] = []

    async def receive() -> Message:
        return {"type": "http.request", "body": body}

    async def send(message: Message) -> None:
        sent.append(message)

    await app(scope, receive, send)
    answer: bytes = sent[-1]["body"]
    if sent[0]["status"] != 200:
        raise InvalidMeasurement(f"/{hook} answered {sent[0]['status']}: {answer.decode()}")
    return answer


def _response(answer: bytes) -> Json:
    response: Json = orjson.loads(answer)["response"]
    return response


if __name__ == "__main__":
    main()

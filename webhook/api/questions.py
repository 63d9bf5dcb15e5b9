"""Answers `status` and `check`, with the same code and the same JSON as the commands."""

import asyncio
import gc
from datetime import UTC, datetime
from functools import partial

import orjson
from msgspec.structs import replace

from webhook.api.answer import Answer, Refusal, relay
from webhook.api.caller_reader import CallerReader
from webhook.api.one_workload import inspect_workload
from webhook.api.proxy import TIMEOUT, ApiProxy
from webhook.cluster.snapshot import Snapshot
from webhook.model.finding import listed, quoted
from webhook.model.kinds import Ref
from webhook.model.limits import has_more_values
from webhook.model.settings import Settings
from webhook.model.tree import Json, dig
from webhook.offline.documents import Unreadable, parse
from webhook.offline.dry_run import Outcome, confirm
from webhook.offline.files import Manifest, manifests_in
from webhook.offline.report import Report, reports_for
from webhook.offline.state import FileCache, as_in_a_cluster
from webhook.policy.defaults import MODE
from webhook.status.collect import NotFound, list_reports
from webhook.status.workload_tree import SPELLINGS, WORDS

MOST_MANIFEST_BYTES = 2**20
MOST_OBJECTS = 50

_MOST_VALUES = 100_000
_WORTH_COLLECTING = 2**20
_AT_ONCE = 2  # Each can hold tens of megabytes of objects.


class Questions:
    """Every read is made with the token that the question came with."""

    def __init__(self, proxy: ApiProxy, settings: Settings) -> None:
        self._proxy, self._settings = proxy, settings
        self._turns = asyncio.Semaphore(_AT_ONCE)

    async def answer(self, token: str, verb: str, arguments: Json, page_size: int) -> Answer:
        reader = CallerReader(self._proxy, token, arguments["namespace"])
        try:
            async with asyncio.timeout(TIMEOUT), self._turns:
                if verb == "check":
                    return Answer(200, await self._check(reader, token, arguments["manifest"]))
                if "name" in arguments:
                    return Answer(200, await self._report_on_one(reader, arguments["kind"], arguments["name"]))
                return Answer(200, await self._report_on_all(reader, arguments.get("limit", page_size)))
        except TimeoutError:
            raise Refusal(504, f"the answer was not ready within {TIMEOUT:g} s") from None
        finally:
            if reader.bytes_read > _WORTH_COLLECTING:
                # The caches refer to themselves, so what they read would stay until a full garbage collection.
                asyncio.get_running_loop().call_soon(gc.collect)

    async def _report_on_all(self, reader: CallerReader, limit: int) -> Json:
        now, room = datetime.now(UTC), await reader.read_room()
        listing = await list_reports(reader, reader.namespace, self._settings, now, room)
        if len(listing.unlisted) == len(WORDS):
            raise Refusal(403, f"you may not list any kind of workload in namespace {quoted(reader.namespace)}")
        kept = sorted(listing.reports, key=lambda report: report.cause is None)[:limit]  # Those that wait come first.
        left_out = {
            "omitted": len(listing.reports) - len(kept),
            "unlisted": [WORDS[unlisted] for unlisted in listing.unlisted],
        }
        return replace(listing, reports=kept).as_json() | left_out

    async def _report_on_one(self, reader: CallerReader, word: str, name: str) -> Json:
        if not (kind := SPELLINGS.get(word.lower())):
            raise Refusal(400, f"kind must be one of {', '.join(WORDS.values())}, but is {quoted(word)}")
        ref = Ref(kind, name, reader.namespace)
        try:
            report = await inspect_workload(reader, ref, self._settings, datetime.now(UTC))
        except NotFound as failure:
            raise Refusal(403 if failure.is_forbidden else 404, str(failure)) from None
        return {"workloads": [report.as_json()]}

    async def _check(self, reader: CallerReader, token: str, text: str) -> Json:
        namespace, snapshot = reader.namespace, Snapshot(reader)
        try:
            manifests = await asyncio.to_thread(_read_manifests, text, namespace)
            placed = as_in_a_cluster(manifests, namespace)

            def make_reports() -> list[Report]:
                cache = FileCache((), whole=False, cluster=snapshot)
                for manifest in placed:
                    cache.apply(manifest, self._settings[MODE])
                return reports_for(manifests, namespace, cache, self._settings, None)

            reports = await snapshot.settle(make_reports)
        except Unreadable as unreadable:
            raise Refusal(400, str(unreadable)) from None
        if not reports:
            raise Refusal(400, "the manifest has no workload to check")
        if snapshot.unread:
            reports = await confirm(reports, manifests, partial(self._dry_run, token))
        return {"results": [report.as_json() for report in reports], "unread": sorted(map(str, snapshot.unread))}

    async def _dry_run(self, token: str, ref: Ref, obj: Json) -> Outcome:
        answer = relay(await self._proxy.call(token, "POST", ref, {"dryRun": "All"}, orjson.dumps(obj)), ref.kind)
        return Outcome(answer.code, str(answer.body.get("message", "")), answer.warnings)


def _read_manifests(text: str, namespace: str) -> list[Manifest]:
    data = text.encode(errors="replace")
    if len(data) > MOST_MANIFEST_BYTES or has_more_values(data, _MOST_VALUES):
        raise Refusal(413, f"the manifest is larger than {MOST_MANIFEST_BYTES >> 20} MiB or {_MOST_VALUES:,} values")
    manifests = list(manifests_in("manifest", parse("manifest", data)))
    if len(manifests) > MOST_OBJECTS:
        raise Refusal(413, f"the manifest has {len(manifests)} objects, and the limit is {MOST_OBJECTS}")
    if sum(len(orjson.dumps(manifest.obj)) for manifest in manifests) > 2 * MOST_MANIFEST_BYTES:
        raise Refusal(413, "the manifest is too large once its YAML aliases are expanded")
    namespaces = {str(name) for manifest in manifests if (name := dig(manifest.obj, "metadata", "namespace"))}
    if others := sorted(namespaces - {namespace}):
        raise Refusal(400, f"the manifest must be in namespace {quoted(namespace)}, but names {listed(others, 'and')}")
    return manifests

"""A client for the API server that sends and returns raw JSON.

The `kubernetes` package supplies the connection pool. Its generated API classes are left alone: loading their models
costs more memory than all the rest of the process.
"""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple, Self
from urllib.parse import quote

import aiohttp
from multidict import CIMultiDict

from webhook.cluster.connection import Connection
from webhook.cluster.discovery import explain_not_found, names_an_object
from webhook.cluster.errors import ApiError
from webhook.cluster.kubeconfig import find_context
from webhook.cluster.managed_fields import load_watch_event
from webhook.cluster.retry_after import pause_after
from webhook.cluster.warning_headers import read_warnings
from webhook.model import deep_json
from webhook.model.kinds import Kind, Ref
from webhook.model.tree import Json, dig

Query = Mapping[str, str | int]

_PAGE = 100
_TIMEOUT = 15.0
_DRY_RUN_TIMEOUT = 40.0  # The API server may wait 30 seconds for a webhook.
_RETRY_FOR = 10.0  # Seconds of pauses, after which a request that is still being turned away fails.
_METADATA_ONLY = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1"
_NAME = re.compile(r"(?!\.\.?$)[^/%\x00-\x20]{1,253}")


class _UnknownPath(ApiError):
    """A 404 that names no object. It proves nothing yet, and never leaves this module."""


class _Request(NamedTuple):
    """What is sent beside the method and the path."""

    query: Query | None = None
    body: Json | None = None
    headers: Mapping[str, str] | None = None
    timeout: float = _TIMEOUT


class Client:
    def __init__(self, connection: Connection, namespace: str) -> None:
        self.namespace = namespace  # The namespace of the kubeconfig's context.
        self.parse: Callable[[bytes], Json] = deep_json.loads  # This reads each answer, apart from a watch's.
        self._connection = connection
        self._served: dict[Kind, str] = {}

    @classmethod
    async def connect(cls, kubeconfig: str | None = None, context: str | None = None) -> Self:
        """Return a client for the cluster and the user that kubectl would choose, or raise NoCluster."""
        chosen = find_context(kubeconfig, context)
        connection = Connection(chosen)
        await connection.open()
        return cls(connection, chosen.namespace)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._connection.close()

    async def get(self, ref: Ref) -> Json:
        return await self._call("GET", ref, _Request())

    async def find(self, ref: Ref) -> Json | None:
        """Return the object, or None if it does not exist."""
        try:
            return await self.get(ref)
        except ApiError as failure:
            if failure.status == 404:
                return None
            raise

    async def pages(self, ref: Ref, query: Query | None = None, *, metadata_only: bool = False) -> AsyncIterator[Json]:
        """Yield a list one page at a time, so that a large list is never in memory all at once."""
        query = {**(query or {}), "limit": _PAGE}
        headers = {"Accept": _METADATA_ONLY.format("List")} if metadata_only else {}
        while True:
            page = await self._call("GET", ref, _Request(query, headers=headers, timeout=4 * _TIMEOUT))
            if not isinstance(dig(page, "metadata"), dict):
                raise ApiError(0, f"no answer from the API server: something else answered for {ref.kind.resource}")
            page["items"] = page.get("items") or []
            for item in page["items"]:  # Built-in kinds leave these out of a list's items.
                item.setdefault("apiVersion", ref.kind.api_version)
                item.setdefault("kind", ref.kind.name)
            yield page
            if not page["metadata"].get("continue"):
                return
            query = {**query, "continue": page["metadata"]["continue"]}

    async def list(self, ref: Ref, query: Query | None = None) -> list[Json]:
        return [item async for page in self.pages(ref, query) for item in page["items"]]

    async def watch(
        self,
        ref: Ref,
        query: Query,
        seconds: int,
        *,
        metadata_only: bool = False,
        on_open: Callable[[], None] = lambda: None,
    ) -> AsyncIterator[Json]:
        """Yield events until the server ends the watch, after `seconds`. Call `on_open` once it accepts the watch.

        A dead connection is as silent as a quiet one, so the request is given up soon after it should have ended.
        """
        query = {**query, "watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": seconds}
        headers = {"Accept": _METADATA_ONLY.format("")} if metadata_only else {}
        path = _build_path(ref, self._served.get(ref.kind, ref.kind.versions[0]))
        try:
            async with self._open("GET", path, _Request(query, headers=headers, timeout=seconds * 1.1 + 1)) as response:
                on_open()
                async for event in _read_events(response):
                    yield event
        except _UnknownPath:
            raise await explain_not_found(ref.kind, self._read) from None

    async def create(self, kind: Kind, obj: Json, query: Query | None = None) -> Json:
        collection = Ref(kind, namespace=obj["metadata"].get("namespace", ""))
        return await self._call("POST", collection, _Request(query, obj))

    async def dry_run(self, ref: Ref, obj: Json) -> Sequence[str]:
        """Return the warnings that creating the object would give, or raise its refusal. Nothing is stored."""
        _, warnings = await self._exchange("POST", ref, _Request({"dryRun": "All"}, obj, timeout=_DRY_RUN_TIMEOUT))
        return warnings

    async def replace(self, kind: Kind, obj: Json) -> Json:
        """Fails with 409 if the object has changed since its `resourceVersion`."""
        return await self._call("PUT", Ref.to(kind, obj), _Request(body=obj))

    async def patch(self, ref: Ref, patch: Json, style: str = "merge") -> Json:
        """Applies a `merge` or `strategic-merge` patch."""
        headers = {"Content-Type": f"application/{style}-patch+json"}
        return await self._call("PATCH", ref, _Request(body=patch, headers=headers))

    async def apply(self, kind: Kind, obj: Json) -> Json:
        """Applies the object server-side. Unlike `create`, this can be allowed for one name only."""
        headers = {"Content-Type": "application/apply-patch+yaml"}
        return await self._call("PATCH", Ref.to(kind, obj), _Request({"fieldManager": "gangkeeper"}, obj, headers))

    async def delete(self, ref: Ref, uid: str, resource_version: str = "") -> None:
        """Fails with 409 if the name now belongs to another object, or if that has changed since the given version."""
        preconditions = {"uid": uid} | ({"resourceVersion": resource_version} if resource_version else {})
        await self._call("DELETE", ref, _Request(body={"preconditions": preconditions}))

    async def _call(self, method: str, ref: Ref, request: _Request) -> Json:
        answer, _ = await self._exchange(method, ref, request)
        return answer

    async def _exchange(self, method: str, ref: Ref, request: _Request) -> tuple[Json, Sequence[str]]:
        """Return the answer and its warnings, from the first version of the kind that the cluster serves."""
        for version in sorted(ref.kind.versions, key=lambda version: version != self._served.get(ref.kind)):
            try:
                async with self._open(method, _build_path(ref, version), request) as response:
                    answer = self.parse(await response.read())
            except _UnknownPath:
                continue
            self._served[ref.kind] = version
            return answer, read_warnings(response.raw_headers)
        raise await explain_not_found(ref.kind, self._read)

    async def _read(self, path: str) -> Json:
        async with self._open("GET", path, _Request()) as response:
            answer: Json = deep_json.loads(await response.read())
            return answer

    @asynccontextmanager
    async def _open(self, method: str, path: str, request: _Request) -> AsyncIterator[aiohttp.ClientResponse]:
        """Sends a request, and sends it again for as long as a busy server asks for that, up to `_RETRY_FOR`."""
        query, body, headers, timeout = request
        api = await self._connection.prepare()
        try:
            method, url, sent, *_ = await api.param_serialize(
                method,
                path,
                query_params=list((query or {}).items()),
                header_params={"Accept": "application/json", **(headers or {})},
                auth_settings=["BearerToken"],
            )
            sent = CIMultiDict([*sent.items(), *self._connection.impersonation])
            paused = 0.0
            while True:
                answer = await api.call_api(method, url, sent, body, None, aiohttp.ClientTimeout(total=timeout))
                async with answer.response as response:
                    if response.status < 400:
                        yield response
                        return
                    failure = _read_failure(response.status, await response.read())
                if failure.status == 401:
                    self._connection.forget_credential()
                pause = pause_after(response.status, response.headers.get("Retry-After"))
                await asyncio.sleep(pause)  # Also before giving up, because the caller may try again at once.
                paused += pause
                if not pause or paused >= _RETRY_FOR:
                    raise failure
        except (aiohttp.ClientError, OSError, json.JSONDecodeError) as cause:
            raise ApiError(0, f"no answer from the API server: {str(cause) or type(cause).__name__}") from cause


def is_a_name(text: str) -> bool:
    """Return whether the text is safe as one step of a URL's path."""
    return _NAME.fullmatch(text) is not None


def _build_path(ref: Ref, version: str) -> str:
    steps = ["apis", ref.kind.group, version] if ref.kind.group else ["api", version]
    steps += ["namespaces", ref.namespace] if ref.namespace else []
    steps += [ref.kind.plural, ref.name] if ref.name else [ref.kind.plural]
    if not all(map(is_a_name, steps)):  # Names come from users' annotations, and must not steer the URL.
        raise ApiError(404, "no object can have that name")
    return "".join(f"/{quote(step, safe='')}" for step in steps)


async def _read_events(response: aiohttp.ClientResponse) -> AsyncIterator[Json]:
    unfinished = bytearray()
    async for chunk in response.content.iter_any():
        unfinished += chunk
        if b"\n" not in chunk:
            continue
        *lines, unfinished = unfinished.split(b"\n")
        for event in map(load_watch_event, lines):
            if event["type"] == "ERROR":  # Such as 410 Gone, which comes inside an HTTP 200.
                report = event["object"]
                status, asked = report.get("code", 500), dig(report, "details", "retryAfterSeconds")
                await asyncio.sleep(pause_after(status, str(asked) if asked else None))
                raise ApiError(status, report.get("message", ""))
            yield event


def _read_failure(status: int, body: bytes) -> ApiError:
    try:
        message = deep_json.loads(body)["message"]
    except (json.JSONDecodeError, KeyError, TypeError):
        message = body[:200].decode(errors="replace").strip()
    return (_UnknownPath if status == 404 and not names_an_object(body) else ApiError)(status, message)

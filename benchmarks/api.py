"""A minimal Kubernetes client. Time spent in the client adds to both sides of a ratio, and pulls it towards 1."""

import socket
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPException, HTTPSConnection

import orjson

from benchmarks.figures import InvalidMeasurement
from webhook.model.kinds import Kind, kind_of
from webhook.model.tree import Json
from webhook.sandbox.control_plane import ControlPlane
from webhook.sandbox.process import PATIENCE

_METADATA_ONLY = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1"


@dataclass(frozen=True, slots=True)
class Answer:
    body: bytes
    sent: float
    received: float
    has_warnings: bool

    @property
    def obj(self) -> Json:
        parsed: Json = orjson.loads(self.body)
        return parsed

    @property
    def milliseconds(self) -> float:
        return 1000 * (self.received - self.sent)


class Api:
    """Acts as the administrator, on one kept-alive connection for each thread."""

    def __init__(self, plane: ControlPlane) -> None:
        self._port = plane.port
        self._trust = ssl.create_default_context(cafile=plane.ca_file)
        self._headers = {"Authorization": f"Bearer {plane.token}", "Content-Type": "application/json"}
        self._connections: dict[int, tuple[HTTPSConnection, float]] = {}

    def close(self) -> None:
        for connection, _ in self._connections.values():
            connection.close()

    def create(self, obj: Json, *, dry_run: bool = False) -> Answer:
        path = f"{_collection_of(obj)}?fieldManager=benchmark{'&dryRun=All' if dry_run else ''}"
        return self._request("POST", path, orjson.dumps(obj))

    def get(self, obj: Json) -> Json:
        return self._request("GET", f"{_collection_of(obj)}/{obj['metadata']['name']}").obj

    def set_status(self, stored: Json, status: Json) -> Json:
        path = f"{_collection_of(stored)}/{stored['metadata']['name']}/status"
        return self._request("PUT", path, orjson.dumps({**stored, "status": status})).obj

    def count(self, kind: Kind, namespace: str) -> int:
        page = self._page_of_one(kind, namespace)
        return len(page["items"] or ()) + int(page["metadata"].get("remainingItemCount", 0))

    @contextmanager
    def arrivals(self, kind: Kind, namespace: str) -> Iterator[list[tuple[float, Json]]]:
        """Watch a kind, and yield a list that gets the arrival time and the metadata of each new object."""
        seen: list[tuple[float, Json]] = []
        version = self._page_of_one(kind, namespace)["metadata"]["resourceVersion"]
        path = f"{_collection(kind, namespace)}?watch=true&resourceVersion={version}"
        with closing(self._connect()) as connection:
            connection.request("GET", path, headers={**self._headers, "Accept": _METADATA_ONLY.format("")})
            events = connection.getresponse()

            def follow() -> None:
                with suppress(OSError, HTTPException):  # The socket is shut down while this thread reads it.
                    for event in map(orjson.loads, events):
                        if event["type"] == "ADDED":
                            seen.append((time.perf_counter(), event["object"]["metadata"]))

            follower = threading.Thread(target=follow, daemon=True)
            follower.start()
            try:
                yield seen
            finally:
                with suppress(OSError), socket.socket(fileno=socket.dup(connection.sock.fileno())) as beneath_tls:
                    beneath_tls.shutdown(socket.SHUT_RDWR)
                follower.join()

    def _page_of_one(self, kind: Kind, namespace: str) -> Json:
        return self._request("GET", f"{_collection(kind, namespace)}?limit=1", accept=_METADATA_ONLY.format("List")).obj

    def _request(self, method: str, path: str, body: bytes | None = None, accept: str = "application/json") -> Answer:
        connection = self._kept_alive()
        sent = time.perf_counter()
        connection.request(method, path, body, {**self._headers, "Accept": accept})
        response = connection.getresponse()
        answer = Answer(response.read(), sent, time.perf_counter(), "Warning" in response.headers)
        if response.status >= 400:
            raise InvalidMeasurement(
                f"{method} {path} got {response.status}: {answer.body[:600].decode(errors='replace')}"
            )
        return answer

    def _kept_alive(self) -> HTTPSConnection:
        thread, now = threading.get_ident(), time.monotonic()
        connection, used = self._connections.get(thread) or (self._connect(), now)
        if now - used > 60:  # The API server hangs up on an idle connection after 90 s.
            connection.close()
            connection.connect()
        self._connections[thread] = connection, now
        return connection

    def _connect(self) -> HTTPSConnection:
        connection = HTTPSConnection("127.0.0.1", self._port, timeout=PATIENCE, context=self._trust)
        connection.connect()
        return connection


def _collection_of(obj: Json) -> str:
    kind = kind_of(obj)
    assert kind, obj["kind"]
    return _collection(kind, obj["metadata"].get("namespace", ""))


def _collection(kind: Kind, namespace: str) -> str:
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"/{'apis' if kind.group else 'api'}/{kind.api_version}{scope}/{kind.plural}"

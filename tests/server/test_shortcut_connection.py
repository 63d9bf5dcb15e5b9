"""A review that is answered outside uvicorn's ASGI cycle follows the same rules as any other request."""

import asyncio
import socket
from contextlib import suppress
from functools import partial
from http.client import HTTPResponse
from threading import Thread
from types import SimpleNamespace

import orjson
import pytest

from tests.cluster import eventually
from tests.core import SETTINGS
from tests.manifests import jobset
from tests.operations.clients import build_head, dial
from webhook.cluster.watch_cache import WatchCache
from webhook.server.endpoint import Endpoint
from webhook.server.http_server import HttpServer, Limits, make_event_loop
from webhook.server.metrics import Metrics
from webhook.server.review import API_VERSION, parse_review
from webhook.server.shortcut import ShortcutConnection
from webhook.server.uploads import UploadLimits

MIB = 2**20


def build_request(uid="quick"):
    request = {"uid": uid, "operation": "CREATE", "object": jobset()}
    body = orjson.dumps({"apiVersion": API_VERSION, "kind": "AdmissionReview", "request": request})
    return build_head("/mutate", len(body)) + body


def read_answer(sock):
    with HTTPResponse(sock) as response:
        response.begin()
        return response.status, response.getheader("connection"), response.read()


@pytest.fixture
def served():
    """The UID of a review says what happens to it."""
    heads, reviews = [], []

    def parse(body):
        if b'"uid":"bug"' in body:
            raise KeyError("a bug in the parser")
        return parse_review(body)

    async def hook(review):
        reviews.append(review.uid)
        if review.uid == "waits":
            await asyncio.sleep(0)
        return {"allowed": True, "warnings": ["x" * MIB] if review.uid == "large" else []}

    def find_endpoint(path, client_name):
        heads.append(path)
        return endpoint

    endpoint = Endpoint("mutate", parse, hook, Metrics(WatchCache(SETTINGS), lambda: None))
    limits = Limits(60, UploadLimits(large=MIB, largest=MIB, total=4 * MIB), answer_bytes=4 * MIB, drain_seconds=60)
    server = HttpServer(endpoint, None, limits, shutdown_delay=0, connect=partial(ShortcutConnection, find_endpoint))
    listener = socket.create_server(("127.0.0.1", 0))

    def run():
        with asyncio.Runner(loop_factory=make_event_loop) as runner:
            runner.run(server.serve([listener]))

    thread = Thread(target=run)
    with dial(listener.getsockname()[1]) as sock:
        thread.start()
        yield SimpleNamespace(server=server, sock=sock, heads=heads, reviews=reviews)
    server.should_exit = True
    thread.join()


def test_one_connection_carries_reviews_that_wait_and_reviews_that_do_not(served):
    for uid, connection in (("quick", None), ("waits", None), ("quick", None), ("large", "close")):
        served.sock.sendall(build_request(uid))
        status, header, body = read_answer(served.sock)
        assert (status, header, orjson.loads(body)["response"]["uid"]) == (200, connection, uid)
    assert len(served.heads) == 4


def test_the_head_that_the_api_server_writes_takes_the_shortcut(served):
    body = build_request().partition(b"\r\n\r\n")[2]
    served.sock.sendall(
        b"POST /mutate/enforce?timeout=10s HTTP/1.1\r\nHost: gangkeeper.gangkeeper-system.svc:443\r\n"
        b"User-Agent: kube-apiserver-admission\r\nContent-Length: %d\r\nAccept: application/json, */*\r\n"
        b"Content-Type: application/json\r\nAccept-Encoding: gzip\r\n\r\n%b" % (len(body), body)
    )
    assert (read_answer(served.sock)[0], served.heads) == (200, ["/mutate/enforce"])


@pytest.mark.parametrize(
    ("header", "status"),
    [
        (b"Connection: close", 200),
        (b"Content-Length: 5", 400),
        (b"Transfer-Encoding: chunked", 400),
        (b"Accept: */*\nTransfer-Encoding: chunked", 400),
        (b"Authorization: " + b"x" * 5000, 200),
    ],
)
def test_any_unusual_head_is_left_to_uvicorn(served, header, status):
    served.sock.sendall(build_request().replace(b"\r\n\r\n", b"\r\n%b\r\n\r\n" % header))
    assert (read_answer(served.sock)[0], served.heads) == (status, [])


def test_a_body_that_looks_like_a_request_is_not_taken_for_one(served):
    inner = build_request("smuggled")
    served.sock.sendall(build_head("/mutate", len(inner)).replace(b"Host:", b"Expect: 100-continue\r\nHost:"))
    assert served.sock.recv(100).startswith(b"HTTP/1.1 100")
    served.sock.sendall(inner)
    assert (read_answer(served.sock)[0], served.reviews) == (400, [])


def test_a_stopping_server_answers_a_review_whose_body_is_still_arriving(served):
    request = build_request()
    served.sock.sendall(request[:-1])
    eventually(lambda: served.heads)
    served.server.should_exit = True
    eventually(lambda: served.server.servers[0].task.done())
    served.sock.sendall(request[-1:])
    assert read_answer(served.sock)[:2] == (200, "close")


def test_two_reviews_in_one_write_both_get_their_answers(served):
    served.sock.sendall(build_request("first") + build_request("second"))
    answers = b""
    while b'"second"' not in answers and (chunk := served.sock.recv(MIB)):
        answers += chunk
    assert (answers.count(b"HTTP/1.1 200"), served.reviews) == (2, ["first", "second"])


def test_reviews_that_are_sent_without_waiting_for_answers_cannot_fill_a_turn_of_the_event_loop(served):
    served.sock.sendall(build_request() * 20)
    served.sock.shutdown(socket.SHUT_WR)
    with suppress(ConnectionError):
        while served.sock.recv(MIB):
            pass
    assert 1 <= len(served.reviews) <= 2


def test_a_bug_in_reading_a_review_is_logged_and_not_blamed_on_the_client(served, caplog):
    served.sock.sendall(build_request("bug"))
    assert read_answer(served.sock)[0] == 500
    assert "a bug in the parser" in caplog.text

"""What one client can hold, on a server with small limits."""

import asyncio
import socket
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPResponse
from threading import Thread

import pytest
from starlette.responses import Response

from tests.cluster import eventually
from tests.operations.clients import build_head, dial, is_waiting, stall, unverified
from webhook.pki.certificates import make_authority, make_leaf
from webhook.server import connection
from webhook.server.http_server import HttpServer, Limits, make_event_loop
from webhook.server.tls import ServingCertificate
from webhook.server.uploads import UploadLimits

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a second loopback address")

MIB = 2**20
OTHER = "127.0.0.2"
GET = b"GET /0 HTTP/1.1\r\n\r\n"


async def answer(scope, receive, send):
    """The path is the size of the answer."""
    await receive()
    await Response(b"x" * int(scope["path"][1:]), scope.get("unread") or 200)(scope, receive, send)


@contextmanager
def serving():
    certificate = ServingCertificate()
    leaf = make_leaf(make_authority(time.time(), 3600), ["localhost"], time.time(), 3600)
    certificate.load(leaf.certificate_pem, leaf.key_pem)
    limits = Limits(60, UploadLimits(large=1024, largest=MIB, total=4 * MIB), answer_bytes=40 * MIB, drain_seconds=1)
    server = HttpServer(answer, certificate.context, limits, shutdown_delay=0)
    listener = socket.create_server(("127.0.0.1", 0))

    def run():
        with asyncio.Runner(loop_factory=make_event_loop) as runner:
            runner.run(server.serve([listener]))

    thread = Thread(target=run)
    thread.start()
    try:
        yield listener.getsockname()[1]
    finally:
        server.should_exit = True
        thread.join()


@pytest.fixture
def port(caplog):
    with serving() as number:
        yield number
    assert not [record for record in caplog.get_records("call") if record.levelname == "ERROR"]


@pytest.fixture
def keep(port):
    with ExitStack() as stack:
        yield stack.enter_context


def exchange(sock, request):
    sock.sendall(request)
    with HTTPResponse(sock) as response:
        response.begin()
        response.read()
        return response.status


def count_until_closed(sock):
    count = 0
    with suppress(ConnectionError):
        while chunk := sock.recv(MIB):
            count += len(chunk)
    return count


@pytest.mark.parametrize("sent", [None, b"", b"POST /0 HTT", build_head("/0", 10) + b"half"], ids=repr)
def test_a_connection_whose_request_never_arrives_is_closed(port, keep, monkeypatch, sent):
    monkeypatch.setattr(connection, "REQUEST_SECONDS", 1.0)
    sock = keep(dial(port, None if sent is None else unverified()))
    sock.sendall(sent or b"")
    assert count_until_closed(sock) == 0


def test_sending_slowly_does_not_put_the_deadline_off(port, keep, monkeypatch):
    monkeypatch.setattr(connection, "REQUEST_SECONDS", 1.0)
    sock = keep(dial(port, unverified()))
    sock.sendall(build_head("/0", MIB))

    def is_closed_after_a_byte():
        with suppress(OSError):
            sock.send(b" ")
        return not is_waiting(sock)

    eventually(is_closed_after_a_byte)


def test_an_idle_connection_outlives_the_deadline_of_its_last_request(port, keep, monkeypatch):
    monkeypatch.setattr(connection, "REQUEST_SECONDS", 2.0)
    idle = keep(dial(port, unverified()))
    assert exchange(idle, GET) == 200
    count_until_closed(keep(dial(port, unverified())))
    assert exchange(idle, GET) == 200


@pytest.mark.parametrize("shakes_hands", [False, True])
def test_a_flood_of_connections_evicts_only_its_own(port, keep, shakes_hands):
    honest = keep(dial(port, unverified()))
    flood = [keep(dial(port, unverified() if shakes_hands else None, OTHER)) for _ in range(70)]
    assert exchange(keep(dial(port, unverified())), GET) == exchange(honest, GET) == 200
    eventually(lambda: [is_waiting(sock) for sock in flood] == [False] * 12 + [True] * 58)


def test_stalled_uploads_evict_only_their_own_and_delay_nobody(port, keep):
    honest = keep(stall(port, "/0", MIB, unverified()))
    flood = [keep(stall(port, "/0", MIB, unverified(), OTHER)) for _ in range(8)]
    assert exchange(flood[0], b"") == 429
    assert exchange(honest, b" ") == 200
    assert exchange(keep(stall(port, "/0", MIB, unverified(), OTHER)), b" ") == 200


@pytest.mark.parametrize(
    "sent",
    [
        b"GET /0 HTTP/1.1\r\nName: " + b"x" * 100_000,
        b"GET /0 HTTP/1.1\r\nName: " + b"x" * 100_000 + b"\r\n\r\n",
        b"GET /0 HTTP/1.1\r\n" + b"a: b\r\n" * 200,
        b"POST /0 HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nTrailer: " + b"x" * 200_000,
        GET * 5000,
    ],
    ids=["endless header", "long header", "many headers", "endless trailer", "pipelined"],
)
def test_what_would_pile_up_before_a_body_ends_the_connection(port, keep, monkeypatch, sent):
    monkeypatch.setattr(connection, "REQUEST_SECONDS", 3600.0)
    sock = keep(dial(port, unverified()))
    with suppress(OSError):
        sock.sendall(sent)
    assert count_until_closed(sock) < 1000


def test_answers_that_nobody_reads_are_dropped_oldest_first(port, keep):
    readers = []
    for _ in range(3):
        readers.append(sock := keep(dial(port, unverified())))
        sock.sendall(b"GET /%d HTTP/1.1\r\n\r\n" % (16 * MIB))
        assert sock.recv(12) == b"HTTP/1.1 200"
    assert [count_until_closed(sock) > 16 * MIB for sock in readers] == [False, True, True]

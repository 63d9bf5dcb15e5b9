"""A review gets the same answer whether it takes the shortcut or goes through uvicorn."""

import http.client
import json
import ssl

import pytest

from tests.manifests import job
from webhook.model import keys

JSON = {"content-type": "application/json"}


@pytest.fixture
def connection(gangkeeper):
    context = ssl._create_unverified_context()
    opened = http.client.HTTPSConnection("127.0.0.1", gangkeeper.replica.port, context=context, timeout=30)
    yield opened
    opened.close()


def review_of(obj):
    request = {"uid": "1", "operation": "CREATE", "object": obj}
    return json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}).encode()


def post(connection, path, body, headers=JSON):
    connection.request("POST", path, body, headers)
    response = connection.getresponse()
    return response.status, response.getheader("content-type"), response.read()


def test_both_ways_give_the_same_answers_on_one_connection(connection, ns):
    requests = [
        ("/mutate/enforce?timeout=10s", review_of(job(namespace=ns))),
        ("/validate/enforce", review_of(job(namespace=ns, labels={keys.QUEUE: "absent"}))),  # It waits for a live read.
        ("/validate", b"not a review"),
        ("/elsewhere", b"{}"),
        ("/mutate/enforce", review_of(job(namespace=ns))),
    ]
    connection.connect()
    first_socket = connection.sock
    whole = [post(connection, path, body) for path, body in requests]
    chunked = [post(connection, path, iter([body[:5], body[5:]])) for path, body in requests]
    assert whole == chunked
    assert [status for status, _, _ in whole] == [200, 200, 400, 404, 200]
    assert b'"patch"' in whole[0][2]
    assert b"[QueueNotFound]" in whole[1][2]
    assert connection.sock is first_socket


def test_a_client_that_asks_to_close_gets_its_answer_first(connection, ns):
    status, _, body = post(connection, "/mutate/enforce", review_of(job(namespace=ns)), JSON | {"connection": "close"})
    assert (status, json.loads(body)["response"]["allowed"], connection.sock) == (200, True, None)


def test_a_body_that_arrives_in_pieces_is_answered_once_it_is_whole(connection, ns):
    body = review_of(job(namespace=ns))
    pieces = (body[start : start + 7] for start in range(0, len(body), 7))
    expected = post(connection, "/mutate/enforce", body)
    assert post(connection, "/mutate/enforce", pieces, JSON | {"content-length": str(len(body))}) == expected

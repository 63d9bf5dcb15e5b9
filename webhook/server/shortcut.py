"""Answers an ordinary review in the same turn of the event loop in which its last byte arrives.

uvicorn's callbacks, its ASGI cycle and that cycle's task would cost a fifth of a review's CPU. They are skipped only
for a small request with the head that the API server writes. uvicorn gets every other request untouched.
"""

import asyncio
import re
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from starlette.types import Receive, Scope, Send

from webhook.server.connection import BURST_BYTES, LARGE_ANSWER_BYTES, Connection
from webhook.server.endpoint import Answer, Endpoint, as_response
from webhook.server.review import LARGE_BYTES

FindEndpoint = Callable[[str, str | None], Endpoint | None]  # It is given a path, and the client's verified name.

# None of these has a say in where a request ends, or in what becomes of the connection.
_HEADERS = (
    rb"(?:(?:Host|User-Agent|Accept|Accept-Encoding|Authorization|Content-Type|Traceparent): [ -~]{1,2048}\r\n){0,7}"
)
_USUAL_HEAD = re.compile(
    rb"POST ([a-z/]{1,32})(?:\?timeout=\w{1,16})? HTTP/1\.1\r\n%bContent-Length: (\d{1,9})\r\n%b\r\n"
    % (_HEADERS, _HEADERS)
)
_EMPTY_REQUEST = b"POST / HTTP/1.1\r\n\r\n"
_RESPONSE = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b"


class ShortcutConnection(Connection):
    def __init__(self, find_endpoint: FindEndpoint, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._find_endpoint = find_endpoint
        self._endpoint: Endpoint | None = None  # This is set while a request that may take the shortcut arrives.
        self._head, self._body, self._size = b"", bytearray(), 0

    def data_received(self, data: bytes) -> None:
        endpoint = self._endpoint or self._recognise(data)
        if not endpoint:
            return super().data_received(data)
        self._body += data if self._endpoint else memoryview(data)[len(self._head) :]
        if len(self._body) < self._size:
            self._endpoint = endpoint
            return None
        body, self._body, self._endpoint = self._body, bytearray(), None
        if time.monotonic() >= self.deadline:  # The server is stopping, and uvicorn has to close the connection.
            return super().data_received(self._head + body)
        pipelined = body[self._size :]  # This takes no shortcut, or many requests could fill one turn.
        del body[self._size :]
        self._answer(endpoint, body)
        return super().data_received(bytes(pipelined)) if pipelined else None

    def shutdown(self) -> None:
        """uvicorn knows nothing of a request that is arriving here, and would close the connection as an idle one."""
        return self.retire(within=0) if self._endpoint else super().shutdown()

    def _recognise(self, data: bytes) -> Endpoint | None:
        """Return the endpoint, if the data starts a request that may take the shortcut."""
        head = _USUAL_HEAD.match(data) if self.is_idle and not self.transport.is_closing() else None
        if not head or (size := int(head[2])) > LARGE_BYTES:
            return None
        if endpoint := self._find_endpoint(head[1].decode(), self.app_state["client_name"]):
            self._head, self._size = head[0], size
            self.note_request()
            if size > BURST_BYTES:
                self.note_burst()  # `Uploads` does not count this body.
        return endpoint

    def _answer(self, endpoint: Endpoint, body: bytearray) -> None:
        answering = endpoint.answer(body)
        try:
            answering.send(None)  # Whatever has to wait first yields with `sleep(0)`, so that a task can take over.
        except StopIteration as end:
            answer: Answer = end.value
        else:
            return self._hand_over(self.loop.create_task(answering))
        if not isinstance(answer, bytes) or len(answer) > LARGE_ANSWER_BYTES:
            return self._hand_over(self.loop.create_task(asyncio.sleep(0, answer)))
        self.note_idle()
        return self.transport.write(_RESPONSE % (len(answer), answer))

    def _hand_over(self, answering: asyncio.Task[Answer]) -> None:
        """uvicorn sends an answer only to a request that it has parsed, so it gets an empty one in place of this."""

        async def respond(scope: Scope, receive: Receive, send: Send) -> None:
            await as_response(await answering)(scope, receive, send)

        self.app = partial(self.run, respond)
        super().data_received(_EMPTY_REQUEST)
        self.app = partial(self.run, self.config.loaded_app)

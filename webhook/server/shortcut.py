"""Answers an ordinary review in the same turn of the event loop in which its last byte arrives.

An ASGI cycle and its task cost a sixth of a review's CPU. They are skipped only for a small, whole request whose answer
needs no wait. In every other case the request is handed to uvicorn, with whatever has been done for it so far.
"""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from starlette.types import Receive, Scope, Send

from webhook.server.connection import BURST_BYTES, LARGE_ANSWER_BYTES, Connection
from webhook.server.endpoint import Answer, Endpoint, as_response
from webhook.server.review import LARGE_BYTES

FindEndpoint = Callable[[str, str | None], Endpoint | None]  # It is given a path, and the client's verified name.

_RESPONSE = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b"


class ShortcutConnection(Connection):
    def __init__(self, find_endpoint: FindEndpoint, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._find_endpoint = find_endpoint
        self._endpoint: Endpoint | None = None  # This is set while a request that may take the shortcut arrives.
        self._body = bytearray()

    def on_headers_complete(self) -> None:
        size = int(dict(self.headers).get(b"content-length", 0))
        is_pipelined = not self.head_bytes  # It came with the end of the last request. Many could fill one turn.
        if 0 < size <= LARGE_BYTES and not is_pipelined and self._is_plain_post():
            path = self.url.partition(b"?")[0].decode("latin-1")
            self._endpoint = self._find_endpoint(path, self.app_state["client_name"])
        if not self._endpoint:
            return super().on_headers_complete()
        self.require_small_head()
        return self.note_burst() if size > BURST_BYTES else None  # `Uploads` does not count this body.

    def on_body(self, body: bytes) -> None:
        if not self._endpoint:
            return super().on_body(body)
        self.head_bytes = 0
        return self._body.extend(body)

    def on_message_complete(self) -> None:
        if not self._endpoint:
            return super().on_message_complete()
        answering = self._endpoint.answer(self._body)
        self._endpoint, self._body = None, bytearray()
        try:
            answering.send(None)  # Whatever has to wait first yields with `sleep(0)`, so that a task can take over.
        except StopIteration as end:
            answer: Answer = end.value
        else:
            return self._hand_over(self.loop.create_task(answering))
        if not isinstance(answer, bytes) or len(answer) > LARGE_ANSWER_BYTES or time.monotonic() >= self.deadline:
            return self._hand_over(self.loop.create_task(asyncio.sleep(0, answer)))
        self.note_idle()
        return self.transport.write(_RESPONSE % (len(answer), answer))

    def shutdown(self) -> None:
        """uvicorn knows nothing of a request that is arriving here, and would close the connection as an idle one."""
        return self.retire(within=0) if self._endpoint else super().shutdown()

    def _is_plain_post(self) -> bool:
        parser = self.parser
        is_kept_alive = parser.should_keep_alive() and parser.get_http_version() == "1.1"
        return (
            parser.get_method() == b"POST"
            and is_kept_alive
            and not (self.expect_100_continue or parser.should_upgrade())
        )

    def _hand_over(self, answering: asyncio.Task[Answer]) -> None:
        """Have uvicorn send the answer, as if the request had no body."""

        async def respond(scope: Scope, receive: Receive, send: Send) -> None:
            await as_response(await answering)(scope, receive, send)

        self.app = partial(self.run, respond)
        super().on_headers_complete()
        super().on_message_complete()
        self.app = partial(self.run, self.config.loaded_app)

"""Serves the operations as REST routes."""

import re
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from functools import partial

import orjson
from starlette.requests import Request
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from webhook.api import openapi
from webhook.api.answer import Answer, Refusal, failure
from webhook.api.call import Backend, describe_unknown, perform
from webhook.api.operations import MOST_ITEMS, OPERATIONS, Operation
from webhook.model.finding import listed, quoted
from webhook.model.tree import Json

NAME = "volcano-batch-api"

Handler = Callable[[Request], Awaitable[Answer]]


def application(backend: Backend) -> ASGIApp:
    paths: dict[str, dict[str, Handler]] = defaultdict(dict, {"/openapi.json": {"GET": _describe}})
    for operation in OPERATIONS:
        if operation.path:
            paths[operation.path][operation.method] = partial(_serve, backend, operation)
    return router({path: _Methods(handlers) for path, handlers in paths.items()})


def router(endpoints: Mapping[str, ASGIApp]) -> ASGIApp:
    """Make a router that answers 404 and 405 with a `Status`.

    It never redirects, because a client might send its token to the new address.
    """

    async def not_found(scope: Scope, receive: Receive, send: Send) -> None:
        answer = failure(404, f"there is nothing at {quoted(scope['path'])}. Try {listed(endpoints)}.")
        if scope["path"] == "/healthz":  # `Gate` answers GET /healthz itself, so this is another method.
            answer = refuse_method(scope["method"], "GET")
        await answer.response()(scope, receive, send)

    return Router([Route(path, app) for path, app in endpoints.items()], redirect_slashes=False, default=not_found)


def refuse_method(method: str, *allowed: str) -> Answer:
    message = f"this path takes {' or '.join(allowed)}, not {method}"
    return failure(405, message, ((b"allow", ", ".join(allowed).encode()),))


class _Methods:
    """An ASGI app for all the methods of one path, so that a 405 response can list them."""

    def __init__(self, handlers: Mapping[str, Handler]) -> None:
        self._handlers = handlers

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        handler = self._handlers.get(request.method)
        try:
            answer = await handler(request) if handler else refuse_method(request.method, *self._handlers)
        except Refusal as refusal:
            answer = refusal.answer
        await answer.response()(scope, receive, send)


async def _describe(request: Request) -> Answer:
    return Answer(200, openapi.document(NAME))


async def _serve(backend: Backend, operation: Operation, request: Request) -> Answer:
    # The router has decoded "%2F" to "/", and so has split one name into two.
    if b"%2f" in request.scope["raw_path"].lower():
        raise Refusal(400, 'a namespace or name cannot hold "/"')
    arguments = request.path_params | _read_query(request, operation)
    if operation.verb == "create":
        try:
            arguments["body"] = orjson.loads(await request.body())
        except orjson.JSONDecodeError as cause:
            raise Refusal(400, f"the body is not JSON: {cause}") from cause
    elif operation.verb == "check":
        try:
            arguments["manifest"] = (await request.body()).decode()
        except UnicodeDecodeError as cause:
            raise Refusal(400, "the body is not UTF-8 text") from cause
    return await perform(backend, request.auth, operation, arguments, MOST_ITEMS)


def _read_query(request: Request, operation: Operation) -> Json:
    query: Json = {}
    for name, value in request.query_params.multi_items():
        if name not in operation.optional:
            raise Refusal(400, describe_unknown(name, operation.optional))
        if name in query:
            raise Refusal(400, f"{name} is given twice")
        query[name] = int(value) if name == "limit" and re.fullmatch("-?[0-9]{1,18}", value) else value
    return query

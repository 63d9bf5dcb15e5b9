"""Serves the operations as MCP tools.

This uses the SDK's low-level server, because the schemas come from the table and not from function signatures: no
Python parameter can be called `continue`.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import orjson
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from starlette.types import ASGIApp

from webhook import __version__
from webhook.api.answer import Answer
from webhook.api.call import Backend, find_absent_kinds, perform
from webhook.api.operations import OPERATIONS, Operation, schema
from webhook.api.rest import router
from webhook.model.finding import Suggestion, quoted
from webhook.model.tree import Json, put

NAME = "volcano-batch-mcp"

_PAGE_SIZE = 50  # A page has to fit in a model's context.
_TOOLS = {operation.tool: operation for operation in OPERATIONS if operation.tool}


@asynccontextmanager
async def application(backend: Backend) -> AsyncIterator[ASGIApp]:
    """Yield the MCP application. It keeps no sessions, so any replica can serve a call, with that call's own token."""
    server = Server(
        NAME,
        version=__version__,
        instructions="Training jobs in a Kubernetes cluster, with the caller's own rights. For a job of any kind, it "
        "can check a manifest, submit the job, say why it waits, and cancel it. Where Volcano is installed, it also "
        "serves Volcano's queues and PodGroups.",
        on_list_tools=partial(_list_tools, backend),
        on_call_tool=partial(_call_tool, backend),
    )
    transport = StreamableHTTPSessionManager(server, json_response=True, stateless=True)  # `Gate` checks Origin.
    async with transport.run():
        yield router({"/mcp": StreamableHTTPASGIApp(transport)})


async def _list_tools(backend: Backend, context: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
    """Leave out the tools for a kind that is not installed. If that cannot be told, they stay."""
    assert context.request is not None  # HTTP is the only transport.
    absent = await find_absent_kinds(backend, context.request.auth)
    tools = [_describe_tool(name, operation) for name, operation in _TOOLS.items() if operation.kind not in absent]
    return types.ListToolsResult(tools=tools)


def _describe_tool(name: str, operation: Operation) -> types.Tool:
    parameters = (*operation.required, *operation.optional)
    return types.Tool(
        name=name,
        description=operation.summary,
        input_schema={
            "type": "object",
            "properties": {parameter: schema(parameter, _PAGE_SIZE) for parameter in parameters},
            "required": list(operation.required),
            "additionalProperties": False,
        },
        annotations=types.ToolAnnotations(
            read_only_hint=operation.verb not in ("create", "delete"),
            destructive_hint=operation.verb == "delete",
            idempotent_hint=operation.verb != "create",
            open_world_hint=False,
        ),
    )


async def _call_tool(
    backend: Backend, context: ServerRequestContext[Any], params: types.CallToolRequestParams
) -> types.CallToolResult:
    if params.name not in _TOOLS:
        message = f"Unknown tool: {quoted(params.name)}. {Suggestion(params.name, _TOOLS)}"
        raise MCPError(types.INVALID_PARAMS, message)
    assert context.request is not None  # HTTP is the only transport.
    operation = _TOOLS[params.name]
    return _build_result(await perform(backend, context.request.auth, operation, params.arguments or {}, _PAGE_SIZE))


def _build_result(answer: Answer) -> types.CallToolResult:
    warnings = [f"Warning: {warning}" for warning in answer.warnings]
    if answer.failed:
        summary = f"{answer.code} {answer.reason}: {answer.body.get('message', '')}"
        if "errors" not in answer.body:
            return types.CallToolResult(content=_blocks(summary, *warnings), is_error=True)
        return types.CallToolResult(content=_blocks(summary, *warnings), structured_content=answer.body, is_error=True)
    obj = _drop_managed_fields(answer.body)
    return types.CallToolResult(content=_blocks(orjson.dumps(obj).decode(), *warnings), structured_content=obj)


def _blocks(*texts: str) -> list[types.ContentBlock]:
    return [types.TextContent(text=text) for text in texts]


def _drop_managed_fields(obj: Json) -> Json:
    if "object" in obj and "kind" not in obj:
        return obj | {"object": _drop_managed_fields(obj["object"])}
    if "items" in obj and str(obj.get("kind")).endswith("List"):
        return obj | {"items": [_drop_managed_fields(item) for item in obj["items"] or ()]}
    return put(obj, ("metadata", "managedFields"), None)

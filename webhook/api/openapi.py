"""Describes the REST routes as an OpenAPI document.

An object's `spec` and `status` accept any field, because their schemas depend on what the cluster has installed.
"""

from webhook import __version__
from webhook.api.operations import MOST_ITEMS, OPERATIONS, PARAMETERS, Operation, schema
from webhook.model.kinds import Kind
from webhook.model.tree import Json

_TEXT = {"type": "string"}
_INTEGER = {"type": "integer"}
_OPEN = {"type": "object", "additionalProperties": True}
_OBJECTS = {"type": "array", "items": _OPEN}
_FAILURES = {
    "400": "A name, a parameter or the body is not valid.",
    "401": "The token is missing, or the API server does not accept it.",
    "403": "The caller lacks the right, or an admission webhook refused the object.",
    "404": "There is no such object, or its kind is not installed.",
    "502": "The API server cannot be reached.",
    "504": "The API server did not answer in time.",
    "default": "Any other failure, with the API server's own code.",
}
_CREATION_FAILURES = {"409": "The name is taken.", "413": "The body is over 3 MiB.", "422": "A value is not valid."}


def document(title: str) -> Json:
    paths: Json = {}
    schemas = {
        "Status": _object(kind=_TEXT, status=_TEXT, code=_INTEGER, reason=_TEXT, message=_TEXT, details=_OPEN),
        "Finding": _object(code=_TEXT, field=_TEXT, message=_TEXT, fix=_TEXT),
        "Workload": _object(apiVersion=_TEXT, kind=_TEXT, metadata=_OPEN, spec=_OPEN, status=_OPEN),
    }
    for operation in OPERATIONS:
        if operation.path:
            paths.setdefault(operation.path, {})[operation.method.lower()] = _describe_operation(operation)
            schemas |= _describe_kind(operation.kind) if operation.kind else {}
    return {
        "openapi": "3.1.0",
        "info": {
            "title": title,
            "version": __version__,
            "description": "Workloads of every kind, and Volcano's objects, with the caller's own rights.",
        },
        "security": [{"kubernetesToken": []}],
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {"kubernetesToken": {"type": "http", "scheme": "bearer"}},
        },
    }


def _describe_operation(operation: Operation) -> Json:
    kind = operation.kind.name if operation.kind else "Workload"
    one = _refer_to(kind)
    code, description, result = {
        "list": ("200", "One page.", _refer_to(f"{kind}List")),
        "get": ("200", "The object.", one),
        "create": ("201", "The object as stored.", one),
        "delete": (
            "200",
            "A Status, or the object if finalizers still hold it.",
            {"anyOf": [_refer_to("Status"), one]},
        ),
        "status": ("200", "What `gangkeeper status -o json` prints.", _object(workloads=_OBJECTS, queues=_OBJECTS)),
        "check": ("200", "What `gangkeeper check -o json` prints, even for a refusal.", _object(results=_OBJECTS)),
    }[operation.verb]
    status = _refer_to("Status")
    if operation.gives_findings:
        findings = {"type": "array", "items": _refer_to("Finding")}
        description, result = "The object as stored, and its warnings.", _object(object=one, warnings=findings)
        status = {"allOf": [status, _object(errors=findings, warnings=findings)]}
    failures = _FAILURES | (_CREATION_FAILURES if operation.verb == "create" else {})
    described = {
        "operationId": operation.name,
        "summary": operation.summary,
        "tags": [operation.kind.plural if operation.kind else "workloads"],
        "parameters": [_describe_parameter(name, "path") for name in operation.in_path]
        + [_describe_parameter(name, "query") for name in operation.optional],
        "responses": {code: _content(description, result)}
        | {code: _content(meaning, status) for code, meaning in sorted(failures.items())},
    }
    if operation.verb == "create":
        return described | {"requestBody": {"required": True, **_content(PARAMETERS["body"]["description"], one)}}
    if operation.verb == "check":
        content = {"application/yaml": {"schema": _TEXT}, "application/json": {"schema": _OPEN}}
        body = {"required": True, "description": PARAMETERS["manifest"]["description"], "content": content}
        return described | {"requestBody": body}
    return described


def _describe_parameter(name: str, place: str) -> Json:
    shape = schema(name, MOST_ITEMS)
    description = shape.pop("description")
    return {"name": name, "in": place, "required": place == "path", "description": description, "schema": shape}


def _describe_kind(kind: Kind) -> Json:
    version, name = ({**_TEXT, "const": value} for value in (kind.api_version, kind.name))
    items = {"type": "array", "items": _refer_to(kind.name)}
    return {
        kind.name: _object(apiVersion=version, kind=name, metadata=_OPEN, spec=_OPEN, status=_OPEN),
        f"{kind.name}List": _object(metadata=_object(**{"continue": _TEXT}), items=items),
    }


def _object(**properties: Json) -> Json:
    return {**_OPEN, "properties": properties}


def _refer_to(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def _content(description: str, shape: Json) -> Json:
    return {"description": description, "content": {"application/json": {"schema": shape}}}

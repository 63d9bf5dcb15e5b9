"""The response to a caller. Every failure is a Kubernetes `Status`, whether it is ours or the API server's."""

from dataclasses import dataclass

import orjson
from starlette.responses import Response

from webhook.api.proxy import Reply
from webhook.cluster.warning_headers import read_warnings
from webhook.model import deep_json
from webhook.model.kinds import Kind
from webhook.model.tree import Json

RETRY_SOON = ((b"retry-after", b"1"),)

_REASONS = {
    400: "BadRequest",
    401: "Unauthorized",
    403: "Forbidden",
    404: "NotFound",
    405: "MethodNotAllowed",
    413: "RequestEntityTooLarge",
    429: "TooManyRequests",
    500: "InternalError",
    502: "BadGateway",
    503: "ServiceUnavailable",
    504: "Timeout",
}
_FORWARDED_HEADERS = (b"warning", b"retry-after")


@dataclass(frozen=True, slots=True)
class Answer:
    code: int
    body: Json
    headers: tuple[tuple[bytes, bytes], ...] = ()

    @property
    def failed(self) -> bool:
        return self.code >= 400

    @property
    def reason(self) -> str:
        return str(self.body.get("reason") or _REASONS.get(self.code, "Unknown"))

    @property
    def warnings(self) -> list[str]:
        return read_warnings(self.headers)

    def response(self) -> Response:
        response = Response(orjson.dumps(self.body), self.code, {"Cache-Control": "no-store"}, "application/json")
        response.raw_headers += self.headers
        if self.code == 401:
            response.headers["WWW-Authenticate"] = "Bearer"
        return response


class Refusal(Exception):
    """Ends a request with a failure, before anything is sent to the API server."""

    def __init__(self, code: int, message: str, headers: tuple[tuple[bytes, bytes], ...] = ()) -> None:
        super().__init__(message)
        self.answer = failure(code, message, headers)


def failure(code: int, message: str, headers: tuple[tuple[bytes, bytes], ...] = ()) -> Answer:
    details = {"status": "Failure", "message": message, "reason": _REASONS.get(code, "Unknown"), "code": code}
    return Answer(code, {"kind": "Status", "apiVersion": "v1", "metadata": {}, **details}, headers)


def report_not_served(kind: Kind) -> Answer:
    if kind.group.endswith(".volcano.sh"):
        advice = "Is Volcano installed? For a job of another kind, use /v1/workloads or the tool submit-workload."
    else:
        advice = f"Is the operator for {kind.name} installed, and does it have {' or '.join(kind.versions)}?"
    return failure(404, f"the cluster does not serve {kind.resource}. {advice}")


def relay(reply: Reply, kind: Kind) -> Answer:
    """Pass the API server's reply on unchanged. Wrap any other reply, such as a gateway's error page, in a `Status`."""
    headers = tuple(header for header in reply.headers if header[0] in _FORWARDED_HEADERS)
    try:
        body = deep_json.loads(reply.body)
    except ValueError:
        body = None
    if type(body) is dict and (reply.status < 300 or (reply.status >= 400 and body.get("kind") == "Status")):
        return Answer(reply.status, body, headers)
    if reply.status == 404:
        return report_not_served(kind)
    excerpt = reply.body[:200].decode(errors="replace").strip()
    message = f"the API server answered {reply.status}, with no Kubernetes object: {excerpt}".removesuffix(": ")
    return failure(reply.status if reply.status >= 400 else 502, message, headers)

"""A container's probes and lifecycle hooks."""

from collections.abc import Iterator
from typing import Any

from webhook.model.finding import quoted
from webhook.model.shape import Fault, Faults, Shape, fault, fields, list_of, one_of, text, with_rule
from webhook.model.tree import Json
from webhook.validation.names import PORT_NAME
from webhook.validation.rules import WORD, exactly_one, number

PORT_NUMBER = number(1, 65535)
PROBES = ("livenessProbe", "readinessProbe", "startupProbe")

_PROBE_ACTIONS = ("exec", "httpGet", "tcpSocket", "grpc")
_HOOK_ACTIONS = ("exec", "httpGet", "tcpSocket", "sleep")
_TIMINGS = dict.fromkeys(("initialDelaySeconds", "timeoutSeconds", "periodSeconds", "failureThreshold"), number(0))


@Shape
def _port(value: Any) -> Faults:
    if type(value) is not str:
        return PORT_NUMBER.faults(value)
    if value.isdecimal():
        return fault(f"{quoted(value)} is text, so it is taken as the name of a port.", "Remove the quotes.")
    return PORT_NAME.faults(value)


def _one_action(probe: Json) -> Iterator[Fault]:
    actions = {key: value for key, value in probe.items() if key not in _TIMINGS and key != "successThreshold"}
    yield from exactly_one(actions, _PROBE_ACTIONS) if actions else [_NO_ACTION]


_NO_ACTION = Fault((), "the probe does not say what to test.", "Add exec, httpGet, tcpSocket or grpc.")
_ACTIONS: dict[str, Any] = {
    "exec": fields("command", command=list_of(WORD)),
    "httpGet": fields("port", port=_port, path=text, scheme=one_of("HTTP", "HTTPS")),
    "tcpSocket": fields("port", port=_port),
}


def _probe(successes: Shape) -> Shape:
    grpc = fields("port", port=PORT_NUMBER)
    return with_rule(
        fields(
            **_ACTIONS | _TIMINGS,
            grpc=grpc,
            successThreshold=successes,
        ),
        _one_action,
    )


READINESS_PROBE = _probe(number(0))
LIVENESS_OR_STARTUP_PROBE = _probe(number(0, 1, "Only a readiness probe can need several successes. Use 1."))

_HOOK = with_rule(
    fields(
        **_ACTIONS,
    ),
    lambda hook: exactly_one(hook, _HOOK_ACTIONS),
)
LIFECYCLE = fields(postStart=_HOOK, preStop=_HOOK)

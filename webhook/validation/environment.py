"""A container's environment variables."""

import re
from typing import Any

from webhook.model.finding import listed
from webhook.model.shape import Fault, Faults, Shape, fields, list_of, text, text_that, with_rule
from webhook.model.tree import Json
from webhook.validation.names import DATA_KEY, OBJECT_NAME, is_qualified_name
from webhook.validation.repeats import remembered
from webhook.validation.rules import exactly_one

_SOURCES = ("fieldRef", "resourceFieldRef", "configMapKeyRef", "secretKeyRef", "fileKeyRef")
_POD_FIELDS = (
    *("metadata.name", "metadata.namespace", "metadata.uid", "spec.nodeName", "spec.serviceAccountName"),
    *("status.hostIP", "status.podIP", "status.hostIPs", "status.podIPs"),
    "spec.host",  # An old spelling of spec.nodeName.
)
_LABEL_OR_ANNOTATION = re.compile(r"metadata\.(labels|annotations)\['(.*)'\]")
_RESOURCE = re.compile(r"(?:limits|requests)\.(?:cpu|memory|ephemeral-storage|hugepages-.*)")

# Since Kubernetes 1.32, a name can be any printable ASCII text without "=".
_is_name = re.compile(r"[ -<>-~]+").fullmatch


def _is_pod_field(path: str) -> object:
    if match := _LABEL_OR_ANNOTATION.fullmatch(path):
        return is_qualified_name(match[2] if match[1] == "labels" else match[2].lower())
    return path in _POD_FIELDS


def _one_value(variable: Json) -> Faults:
    if variable.get("value") and variable.get("valueFrom") is not None:
        return (Fault(("valueFrom",), "value and valueFrom cannot be set together.", "Keep one of them."),)
    return ()


_NAME = text_that(_is_name, "is not a valid name for a variable", 'Use ASCII characters other than "=".')
_FIELD_PATH = text_that(
    _is_pod_field,
    "is not a field that a variable can be read from",
    f"Use metadata.labels['KEY'], metadata.annotations['KEY'], {listed(_POD_FIELDS[:7])}.",
)
_RESOURCE_NAME = text_that(
    _RESOURCE.fullmatch,
    "is not a resource that a variable can be read from",
    'Use the limits or requests of cpu, memory, ephemeral-storage or huge pages, such as "limits.cpu".',
)
_KEY_REFERENCE = fields("name", "key", name=OBJECT_NAME, key=DATA_KEY)
_VALUE_FROM = with_rule(
    fields(
        fieldRef=fields("fieldPath", fieldPath=_FIELD_PATH),
        resourceFieldRef=fields("resource", resource=_RESOURCE_NAME),
        configMapKeyRef=_KEY_REFERENCE,
        secretKeyRef=_KEY_REFERENCE,
    ),
    lambda source: exactly_one(source, _SOURCES),
)
_VARIABLE = with_rule(
    fields(
        "name",
        name=_NAME,
        value=text,
        valueFrom=_VALUE_FROM,
    ),
    _one_value,
)
_OTHER_VARIABLE = remembered(_VARIABLE)


@Shape
def _variable(value: Any) -> Faults:
    """Plain variables are most of a large template, so they take a short cut."""
    if type(value) is dict and len(value) == 2 and type(value.get("value")) is str:
        name = value.get("name")
        if type(name) is str and _is_name(name):
            return ()
    return _OTHER_VARIABLE.faults(value)


# Kubernetes checks this name as if it were a prefix, which may end in "-".
_WHOLE_OBJECT = fields(
    "name", name=Shape(lambda name: () if type(name) is str and name.endswith("-") else OBJECT_NAME.faults(name))
)

ENV = list_of(_variable)
ENV_FROM = list_of(
    with_rule(
        fields(
            prefix=_NAME,
            configMapRef=_WHOLE_OBJECT,
            secretRef=_WHOLE_OBJECT,
        ),
        lambda source: exactly_one(source, ("configMapRef", "secretRef")),
    )
)

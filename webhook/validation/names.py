"""The formats of names, labels and annotations (apimachinery's `pkg/util/validation`)."""

import re

from webhook.model.shape import Shape, fields, map_of, text, text_that
from webhook.validation.repeats import remembered

_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = rf"(?=[^/]{{1,253}}(?:/|\Z)){_LABEL}(?:\.{_LABEL})*"
_VALUE = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"

is_dns_label = re.compile(r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?").fullmatch
is_qualified_name = re.compile(rf"(?:{_SUBDOMAIN}/)?{_VALUE}").fullmatch

_ENDS = "and start and end with a letter or digit."
_KEY_FIX = f'After an optional domain and "/", use at most 63 letters, digits, "-", "_" and ".", {_ENDS}'

DNS_LABEL = text_that(
    is_dns_label, "is not a valid name", f'Use at most 63 lower-case letters, digits and "-", {_ENDS}'
)
OBJECT_NAME = text_that(
    re.compile(_SUBDOMAIN).fullmatch,
    "is not a valid name",
    f'Use at most 253 lower-case letters, digits, "-" and ".", {_ENDS}',
)
PORT_NAME = text_that(
    re.compile(r"(?=.{1,15}\Z)(?=.*[a-z])[a-z0-9]+(?:-[a-z0-9]+)*").fullmatch,
    "is not a valid port name",
    'Use at most 15 lower-case letters, digits and single "-" between them, with at least one letter.',
)
DATA_KEY = text_that(
    re.compile(r"[-._a-zA-Z0-9]{1,253}").fullmatch,
    "cannot be a key of a ConfigMap or Secret",
    'Use letters, digits, "-", "_" and ".".',
)
# Only the characters are tested, because versions of Kubernetes differ on the details.
IP_ADDRESS = text_that(
    re.compile(r"[0-9]+(?:\.[0-9]+){3}|[0-9a-fA-F]*:[0-9a-fA-F:.]+").fullmatch,
    "is not an IP address",
    'Use an address such as "10.0.0.1", not a name.',
)
RELATIVE_PATH = text_that(
    lambda path: not path.startswith("/") and "/../" not in f"/{path}/",
    "is not a path inside the volume",
    'Use a relative path that has no "..".',
)

LABEL_KEY = text_that(is_qualified_name, "is not a valid label key", _KEY_FIX)
LABEL_VALUE = text_that(
    re.compile(_VALUE).fullmatch,
    "is not a valid label value",
    f'Use at most 63 letters, digits, "-", "_" and ".", {_ENDS}',
)
_ANNOTATION_KEY = text_that(lambda key: is_qualified_name(key.lower()), "is not a valid annotation key", _KEY_FIX)

LABELS = remembered(map_of(LABEL_VALUE, keys=LABEL_KEY))
METADATA: Shape = fields(labels=LABELS, annotations=map_of(text, keys=_ANNOTATION_KEY))

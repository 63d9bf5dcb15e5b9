"""One container, apart from its resources and from what it names elsewhere in the pod."""

from collections.abc import Iterator

from webhook.model.shape import Fault, fields, flag, list_of, one_of, text, text_that, with_rule
from webhook.model.tree import Json, dig
from webhook.validation.environment import ENV, ENV_FROM
from webhook.validation.names import DNS_LABEL, PORT_NAME
from webhook.validation.probes import LIFECYCLE, LIVENESS_OR_STARTUP_PROBE, PORT_NUMBER, READINESS_PROBE
from webhook.validation.repeats import remembered
from webhook.validation.rules import WORD, number
from webhook.validation.volumes import DEVICES, MOUNTS


def _profile_file(profile: Json) -> Iterator[Fault]:
    if profile.get("type") == "Localhost" and profile.get("localhostProfile") is None:
        yield Fault(
            ("localhostProfile",),
            'the type "Localhost" needs a profile.',
            'Set this to the profile, or use the type "RuntimeDefault".',
        )


def _escalation(context: Json) -> Iterator[Fault]:
    if context.get("allowPrivilegeEscalation") is not False:
        return
    if context.get("privileged") or "CAP_SYS_ADMIN" in (dig(context, "capabilities", "add") or ()):
        problem = "this cannot be false in a container that is privileged or has CAP_SYS_ADMIN."
        yield Fault(("allowPrivilegeEscalation",), problem, "Remove one of the two settings.")


USER_OR_GROUP = number(0, 2**31 - 1)
PROFILE = with_rule(
    fields(
        "type",
        type=one_of("RuntimeDefault", "Localhost", "Unconfined"),
    ),
    _profile_file,
)

_WORDS = list_of(WORD)
_SECURITY_CONTEXT = with_rule(
    fields(
        privileged=flag,
        allowPrivilegeEscalation=flag,
        runAsNonRoot=flag,
        runAsUser=USER_OR_GROUP,
        runAsGroup=USER_OR_GROUP,
        capabilities=fields(add=_WORDS, drop=_WORDS),
        seccompProfile=PROFILE,
    ),
    _escalation,
)
_PORT = fields(
    "containerPort",
    containerPort=PORT_NUMBER,
    hostPort=number(0, 65535),
    hostIP=text,
    name=PORT_NAME,
    protocol=one_of("TCP", "UDP", "SCTP"),
)

CONTAINER = fields(
    "name",
    name=DNS_LABEL,
    image=text_that(lambda image: image == image.strip(), "starts or ends with white space", "Remove it."),
    imagePullPolicy=one_of("Always", "IfNotPresent", "Never"),
    command=remembered(_WORDS),
    args=_WORDS,
    env=remembered(ENV),
    envFrom=ENV_FROM,
    ports=remembered(list_of(_PORT, unique="name")),
    resources=fields(claims=list_of(fields("name", name=text))),
    volumeMounts=remembered(MOUNTS),
    volumeDevices=DEVICES,
    livenessProbe=LIVENESS_OR_STARTUP_PROBE,
    readinessProbe=READINESS_PROBE,
    startupProbe=LIVENESS_OR_STARTUP_PROBE,
    lifecycle=LIFECYCLE,
    restartPolicy=one_of("Always", "OnFailure", "Never"),
    securityContext=_SECURITY_CONTEXT,
    terminationMessagePolicy=one_of("File", "FallbackToLogsOnError"),
)

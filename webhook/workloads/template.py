"""The shapes of a pod template: the fields that are always read, and those that are read only to edit containers."""

from collections.abc import Iterator

from webhook.model.limits import MOST_CONTAINERS_IN_A_POD
from webhook.model.shape import (
    QUANTITIES,
    REQUIREMENTS,
    TEMPLATE_METADATA,
    TEXTS,
    Shape,
    anything,
    fields,
    integer,
    list_of,
    text,
)
from webhook.model.tree import Json

RESOURCES = fields(requests=QUANTITIES, limits=QUANTITIES)
NAMED = fields("name", name=text)
ENV = list_of(fields("name", name=text, value=text, valueFrom=fields(resourceFieldRef=fields())))
WORDS = list_of(text)


def pod_spec(**in_containers: Shape) -> Shape:
    """Return the shape of a pod's spec. `in_containers` are further fields of each container that a kind reads."""
    container = fields("name", name=text, resources=RESOURCES, restartPolicy=text, **in_containers)
    return fields(
        "containers",
        containers=list_of(container, MOST_CONTAINERS_IN_A_POD),
        initContainers=list_of(container, MOST_CONTAINERS_IN_A_POD),
        resources=RESOURCES,
        overhead=QUANTITIES,
        schedulerName=text,
        priorityClassName=text,
        runtimeClassName=text,
        nodeName=text,
        activeDeadlineSeconds=anything,
        restartPolicy=text,
        schedulingGates=list_of(NAMED),
        schedulingGroup=anything,
        workloadRef=anything,
        resourceClaims=list_of(fields(name=text, resourceClaimName=text, resourceClaimTemplateName=text)),
    )


POD_SPEC = pod_spec()
POD_TEMPLATE = fields("spec", metadata=TEMPLATE_METADATA, spec=POD_SPEC)
TEMPLATE_WITH_COMMANDS = fields("spec", metadata=TEMPLATE_METADATA, spec=pod_spec(command=anything, args=anything))

# Only the few pods whose containers are edited or rendered are read this closely, so only they pay for it.
_HANDLER = fields(httpGet=fields(), tcpSocket=fields())
_CONTAINERS_IN_DEPTH = list_of(
    fields(
        image=text,
        command=WORDS,
        args=WORDS,
        env=ENV,
        ports=list_of(fields("containerPort", containerPort=integer, name=text)),
        volumeMounts=list_of(NAMED),
        livenessProbe=_HANDLER,
        readinessProbe=_HANDLER,
        startupProbe=_HANDLER,
        lifecycle=fields(postStart=_HANDLER, preStop=_HANDLER),
    )
)
_NODE_TERMS = fields(nodeSelectorTerms=list_of(fields(matchExpressions=REQUIREMENTS)))
POD_IN_DEPTH = fields(
    spec=fields(
        containers=_CONTAINERS_IN_DEPTH,
        initContainers=_CONTAINERS_IN_DEPTH,
        nodeSelector=TEXTS,
        affinity=fields(nodeAffinity=fields(requiredDuringSchedulingIgnoredDuringExecution=_NODE_TERMS)),
    )
)


def containers_of(pod: Json) -> Iterator[tuple[str, int, Json]]:
    """Yield every container, with the name of the list that it is in and its index there."""
    for section in ("initContainers", "containers"):
        for index, container in enumerate(pod["spec"].get(section) or ()):
            yield section, index, container

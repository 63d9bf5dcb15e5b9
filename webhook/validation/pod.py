"""A pod template as a whole (Kubernetes' `pkg/apis/core/validation`)."""

from collections.abc import Collection, Iterator

from webhook.model.finding import quoted
from webhook.model.shape import Fault, fields, flag, list_of, one_of, text, with_rule
from webhook.model.tree import Json, Path, dig
from webhook.validation.containers import CONTAINER, PROFILE, USER_OR_GROUP
from webhook.validation.names import DNS_LABEL, IP_ADDRESS, LABEL_KEY, LABELS, METADATA, OBJECT_NAME
from webhook.validation.placement import AFFINITY, TOLERATIONS, TOPOLOGY_SPREAD
from webhook.validation.probes import PROBES
from webhook.validation.repeats import remembered
from webhook.validation.rules import INCOMPLETE, correction, exactly_one, number
from webhook.validation.volumes import VOLUMES
from webhook.workloads.template import containers_of
from webhook.workloads.workload import Additions

_CLAIM_SOURCES = ("resourceClaimName", "resourceClaimTemplateName")


def _claim_source(claim: Json) -> Iterator[Fault]:
    yield from exactly_one({key: value for key, value in claim.items() if key != "name"}, _CLAIM_SOURCES)


_SPEC = fields(
    containers=list_of(CONTAINER),
    initContainers=remembered(list_of(CONTAINER)),
    volumes=remembered(VOLUMES),
    resourceClaims=list_of(
        with_rule(
            fields(
                "name",
                name=DNS_LABEL,
                resourceClaimName=OBJECT_NAME,
                resourceClaimTemplateName=OBJECT_NAME,
            ),
            _claim_source,
        ),
        unique="name",
    ),
    nodeSelector=LABELS,
    nodeName=OBJECT_NAME,
    affinity=remembered(AFFINITY),
    tolerations=remembered(TOLERATIONS),
    topologySpreadConstraints=TOPOLOGY_SPREAD,
    schedulingGates=list_of(fields("name", name=LABEL_KEY), unique="name"),
    serviceAccountName=OBJECT_NAME,
    imagePullSecrets=list_of(fields(name=text)),
    securityContext=fields(
        runAsNonRoot=flag,
        runAsUser=USER_OR_GROUP,
        runAsGroup=USER_OR_GROUP,
        fsGroup=USER_OR_GROUP,
        fsGroupChangePolicy=one_of("OnRootMismatch", "Always"),
        seccompProfile=PROFILE,
    ),
    hostNetwork=flag,
    hostPID=flag,
    hostIPC=flag,
    shareProcessNamespace=flag,
    hostname=DNS_LABEL,
    hostAliases=list_of(fields("ip", ip=IP_ADDRESS, hostnames=list_of(OBJECT_NAME))),
    dnsPolicy=one_of("ClusterFirst", "ClusterFirstWithHostNet", "Default", "None"),
    dnsConfig=fields(nameservers=list_of(IP_ADDRESS)),
    activeDeadlineSeconds=number(1, 2**31 - 1),
    priority=number(-(2**31), 2**31 - 1),
    preemptionPolicy=one_of("PreemptLowerPriority", "Never"),
    # Controllers overwrite these two, so only their types are certain.
    restartPolicy=text,
    subdomain=text,
)
TEMPLATE = fields(metadata=METADATA, spec=_SPEC)


def contradictions(pod: Json, additions: Additions) -> Iterator[Fault]:
    """The faults between different parts of a template, whose types `TEMPLATE` has confirmed."""
    spec = pod["spec"]
    volumes = {volume.get("name") or "" for volume in spec.get("volumes") or ()}
    claims = {claim.get("name") or "" for claim in spec.get("resourceClaims") or ()}
    names: set[str] = set()
    host_ports: set[tuple[object, ...]] = set()
    for section, index, container in containers_of(pod):
        at = ("spec", section, index)
        if container["name"] in names:
            yield Fault((*at, "name"), f"two containers are named {quoted(container['name'])}.", "Rename one.")
        names.add(container["name"])
        if not (container.get("image") or additions.image):
            yield Fault(
                (*at, "image"), f"container {quoted(container['name'])} has no image.", "Add its image.", INCOMPLETE
            )
        if "volumeMounts" in container or "volumeDevices" in container:
            yield from _mounts(container, at, volumes, additions.volumes)
        if "claims" in (container.get("resources") or ()):
            yield from _claims(container, at, claims)
        if section == "initContainers":
            yield from _init_container(container, at)
        elif ports := container.get("ports"):
            yield from _host_ports(ports, at, bool(spec.get("hostNetwork")), host_ports)
    if spec.get("shareProcessNamespace") and spec.get("hostPID"):
        problem = "shareProcessNamespace and hostPID cannot both be true."
        yield Fault(("spec", "shareProcessNamespace"), problem, "Remove one of them.")
    if spec.get("dnsPolicy") == "None" and not dig(spec, "dnsConfig", "nameservers"):
        problem = 'the dnsPolicy "None" needs a name server.'
        yield Fault(("spec", "dnsPolicy"), problem, "Set dnsConfig.nameservers, or use another policy.", INCOMPLETE)


def _mounts(container: Json, at: Path, volumes: Collection[str], added: Collection[str]) -> Iterator[Fault]:
    for key in ("volumeMounts", "volumeDevices"):
        for index, mount in enumerate(container.get(key) or ()):
            if (name := mount.get("name")) and name not in volumes and name not in added:
                fix = correction(name, volumes, "Add it to the pod's volumes, or remove the mount.")
                yield Fault((*at, key, index, "name"), f"the pod has no volume named {quoted(name)}.", fix, INCOMPLETE)
            if mount.get("mountPropagation") == "Bidirectional" and not dig(container, "securityContext", "privileged"):
                problem = 'only a privileged container can use "Bidirectional".'
                yield Fault((*at, key, index, "mountPropagation"), problem, 'Use "HostToContainer".', INCOMPLETE)


def _claims(container: Json, at: Path, claims: Collection[str]) -> Iterator[Fault]:
    for index, claim in enumerate(container["resources"]["claims"] or ()):
        if (name := claim.get("name")) and name not in claims:
            problem = f"the pod has no resource claim named {quoted(name)}."
            fix = correction(name, claims, "Add it to the pod's resourceClaims.")
            yield Fault((*at, "resources", "claims", index, "name"), problem, fix, INCOMPLETE)


def _init_container(container: Json, at: Path) -> Iterator[Fault]:
    if container.get("restartPolicy") == "Always":
        return
    for key in (*PROBES, "lifecycle"):
        if container.get(key) is not None:
            fix = 'Remove it, or make the container a sidecar with restartPolicy "Always".'
            yield Fault((*at, key), f"an init container cannot have a {key}.", fix)


def _host_ports(ports: list[Json], at: Path, host_network: bool, taken: set[tuple[object, ...]]) -> Iterator[Fault]:
    """On the host's network every port is a host port. A Job's template hides this, and its pods are then rejected."""
    for index, port in enumerate(ports):
        inner = port.get("containerPort")
        outer = port.get("hostPort") or (inner if host_network else None)
        if not outer:
            continue
        if host_network and outer != inner:
            problem = f"with hostNetwork, hostPort {outer} must equal containerPort {inner}."
            yield Fault((*at, "ports", index, "hostPort"), problem, "Remove hostPort.")
        address = (port.get("protocol") or "TCP", port.get("hostIP") or "", outer)
        if address in taken:
            problem = f"the pod uses port {outer} of its host twice{' because of hostNetwork' * host_network}."
            yield Fault((*at, "ports", index), problem, "Change or remove one of the two ports.")
        taken.add(address)

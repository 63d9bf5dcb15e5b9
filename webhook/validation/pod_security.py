"""The Pod Security Standards, as a namespace's `pod-security.kubernetes.io/enforce` label applies them.

Kubernetes enforces a level on pods only, so a workload is accepted even if none of its pods can be. The findings are
warnings, because the cluster may exempt the namespace, the controller or the runtime class, and a webhook may add the
settings that are missing.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from webhook.model import codes
from webhook.model.finding import Finding, listed, quoted, warning
from webhook.model.tree import Json, Path, annotations_of, dig
from webhook.validation.probes import PROBES
from webhook.workloads.template import containers_of
from webhook.workloads.workload import Role

LEVEL_LABEL = "pod-security.kubernetes.io/enforce"
VERSION_LABEL = "pod-security.kubernetes.io/enforce-version"

_VERSION = re.compile(r"v1\.([0-9]{1,4})")
_LATEST = 10_000
_CONTEXT = "securityContext"
_APPARMOR_ANNOTATION = "container.apparmor.security.beta.kubernetes.io/"
_BASELINE_CAPABILITIES = (
    *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE", "SETFCAP"),
    *("SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
)
_SAFE_SYSCTLS = (
    "kernel.shm_rmid_forced",
    *(f"net.ipv4.{name}" for name in ("ip_local_port_range", "ip_local_reserved_ports", "ip_unprivileged_port_start")),
    *(f"net.ipv4.tcp_{name}" for name in ("syncookies", "fin_timeout", "rmem", "wmem")),
    *(f"net.ipv4.tcp_keepalive_{name}" for name in ("time", "intvl", "probes")),
    "net.ipv4.ping_group_range",
)
_SELINUX_TYPES = (None, "", "container_t", "container_init_t", "container_kvm_t", "container_engine_t")
# The restricted level forbids these and hostPath. A source that is newer than this list may well be allowed.
_RESTRICTED_VOLUMES = frozenset(
    {"awsElasticBlockStore", "azureDisk", "azureFile", "cephfs", "cinder", "fc", "flexVolume", "flocker", "gitRepo"}
    | {"gcePersistentDisk", "glusterfs", "iscsi", "nfs", "photonPersistentDisk", "portworxVolume", "quobyte", "rbd"}
    | {"scaleIO", "storageos", "vsphereVolume"}
)
_HANDLERS: tuple[Path, ...] = (*((probe,) for probe in PROBES), ("lifecycle", "postStart"), ("lifecycle", "preStop"))


class Violation(NamedTuple):
    path: Path
    rule: str  # It completes "the level ...".
    fix: str = "Remove it"


def check_pod_security(role: Role, namespace: str, labels: Mapping[str, str]) -> Iterator[Finding]:
    """`labels` are the namespace's. Each rule is reported once, where it is first broken."""
    level = labels.get(LEVEL_LABEL)
    if level not in ("baseline", "restricted"):
        return
    match = _VERSION.fullmatch(labels.get(VERSION_LABEL) or "")
    minor = int(match[1]) if match else _LATEST
    reported = set()
    for violations in (_baseline, _check_restricted) if level == "restricted" else (_baseline,):
        for path, rule, fix in violations(role.pod, minor):
            if rule not in reported:
                reported.add(rule)
                problem = f"namespace {quoted(namespace)} enforces the Pod Security level {quoted(level)}, which {rule}"
                problem += ", so these pods will be rejected."
                yield warning(
                    codes.POD_SECURITY_VIOLATION, role.field(*path), problem, f"{fix}, or use another namespace."
                )


def _baseline(pod: Json, minor: int) -> Iterator[Violation]:
    spec = pod["spec"]
    for key in ("hostNetwork", "hostPID", "hostIPC"):
        if spec.get(key) is True:
            yield Violation(("spec", key), f"forbids {key}")
    for index, volume in enumerate(_items(spec, "volumes")):
        if dig(volume, "hostPath") is not None:
            yield Violation(("spec", "volumes", index, "hostPath"), "forbids hostPath volumes", "Use a claim instead")
    for index, sysctl in enumerate(_items(spec, _CONTEXT, "sysctls")):
        if (name := dig(sysctl, "name")) not in _SAFE_SYSCTLS:
            yield Violation(("spec", _CONTEXT, "sysctls", index), f"forbids the sysctl {quoted(name)}")
    for key, value in annotations_of(pod).items():
        if value == "unconfined" and key.startswith(_APPARMOR_ANNOTATION):
            yield Violation(("metadata", "annotations", key), "forbids an unconfined AppArmor profile")
    yield from _baseline_context(spec, ("spec", _CONTEXT), minor)
    for section, index, container in containers_of(pod):
        yield from _baseline_container(container, ("spec", section, index), minor)
        if dig(container, _CONTEXT, "procMount") == "Unmasked" and spec.get("hostUsers") is not False:
            yield Violation(("spec", section, index, _CONTEXT, "procMount"), "forbids an unmasked procMount")


def _baseline_container(container: Json, at: Path, minor: int) -> Iterator[Violation]:
    yield from _baseline_context(container, (*at, _CONTEXT), minor)
    if dig(container, _CONTEXT, "privileged") is True:
        yield Violation((*at, _CONTEXT, "privileged"), "forbids privileged containers")
    added = _items(container, _CONTEXT, "capabilities", "add")
    if forbidden := [name for name in added if name not in _BASELINE_CAPABILITIES]:
        yield Violation((*at, _CONTEXT, "capabilities", "add"), f"forbids adding {listed(forbidden)}")
    for index, port in enumerate(_items(container, "ports")):
        if dig(port, "hostPort"):
            yield Violation((*at, "ports", index, "hostPort"), "forbids hostPort")
    for handler in _HANDLERS if minor >= 34 else ():
        for action in ("httpGet", "tcpSocket") if handler[0] in container else ():
            if dig(container, *handler, action, "host"):
                yield Violation((*at, *handler, action, "host"), "forbids a host in probes and lifecycle hooks")


def _baseline_context(holder: Json, at: Path, minor: int) -> Iterator[Violation]:
    """The settings that both a pod and a container can have."""
    if not (context := holder.get(_CONTEXT)):
        return
    for key in ("appArmorProfile", "seccompProfile") if minor >= 19 else ("appArmorProfile",):
        if dig(context, key, "type") == "Unconfined":
            yield Violation((*at, key, "type"), f"forbids an Unconfined {key}", 'Use "RuntimeDefault"')
    options = dig(context, "seLinuxOptions")
    if dig(options, "type") not in _SELINUX_TYPES or dig(options, "user") or dig(options, "role"):
        yield Violation((*at, "seLinuxOptions"), "forbids custom seLinuxOptions", "Remove them")
    if dig(context, "windowsOptions", "hostProcess") is True:
        yield Violation((*at, "windowsOptions", "hostProcess"), "forbids hostProcess")


def _check_restricted(pod: Json, minor: int) -> Iterator[Violation]:
    spec = pod["spec"]
    for index, volume in enumerate(_items(spec, "volumes")):
        for source in volume if type(volume) is dict else ():
            if source in _RESTRICTED_VOLUMES and volume[source] is not None:
                yield Violation(("spec", "volumes", index, source), f"forbids {source} volumes", "Use a claim instead")
    if spec.get("hostUsers") is not False:  # Since Kubernetes 1.35, root in a user namespace is allowed.
        yield from _not_root(pod, minor)
    if dig(spec, "os", "name") == "windows":
        return
    for section, index, container in containers_of(pod):
        at = ("spec", section, index, _CONTEXT)
        if minor >= 8 and dig(container, _CONTEXT, "allowPrivilegeEscalation") is not False:
            rule = "requires allowPrivilegeEscalation to be false"
            yield Violation((*at, "allowPrivilegeEscalation"), rule, "Set that in every container")
        if minor >= 19 and not any(dig(holder, _CONTEXT, "seccompProfile") for holder in (container, spec)):
            path = ("spec", _CONTEXT, "seccompProfile")
            yield Violation(path, "requires a seccompProfile", 'Set its type to "RuntimeDefault"')
        if minor >= 22:
            yield from _restricted_capabilities(dig(container, _CONTEXT, "capabilities"), (*at, "capabilities"))


def _restricted_capabilities(capabilities: Any, at: Path) -> Iterator[Violation]:
    if "ALL" not in _items(capabilities, "drop"):
        yield Violation((*at, "drop"), 'requires dropping the capabilities "ALL"', "Do that in every container")
    added = _items(capabilities, "add")
    if forbidden := [name for name in added if name in _BASELINE_CAPABILITIES and name != "NET_BIND_SERVICE"]:
        yield Violation((*at, "add"), f"forbids adding {listed(forbidden)}")


def _not_root(pod: Json, minor: int) -> Iterator[Violation]:
    spec, rule = pod["spec"], "requires runAsNonRoot to be true"
    holders = [
        (("spec",), spec),
        *((("spec", section, index), container) for section, index, container in containers_of(pod)),
    ]
    for at, holder in holders:
        non_root = dig(holder, _CONTEXT, "runAsNonRoot")
        if non_root is False:
            yield Violation((*at, _CONTEXT, "runAsNonRoot"), rule, "Set it to true")
        elif holder is not spec and not (non_root or dig(spec, _CONTEXT, "runAsNonRoot")):
            yield Violation(("spec", _CONTEXT, "runAsNonRoot"), rule, "Set it to true")
        if minor >= 23 and dig(holder, _CONTEXT, "runAsUser") == 0:
            yield Violation((*at, _CONTEXT, "runAsUser"), "forbids runAsUser 0", "Run as another user")


def _items(node: Any, *path: str) -> list[Any]:
    items = dig(node, *path)
    return items if type(items) is list else []

"""What makes a container unsafe to run twice. Each function gives the reason, or None.

On a slice of several hosts the command already runs as many copies. One more copy changes something only if the copies
rely on having a host each: its ports, its files, its rank or all of its chips.
"""

import re

from webhook.model.finding import quoted
from webhook.model.tree import Json, dig
from webhook.tpu.generations import CHIPS_IN_A_SLICE_HOST
from webhook.tpu.hardware import topology_of
from webhook.workloads import commands
from webhook.workloads.kinds import runtime
from webhook.workloads.workload import Role

PROBES = ("readinessProbe", "livenessProbe", "startupProbe")

_RUNTIME_PORTS = {8471, 8080, 8431, runtime.PORT}  # The TPU runtime's, and Trainer's.
_RANKS = ("TPU_WORKER_ID", "JAX_PROCESS_ID", "JAX_NUM_PROCESSES", "RANK", "LOCAL_RANK", "NODE_RANK", "WORLD_SIZE")
_HOST_LAYOUT = r"TPU_VISIBLE_(?:CHIPS|DEVICES)|TPU_[A-Z_]{1,40}_BOUNDS"
_ASSIGNMENT = r"""(?<![\w$.{-])(\w+)=(?!["']?\$[{(]?\1\b)"""  # But not RANK=$RANK.
_SERVER = r"(?<![\w.-])(?:--port|sshd|ray\s+start|service\s+ssh\s+(?:re)?start)(?![\w.-])"
_FOR_EVER = r"sleep\s+inf(?:inity)?|tail\s+-[fF]\s+/dev/null|while\s+(?:true|:)[;\s]+do\s+sleep\s+\w+[;\s]+done"
_ENDLESS_WAIT = rf"(\|\|\s*)?(?<![\w.-])(?:{_FOR_EVER})(?![\w.-])"  # After `||`, it follows only a failure.
_ONLY_SLEEPS = r"(?:[\w/]*sh\s+-\w+\s+(?:--\s+)?)?[\w/]*sleep\s+\w+[;\s]*"
_SHARED_MEMORY = "/dev/shm"
_BUCKET_DRIVER = "gcsfuse.csi.storage.gke.io"


def find_pathways(container: Json) -> str | None:
    """Many recipes set ENABLE_PATHWAYS_PERSISTENCE without being Pathways, so the word alone proves nothing."""
    if (
        container["name"] == "pathways-worker"
        or "pathways/server" in (container.get("image") or "")
        or "--resource_manager_address" in commands.script_of(container)
    ):
        return "it is a Pathways worker, which must hold all of its host's chips"
    return None


def find_claims(container: Json) -> str | None:
    return "its resource claims cannot be halved" if dig(container, "resources", "claims") else None


def find_single_host(role: Role) -> str | None:
    chips = topology_of(role.pod)[1]
    if chips is None and (role.slice_hosts or 0) <= 1:
        return "it has no topology and no other pod, so it may be one program for all of them"
    if chips is not None and chips <= CHIPS_IN_A_SLICE_HOST:
        return "its slice has one host, so it may be one program for all of them"
    return None


def find_server(container: Json) -> str | None:
    for probe in PROBES:
        if any(dig(container, probe, handler) is not None for handler in ("httpGet", "tcpSocket", "grpc")):
            return f"its {probe} uses the network, and two servers cannot share a port"
    for port in container.get("ports") or ():
        if port["containerPort"] not in _RUNTIME_PORTS:
            return f"it serves port {port['containerPort']}, which two copies cannot share"
    if match := re.search(_SERVER, _script_that_acts(container)):
        return f"its command has {quoted(' '.join(match[0].split()))}, and two servers cannot share a port"
    return None


def find_launcher(container: Json) -> str | None:
    if commands.runs_torchrun(container):
        return "torchrun starts its own processes"
    if commands.runs_mpi(container) or dig(container, "volumeMounts", runtime.MPI_VOLUME):
        return "MPI starts its own processes"
    return None


def find_waiting(container: Json) -> str | None:
    script = _script_that_acts(container)
    if re.fullmatch(_ONLY_SLEEPS, script) or any(not match[1] for match in re.finditer(_ENDLESS_WAIT, script)):
        return "its command waits for kubectl exec, which would reach only half of them"
    return None


def find_own_rank(container: Json) -> str | None:
    """Reading a rank is fine. Setting one, in `env` or in a script, would give both copies the same."""
    assigned = {*commands.variable_names(container), *re.findall(_ASSIGNMENT, _script_that_acts(container))}
    if rank := next((name for name in _RANKS if name in assigned), None):
        return f"it sets {rank}, which both copies would share"
    if layout := min((name for name in assigned if re.fullmatch(_HOST_LAYOUT, name)), default=None):
        return f"it sets {layout}, which would be wrong for half of a host"
    if commands.reads_index(container):
        return "it uses the pod's completion index, which both copies would share"
    return None


def find_own_volume(pod: Json, container: Json) -> str | None:
    """Storage that all hosts share is fine, because their copies already have to keep out of each other's way."""
    volumes = {str(dig(volume, "name")): volume for volume in _maps_in(pod["spec"].get("volumes"))}
    for mount in (*_maps_in(container.get("volumeMounts")), *_maps_in(container.get("volumeDevices"))):
        volume = volumes.get(str(mount.get("name")), {})
        if not mount.get("readOnly") and _is_private(volume, mount):
            return f"both copies would write to volume {quoted(mount.get('name'))}, which each pod has to itself"
    return None


def _is_private(volume: Json, mount: Json) -> bool:
    if mount.get("subPathExpr"):  # It picks a folder by a variable, such as the pod's name.
        return True
    sources = {key for key, value in volume.items() if value is not None} - {"name"}
    if "emptyDir" in sources or (volume and not sources):  # A volume with no source is an emptyDir.
        return str(mount.get("mountPath")).rstrip("/") != _SHARED_MEMORY
    if "csi" in sources:
        return dig(volume, "csi", "driver") != _BUCKET_DRIVER and not dig(volume, "csi", "readOnly")
    return bool(sources & {"hostPath", "ephemeral"})


def _maps_in(items: object) -> list[Json]:
    return [item for item in items if type(item) is dict] if type(items) is list else []


def _script_that_acts(container: Json) -> str:
    return commands.strip_printing(commands.script_of(container))

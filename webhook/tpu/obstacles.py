"""What makes a container unsafe to run twice. Each function gives the reason, or None."""

import re

from webhook.model.tree import Json, dig
from webhook.workloads.kinds import runtime

PROBES = ("readinessProbe", "livenessProbe", "startupProbe")

_RUNTIME_PORTS = {8471, 8080, 8431, runtime.PORT}  # The TPU runtime's, and Trainer's.
_RANKS = ("TPU_WORKER_ID", "JAX_PROCESS_ID", "JAX_NUM_PROCESSES", "RANK", "LOCAL_RANK", "NODE_RANK", "WORLD_SIZE")
_TORCHRUN = re.compile(r"(?<![\w.-])(torchrun|torch\.distributed\.(run|launch))(?![\w.-])")
_MPI = re.compile(r"(?<![\w.-])(mpirun|mpiexec)(?![\w-])")
_PRINTING = re.compile(r"""\b(?:echo|printf)\b(?:"[^"]*"|'[^']*'|[^;&|\n])*""")
_ASSIGNMENT = re.compile(r"""(?<![\w$.{-])(\w+)=(?!["']?\$[{(]?\1\b)""")  # But not RANK=$RANK.


def pathways(container: Json) -> str | None:
    """Many recipes set ENABLE_PATHWAYS_PERSISTENCE without being Pathways, so the word alone proves nothing."""
    if (
        container["name"] == "pathways-worker"
        or "pathways/server" in (container.get("image") or "")
        or "--resource_manager_address" in _script(container)
    ):
        return "it is a Pathways worker, which must hold all of its host's chips"
    return None


def claims(container: Json) -> str | None:
    return "its resource claims cannot be halved" if dig(container, "resources", "claims") else None


def server(container: Json) -> str | None:
    for probe in PROBES:
        if any(dig(container, probe, handler) is not None for handler in ("httpGet", "tcpSocket", "grpc")):
            return f"its {probe} uses the network, and two servers cannot share a port"
    for port in container.get("ports") or ():
        if port["containerPort"] not in _RUNTIME_PORTS:
            return f"it serves port {port['containerPort']}, which two copies cannot share"
    return None


def launcher(container: Json) -> str | None:
    script, variables = _script(container), [variable["name"] for variable in container.get("env") or ()]
    if _TORCHRUN.search(script) or any(name.startswith("PET_") for name in variables):
        return "torchrun starts its own processes"
    uses_ssh = dig(container, "volumeMounts", runtime.MPI_VOLUME)
    if uses_ssh or _MPI.search(script) or any(name.startswith("OMPI_") for name in variables):
        return "MPI starts its own processes"
    return None


def own_rank(container: Json, ignoring: tuple[str, ...]) -> str | None:
    """Reading a rank is fine. Setting one, in `env` or in a script, would give both copies the same."""
    assigned = {variable["name"] for variable in container.get("env") or ()} - set(ignoring)
    assigned.update(_ASSIGNMENT.findall(_PRINTING.sub("", _script(container))))
    rank = next((name for name in _RANKS if name in assigned), None)
    return f"it sets {rank}, which both copies would share" if rank else None


def _script(container: Json) -> str:
    return "\n".join([*(container.get("command") or ()), *(container.get("args") or ())])

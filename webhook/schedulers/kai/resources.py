"""What a pod counts for in a KAI queue. Queues limit only GPUs, cpu and memory, and a pod can share a GPU."""

import re
from collections.abc import Iterator, Mapping

from webhook.gangs.requests import Defaults, asked_by, over_containers, overhead
from webhook.model import codes
from webhook.model.cache import Cache
from webhook.model.finding import Finding, error, quoted
from webhook.model.quantity import ONE, Resources, add
from webhook.model.tree import annotations_of, dig
from webhook.workloads.template import containers_of
from webhook.workloads.workload import Role

GPU = "gpu"
FRACTION, GPU_MEMORY, DEVICES, MPS = "gpu-fraction", "gpu-memory", "gpu-fraction-num-devices", "mps"

_NVIDIA_GPU = "nvidia.com/gpu"
_COUNTED_AS = {"cpu": "cpu", "memory": "memory", _NVIDIA_GPU: GPU, "amd.com/gpu": GPU}
_MIG = re.compile(r"nvidia\.com/mig-([0-9]{1,9})g\.[0-9]+gb")
_DECIMAL = re.compile(r"\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
_POSITIVE = re.compile(r"0*([1-9][0-9]{0,19})")


def as_kai_counts(resources: Resources) -> Resources:
    """A MIG device counts as one GPU for each of its compute slices."""
    counted: Resources = {}
    for name, amount in resources.items():
        if name in _COUNTED_AS:
            add(counted, {_COUNTED_AS[name]: amount})
        elif mig := _MIG.fullmatch(name):
            add(counted, {GPU: amount}, int(mig[1]))
    return counted


def usage_of(role: Role, defaults: Defaults, cache: Cache) -> Resources:
    """Return the least that one pod counts for.

    KAI ignores pod-level resources. What a claim or `gpu-memory` counts for depends on the device, so they count as 0.
    """
    spec, annotations = role.full_pod["spec"], annotations_of(role.pod)
    usage = over_containers(spec, lambda container: as_kai_counts(defaults.requests | asked_by(container)))
    add(usage, as_kai_counts(overhead(spec, cache)))
    if fraction := _fraction(annotations.get(FRACTION)):
        hundredths = int(fraction * 100 + 0.5)  # KAI rounds a fraction in this way.
        usage[GPU] = hundredths * ONE // 100 * (_positive(annotations.get(DEVICES)) or 1)
    return usage


def check_gpu_sharing(role: Role) -> Iterator[Finding]:
    """KAI's own webhook refuses such pods, but only when they are created. By then the job has been accepted."""
    if annotations := annotations_of(role.pod):
        given = {
            key: value for key in (FRACTION, GPU_MEMORY, DEVICES, MPS) if (value := annotations.get(key)) is not None
        }
        for key, problem, fix in (*_invalid_values(given), *_invalid_combinations(given, role)):
            yield error(codes.INVALID_GPU_SHARING, role.field("metadata", "annotations", key), problem, fix)


def _invalid_values(given: Mapping[str, str]) -> Iterator[tuple[str, str, str]]:
    if FRACTION in given and not _fraction(given[FRACTION]):
        fix = f'Use a fraction such as "0.5", or ask for whole GPUs with {_NVIDIA_GPU}.'
        yield FRACTION, f"{quoted(given[FRACTION])} is not a number above 0 and below 1.", fix
    for key, fix in ((GPU_MEMORY, 'Give it in MiB, such as "4096".'), (DEVICES, 'Use a count such as "2".')):
        if key in given and not _positive(given[key]):
            yield key, f"{quoted(given[key])} is not a whole number above 0.", fix


def _invalid_combinations(given: Mapping[str, str], role: Role) -> Iterator[tuple[str, str, str]]:
    shares = [key for key in (FRACTION, GPU_MEMORY) if key in given]
    if not shares:
        for key in (key for key in given if key == DEVICES or given[key] == "true"):
            yield key, "this is only for a pod that shares a GPU.", f"Add {FRACTION} or {GPU_MEMORY}, or remove this."
        return
    limits = (dig(container, "resources", "limits", _NVIDIA_GPU) for _, _, container in containers_of(role.pod))
    whole = [f"a limit on {_NVIDIA_GPU}"] if any(limit is not None for limit in limits) else []
    if others := shares[1:] + whole:
        yield shares[0], f"KAI refuses a pod that has both this and {others[0]}.", "Keep one of them."


def _fraction(value: str | None) -> float | None:
    return float(value) if value and _DECIMAL.fullmatch(value) and 0 < float(value) < 1 else None


def _positive(value: str | None) -> int | None:
    return int(match[1]) if value and (match := _POSITIVE.fullmatch(value)) and int(match[1]) < 2**64 else None

"""How many chips a TPU host has. A pod runs on one host, so it can never get more."""

from collections.abc import Iterator

from webhook.gangs.requests import asked_by, over_containers
from webhook.model import codes
from webhook.model.finding import Finding, counted, quoted, warning
from webhook.model.quantity import ONE
from webhook.model.tree import dig
from webhook.tpu.hardware import ACCELERATOR, CHIPS, is_tpu7x, topology_of
from webhook.workloads.workload import Role

# The most chips in one host. A slice of several hosts always has four in each.
_LARGEST_HOSTS = {
    **dict.fromkeys(("tpu7x", "tpu7", "tpu-v5p-slice", "tpu-v4-podslice"), 4),
    **dict.fromkeys(("tpu-v6e-slice", "tpu-v5-lite-podslice", "tpu-v5-lite-device"), 8),
}
_LARGEST_KNOWN_HOST = 8
_HOST_IN_A_SLICE = 4


def check_chips_per_host(role: Role) -> Iterator[Finding]:
    chips = over_containers(role.pod["spec"], asked_by).get(CHIPS, 0) // ONE
    if chips <= _HOST_IN_A_SLICE:
        return
    accelerator = "tpu7x" if is_tpu7x(role.pod) else dig(role.pod, "spec", "nodeSelector", ACCELERATOR)
    most = _LARGEST_HOSTS.get(accelerator) if accelerator else _LARGEST_KNOWN_HOST
    if most is None:  # A generation that is newer than this table.
        return
    slice_chips = topology_of(role.pod)[1] or 0
    if slice_chips > most:
        most = _HOST_IN_A_SLICE
    if chips > most:
        host = f"a {quoted(accelerator)} host" if accelerator else "a TPU host"
        problem = f"each pod asks for {chips} {CHIPS}, but {host}{' of this slice' * bool(slice_chips)} has at most"
        pods = f"run {counted(slice_chips // most, 'pod')}" if slice_chips >= most else "run more pods"
        problem += f" {most} chips, and a pod runs on one host."
        fix = f"Ask for {most} in each pod, and {pods}."
        yield warning(codes.TPU_CHIPS_ABOVE_HOST, role.field("spec", "containers"), problem, fix)

"""Whether a role's pods fit the hosts of the slice that they ask for. A slice starts only with a pod on each host."""

from collections.abc import Iterator

from webhook.gangs.requests import asked_by, over_containers
from webhook.model import codes
from webhook.model.finding import Finding, counted, quoted, warning
from webhook.model.quantity import ONE
from webhook.tpu.generations import (
    CHIPS_IN_A_SLICE_HOST,
    GENERATIONS,
    LARGEST_HOST,
    Generation,
    nearest_topology,
    topologies_of,
)
from webhook.tpu.hardware import CHIPS, accelerator_of, topology_field, topology_of
from webhook.workloads.workload import Role


def check_chips_per_host(role: Role) -> Iterator[Finding]:
    """A pod runs on one host, so it can never get more chips than that has."""
    chips = _count_chips(role)
    if chips <= CHIPS_IN_A_SLICE_HOST or not (most := _find_largest_host(role)) or chips <= most:
        return
    accelerator, slice_chips = accelerator_of(role.pod), topology_of(role.pod)[1] or 0
    host = f"a {quoted(accelerator)} host" if accelerator else "a TPU host"
    problem = f"each pod asks for {chips} {CHIPS}, but {host}{' of this slice' * bool(slice_chips)} has at most"
    problem += f" {most} chips, and a pod runs on one host."
    fix = _how_to_fill(slice_chips, most) if slice_chips else f"Ask for {most} in each pod, and run more pods."
    yield warning(codes.TPU_CHIPS_ABOVE_HOST, role.field("spec", "containers"), problem, fix)


def check_slice(role: Role) -> Iterator[Finding]:
    """Report the first thing that is wrong: the topology, then the chips in each pod, and then the number of pods."""
    (topology, chips), per_pod = topology_of(role.pod), _count_chips(role)
    if not (topology and per_pod):
        return
    generation = GENERATIONS.get(accelerator_of(role.pod))
    if generation and topology not in topologies_of(generation):
        yield _report_unknown_topology(role, generation, topology, chips or per_pod * (role.slice_hosts or 1))
        return
    most, pods = _find_largest_host(role) or per_pod, role.slice_hosts if role.pods else None
    if not chips or per_pod > most:  # `check_chips_per_host` reports a pod that is too large.
        return
    if chips <= most and per_pod * (pods or 1) == chips:  # The pods fill one host together.
        return
    has_chips = f"topology {quoted(topology)} has {counted(chips, 'chip')}"
    whole_host = per_pod == chips or (per_pod in (CHIPS_IN_A_SLICE_HOST, most) and chips % per_pod == 0)
    if not whole_host:
        problem = f"{has_chips}, and a pod must take all the chips of its host, but each asks for {per_pod} {CHIPS}."
        yield warning(codes.TPU_SLICE_MISMATCH, role.field("spec", "containers"), problem, _how_to_fill(chips, most))
    elif pods and (hosts := chips // per_pod) not in (1, pods):  # Pods on single-host slices do not need each other.
        problem = f"{has_chips}, but the slice gets {counted(pods, 'pod')} of {per_pod}."
        fix = f"Run {counted(hosts, 'pod')} on each slice, or change the topology."
        yield warning(codes.TPU_SLICE_MISMATCH, role.size_field, problem, fix)


def _report_unknown_topology(role: Role, generation: Generation, topology: str, chips: int) -> Finding:
    nearest = nearest_topology(generation, chips)
    return warning(
        codes.TPU_SLICE_MISMATCH,
        role.field(*topology_field(role.pod)),
        f"no {quoted(accelerator_of(role.pod))} slice has the topology {quoted(topology)}.",
        f"Did you mean {quoted(nearest)}, which has {counted(topologies_of(generation)[nearest], 'chip')}?",
    )


def _how_to_fill(slice_chips: int, largest_host: int) -> str:
    per_pod = min(slice_chips, largest_host)
    if slice_chips % per_pod:
        return "Change the topology, or the chips in each pod."
    return f"Ask for {per_pod} in each pod, and run {counted(slice_chips // per_pod, 'pod')} on each slice."


def _count_chips(role: Role) -> int:
    return over_containers(role.pod["spec"], asked_by).get(CHIPS, 0) // ONE


def _find_largest_host(role: Role) -> int | None:
    """Return the most chips that a host of the role's slice can have, or None for a generation that is not known."""
    accelerator, (topology, chips) = accelerator_of(role.pod), topology_of(role.pod)
    if accelerator in GENERATIONS:
        most = GENERATIONS[accelerator].largest_host
    elif accelerator:
        return None
    else:  # Only the generations whose topologies have two sides have larger hosts.
        most = CHIPS_IN_A_SLICE_HOST if topology.count("x") == 2 else LARGEST_HOST
    return CHIPS_IN_A_SLICE_HOST if (chips or 0) > most else most

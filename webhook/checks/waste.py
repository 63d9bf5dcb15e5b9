"""Jobs that run, and waste their accelerators. All of these are warnings."""

import re
from collections.abc import Iterator

from webhook.checks.nodes import find_usable_nodes
from webhook.gangs.requests import asked_by
from webhook.kueue.managed import is_managed
from webhook.model import codes, keys
from webhook.model.finding import Finding, counted, quoted, warning
from webhook.model.quantity import ONE, render
from webhook.model.tree import Json, annotations_of, dig
from webhook.nodes.assumptions import WATCH
from webhook.nodes.spread import needs_several_nodes
from webhook.plan.plan import Plan
from webhook.policy.accelerators import accelerators_of, count_accelerators
from webhook.validation.operators import operator_of
from webhook.workloads import commands
from webhook.workloads.workload import Role

_SHARED_MEMORY = ("/dev/shm", "/dev/shm/", "/dev", "/dev/")
_OPERATORS_SHARED_MEMORY = frozenset({"shared-mem", "shared-memory"})  # KubeRay and Trainer's Flux mount these.
_USES_NCCL = re.compile(r"nccl|(?<![a-z0-9])(?:torch|pytorch|deepspeed|vllm|sglang|accelerate\s+launch)(?![a-z0-9])")
_FABRIC = re.compile(r"vpc\.amazonaws\.com/efa|rdma/.*|.*/rdma.*")
_NETWORK_ANNOTATIONS = ("k8s.v1.cni.cncf.io/networks", "networking.gke.io/interfaces")
_MOST_GANGS = 20


def check_leftovers(plan: Plan) -> Iterator[Finding]:
    if not (leftovers := operator_of(plan.workload).find_leftovers(plan.workload)):
        return
    if pods := sum(role.pods for role in leftovers.roles if accelerators_of(role.pod, plan.settings)):
        problem = f"{counted(pods, 'pod')} with accelerators will keep running after {leftovers.when}."
        yield warning(codes.GPUS_OUTLIVE_JOB, leftovers.field, problem, leftovers.fix)


def check_shared_memory(plan: Plan) -> Iterator[Finding]:
    for role in plan.workload.roles:
        spec = role.pod["spec"]
        for index, container in enumerate(spec["containers"]):
            if _mounts_shared_memory(container) or (gpus := _count_gpus(container)) < 2:
                continue
            if spec.get("hostIPC") or role.additions.volumes & _OPERATORS_SHARED_MEMORY:
                break
            if operator_of(plan.workload).runs_pytorch or _uses_nccl(container):
                yield warning(
                    codes.SMALL_SHARED_MEMORY,
                    role.field("spec", "containers", index, "volumeMounts"),
                    f"container {quoted(container['name'])} runs PyTorch or NCCL on {gpus} GPUs with the default "
                    "/dev/shm, which is usually 64 MB. That can make it crash or run slowly.",
                    "Mount a volume with emptyDir: {medium: Memory} at /dev/shm.",
                )


def check_fabric(plan: Plan) -> Iterator[Finding]:
    if not plan.settings[WATCH]:
        return
    index = plan.cache.nodes().index
    if not index.everyone or not (fabrics := sorted(filter(_FABRIC.fullmatch, index.resources.keys))):
        return
    for gang in (plan.gangs or plan.demands)[:_MOST_GANGS]:
        if any(_FABRIC.fullmatch(name) for member in gang.members for name in member.requests):
            continue
        members = [member for member in gang.members if count_accelerators(member.requests, plan.settings)]
        if sum(member.pods for member in members) < 2 or any(_has_other_network(member.role) for member in members):
            continue
        if not (fits := find_usable_nodes(plan, members)) or not needs_several_nodes(members, fits, index):
            continue
        for fabric in fabrics:
            amounts = index.by_amount(fabric)
            offering = amounts.everyone & ~index.without_plugin(fabric)
            if not any(fit.usable & ~offering for fit in fits):
                role, least = members[0].role, amounts.smallest(fits[0].usable)
                yield warning(
                    codes.FABRIC_NOT_REQUESTED,
                    role.resources_field("containers", 0, role.pod["spec"]["containers"][0]["name"]),
                    f"these pods run on several nodes, which all offer {fabric}. They ask for none, so they will talk "
                    "over TCP, which is much slower.",
                    f"Add {fabric} to the limits. Each node has at least {render(fabric, least)}.",
                )
                break


def check_deadlines(plan: Plan) -> Iterator[Finding]:
    """Under Kueue a job is suspended while it waits, so its own clock does not run."""
    workload = plan.workload
    fields = operator_of(workload).find_deadlines(workload)
    if not fields or not plan.scheduler or not workload.is_timed or is_managed(workload, plan.cache, plan.settings):
        return
    for field in fields:
        yield warning(
            codes.DEADLINE_INCLUDES_WAIT,
            field,
            "this deadline also counts the time in the queue, so a job that waits can fail early or before it starts.",
            f'Remove it, and set a label such as {keys.TIME_LIMIT}: "8h", which counts only the time on nodes.',
        )


def _mounts_shared_memory(container: Json) -> bool:
    mounts = container.get("volumeMounts")
    if type(mounts) is list:
        for mount in mounts:
            if type(mount) is dict and mount.get("mountPath") in _SHARED_MEMORY:
                return True
    return False


def _count_gpus(container: Json) -> int:
    return sum(amount // ONE for name, amount in asked_by(container).items() if name.endswith("/gpu"))


def _uses_nccl(container: Json) -> bool:
    evidence = "\n".join([commands.script_of(container), *commands.variable_names(container)])
    return commands.runs_torchrun(container) or bool(_USES_NCCL.search(evidence.lower()))


def _has_other_network(role: Role) -> bool:
    """Return whether the pods may reach the fabric without asking for its resource."""
    spec, volumes = role.pod["spec"], role.pod["spec"].get("volumes")
    paths = (str(dig(volume, "hostPath", "path")) for volume in (volumes if type(volumes) is list else ()))
    return bool(
        spec.get("hostNetwork")
        or spec.get("resourceClaims")
        or any(key in annotations_of(role.pod) for key in _NETWORK_ANNOTATIONS)
        or any(dig(container, "securityContext", "privileged") for container in spec["containers"])
        or any(path.startswith("/dev/infiniband") for path in paths)
    )

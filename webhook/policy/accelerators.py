"""Which resources are accelerators. A namespace with `allowed-queues` gives them out only through a queue."""

import re
from fnmatch import fnmatchcase

from webhook.gangs.requests import asked_by, over_containers
from webhook.model.quantity import ONE, Resources, total
from webhook.model.record import record_of
from webhook.model.settings import Setting, Settings
from webhook.model.shape import list_of, text
from webhook.model.tree import Json
from webhook.policy.namespace import Namespace
from webhook.workloads.workload import Workload

CLAIMS = "resourceClaims"
# These are the names of fast network cards, some of which have a prefix such as nvidia.com/.
FABRIC = re.compile(r"rdma|(?<![a-z])efa(?![a-z])|infiniband|roce(?![a-z])|mlnx|hostdev|(?<![a-z])ib(?![a-z])")
_NO_DEVICE = re.compile(f"mem|cores|priority|{FABRIC.pattern}")

ACCELERATORS = Setting(
    ("accelerators",),
    [
        "*/gpu",
        "*/gpu-*",
        "*/*vgpu*",
        "nvidia.com/*",
        "google.com/tpu",
        "aws.amazon.com/neuron*",
        "gpu.intel.com/*",
        "habana.ai/*",
        "huawei.com/Ascend*",
        "deviceclass.resource.kubernetes.io/*",
    ],
    list_of(text),
    "The resources that a namespace with allowed-queues gives out only through a queue. * matches any text. "
    "Resource claims always count.",
)


def is_accelerator(resource: str, settings: Settings) -> bool:
    return any(fnmatchcase(resource, pattern) for pattern in settings[ACCELERATORS])


def accelerators_of(pod: Json, settings: Settings) -> Resources:
    asked = over_containers(pod["spec"], asked_by)
    devices = {name: amount for name, amount in asked.items() if is_accelerator(name, settings)}
    claims = pod["spec"].get(CLAIMS)
    return devices | {CLAIMS: len(claims) * ONE} if claims else devices


def count_accelerators(requests: Resources, settings: Settings) -> int:
    """Count the devices among a pod's requests. A share of one device, or a network card, is not another device."""
    return sum(
        amount // ONE
        for name, amount in requests.items()
        if is_accelerator(name, settings) and not _NO_DEVICE.search(name.rpartition("/")[2])
    )


def needs_a_queue(pod: Json, namespace: Namespace, settings: Settings) -> bool:
    return namespace.allowed_queues is not None and bool(accelerators_of(pod, settings))


def takes_more_than(child: Workload, owner: Workload, settings: Settings) -> bool:
    """Return whether a child asks for accelerators that its owner's templates do not account for.

    A TrainJob has no templates without its runtime. If it is in a LocalQueue, Kueue has counted those of its runtime.
    """
    record = None if owner.roles or owner.skipped_by_kueue else record_of(owner.obj)
    if record and record.policy.local_queue:
        return False
    asked, held = (
        total((max(role.pods, 1), accelerators_of(role.pod, settings)) for role in workload.roles)
        for workload in (child, owner)
    )
    return any(amount > held.get(name, 0) for name, amount in asked.items())

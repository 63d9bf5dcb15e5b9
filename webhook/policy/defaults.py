"""What a namespace gets unless its own labels say otherwise."""

from webhook.model.settings import NODE_POLICIES, SWITCH, UNKNOWN_NODES, Setting, choice_setting
from webhook.model.shape import text
from webhook.schedulers import SCHEDULER_NAMES

MODES = ("enforce", "warn", "audit", "disabled", "off")

MODE = choice_setting(
    ("defaults", "mode"),
    "disabled",
    MODES,
    "disabled, enforce, warn or audit. Anything but disabled also governs the namespaces that have no label.",
)
SCHEDULER = choice_setting(
    ("defaults", "scheduler"), "volcano", SCHEDULER_NAMES, "One of the schedulers below, or none."
)
QUEUE = Setting(
    ("defaults", "queue"),
    "default",
    text,
    "A Volcano queue or a HiveD virtual cluster.",
    {"type": "string", "minLength": 1},
)
PRIORITY_CLASS = Setting(
    ("defaults", "priorityClass"),
    "",
    text,
    "The class for pod templates that name none.",
    {"$ref": "#/definitions/nameOrEmpty"},
)
GANG = choice_setting(("defaults", "gang"), "auto", SWITCH, "auto, always or never. See docs/gangs.md.")
PARALLEL_CONTAINERS = choice_setting(
    ("defaults", "parallelContainers"),
    "auto",
    SWITCH,
    "Whether TPU7x pods are split in two: auto, always or never. See docs/tpu.md.",
)
NODES = choice_setting(
    ("defaults", "nodes"),
    UNKNOWN_NODES,
    NODE_POLICIES,
    "What happens to a job that no node could hold. With unknown it gets a warning, with fixed it is refused, and with "
    "autoscaled it is not checked. See docs/nodes.md.",
)
SETTINGS = (MODE, SCHEDULER, QUEUE, PRIORITY_CLASS, GANG, PARALLEL_CONTAINERS, NODES)

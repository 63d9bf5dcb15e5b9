"""Gangkeeper's own labels and annotations. All are public: see docs/labels.md."""

PREFIX = "gangkeeper.io/"

# Users write these.
MODE = PREFIX + "mode"
SCHEDULER = PREFIX + "scheduler"
QUEUE = PREFIX + "queue"
PRIORITY_CLASS = PREFIX + "priority-class"
GANG = PREFIX + "gang"
PARALLEL_CONTAINERS = PREFIX + "parallel-containers"
NODES = PREFIX + "nodes"
GROUP = PREFIX + "group"
MIRROR = PREFIX + "mirror"
ALLOWED_QUEUES = PREFIX + "allowed-queues"
ALLOWED_PRIORITY_CLASSES = PREFIX + "allowed-priority-classes"
RECOVERY_TIMEOUT = PREFIX + "recovery-timeout"
TIME_LIMIT = PREFIX + "time-limit"
DEFAULT_TIME_LIMIT = PREFIX + "default-time-limit"
MAX_TIME_LIMIT = PREFIX + "max-time-limit"
MAX_RESOURCES = PREFIX + "max-resources"
MAX_PER_ACCELERATOR = PREFIX + "max-per-accelerator"
IGNORE_WARNINGS = PREFIX + "ignore-warnings"

WORKLOAD_LABELS = (QUEUE, GANG, PARALLEL_CONTAINERS, RECOVERY_TIMEOUT, TIME_LIMIT)

# Gangkeeper writes these.
DECISION = PREFIX + "decision"  # Holds the record.
ADMITTED = PREFIX + "admitted"  # Selects the objects that have a record.
EDIT = PREFIX + "edit-containers"  # Selects the Jobs and Pods that must not be created without us.
RANKED = PREFIX + "ranked-containers"  # Lists the containers of a pod that each need a JAX rank.
SPLIT = PREFIX + "split"  # Selects the pods whose TPU container was split in two.
OWN_BACKOFF_LIMIT = PREFIX + "own-backoff-limit"  # Holds the backoffLimit of a split Job from before it was doubled.
MEMBER = PREFIX + "member"  # Selects the pods that an operator makes for an admitted workload.
POD_GROUP = PREFIX + "pod-group"  # Selects our PodGroups. Its value depends on the group's name, so a copy is not ours.
WORKLOAD = PREFIX + "workload"  # Names the workload that a PodGroup or an operator's pod was made for.
WOKEN = PREFIX + "woken"  # Holds the time when a PodGroup was last touched to wake its scheduler.
SUSPENDED = PREFIX + "suspended"  # Says why Gangkeeper holds a workload suspended.
LIFETIME = PREFIX + "lifetime"  # Holds a workload's clock and its requeues, which a new leader needs.
CERTIFICATE_EXPIRES = PREFIX + "certificate-expires"  # On the Lease, this says when the leader's certificate expires.
FAILING_WATCHES = PREFIX + "failing-watches"  # On the Lease, so that `doctor` needs no access to the metrics.
WRITTEN_BY_GANGKEEPER = frozenset(
    {
        DECISION,
        ADMITTED,
        EDIT,
        RANKED,
        SPLIT,
        OWN_BACKOFF_LIMIT,
        MEMBER,
        POD_GROUP,
        WORKLOAD,
        WOKEN,
        SUSPENDED,
        LIFETIME,
    }
)

# These two are Volcano's, but Gangkeeper honours them under every scheduler.
QUEUE_NAME = "scheduling.volcano.sh/queue-name"
MIN_MEMBER = "scheduling.volcano.sh/group-min-member"

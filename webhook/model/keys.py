"""Gangkeeper's own labels and annotations. All are public: see docs/labels.md."""

PREFIX = "gangkeeper.io/"

# Written by people.
MODE = PREFIX + "mode"
SCHEDULER = PREFIX + "scheduler"
QUEUE = PREFIX + "queue"
PRIORITY_CLASS = PREFIX + "priority-class"
GANG = PREFIX + "gang"
PARALLEL_CONTAINERS = PREFIX + "parallel-containers"
GROUP = PREFIX + "group"
MIRROR = PREFIX + "mirror"
ALLOWED_QUEUES = PREFIX + "allowed-queues"
ALLOWED_PRIORITY_CLASSES = PREFIX + "allowed-priority-classes"

# Written by Gangkeeper.
DECISION = PREFIX + "decision"  # The record.
ADMITTED = PREFIX + "admitted"  # Selects the objects that have one.
EDIT = PREFIX + "edit-containers"  # Selects the Jobs and Pods that must not be created without us.
RANKED = PREFIX + "ranked-containers"  # The containers of a pod that each need a JAX rank.
POD_GROUP = PREFIX + "pod-group"  # Marks a PodGroup as ours. It holds the group's name, so a copy is not.
WORKLOAD = PREFIX + "workload"  # On our PodGroups: the workload that each was made for.
WOKEN = PREFIX + "woken"  # On a coscheduling PodGroup: when it was last touched, to wake the scheduler.

# Volcano's spellings, which Gangkeeper honours under every scheduler.
QUEUE_NAME = "scheduling.volcano.sh/queue-name"
MIN_MEMBER = "scheduling.volcano.sh/group-min-member"

"""Every code that a finding on a workload can have. Codes are public, and docs/checks.md explains each of them."""

from enum import Flag, auto
from typing import Self


class Topic(Flag):
    """What a finding is about. The topic decides on which occasions after CREATE it is reported."""

    ALLOWED = auto()  # The platform team has forbidden it.
    EXISTS = auto()  # It names something that is missing or takes no jobs.
    SIZE = auto()  # A queue or a quota can never hold it.
    NODES = auto()  # The cluster's nodes can never hold it.
    TEMPLATE = auto()  # It is written in a way that cannot run.
    ADVICE = auto()  # It may run, but perhaps not as the user expects. These are only ever warnings.
    ALL = ALLOWED | EXISTS | SIZE | NODES | TEMPLATE | ADVICE


class Code(str):
    """The name of a kind of finding. `may_warn` marks a refusal that is only a warning where it is not certain.

    `until_admitted` marks one of Kueue's, which holds a workload back only until Kueue has admitted it.
    """

    topic: Topic
    may_warn: bool
    until_admitted: bool

    def __new__(cls, name: str, topic: Topic, *, may_warn: bool = False, until_admitted: bool = False) -> Self:
        code = super().__new__(cls, name)
        code.topic, code.may_warn = topic, may_warn or topic is Topic.ADVICE
        code.until_admitted = until_admitted
        return code


ABOVE_SIZE_LIMIT = Code("AboveSizeLimit", Topic.ALLOWED)
ABOVE_TIME_LIMIT = Code("AboveTimeLimit", Topic.ALLOWED)
CANNOT_BE_STOPPED = Code("CannotBeStopped", Topic.ALLOWED)
HIVED_CANNOT_GROW = Code("HivedCannotGrow", Topic.ALLOWED)
IMMUTABLE_FIELD = Code("ImmutableField", Topic.ALLOWED)
INVALID_TIME_LIMIT = Code("InvalidTimeLimit", Topic.ALLOWED)
MIRROR_NEEDS_KUEUE = Code("MirrorNeedsKueue", Topic.ALLOWED)
NAMESPACE_NOT_SELECTED = Code("NamespaceNotSelected", Topic.ALLOWED)
NODE_NAME_SET = Code("NodeNameSet", Topic.ALLOWED, may_warn=True)
NOT_STAMPED = Code("NotStamped", Topic.ALLOWED)
NOT_THE_MIRROR = Code("NotTheMirror", Topic.ALLOWED)
OUTSIDE_THE_QUEUES = Code("OutsideTheQueues", Topic.ALLOWED)
OWN_SCHEDULING_NOT_ALLOWED = Code("OwnSchedulingNotAllowed", Topic.ALLOWED)
PRIORITY_CLASS_NOT_ALLOWED = Code("PriorityClassNotAllowed", Topic.ALLOWED)
QUEUE_NOT_ALLOWED = Code("QueueNotAllowed", Topic.ALLOWED)

BROKEN_QUEUE_TREE = Code("BrokenQueueTree", Topic.EXISTS)
CLUSTER_QUEUE_NOT_FOUND = Code("ClusterQueueNotFound", Topic.EXISTS, until_admitted=True)
LOCAL_QUEUE_NOT_FOUND = Code("LocalQueueNotFound", Topic.EXISTS, until_admitted=True)
PRIORITY_CLASS_NOT_FOUND = Code("PriorityClassNotFound", Topic.EXISTS)
QUEUE_CLOSED = Code("QueueClosed", Topic.EXISTS)
QUEUE_NOT_A_LEAF = Code("QueueNotALeaf", Topic.EXISTS, may_warn=True)
QUEUE_NOT_FOUND = Code("QueueNotFound", Topic.EXISTS)
RUNTIME_MALFORMED = Code("RuntimeMalformed", Topic.EXISTS)
RUNTIME_NOT_FOUND = Code("RuntimeNotFound", Topic.EXISTS)
SCHEDULER_NOT_INSTALLED = Code("SchedulerNotInstalled", Topic.EXISTS)
WORKLOAD_PRIORITY_CLASS_NOT_FOUND = Code("WorkloadPriorityClassNotFound", Topic.EXISTS, until_admitted=True)

ABOVE_KUEUE_QUOTA = Code("AboveKueueQuota", Topic.SIZE, until_admitted=True)
ABOVE_RESOURCE_QUOTA = Code("AboveResourceQuota", Topic.SIZE)
QUEUE_TOO_SMALL = Code("QueueTooSmall", Topic.SIZE, may_warn=True)

GANG_ABOVE_NODES = Code("GangAboveNodes", Topic.NODES, may_warn=True)
NO_NODE_MATCHES = Code("NoNodeMatches", Topic.NODES, may_warn=True)
NODES_TAINTED = Code("NodesTainted", Topic.NODES, may_warn=True)
POD_ABOVE_NODES = Code("PodAboveNodes", Topic.NODES, may_warn=True)
RESOURCE_NOT_ON_NODES = Code("ResourceNotOnNodes", Topic.NODES, may_warn=True)

COMPLETIONS_MISSING = Code("CompletionsMissing", Topic.TEMPLATE)
CONTAINERS_FROZEN = Code("ContainersFrozen", Topic.TEMPLATE)
DRY_RUN_REFUSED = Code("DryRunRefused", Topic.TEMPLATE)
FRACTIONAL_DEVICE = Code("FractionalDevice", Topic.TEMPLATE)
GROUP_SIZE_MISSING = Code("GroupSizeMissing", Topic.TEMPLATE)
HIVED_SHARED_GPUS = Code("HivedSharedGpus", Topic.TEMPLATE)
INVALID_FIELD = Code("InvalidField", Topic.TEMPLATE)
INVALID_GPU_SHARING = Code("InvalidGpuSharing", Topic.TEMPLATE)
INVALID_HIVED_SPEC = Code("InvalidHivedSpec", Topic.TEMPLATE)
INVALID_LABEL = Code("InvalidLabel", Topic.TEMPLATE)
INVALID_MIN_MEMBER = Code("InvalidMinMember", Topic.TEMPLATE)
INVALID_NAME = Code("InvalidName", Topic.TEMPLATE)
INVALID_NUM_NODES = Code("InvalidNumNodes", Topic.TEMPLATE)
INVALID_REPLICAS = Code("InvalidReplicas", Topic.TEMPLATE)
INVALID_TEMPLATE = Code("InvalidTemplate", Topic.TEMPLATE)
INVALID_TOPOLOGY = Code("InvalidTopology", Topic.TEMPLATE)
LIMIT_MISMATCH = Code("LimitMismatch", Topic.TEMPLATE)
LIMIT_MISSING = Code("LimitMissing", Topic.TEMPLATE)
NAME_TOO_LONG = Code("NameTooLong", Topic.TEMPLATE, may_warn=True)
NO_KUEUE_FLAVOR = Code("NoKueueFlavor", Topic.TEMPLATE, until_admitted=True)
PRIORITY_MISMATCH = Code("PriorityMismatch", Topic.TEMPLATE)
REJECTED_BY_OPERATOR = Code("RejectedByOperator", Topic.TEMPLATE, may_warn=True)
TOO_LARGE = Code("TooLarge", Topic.TEMPLATE)
TOO_MANY_FAILURE_RULES = Code("TooManyFailureRules", Topic.TEMPLATE)
TOO_MANY_ROLES = Code("TooManyRoles", Topic.TEMPLATE)
TPU_GENERATION_UNKNOWN = Code("TpuGenerationUnknown", Topic.TEMPLATE)
TWO_QUEUES = Code("TwoQueues", Topic.TEMPLATE)
UNKNOWN_DEPENDENCY = Code("UnknownDependency", Topic.TEMPLATE)
UNKNOWN_RESOURCE = Code("UnknownResource", Topic.TEMPLATE)
UNUSABLE_RESTART_POLICY = Code("UnusableRestartPolicy", Topic.TEMPLATE)

ABOVE_ELASTIC_QUOTA = Code("AboveElasticQuota", Topic.ADVICE)
ABOVE_SCOPED_QUOTA = Code("AboveScopedQuota", Topic.ADVICE)
AUDIT = Code("Audit", Topic.ADVICE)
DEADLINE_INCLUDES_WAIT = Code("DeadlineIncludesWait", Topic.ADVICE)
DECIDED_AT_CREATION = Code("DecidedAtCreation", Topic.ADVICE)
DEFAULT_SCHEDULER_NOT_INSTALLED = Code("DefaultSchedulerNotInstalled", Topic.ADVICE)
FABRIC_NOT_REQUESTED = Code("FabricNotRequested", Topic.ADVICE)
GANG_WAITS_FOR_ITSELF = Code("GangWaitsForItself", Topic.ADVICE)
GPUS_HIDDEN_FROM_KUEUE = Code("GpusHiddenFromKueue", Topic.ADVICE)
GPUS_OUTLIVE_JOB = Code("GpusOutliveJob", Topic.ADVICE)
HELD_SUSPENDED = Code("HeldSuspended", Topic.ADVICE)
HIVED_CONFIG_UNREADABLE = Code("HivedConfigUnreadable", Topic.ADVICE)
HIVED_MIXED_SIZES = Code("HivedMixedSizes", Topic.ADVICE)
HIVED_PRIORITY_CAPPED = Code("HivedPriorityCapped", Topic.ADVICE)
IGNORED_BY_RUNTIME = Code("IgnoredByRuntime", Topic.ADVICE)
INCOMPLETE_TEMPLATE = Code("IncompleteTemplate", Topic.ADVICE)
INVALID_LIMIT = Code("InvalidLimit", Topic.ADVICE)
INVALID_NAMESPACE_LABEL = Code("InvalidNamespaceLabel", Topic.ADVICE)
ISTIO_SIDECAR = Code("IstioSidecar", Topic.ADVICE)
KAI_KEY_IGNORED = Code("KaiKeyIgnored", Topic.ADVICE)
KUEUE_ADMITS_PODS_SINGLY = Code("KueueAdmitsPodsSingly", Topic.ADVICE)
KUEUE_GROUP_IS_NO_GANG = Code("KueueGroupIsNoGang", Topic.ADVICE)
KUEUE_IGNORES_KIND = Code("KueueIgnoresKind", Topic.ADVICE)
KUEUE_NOT_INSTALLED = Code("KueueNotInstalled", Topic.ADVICE)
KUEUE_QUEUE_STOPPED = Code("KueueQueueStopped", Topic.ADVICE)
KUEUE_RESOURCE_NOT_COVERED = Code("KueueResourceNotCovered", Topic.ADVICE)
KUEUE_SHARED_CLAIM = Code("KueueSharedClaim", Topic.ADVICE)
KUEUE_TOO_MANY_ROLES = Code("KueueTooManyRoles", Topic.ADVICE)
KUEUE_TOPOLOGY_MISMATCH = Code("KueueTopologyMismatch", Topic.ADVICE)
LEADERS_START_ALONE = Code("LeadersStartAlone", Topic.ADVICE)
MALFORMED_OBJECT = Code("MalformedObject", Topic.ADVICE)
MIN_AVAILABLE_ABOVE_ALL = Code("MinAvailableAboveAll", Topic.ADVICE)
MIN_MEMBER_WITHOUT_GANG = Code("MinMemberWithoutGang", Topic.ADVICE)
MISPLACED_KEY = Code("MisplacedKey", Topic.ADVICE)
MISSPELT_FIELD = Code("MisspeltField", Topic.ADVICE)
MISSPELT_KIND = Code("MisspeltKind", Topic.ADVICE)
MIXED_PRIORITY = Code("MixedPriority", Topic.ADVICE)
NOT_A_MIRROR = Code("NotAMirror", Topic.ADVICE)
NO_CLUSTER_DNS = Code("NoClusterDns", Topic.ADVICE)
OBJECT_NOT_FOUND = Code("ObjectNotFound", Topic.ADVICE)
OUTGROWS_QUOTA = Code("OutgrowsQuota", Topic.ADVICE)
OUTSIDE_KUEUE = Code("OutsideKueue", Topic.ADVICE)
OUTSIDE_LIMIT_RANGE = Code("OutsideLimitRange", Topic.ADVICE)
OWN_SCHEDULING = Code("OwnScheduling", Topic.ADVICE)
PLACEHOLDER_NAME = Code("PlaceholderName", Topic.ADVICE)
POD_SECURITY_VIOLATION = Code("PodSecurityViolation", Topic.ADVICE)
QUEUE_IN_OTHER_NODE_POOL = Code("QueueInOtherNodePool", Topic.ADVICE)
QUEUE_NOT_READY = Code("QueueNotReady", Topic.ADVICE)
QUOTA_ALLOWS_NO_POD_GROUP = Code("QuotaAllowsNoPodGroup", Topic.ADVICE)
QUOTA_NEEDS_RESOURCE = Code("QuotaNeedsResource", Topic.ADVICE)
REPLICAS_NEVER_FIT = Code("ReplicasNeverFit", Topic.ADVICE)
ROLE_WITHOUT_GROUP = Code("RoleWithoutGroup", Topic.ADVICE)
RUNTIME_CLASS_NOT_FOUND = Code("RuntimeClassNotFound", Topic.ADVICE)
RUNTIME_UNKNOWN = Code("RuntimeUnknown", Topic.ADVICE)
SCALED_TOO_FAR = Code("ScaledTooFar", Topic.ADVICE)
SLICE_MAY_START_IN_PART = Code("SliceMayStartInPart", Topic.ADVICE)
SMALL_SHARED_MEMORY = Code("SmallSharedMemory", Topic.ADVICE)
TINY_QUANTITY = Code("TinyQuantity", Topic.ADVICE)
TOO_FEW_PODS = Code("TooFewPods", Topic.ADVICE)
TOPOLOGY_WITHOUT_TIER = Code("TopologyWithoutTier", Topic.ADVICE)
TPU_CHIPS_ABOVE_HOST = Code("TpuChipsAboveHost", Topic.ADVICE)
TPU_NOT_SPLIT = Code("TpuNotSplit", Topic.ADVICE)
TPU_SLICE_MISMATCH = Code("TpuSliceMismatch", Topic.ADVICE)
TPU_SPLIT = Code("TpuSplit", Topic.ADVICE)
TPU_SPLIT_UNPINS_CPUS = Code("TpuSplitUnpinsCpus", Topic.ADVICE)
TPU_TWIN_DIFFERS = Code("TpuTwinDiffers", Topic.ADVICE)
TRAINER_GROUP_IN_OTHER_QUEUE = Code("TrainerGroupInOtherQueue", Topic.ADVICE)
TRAINER_GROUP_NEVER_STARTS = Code("TrainerGroupNeverStarts", Topic.ADVICE)
UNCHECKED = Code("Unchecked", Topic.ADVICE)
UNKNOWN_KEY = Code("UnknownKey", Topic.ADVICE)
VERDICT_UNKNOWN = Code("VerdictUnknown", Topic.ADVICE)
VOLUME_NOT_SHAREABLE = Code("VolumeNotShareable", Topic.ADVICE)

ALL = tuple(value for value in globals().copy().values() if isinstance(value, Code))


def topic_of(code: str) -> Topic:
    return code.topic if isinstance(code, Code) else Topic.ADVICE

"""`gangkeeper doctor`: what is wrong with an installation, and with the cluster around it.

Each check yields findings whose `field` is the subject. An error is a problem, and a warning says what was skipped.
"""

from webhook.schedulers import SCHEDULERS

_OWN_CODES = """
    NotInstalled SeveralReleases ValuesUnreadable WebhookConfigurationMissing ReplicasNotReady NoLeader WatchFailing
    CertificateExpiring CaBundleMismatch WebhookUnreachable WebhookNotCalled
    UnknownKey MisplacedKey InvalidNamespaceLabel TwoQueues SchedulerNotInstalled SchedulerNotRunning
    QueueNotFound QueueNotAllowed QueueClosed QueueNotALeaf PriorityClassNotFound PriorityClassNotAllowed
    KueueManagesUnlabelledJobs KueueResourcesDiffer IdlePodGroup AllowedQueuesIgnored QuotaNotEnforced MirrorOrphaned
    InvalidLimit TimeLimitNotEnforced UnreadableClock
"""

# These are public, and docs/doctor.md explains each of them.
CODES = frozenset(_OWN_CODES.split()).union(*(scheduler.diagnosis.codes.split() for scheduler in SCHEDULERS.values()))

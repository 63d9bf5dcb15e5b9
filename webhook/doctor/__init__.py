"""`gangkeeper doctor`: what is wrong with an installation, and with the cluster around it.

Each check yields findings whose `field` is the subject. An error is a problem, and a warning says what was skipped.
"""

from webhook.model import codes, doctor_codes

# It also gives these codes of a workload's findings.
CODES = frozenset(
    {
        *doctor_codes.ALL,
        codes.BROKEN_QUEUE_TREE,
        codes.HIVED_CONFIG_UNREADABLE,
        codes.INVALID_LIMIT,
        codes.INVALID_NAMESPACE_LABEL,
        codes.MISPLACED_KEY,
        codes.PRIORITY_CLASS_NOT_ALLOWED,
        codes.PRIORITY_CLASS_NOT_FOUND,
        codes.QUEUE_CLOSED,
        codes.QUEUE_NOT_A_LEAF,
        codes.QUEUE_NOT_ALLOWED,
        codes.QUEUE_NOT_FOUND,
        codes.SCHEDULER_NOT_INSTALLED,
        codes.TWO_QUEUES,
        codes.UNKNOWN_KEY,
    }
)

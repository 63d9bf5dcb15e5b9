"""The kinds that `status` lists. The chart's optional ClusterRole is made from this table."""

from webhook.config import watches
from webhook.model import kinds
from webhook.schedulers import GROUPS
from webhook.status.workload_tree import WORDS

LISTED = (
    *WORDS,
    *GROUPS,
    *(watch.kind for watch in watches.STATE if not watch.optional and watch is not watches.CONFIG_MAP),
    kinds.EVENT,
    kinds.KUEUE_WORKLOAD,
    kinds.MUTATING_WEBHOOKS,  # These say where the controller's Lease is.
)

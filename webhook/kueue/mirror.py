"""The Volcano Queue that stands for a Kueue ClusterQueue, so that quota is written once."""

from webhook.kueue import cluster_queue_of
from webhook.kueue.ceilings import Amounts, ceilings_of, nominal_of, sum_over_flavors
from webhook.model import keys, kinds
from webhook.model.cache import Cache, look_up
from webhook.model.kinds import Ref
from webhook.model.quantity import Resources
from webhook.model.settings import Setting, Settings
from webhook.model.shape import flag
from webhook.model.tree import Json, labels_of

MIRROR = Setting(
    ("kueue", "mirror"),
    True,
    flag,
    f"Keep a Volcano Queue for each ClusterQueue labelled {keys.MIRROR}=true. Set to false to also withhold the right "
    "to write Queues.",
)


def has_mirror_label(obj: Json) -> bool:
    """Return whether a ClusterQueue is to be mirrored, or a Queue has been handed over as its mirror."""
    return (labels_of(obj).get(keys.MIRROR) or "").lower() == "true" and obj["metadata"]["name"] != "root"


def mirror_for(namespace: str, local_queue: str | None, cache: Cache, settings: Settings) -> str | None:
    """Return the Volcano queue that the workloads of a LocalQueue must go to, if there is one."""
    ref = cluster_queue_of(namespace, local_queue, cache) if local_queue and settings[MIRROR] else None
    if not ref or not has_mirror_label(look_up(cache, ref)):
        return None
    queue = look_up(cache, Ref(kinds.QUEUE, ref.name))  # One that has the name and not the label is someone else's.
    return ref.name if not queue or has_mirror_label(queue) else None


def mirrored_quota(cluster_queue: Json, cache: Cache) -> dict[str, Resources] | None:
    """Return the mirror's `capability` and `deserved`, or None if the ceilings cannot be worked out."""
    ceilings = ceilings_of(cluster_queue, cache)
    if ceilings is None:
        return None
    return {"capability": _sum_for_volcano(ceilings), "deserved": _sum_for_volcano(nominal_of(cluster_queue))}


def capability_due(name: str, cache: Cache) -> Resources:
    quota = mirrored_quota(look_up(cache, Ref(kinds.CLUSTER_QUEUE, name)), cache)
    return quota["capability"] if quota else {}


def _sum_for_volcano(amounts: Amounts) -> Resources:
    return {resource: amount for resource, amount in sum_over_flavors(amounts).items() if resource != "pods"}

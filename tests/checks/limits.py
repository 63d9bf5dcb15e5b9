"""What the tests of limits share."""

from tests.manifests import cluster_queue, local_queue, manifest
from webhook.model import keys, kinds
from webhook.model.tree import put

FLAVOR = manifest(kinds.FLAVOR, "gpus", namespace=None, spec={})
KUEUE = (FLAVOR, local_queue(), cluster_queue())


def with_limits(obj, *, default=None, most=None, resources=None, ratios=None):
    for path, value in (
        (("labels", keys.DEFAULT_TIME_LIMIT), default),
        (("labels", keys.MAX_TIME_LIMIT), most),
        (("annotations", keys.MAX_RESOURCES), resources),
        (("annotations", keys.MAX_PER_ACCELERATOR), ratios),
    ):
        obj = put(obj, ("metadata", *path), value)
    return obj

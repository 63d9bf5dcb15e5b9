import pytest

from tests.cluster import unique
from tests.guards.fence import Fence
from tests.manifests import priority_class
from tests.waiting import open_queue
from webhook.model import keys


@pytest.fixture
def fence(admin):
    queue, other_queue = open_queue(admin), open_queue(admin)
    low, high = (admin.create(priority_class(unique(name)))["metadata"]["name"] for name in ("low", "high"))
    lists = {keys.ALLOWED_QUEUES: queue, keys.ALLOWED_PRIORITY_CLASSES: low}
    return Fence(admin.namespace({keys.MODE: "enforce", keys.QUEUE: queue}, lists), queue, low, other_queue, high)

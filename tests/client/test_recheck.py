"""A watch can bring an object at any moment between a decision and the live read that was to confirm it."""

import asyncio

import pytest

from tests.core import SETTINGS, cache_of
from tests.manifests import job
from tests.waiting import open_queue
from webhook.admission.decide import decide
from webhook.cluster.client import Client
from webhook.cluster.recheck import Recheck
from webhook.model import keys, kinds
from webhook.model.kinds import Ref
from webhook.offline.files import Manifest


@pytest.mark.parametrize("turns", [0, 1, 2, 5])
def test_a_queue_that_the_watch_brings_meanwhile_is_not_missed(cluster, turns):
    namespace, name = cluster.namespace({keys.MODE: "enforce"}), open_queue(cluster)
    cache, stored = cache_of(cluster.get(Ref(kinds.NAMESPACE, namespace))), cluster.get(Ref(kinds.QUEUE, name))
    obj = job(namespace=namespace, labels={keys.QUEUE: name})

    async def bring_queue():
        for _ in range(turns):
            await asyncio.sleep(0)
        cache.apply(Manifest("watch", 1, stored), "enforce")

    async def settle():
        async with await Client.connect(str(cluster.control_plane.kubeconfig)) as client, asyncio.TaskGroup() as tasks:
            tasks.create_task(bring_queue())
            return await Recheck(cache, client).settle(lambda view: decide(kinds.JOB, obj, view, SETTINGS), 30)

    decision = asyncio.run(settle())
    assert decision.errors == []
    assert decision.plan.queue.name == name

"""Waiting for what controllers do, on a cluster with Gangkeeper."""

from tests.cluster import eventually, unique
from tests.manifests import bare_pod, queue
from webhook.model import keys, kinds
from webhook.model.tree import annotations_of


def groups_in(cluster, namespace, kind=kinds.VOLCANO_GROUP):
    """Our PodGroups, but for those that `settle` made."""
    groups = cluster.list(kind, namespace, labels=keys.POD_GROUP)
    return [group for group in groups if not annotations_of(group)[keys.WORKLOAD].startswith("Pod/marker-")]


def await_gangs(cluster, namespace, *sizes, kind=kinds.VOLCANO_GROUP):
    """The namespace's PodGroups, once their `minMember`s are exactly these."""

    def in_step():
        groups = sorted(groups_in(cluster, namespace, kind), key=lambda group: group["spec"]["minMember"])
        assert [group["spec"]["minMember"] for group in groups] == sorted(sizes)
        return [groups]

    return eventually(in_step)[0]


def settle(cluster, namespace):
    """Returns once the controller has served a later workload, so that what it has not done means something."""
    marker = cluster.create(bare_pod(name=unique("marker"), namespace=namespace))
    wanted = f"Pod/{marker['metadata']['name']}"
    eventually(
        lambda: any(
            annotations_of(group)[keys.WORKLOAD] == wanted
            for group in cluster.list(kinds.VOLCANO_GROUP, namespace, labels=keys.POD_GROUP)
        )
    )


def await_pods(cluster, job, count):
    """A Job's pods that have not finished, by index, once there are that many."""

    def pending():
        selector = f"batch.kubernetes.io/controller-uid={job['metadata']['uid']}"
        pods = cluster.list(kinds.POD, job["metadata"]["namespace"], labels=selector, fields="status.phase=Pending")
        pods = [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]
        return len(pods) == count and sorted(pods, key=lambda pod: pod["metadata"]["name"])

    return eventually(pending)


def await_event(cluster, obj, reason):
    selector = f"involvedObject.uid={obj['metadata']['uid']},reason={reason}"
    return eventually(lambda: cluster.list(kinds.EVENT, fields=selector))[0]["message"]


def open_queue(cluster, name=None, **spec):
    """The name of a new Volcano queue."""
    created = cluster.create(queue(name or unique("queue"), **spec))
    return cluster.patch_status(created, {"state": "Open"})["metadata"]["name"]

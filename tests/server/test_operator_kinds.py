"""The kinds that operators run, on a real API server. The tests play the operator."""

import pytest

from tests.cluster import Cluster, Refused
from tests.manifests import GROUP_NAME
from tests.operator_manifests import mpi_job, pod_of, pytorch_job, ray_cluster, worker_group
from tests.waiting import await_gangs
from webhook.model.tree import put


@pytest.mark.parametrize(
    ("make", "role", "namespace", "account"),
    [
        (pytorch_job, "master", "kubeflow", "training-operator"),
        (mpi_job, "worker", "mpi-operator", "mpi-operator"),
        (ray_cluster, "head", "default", "kuberay-operator"),
    ],
)
def test_only_the_operators_own_pods_skip_the_webhook(gangkeeper, admin, ns, make, role, namespace, account):
    admin.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
    token = admin.token(namespace, account)
    rights = ("--clusterrole=cluster-admin", f"--serviceaccount={namespace}:{account}", f"--namespace={ns}")
    admin.kubectl("create", "rolebinding", "operator", *rights)
    pod = pod_of(admin.create(make(namespace=ns)), role)

    def reviews_of(client, obj):
        before = gangkeeper.metric("gangkeeper_reviews_total", kind="Pod", operation="CREATE")
        client.dry_run(obj)
        return gangkeeper.metric("gangkeeper_reviews_total", kind="Pod", operation="CREATE") - before

    with Cluster(gangkeeper.plane, token) as operator:
        assert reviews_of(operator, pod) == 0
        assert reviews_of(operator, put(pod, ("metadata", "ownerReferences"), None)) > 0
    assert reviews_of(admin, pod) > 0


def test_a_group_follows_an_added_worker_group_and_goes_with_the_last_pod(admin, ns):
    pod = admin.create(pod_of(admin.apply(ray_cluster(namespace=ns)), "head"))
    (group,) = await_gangs(admin, ns, 3)

    stored = admin.apply(ray_cluster(worker_group("added", 4), worker_group(), namespace=ns), force=True)
    templates = [each["template"] for each in stored["spec"]["workerGroupSpecs"]]
    assert [each["metadata"]["annotations"][GROUP_NAME] for each in templates] == [group["metadata"]["name"]] * 2
    await_gangs(admin, ns, 7)

    admin.delete(pod)
    await_gangs(admin, ns)


def test_the_launcher_creation_policy_cannot_be_changed(admin, ns):
    stored = admin.create(mpi_job(namespace=ns))
    admin.patch(stored, {"spec": {"launcherCreationPolicy": "AtStartup"}})
    with pytest.raises(Refused, match="ImmutableField"):
        admin.patch(stored, {"spec": {"launcherCreationPolicy": "WaitForWorkersReady"}})

"""Size limits hold for a change through `/scale` or `/resize`, on a real API server."""

import pytest

from tests.cluster import Refused, eventually, unique
from tests.core import SETTINGS, cache_of, codes, stored
from tests.manifests import GPU, bare_pod, container, job, namespace, queue, template
from tests.operator_manifests import kubeflow_job, lws
from webhook.admission.scale import review_scale
from webhook.model import keys, kinds
from webhook.model.kinds import Ref, kind_of
from webhook.model.tree import put

# Each has 16 GPUs, and gets 8 more with each replica. The paths are those of the operators' own CRDs.
SCALABLE = {
    ".spec.pytorchReplicaSpecs.Worker.replicas": kubeflow_job("PyTorchJob", {"Worker": 2}),
    ".spec.paddleReplicaSpecs.Worker.replicas": kubeflow_job("PaddleJob", {"Worker": 2}),
    ".spec.jaxReplicaSpecs.Worker.replicas": kubeflow_job("JAXJob", {"Worker": 2}),
    ".spec.replicas": lws(1, replicas=2),
}
LWS = SCALABLE[".spec.replicas"]
POD = template(container({GPU: "1"}, {"cpu": "4"}))


@pytest.fixture(scope="module", autouse=True)
def scale_subresources(gangkeeper):
    for path, workload in SCALABLE.items():
        paths = {"specReplicasPath": path, "statusReplicasPath": ".status.replicas"}
        patch = [{"op": "add", "path": "/spec/versions/0/subresources/scale", "value": paths}]
        gangkeeper.cluster.patch(Ref(kinds.CRD, kind_of(workload).resource), patch, "json")


def create(admin, workload, ns):
    return admin.create(put(workload, ("metadata", "namespace"), ns))


def annotate(admin, holder, key, value):
    admin.patch(holder, {"metadata": {"annotations": {key: value}}})


def change(admin, target, subresource, spec, style):
    """Return the reason for a refusal, or "" if the change was made."""
    try:
        admin.patch(target, {"spec": spec}, style, subresource=subresource)
    except Refused as refusal:
        if refusal.status != 403:
            raise
        return refusal.message
    return ""


def scale(admin, workload, replicas):
    return eventually(lambda: [change(admin, workload, "scale", {"replicas": replicas}, "merge")])[0]


def resize(admin, pod, cpu):
    containers = [{"name": "main", "resources": {"requests": {"cpu": str(cpu)}}}]
    return change(admin, pod, "resize", {"containers": containers}, "strategic")


def wait_for_limit(admin, ns, workload):
    """Wait until the replica has seen the limit that this workload is above."""
    eventually(lambda: "AboveSizeLimit" in admin.refusal_of(put(workload, ("metadata", "namespace"), ns)))


@pytest.mark.parametrize("workload", SCALABLE.values(), ids=lambda workload: workload["kind"])
def test_a_workload_can_be_scaled_up_to_its_limit_and_no_further(admin, workload):
    ns = admin.namespace({keys.MODE: "enforce"}, {keys.MAX_RESOURCES: f"{GPU}=24"})
    workload = create(admin, workload, ns)
    assert f"can run 32 {GPU} at once" in scale(admin, workload, 4)
    assert [scale(admin, workload, replicas) for replicas in (3, 0, 3)] == [""] * 3
    done = admin.kubectl("scale", kind_of(workload).resource, "--all", "--replicas=4", "-n", ns, check=False)
    assert "[AboveSizeLimit]" in done.stderr


def test_a_workload_above_a_lowered_limit_can_only_be_scaled_down(admin, ns):
    workload = create(admin, lws(1, replicas=4), ns)
    annotate(admin, Ref(kinds.NAMESPACE, ns), keys.MAX_RESOURCES, f"{GPU}=8")
    wait_for_limit(admin, ns, job())
    assert scale(admin, workload, 3) == ""
    assert "AboveSizeLimit" in scale(admin, workload, 4)


def test_under_warn_a_scale_above_the_limit_gets_a_warning(admin):
    ns = admin.namespace({keys.MODE: "warn"}, {keys.MAX_RESOURCES: f"{GPU}=24"})
    assert scale(admin, create(admin, LWS, ns), 4) == ""
    assert ["AboveSizeLimit" in warning for warning in admin.warnings] == [True]


def test_a_workload_that_was_never_admitted_is_scaled_freely(admin):
    ns = admin.namespace({}, {keys.MAX_RESOURCES: f"{GPU}=8"})
    workload = create(admin, LWS, ns)
    admin.patch(Ref(kinds.NAMESPACE, ns), {"metadata": {"labels": {keys.MODE: "enforce"}}})
    wait_for_limit(admin, ns, job())
    assert (scale(admin, workload, 4), admin.warnings) == ("", [])


@pytest.mark.parametrize(("uid", "expected"), [("uid-of-LeaderWorkerSet", ["AboveSizeLimit"]), ("guess", [])])
def test_a_review_without_the_workloads_uid_learns_nothing_about_it(uid, expected):
    cache = cache_of(namespace(annotations={keys.MAX_RESOURCES: f"{GPU}=24"}), stored(LWS))
    review = {"metadata": LWS["metadata"] | {"uid": uid}, "spec": {"replicas": 4}}
    assert codes(review_scale(kind_of(LWS), review, cache, SETTINGS).findings) == expected


@pytest.mark.parametrize("key", [keys.MAX_RESOURCES, keys.MAX_PER_ACCELERATOR])
@pytest.mark.parametrize("workload", [bare_pod(POD), job(1, POD)], ids=["a bare Pod", "a Job's pod"])
def test_a_pod_can_be_resized_up_to_its_limit_and_then_only_down(admin, workload, key):
    ns = admin.namespace({keys.MODE: "enforce"}, {key: "cpu=8"})
    create(admin, workload, ns)
    [pod] = eventually(lambda: admin.list(kinds.POD, ns))
    assert "AboveSizeLimit" in resize(admin, pod, 9)
    assert (resize(admin, pod, 8), admin.warnings) == ("", [])
    annotate(admin, Ref(kinds.NAMESPACE, ns), key, "cpu=2")
    wait_for_limit(admin, ns, bare_pod(POD, name="probe"))
    assert resize(admin, pod, 6) == ""
    assert "AboveSizeLimit" in resize(admin, pod, 7)


def test_a_queues_limit_holds_for_the_resize_of_a_jobs_pod(admin, ns):
    name = unique("debug")
    limited = admin.create(put(queue(name), ("metadata", "annotations", keys.MAX_PER_ACCELERATOR), "cpu=8"))
    admin.patch_status(limited, {"state": "Open"})
    create(admin, job(1, POD, labels={keys.QUEUE: name}), ns)
    [pod] = eventually(lambda: admin.list(kinds.POD, ns) if admin.list(kinds.VOLCANO_GROUP, ns) else [])
    assert f'queue "{name}" allows 8' in resize(admin, pod, 9)
    admin.delete(limited)

import pytest

from tests.cluster import eventually
from tests.manifests import TPU, child_job, job, jobset, role, runtime, tpu7x, trainer_role, trainjob
from tests.waiting import await_pods
from webhook.model import keys
from webhook.model.tree import dig, is_true, put
from webhook.workloads.kinds.runtime import render


def chips(pod):
    return {each["name"]: each["resources"]["limits"][TPU] for each in pod["spec"]["containers"]}


def values(pod, variable):
    return [int(dig(each, "env", variable, "value")) for each in pod["spec"]["containers"]]


def statuses(exit_codes=(None, None), restarts=0):
    """The twins' statuses as a kubelet reports them. A container with no exit code is running."""
    return [
        {
            "name": name,
            "image": "trainer:1",
            "imageID": "",
            "ready": False,
            "restartCount": restarts,
            "state": {"terminated": {"exitCode": code}} if code else {"running": {}},
        }
        for name, code in zip(("main", "main-2"), exit_codes, strict=True)
    ]


def test_a_split_jobs_pods_have_both_containers(admin, ns):
    stored = admin.create(job(pod=tpu7x(), namespace=ns))
    assert 'in "main" and "main-2"' in admin.warnings[0]
    assert [chips(pod) for pod in await_pods(admin, stored, 2)] == [{"main": "2", "main-2": "2"}] * 2


def test_a_jobsets_job_is_split_and_the_jobset_is_not(admin, ns):
    owner = admin.create(jobset(role("slice", pod=tpu7x()), namespace=ns))
    assert chips(owner["spec"]["replicatedJobs"][0]["template"]["spec"]["template"]) == {"main": "4"}
    admin.kubectl("label", "namespace", ns, f"{keys.MODE}-")  # A restart must be split as the first start was.
    assert chips(admin.create(child_job(owner, "slice"))["spec"]["template"]) == {"main": "2", "main-2": "2"}


def test_jax_pods_get_each_rank_once_and_a_replacement_gets_the_same_two(admin, ns):
    rendered = render(trainjob(numNodes=3), runtime(trainer_role(tpu7x()), policy={"jax": {}}), "")
    owner = admin.create(jobset(*rendered["spec"]["replicatedJobs"], namespace=ns))
    child = admin.create(child_job(owner, "node"))
    pods = await_pods(admin, child, 3)
    assert [values(pod, "JAX_PROCESS_ID") for pod in pods] == [[0, 1], [2, 3], [4, 5]]
    assert [values(pod, "JAX_NUM_PROCESSES") for pod in pods] == [[6, 6]] * 3

    admin.patch_status(pods[1], {"phase": "Failed"})
    replacement = await_pods(admin, child, 3)[1]
    assert replacement["metadata"]["uid"] != pods[1]["metadata"]["uid"]
    assert values(replacement, "JAX_PROCESS_ID") == [2, 3]


@pytest.mark.parametrize(
    ("action", "operator", "values", "crash", "fails"),
    [
        ("FailJob", "NotIn", [42], 42, False),
        ("FailJob", "NotIn", [42], 1, True),
        ("Ignore", "In", [137, 143], 1, False),
    ],
)
def test_the_job_controller_judges_the_crash_and_not_the_stopped_twin(
    admin, ns, action, operator, values, crash, fails
):
    rule = {"action": action, "onExitCodes": {"containerName": "main", "operator": operator, "values": values}}
    file = job(pod=tpu7x(), namespace=ns, podFailurePolicy={"rules": [rule]})
    stored = admin.apply(file)
    assert admin.apply(file, force=True)["spec"] == stored["spec"]

    pod = await_pods(admin, stored, 2)[0]
    admin.patch_status(pod, {"phase": "Failed", "containerStatuses": statuses((143, crash))})
    eventually(lambda: admin.get(stored)["status"].get("failed"))  # A failure that is ignored is never counted.
    assert is_true(admin.get(stored), "FailureTarget", "Failed") == fails


def test_twins_that_restart_together_get_as_many_restarts_as_one_container(admin, ns):
    file = job(pod=put(tpu7x(), ("spec", "restartPolicy"), "OnFailure"), namespace=ns, backoffLimit=3)
    admin.kubectl("apply", "--filename=-", stdin=file)
    admin.kubectl("apply", "--filename=-", stdin=file)
    assert admin.apply(file, force=True)["spec"]["backoffLimit"] == 6

    pod = await_pods(admin, admin.get(file), 2)[0]
    ready = [{"type": "Ready", "status": "True"}]
    admin.patch_status(pod, {"phase": "Running", "conditions": ready, "containerStatuses": statuses(restarts=2)})
    eventually(lambda: admin.get(file)["status"].get("ready"))
    assert not is_true(admin.get(file), "FailureTarget", "Failed")
    admin.patch_status(pod, {"containerStatuses": statuses(restarts=3)})
    eventually(lambda: is_true(admin.get(file), "FailureTarget", "Failed"))

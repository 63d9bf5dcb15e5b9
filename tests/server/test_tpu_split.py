from tests.manifests import TPU, child_job, job, jobset, role, runtime, tpu7x, trainer_role, trainjob
from tests.waiting import await_pods
from webhook.model import keys
from webhook.model.tree import dig
from webhook.workloads.kinds.runtime import render


def chips(pod):
    return {each["name"]: each["resources"]["limits"][TPU] for each in pod["spec"]["containers"]}


def values(pod, variable):
    return [int(dig(each, "env", variable, "value")) for each in pod["spec"]["containers"]]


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

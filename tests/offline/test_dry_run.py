"""`check --cluster` and the API's check, for a user who may not read queues or namespaces."""

import pytest

from tests.api.harness import serving
from tests.cli.test_check import check, results
from tests.cluster import Cluster, eventually
from tests.manifests import job, template
from tests.waiting import open_queue
from webhook.model import keys


@pytest.fixture
def researcher(gangkeeper, admin, ns):
    """The token of someone who may create Jobs and Pods in one namespace, and read nothing."""
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "researcher", "namespace": ns}}
    rule = {"apiGroups": ["", "batch"], "resources": ["jobs", "pods"], "verbs": ["create"]}
    admin.create({**rbac, "kind": "Role", "rules": [rule]})
    subjects = [{"kind": "ServiceAccount", "name": "researcher", "namespace": ns}]
    role = {"kind": "Role", "name": "researcher"}
    admin.create({**rbac, "kind": "RoleBinding", "roleRef": role, "subjects": subjects})
    token = admin.token(ns, "researcher")
    with Cluster(gangkeeper.plane, token) as client:
        eventually(lambda: client.dry_run(job(namespace=ns)))
    return token


@pytest.fixture
def kubeconfig(gangkeeper, researcher, tmp_path):
    return gangkeeper.plane.write_kubeconfig(tmp_path / "kubeconfig", researcher)


def summarize(result):
    return result["allowed"], [finding["code"] for finding in result["errors"] + result["warnings"]]


def with_claim(namespace, claim):
    pod = template()
    pod["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]
    return job(namespace=namespace, pod=pod)


def test_the_verdict_and_the_warnings_are_those_of_apply(admin, ns, kubeconfig):
    missing = job(namespace=ns, labels={keys.QUEUE: "missing"})
    small = job(namespace=ns, labels={keys.QUEUE: open_queue(admin, capability={"nvidia.com/gpu": "1"})})
    invalid = job(namespace=ns)
    invalid["spec"]["completionMode"] = "Indexed"
    invalid["metadata"]["finalizers"] = ["not a name"]
    stored = admin.create(job(name="stored", namespace=ns))
    objects = [missing, small, invalid, with_claim(ns, "corpus"), job(namespace=ns), job(name="stored", namespace=ns)]
    answers = results("-", "--kubeconfig", kubeconfig, objects=objects)
    assert list(map(summarize, answers)) == [
        (False, ["QueueNotFound"]),
        (False, ["QueueTooSmall"]),
        (False, ["DryRunRefused"]),
        (True, ["ObjectNotFound"]),
        (True, []),
        (True, []),
    ]
    error = answers[0]["errors"][0]
    assert f"{error['field']}: {error['message']} [QueueNotFound]" in admin.refusal_of(missing)
    assert (error["line"], answers[0]["gangs"]) == (5, [])
    assert (admin.find(job(namespace=ns)), bool(admin.find(stored))) == (None, True)


def test_an_object_that_comes_with_the_workload_is_not_held_against_it(ns, kubeconfig):
    def companion(kind, name):
        return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": ns}}

    pod = companion("Pod", "notebook") | {"spec": template()["spec"] | {"serviceAccountName": "trainer"}}
    objects = [companion("PersistentVolumeClaim", "corpus"), with_claim(ns, "corpus")]
    answers = results("-", "--kubeconfig", kubeconfig, objects=[*objects, companion("ServiceAccount", "trainer"), pod])
    assert list(map(summarize, answers)) == [(True, []), (None, ["VerdictUnknown"])]


def test_the_verdict_is_unknown_where_a_dry_run_cannot_give_it(admin, ns, kubeconfig):
    elsewhere = job(namespace=admin.namespace({keys.MODE: "enforce"}), labels={keys.QUEUE: "missing"})
    for flags, workload in (([], elsewhere), (["--mode=enforce"], job(namespace=ns))):
        (result,) = results("-", "--kubeconfig", kubeconfig, *flags, objects=[workload])
        assert summarize(result) == (None, ["VerdictUnknown"])
    done = check("-", "--kubeconfig", kubeconfig, "--strict", objects=[elsewhere])
    assert (done.returncode, "Queue missing" in done.stderr) == (1, True)
    assert done.stdout.splitlines()[1].split()[1] == "unknown"
    assert done.stdout.endswith("0 allowed, 0 refused, 1 unknown, 1 warning.\n")
    assert "nowhere" in check("-", "--kubeconfig", kubeconfig, "--context=nowhere", objects=[job()]).stderr


def test_a_bare_namespace_in_the_input_keeps_the_labels_that_it_has_in_the_cluster(gangkeeper, admin):
    name = admin.namespace({keys.MODE: "enforce", keys.QUEUE: "missing"})
    objects = [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}, job(namespace=name)]
    (result,) = results("-", "--kubeconfig", gangkeeper.plane.kubeconfig, objects=objects)
    assert summarize(result) == (False, ["QueueNotFound"])


def test_the_api_gives_the_same_answers(gangkeeper, admin, ns, researcher, tmp_path):
    workloads = [job(namespace=ns, labels={keys.QUEUE: "missing"}), with_claim(ns, "corpus"), job(namespace=ns)]
    with serving(tmp_path, f"--kubeconfig={gangkeeper.plane.kubeconfig}") as api, api.rest(researcher) as http:
        answers = http.post(f"/v1/check/{ns}", json=workloads).json()["results"]
    assert list(map(summarize, answers)) == [(False, ["QueueNotFound"]), (True, ["ObjectNotFound"]), (True, [])]
    assert not admin.find(job(namespace=ns))

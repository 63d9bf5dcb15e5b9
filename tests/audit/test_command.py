"""`audit` on real clusters: `cluster` has no Gangkeeper, and `admin` is the client of one that has."""

from collections import Counter

import pytest
import yaml

from tests.cluster import eventually, unique
from tests.commands import kubeconfig_with, rule, run
from tests.conformance.examples import example
from tests.manifests import (
    bare_pod,
    child_job,
    container,
    job,
    job_spec,
    jobset,
    manifest,
    owned_by,
    pod_group,
    priority_class,
    queue,
    runtime,
    template,
    tpu7x,
    trainjob,
    volcano_job,
)
from webhook.audit.pod_controllers import KINDS
from webhook.model import keys, kinds
from webhook.model.kinds import Ref
from webhook.workloads import INTEGRATIONS
from webhook.workloads.kinds.cronjob import CRON_JOB

DEPLOYMENT, STATEFUL_SET, DAEMON_SET = KINDS
ONE_CPU = container({"cpu": "1"})
MISSING_CLASS = template(priorityClassName="gone")


def audit(cluster, *flags, kubeconfig=None):
    return run("audit", kubeconfig or cluster.control_plane.kubeconfig, "-o", "json", *flags)


def effects(done, actions=("refuse", "change")):
    """The names under each action and code. Other tests leave nodes behind, so warnings are left out."""
    return {
        (group["action"], group["code"]): sorted({f"{each['kind']}/{each['name']}" for each in group["objects"]})
        for group in done.json["findings"]
        if group["action"] in actions
    }


def service(kind, name, namespace, pod, **spec):
    pod = {"metadata": {"labels": {"app": name}}, "spec": pod["spec"] | {"restartPolicy": "Always"}}
    return manifest(kind, name, namespace, spec={"selector": {"matchLabels": {"app": name}}, "template": pod, **spec})


def cron_job(name, namespace, pod=None):
    spec = {"schedule": "@yearly", "jobTemplate": {"spec": job_spec(2, pod)}}
    return manifest(CRON_JOB, name, namespace, spec=spec)


@pytest.fixture
def team(cluster):
    """Makes namespaces that have no mode yet, and whose default queue exists."""
    made = [cluster.create(queue(unique("team")))]
    cluster.patch_status(made[0], {"state": "Open"})

    def namespace(labels=None, annotations=None):
        name = cluster.namespace({keys.QUEUE: namespace.queue, **(labels or {})}, annotations)
        made.append(Ref(kinds.NAMESPACE, name))
        return name

    namespace.queue = made[0]["metadata"]["name"]
    yield namespace
    for each in made:
        cluster.delete(each)


def test_before_the_install_it_groups_changes_and_refusals_by_code(cluster, team):
    high = cluster.create(priority_class(unique("high")))["metadata"]["name"]
    ns = team({keys.PRIORITY_CLASS: high})
    for each in (
        job(2, name="a", namespace=ns, suspend=True),
        job(1, tpu7x(), name="tpu", namespace=ns, suspend=True),
        job(2, MISSING_CLASS, name="b", namespace=ns, suspend=True),
        cron_job("nightly", ns),
        cron_job("broken", ns, MISSING_CLASS),
        volcano_job(namespace=ns, name="v"),
        pod_group(namespace=ns),
    ):
        cluster.create(each)
    done = audit(cluster, "-n", ns)
    assert (done.status, done.json["audited"]) == (1, 7)
    assert effects(done) == {
        ("refuse", "PriorityClassNotFound"): ["CronJob/broken", "Job/b"],
        ("change", "PriorityClassSet"): ["CronJob/nightly", "Job/a", "Job/tpu"],
        ("change", "QueueSet"): ["Job.batch.volcano.sh/v", "PodGroup.scheduling.volcano.sh/own"],
        ("change", "SchedulerSet"): ["CronJob/nightly", "Job/a", "Job/tpu"],
        ("change", "TpuSplit"): ["Job/tpu"],
    }
    assert done.json["findings"][0]["objects"][0]["field"] == "spec.jobTemplate.spec.template.spec.priorityClassName"
    assert "not installed" in done.skipped["Gangkeeper's values"]
    assert {method for method, _, _ in done.requests} == {"GET"}


def test_every_kind_that_is_read_is_audited(cluster, team):
    """A group is judged only in a namespace of its own scheduler, so each kind is tried with both that have queues."""
    stored = cluster.create(runtime(name=unique("runtime")))
    examples = {kind: each for kind, each in INTEGRATIONS.items() if not each.template and kind is not kinds.TRAIN_JOB}
    refused = set()
    for scheduler in ("volcano", "kai"):
        ns = team({keys.SCHEDULER: scheduler, keys.PRIORITY_CLASS: "gone", keys.QUEUE: "gone"})
        for integration in examples.values():
            cluster.create(example(integration, integration.name, ns))
        cluster.create(trainjob(stored["metadata"]["name"], name="trainjob", namespace=ns))
        refused |= {name.partition("/")[2] for name in effects(audit(cluster, "-n", ns))["refuse", "QueueNotFound"]}
    assert refused == {"trainjob", *(each.name for each in examples.values())}
    cluster.delete(stored)


def test_a_service_is_audited_as_the_pods_that_it_would_create(cluster, team):
    ns = team(annotations={keys.ALLOWED_QUEUES: team.queue})
    cluster.create(service(DEPLOYMENT, "zero", ns, template(), replicas=0))
    cluster.create(service(DEPLOYMENT, "running", ns, template(), replicas=2))
    cluster.create(service(DEPLOYMENT, "no-gpus", ns, template(ONE_CPU), replicas=0))
    cluster.create(service(STATEFUL_SET, "elsewhere", ns, template(schedulerName="other"), replicas=0))
    cluster.create(service(DAEMON_SET, "agent", ns, template(ONE_CPU, priorityClassName="gone")))
    eventually(lambda: len(cluster.list(kinds.POD, ns, labels="app=running")) == 2)
    done = audit(cluster, "-n", ns)
    assert effects(done) == {
        ("refuse", "OutsideTheQueues"): ["StatefulSet/elsewhere"],
        ("refuse", "PriorityClassNotFound"): ["DaemonSet/agent"],
        ("change", "QueueSet"): ["Deployment/running", "Deployment/zero"],
    }
    assert done.json["findings"][0]["objects"][0]["field"] == "spec.template.spec.schedulerName"


def test_children_and_finished_workloads_are_left_out(cluster, team):
    ns = team(annotations={keys.ALLOWED_QUEUES: team.queue})
    parent, cron = cluster.create(jobset(name="set", namespace=ns)), cluster.create(cron_job("cron", ns))
    cluster.create(child_job(parent, "workers"))
    cluster.create(owned_by(job(name="cron-1", namespace=ns, suspend=True), cron))
    cluster.create(owned_by(pod_group(namespace=ns), parent))
    cluster.patch_status(cluster.create(bare_pod(name="done", namespace=ns)), {"phase": "Succeeded"})
    stranger = cluster.create(manifest(kinds.CONFIG_MAP, "spark", ns))
    for name in ("executor-1", "executor-2"):
        cluster.create(owned_by(bare_pod(name=name, namespace=ns), stranger))
    eventually(lambda: cluster.list(kinds.POD, ns, labels="job-name=set-workers-0"))
    done = audit(cluster, "-n", ns)
    assert done.json["audited"] == 3
    assert effects(done) == {
        ("change", "QueueSet"): ["ConfigMap/spark"],
        ("change", "SchedulerSet"): ["CronJob/cron", "JobSet/set"],
    }


def test_a_pods_node_counts_only_if_its_author_named_it(cluster, team):
    ns = team(annotations={keys.ALLOWED_QUEUES: team.queue})
    cluster.create(bare_pod(template(nodeName="a"), name="pinned", namespace=ns))
    cluster.create(bare_pod(name="scheduled", namespace=ns))
    binding = {"apiVersion": "v1", "kind": "Binding", "metadata": {"name": "scheduled"}, "target": {"name": "a"}}
    cluster.request("POST", f"/api/v1/namespaces/{ns}/pods/scheduled/binding", json=binding)
    assert effects(audit(cluster, "-n", ns)) == {
        ("refuse", "NodeNameSet"): ["Pod/pinned"],
        ("change", "SchedulerSet"): ["Pod/scheduled"],
    }


def test_what_gangkeeper_has_already_done_is_no_change(admin):
    high, other = (admin.create(each)["metadata"]["name"] for each in (priority_class(unique("p")), queue(unique("q"))))
    ns = admin.namespace({keys.MODE: "enforce", keys.PRIORITY_CLASS: high})
    for each in (job(namespace=ns), job(1, tpu7x(), name="tpu", namespace=ns), jobset(namespace=ns)):
        admin.create(each)
    admin.create(bare_pod(namespace=ns))
    eventually(lambda: len(admin.list(kinds.VOLCANO_GROUP, ns)) == 4)
    done = audit(admin, "-n", ns)
    assert (done.status, done.json["audited"], effects(done)) == (0, 4, {})
    assert "Gangkeeper's values" not in done.skipped

    admin.patch(Ref(kinds.NAMESPACE, ns), {"metadata": {"labels": {keys.QUEUE: other}}})
    assert effects(audit(admin, "-n", ns)) == {
        ("change", "QueueSet"): ["Job/tpu", "Job/train", "JobSet/train", "Pod/solo"]
    }
    admin.delete(Ref(kinds.QUEUE, other))
    assert "exempt" in audit(admin, "-n", "gangkeeper-system").skipped["Namespace gangkeeper-system"]


def test_the_calls_do_not_grow_with_workloads_or_namespaces(cluster, team, tmp_path):
    def populate(jobs):
        ns = team()
        for index in range(jobs):
            pod = template(serviceAccountName=f"account-{index}")
            cluster.create(job(2, pod, name=f"job-{index}", namespace=ns, suspend=True))
        return ns

    def first_pages(done):
        return Counter(path for _, path, query in done.requests if "continue" not in (query or {}))

    first = populate(1)
    before = audit(cluster, "-A")
    second, exempt = populate(10), populate(1)
    (tmp_path / "values.yaml").write_text(yaml.safe_dump({"exemptNamespaces": [exempt]}))
    after = audit(cluster, "-A", "--values", tmp_path / "values.yaml")
    # The calls can become fewer, because the namespaces of earlier tests are still being deleted.
    assert first_pages(after) <= first_pages(before)
    assert len(audit(cluster, "-n", first).requests) == len(audit(cluster, "-n", second).requests)
    assert {each["namespace"] for each in after.json["findings"]} & {first, second, exempt} == {first, second}


def test_a_malformed_object_and_a_forbidden_kind_are_named_and_skipped(cluster, team):
    ns = team()
    cluster.create(job(namespace=ns, suspend=True))
    cluster.create(manifest(kinds.JOB_SET, "broken", ns, spec={"replicatedJobs": [{"name": "no-template"}]}))
    cluster.create(manifest(kinds.VOLCANO_JOB, "damaged", ns, spec={"tasks": [3]}))
    done = audit(cluster, "-n", ns)
    assert effects(done) == {("change", "SchedulerSet"): ["Job/train"]}
    assert "spec.replicatedJobs" in done.skipped[f"JobSet {ns}/broken"]
    assert "spec.tasks[0]" in done.skipped[f"Job {ns}/damaged"]

    researcher = kubeconfig_with(cluster, rule("batch", "jobs", "list"), namespace=ns)
    done = audit(cluster, "-n", ns, kubeconfig=researcher)
    assert effects(done) == {("change", "SchedulerSet"): ["Job/train"]}
    assert done.skipped[f"deployments.apps in namespace {ns}"] == "you may not read this."
    done = audit(cluster, "-A", kubeconfig=researcher)
    assert (done.status, done.out) == (2, "")
    assert "you may not list any kind of workload" in done.err


def test_an_empty_result_passes_only_if_everything_was_read(cluster, team, tmp_path):
    ns = team()
    (values := tmp_path / "values.yaml").write_text("{}")
    assert audit(cluster, "-n", ns).status == 0

    jobs_only = kubeconfig_with(cluster, rule("batch", "jobs", "list"), namespace=ns)
    done = audit(cluster, "-n", ns, "--values", values, kubeconfig=jobs_only)
    assert (done.status, done.json["findings"]) == (2, [])
    assert "the audit is incomplete" in done.err

    own_namespace = kubeconfig_with(cluster, rule("*", "*"), namespace=ns)  # It cannot look for the release.
    assert audit(cluster, "-n", ns, kubeconfig=own_namespace).status == 2
    assert audit(cluster, "-n", ns, "--values", values, kubeconfig=own_namespace).status == 0

    cluster.create(manifest(kinds.JOB_SET, "broken", ns, spec={"replicatedJobs": [{"name": "no-template"}]}))
    assert audit(cluster, "-n", ns).status == 2


def test_the_table_names_objects_with_the_same_message_together(cluster, team):
    ns = team()
    for name in ("a", "b"):
        cluster.create(service(DEPLOYMENT, name, ns, template(ONE_CPU, priorityClassName="gone"), replicas=0))
    lines = run("audit", cluster.control_plane.kubeconfig, "-n", ns).out.splitlines()
    assert lines[:3] == [f"Namespace {ns}", "  refuse: PriorityClassNotFound", "    Deployment/a, Deployment/b"]
    assert lines[3].startswith('      spec.template.spec.priorityClassName: priority class "gone" does not exist.')
    assert lines[-1] == "Of 2 objects, enforce would refuse 2, change 0 and warn about 0."


@pytest.mark.parametrize("name", ["missing", "../secrets", ""])
def test_a_namespace_that_does_not_exist_is_an_error(cluster, name):
    done = audit(cluster, "-n", name)
    assert (done.status, done.out) == (2, "")
    assert "namespace" in done.err

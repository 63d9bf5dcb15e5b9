"""Each problem is set up on one real cluster, found, and undone. The last tests break the release for good."""

import re
import time
from base64 import b64encode
from pathlib import Path

import pytest
import yaml

from tests.cluster import Cluster, eventually
from tests.commands import kubeconfig_with, rule, run
from tests.core import SETTINGS
from tests.doctor.site import Site
from tests.gangkeeper import installed
from tests.manifests import (
    GPU,
    GROUP_NAME,
    bare_pod,
    cluster_queue,
    job,
    local_queue,
    manifest,
    namespace,
    owned_by,
    pod_group,
    priority_class,
    queue,
    template,
    trainjob,
)
from webhook.cluster.failing_watches import build_annotation
from webhook.cluster.installation import SERVICE, WEBHOOK_KINDS
from webhook.doctor import CODES, examine, limits
from webhook.model import keys, kinds
from webhook.model.kinds import Ref
from webhook.model.objects import Objects
from webhook.model.tree import put
from webhook.pki.certificates import make_authority, make_leaf
from webhook.sandbox import crds
from webhook.sandbox.control_plane import ControlPlane
from webhook.sandbox.replica import Replica
from webhook.schedulers.programs import DEPLOYMENT
from webhook.workloads.kinds import leaderworkerset

NAMESPACE = "gangkeeper-system"
ENFORCE = {keys.MODE: "enforce"}
DAY = 86400
CAPACITY, HIERARCHY = {"name": "capacity"}, {"name": "capacity", "enableHierarchy": True}
GANG, PROPORTION = {"name": "gang"}, {"name": "proportion"}


def ours(kind, name="gangkeeper"):
    return Ref(kind, name, NAMESPACE if kind.namespaced else "")


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    """A cluster with Volcano's, Kueue's and Trainer's kinds, but not coscheduling's or JobSet's."""
    served = (*crds.VOLCANO, *crds.KUEUE, *crds.TRAINER, leaderworkerset.KIND)
    with ControlPlane(tmp_path_factory.mktemp("doctor"), crds=served) as plane, Cluster(plane) as cluster:
        for name in ("volcano-system", "kueue-system"):
            cluster.create(manifest(kinds.NAMESPACE, name))
        yield Site(plane, cluster)


@pytest.fixture(scope="module")
def site(empty):
    with installed(empty.plane, {"exemptNamespaces": ["infra"]}) as running:
        empty.replica = running.replica
        eventually(lambda: empty.cluster.find(ours(kinds.LEASE)))
        yield empty


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr(examine, "SECONDS_BETWEEN_LOOKS", 0)


def volcano_config(*plugins, actions="enqueue, allocate"):
    config = yaml.safe_dump({"actions": actions, "tiers": [{"plugins": list(plugins)}]})
    data = {"volcano-scheduler.conf": config}
    return manifest(kinds.CONFIG_MAP, "volcano-scheduler-configmap", "volcano-system", data=data)


def kueue_config(name="kueue-manager-config", **config):
    data = {"controller_manager_config.yaml": yaml.safe_dump({"kind": "Configuration", **config})}
    return manifest(kinds.CONFIG_MAP, name, "kueue-system", data=data)


def program(name, app, image="scheduler:1", *args, kind="Deployment"):
    pod = template({"name": "main", "image": image, "args": args}, labels={"app": app}, restartPolicy="Always")
    spec = {"selector": {"matchLabels": {"app": app}}, "template": pod}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name, "namespace": "default"}, "spec": spec}


def hived_config():
    data = {"hivedscheduler.yaml": "physicalCluster: {}\nvirtualClusters: {default: {}}"}
    return manifest(kinds.CONFIG_MAP, "hivedscheduler-config", "default", data=data)


def encoded(pem):
    return b64encode(pem).decode()


def test_the_codes_are_the_documented_ones():
    page = (Path(__file__).parents[2] / "docs/doctor.md").read_text()
    assert set(re.findall(r"^\| `([A-Z]\w+)` \|", page, re.MULTILINE)) == CODES


@pytest.mark.cluster
def test_before_the_install_it_says_so_and_checks_the_defaults(empty):
    assert [(each["code"], each["subject"]) for each in empty.problems()] == [
        ("NotInstalled", "the cluster"),
        ("QueueNotFound", "chart value defaults.queue"),
    ]
    assert empty.codes(values={"defaults": {"scheduler": "coscheduling"}}) == ["NotInstalled", "SchedulerNotInstalled"]


def test_a_healthy_cluster_has_no_problem_and_is_not_changed(site):
    assert site.problems() == []
    allowed = {keys.ALLOWED_QUEUES: "research", keys.ALLOWED_PRIORITY_CLASSES: "high, urgent"}
    state = (queue("research"), priority_class("high"), manifest(kinds.WORKLOAD_PRIORITY_CLASS, "urgent", value=1))
    with (
        site.having(volcano_config(GANG, CAPACITY), kueue_config(), *state),
        site.namespace(ENFORCE | {keys.PRIORITY_CLASS: "high", "admission.gatekeeper.sh/mode": "x"}, allowed),
        site.namespace({keys.MODE: "disabled", keys.QUEUE: "gone"}),
    ):
        done = site.doctor()
    assert done.json["problems"] == []
    assert list(done.skipped) == [f"Deployment {NAMESPACE}/gangkeeper", 'scheduler "volcano"']
    assert [query for method, _, query in done.requests if method != "GET"] == [{"dryRun": "All"}]


def test_the_table_has_the_code_the_message_and_the_fix(site):
    with site.namespace({"gangkeeper.io/mdoe": "enforce"}) as name:
        done = run("doctor", site.plane.kubeconfig)
    assert done.status == 1
    assert done.out.splitlines() == [
        f"UnknownKey: Namespace[{name}].metadata.labels[gangkeeper.io/mdoe]",
        "  This has no effect.",
        "  Fix: Did you mean gangkeeper.io/mode?",
        "",
        "Found 1 problem. Skipped 4 items.",
    ]
    assert "skipped: ConfigMap volcano-system/volcano-scheduler-configmap: it does not exist" in done.err


@pytest.mark.parametrize(
    ("labels", "annotations", "code", "words"),
    [
        ({"gangkeper.io/mode": "enforce"}, {}, "UnknownKey", "Did you mean gangkeeper.io/mode?"),
        ({}, {keys.QUEUE: "default"}, "MisplacedKey", "Make it a label"),
        ({keys.MODE: "enfroce"}, {}, "InvalidNamespaceLabel", '"enfroce" is not valid'),
        (ENFORCE | {keys.SCHEDULER: "coscheduling"}, {}, "SchedulerNotInstalled", "podgroups.scheduling.x-k8s.io"),
        ({keys.SCHEDULER: "hived"}, {}, "SchedulerNotInstalled", "hivedscheduler-config"),
        (ENFORCE | {keys.QUEUE: "defualt"}, {}, "QueueNotFound", 'Did you mean "default"?'),
        ({keys.MODE: "audit"}, {keys.ALLOWED_QUEUES: "default,gone"}, "QueueNotFound", keys.ALLOWED_QUEUES),
        (ENFORCE | {keys.SCHEDULER: "none"}, {keys.ALLOWED_QUEUES: "default"}, "QueueNotFound", "LocalQueue"),
        (ENFORCE | {keys.QUEUE: "other"}, {keys.ALLOWED_QUEUES: "default"}, "QueueNotAllowed", '"other"'),
        (ENFORCE | {keys.QUEUE: "default"}, {keys.QUEUE_NAME: "other"}, "TwoQueues", "Keep one"),
        (ENFORCE | {keys.PRIORITY_CLASS: "gone"}, {}, "PriorityClassNotFound", keys.PRIORITY_CLASS),
        (ENFORCE, {keys.ALLOWED_PRIORITY_CLASSES: "gone"}, "PriorityClassNotFound", keys.ALLOWED_PRIORITY_CLASSES),
    ],
)
def test_a_mistake_on_a_namespace_is_found(site, labels, annotations, code, words):
    with site.namespace(labels, annotations):
        [problem] = site.problems()
    assert problem["code"] == code
    assert words in " ".join(problem.values())


def test_a_default_that_cannot_be_used_is_found(site):
    only_low = {keys.ALLOWED_PRIORITY_CLASSES: "low"}
    with (
        site.having(queue("closed"), queue("root"), priority_class("low"), priority_class("high")) as (closed, *_),
        site.having(volcano_config(GANG, HIERARCHY)),
        site.namespace(ENFORCE | {keys.QUEUE: "closed"}),
        site.namespace(ENFORCE | {keys.QUEUE: "root", keys.PRIORITY_CLASS: "high"}, only_low),
    ):
        site.cluster.patch_status(closed, {"state": "Closed"})
        assert site.codes() == ["PriorityClassNotAllowed", "QueueClosed", "QueueNotALeaf"]


def test_the_releases_own_values_are_used_unless_a_file_replaces_them(site):
    with site.having(manifest(kinds.NAMESPACE, "infra", labels={keys.GANG: "sometimes"})):
        assert site.problems() == []
        assert site.codes(values={}) == ["InvalidNamespaceLabel"]
    with site.namespace(ENFORCE), site.namespace(ENFORCE):
        [problem] = site.problems(values={"defaults": {"priorityClass": "gone"}})
        assert problem["subject"] == "chart value defaults.priorityClass"
    with site.edited(ours(kinds.CONFIG_MAP), ("data", "values.yaml"), "defaults: {mode: 3}"):
        assert site.codes() == ["ValuesUnreadable"]
    assert site.problems(values={"defaults": {"mode": "enforce"}}) == []


@pytest.mark.parametrize(
    ("plugins", "queues", "hierarchical", "expected"),
    [
        ((GANG, PROPORTION), ("root",), "auto", []),
        ((GANG, PROPORTION), ("research",), "auto", ["VolcanoProportion"]),
        ((CAPACITY,), (), "auto", ["VolcanoGangPluginOff"]),
        ((GANG | {"enableJobReady": False}, CAPACITY), (), "auto", ["VolcanoGangPluginOff"]),
        ((GANG,), ("research",), "auto", ["VolcanoCapabilityIgnored"]),
        ((GANG, HIERARCHY), (), False, ["VolcanoHierarchyDiffers"]),
        ((GANG, CAPACITY), (), True, ["VolcanoHierarchyDiffers"]),
        ((GANG, HIERARCHY), (), True, []),
        (("not a plugin",), (), True, []),
    ],
)
def test_volcanos_settings_are_judged(site, plugins, queues, hierarchical, expected):
    with site.having(volcano_config(*plugins), *(queue(name, capability={GPU: 8}) for name in queues)):
        assert site.codes(values={"volcano": {"hierarchicalQueues": hierarchical}}) == expected


@pytest.mark.parametrize(
    ("actions", "plugins", "queue_spec", "expected"),
    [
        ("allocate, preempt", (), {}, ["VolcanoEvictsPartsOfGangs"]),
        ("allocate, reclaim", (), {"deserved": {GPU: 8}}, ["VolcanoEvictsPartsOfGangs"]),
        ("allocate, gangpreempt", (), {"deserved": {GPU: 8}}, ["VolcanoNeverReclaims"]),
        ("allocate, gangpreempt, gangreclaim", (), {"deserved": {GPU: 8}}, []),
        ("allocate", ({"name": "nodeorder"}, {"name": "binpack"}), {}, ["VolcanoSpreadsPods"]),
    ],
)
def test_settings_that_break_gangs_or_waste_nodes_are_named(site, actions, plugins, queue_spec, expected):
    with site.having(volcano_config(GANG, CAPACITY, *plugins, actions=actions), queue("team", **queue_spec)):
        assert site.codes() == expected


def test_limits_that_stop_no_job_are_named(site):
    team = put(queue("team"), ("metadata", "labels", keys.MAX_TIME_LIMIT), "2hours")
    clocked = job(namespace="default", annotations={keys.LIFETIME: "{"}, suspend=True)
    with (
        site.namespace(ENFORCE | {keys.MAX_TIME_LIMIT: "1h"}, {keys.MAX_RESOURCES: "gpus"}),
        site.having(team, clocked),
    ):
        problems = site.problems(values={"lifetime": {"suspendWorkloads": False}})
    assert sorted(problem["code"] for problem in problems) == [
        *["InvalidLimit"] * 2,
        "TimeLimitNotEnforced",
        "UnreadableClock",
    ]


def test_an_old_volcano_is_known_by_its_crd(site):
    crd = Ref(kinds.CRD, kinds.VOLCANO_GROUP.resource)

    def upgrades(*fields, values=None):
        spec = {"type": "object", "properties": {name: {"type": "string"} for name in fields}}
        schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
        site.cluster.patch(crd, [{"op": "replace", "path": "/spec/versions/0/schema", "value": schema}], "json")
        return [(each["code"], re.findall(r"1\.\d+", each["fix"])) for each in site.problems(values=values)]

    no_subgroups = {"kinds": {"leaderworkerset": False}}
    try:
        assert upgrades("minTaskMember", values=no_subgroups) == [("SchedulerTooOld", ["1.12"])]
        assert upgrades("minTaskMember", "networkTopology", values=no_subgroups) == []
        assert upgrades("minTaskMember", "networkTopology") == [("SchedulerTooOld", ["1.14"])]
        assert upgrades("minTaskMember", "networkTopology", "subGroupPolicy") == []
    finally:
        site.cluster.patch(crd, {"spec": crds.minimal_crd(kinds.VOLCANO_GROUP)["spec"]})


def test_an_old_coscheduling_and_a_damaged_hived_are_found(site):
    old = crds.minimal_crd(kinds.COSCHEDULING_GROUP._replace(group="scheduling.sigs.k8s.io"))
    old = put(old, ("metadata", "annotations", "api-approved.kubernetes.io"), "unapproved")
    with site.having(old), site.namespace(ENFORCE | {keys.SCHEDULER: "coscheduling"}):
        assert site.codes() == ["SchedulerNotInstalled", "SchedulerTooOld"]
    damaged = manifest(kinds.CONFIG_MAP, "hivedscheduler-config", "default", data={"hivedscheduler.yaml": "["})
    with site.having(damaged), site.namespace(ENFORCE | {keys.SCHEDULER: "hived"}):
        assert site.codes() == ["HivedConfigUnreadable"]


def test_with_no_gang_scheduler_an_allow_list_names_local_queues(site):
    def found():
        return [(each["code"], each["subject"], each["fix"]) for each in site.problems()]

    with site.namespace(ENFORCE | {keys.SCHEDULER: "none"}, {keys.ALLOWED_QUEUES: "team,taem"}) as name:
        site.cluster.create(manifest(kinds.LOCAL_QUEUE, "team", name, spec={"clusterQueue": "gpus"}))
        subject = f"Namespace[{name}].metadata.annotations[{keys.ALLOWED_QUEUES}]"
        assert found() == [
            ("QueueNotFound", subject, 'Did you mean "team"? Create it, or correct this name.'),
            ("QueueNotFound", f"LocalQueue {name}/team", "Create it, or correct this name."),
        ]
        site.cluster.patch(Ref(kinds.NAMESPACE, name), {"metadata": {"annotations": {keys.ALLOWED_QUEUES: "team"}}})
        with site.having(manifest(kinds.CLUSTER_QUEUE, "gpus", None, spec={})):
            assert found() == []


def test_with_neither_a_gang_scheduler_nor_kueue_an_allow_list_does_nothing():
    class WithoutKueue(Objects):
        def serves(self, kind):
            return False

    cache = WithoutKueue()
    cache.add(kinds.NAMESPACE, namespace(ENFORCE | {keys.SCHEDULER: "none"}, {keys.ALLOWED_QUEUES: "team"}))
    assert [finding.code for finding in limits.check(cache, SETTINGS)] == ["AllowedQueuesIgnored"]


def test_an_allow_list_of_queues_does_nothing_under_coscheduling(site):
    with site.namespace(ENFORCE | {keys.SCHEDULER: "coscheduling"}, {keys.ALLOWED_QUEUES: "research"}) as name:
        [problem] = site.problems_of("AllowedQueuesIgnored")
    assert problem["subject"] == f"Namespace[{name}].metadata.annotations[{keys.ALLOWED_QUEUES}]"


@pytest.mark.parametrize(
    ("scheduler", "hard", "is_problem"),
    [
        ("hived", {f"requests.{GPU}": "8"}, True),
        ("hived", {f"requests.{GPU}": "0", "pods": "8"}, False),
        ("volcano", {f"requests.{GPU}": "8"}, False),
    ],
)
def test_under_hived_a_quota_on_gpus_does_not_limit_their_sum(site, scheduler, hard, is_problem):
    with site.namespace(ENFORCE | {keys.SCHEDULER: scheduler}) as name:
        site.cluster.create(manifest(kinds.RESOURCE_QUOTA, "gpus", name, spec={"hard": hard}))
        subjects = [problem["subject"] for problem in site.problems_of("QuotaNotEnforced")]
    assert subjects == [f"ResourceQuota {name}/gpus"] * is_problem


def test_a_mirror_is_named_once_its_cluster_queue_has_gone_or_has_lost_the_label(site):
    label = ("metadata", "labels", keys.MIRROR)
    with site.having(put(queue("team"), label, "true"), put(cluster_queue("team"), label, "true")) as (_, source):
        assert site.problems() == []
        site.cluster.patch(source, {"metadata": {"labels": None}})
        assert ["no longer has the label" in problem["message"] for problem in site.problems()] == [True]
        site.cluster.delete(source)
        [problem] = site.problems()
    assert (problem["code"], problem["subject"]) == ("MirrorOrphaned", "Queue team")
    assert "does not exist" in problem["message"]


def test_a_scheduler_with_no_ready_pod_is_found(site):
    def messages():
        return [problem["message"].partition(",")[0] for problem in site.problems_of("SchedulerNotRunning")]

    others = program("volcano", "my-app"), program("volcano-admission", "volcano-admission")
    with site.having(program("release-scheduler", "volcano-scheduler"), *others) as (deployment, *_):
        assert messages() == ["none of its pods is ready"]
        [pod] = eventually(lambda: site.cluster.list(kinds.POD, "default", labels="app=volcano-scheduler"))
        site.cluster.patch_status(pod, {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]})
        eventually(lambda: messages() == [])
        site.cluster.patch(deployment, {"spec": {"replicas": 0}})
        eventually(lambda: messages() == ["it is scaled to zero"])


def test_each_of_hiveds_programs_must_run(site):
    names = ["hivedscheduler-ds-vc1", "hivedscheduler-hs"]
    programs = (program(name, name, kind="StatefulSet") for name in names)
    with site.having(hived_config(), *programs), site.namespace(ENFORCE | {keys.SCHEDULER: "hived"}):
        subjects = [problem["subject"] for problem in site.problems_of("SchedulerNotRunning")]
    assert subjects == [f"StatefulSet default/{name}" for name in names]


@pytest.mark.parametrize(
    ("tag", "has_argument", "has_gate", "fixes"),
    [
        ("v1.15.0", False, False, []),
        ("v1.14.4", False, False, ["predicate.DynamicResourceAllocationEnable"]),
        ("v1.14.4", True, False, []),
        ("v1.13.0", True, False, ["--feature-gates"]),
        ("v1.13.0", True, True, []),
        ("latest", False, False, []),
    ],
)
def test_an_old_volcano_must_be_told_to_allocate_claims(site, tag, has_argument, has_gate, fixes):
    predicates = {"name": "predicates", "arguments": {"predicate.DynamicResourceAllocationEnable": has_argument}}
    gates = ["--feature-gates=DynamicResourceAllocation=true"] * has_gate
    scheduler = program("volcano-scheduler", "volcano-scheduler", f"volcanosh/vc-scheduler:{tag}", *gates)
    with site.having(volcano_config(GANG, CAPACITY, predicates), scheduler):
        assert site.problems_of("VolcanoIgnoresClaims") == []
        with site.having(manifest(kinds.DEVICE_CLASS, "gpu", spec={})):
            done = site.doctor()
    given = " ".join(problem["fix"] for problem in done.json["problems"] if problem["code"] == "VolcanoIgnoresClaims")
    assert re.findall(r"predicate\.\w+|--feature-gates", given) == fixes
    assert ("Volcano's support for resource claims" in done.skipped) == (tag == "latest")


def test_kueue_must_not_suspend_jobs_that_have_no_queue(site):
    selector = {"matchLabels": {"kueue": "yes"}}
    config = kueue_config(manageJobsWithoutQueueName=True, managedJobsNamespaceSelector=selector)
    with site.having(config), site.namespace(ENFORCE) as other, site.namespace(ENFORCE | {"kueue": "yes"}) as name:
        [problem] = site.problems()
        assert problem["code"] == "KueueManagesUnlabelledJobs"
        assert (name in problem["message"], other in problem["message"]) == (True, False)
        with site.having(local_queue("default", namespace=name)):
            assert site.problems() == []


def test_kueue_and_gangkeeper_must_ignore_the_same_resources(site):
    def fixes(*prefixes):
        values = {"kueue": {"ignoredResourcePrefixes": list(prefixes)}}
        return [each["fix"] for each in site.problems("--kueue-config=kueue-system/own", values=values)]

    transformations = [{"input": "nvidia.com/mig-1g", "strategy": "Replace"}, {"input": "cpu"}]
    resources = {"excludeResourcePrefixes": ["rdma/"], "transformations": transformations}
    with site.having(kueue_config("own", resources=resources)):
        assert fixes("rdma/") == ["Name its ConfigMap in the chart value kueue.configMap."]
        assert site.problems(values={"kueue": {"configMap": "kueue-system/own"}}) == []
        assert fixes("rdma/", "nvidia.com/mig-1g") == []
        assert fixes("rdma/", "nvidia.com/mig-1g", "memory") == ['Remove "memory" from this value.']


def test_only_a_group_that_holds_capacity_with_no_pods_is_idle(site):
    def group(name, phase, amounts):
        return pod_group(name, namespace, minResources=amounts) | {"status": {"phase": phase}}

    with site.namespace({}) as namespace:
        owner = site.cluster.create(trainjob(namespace=namespace))
        groups = [group(name, "Inqueue", {GPU: "8"}) for name in ("by-hand", "busy", "ended")]
        groups += [group("waiting", "Pending", {GPU: "8"}), group("free", "Inqueue", {"pods": "2"})]
        groups += [put(group("new", "", {GPU: "8"}), ("metadata", "labels", keys.POD_GROUP), "v2.other")]
        groups += [owned_by(group("trainers", "Inqueue", {GPU: "16"}), owner)]
        pods = [bare_pod(name=name, namespace=namespace, annotations={GROUP_NAME: name}) for name in ("busy", "ended")]
        with site.having(*groups, *pods):
            site.cluster.patch_status(pods[1], {"phase": "Failed"})
            problems = {each["subject"].partition("/")[2]: each for each in site.problems()}
    assert {name: each["code"] for name, each in problems.items()} == dict.fromkeys(
        ("by-hand", "ended", "trainers"), "IdlePodGroup"
    )
    assert f'16 {GPU} in queue "default"' in problems["trainers"]["message"]
    assert 'TrainJob "train"' in problems["trainers"]["fix"]


def test_a_group_whose_pods_arrive_a_moment_later_is_not_idle(site, monkeypatch):
    async def a_moment(seconds):
        site.cluster.create(bare_pod(namespace=namespace, annotations={GROUP_NAME: "own"}))

    monkeypatch.setattr(examine, "sleep", a_moment)
    with site.namespace({}) as namespace, site.having(pod_group(namespace=namespace, minResources={GPU: "8"})):
        assert site.problems() == []
        assert site.cluster.list(kinds.POD, namespace)


def test_what_may_not_be_read_is_named_and_skipped(site):
    everything_else = rule("admissionregistration.k8s.io,coordination.k8s.io,scheduling.volcano.sh", "*")
    reader = kubeconfig_with(site.cluster, rule("", "namespaces configmaps services"), everything_else)
    done = site.doctor(kubeconfig=reader)
    assert done.json["problems"] == []
    assert done.skipped[f"Secret {NAMESPACE}/gangkeeper-tls"] == "you may not read this."
    assert "forbidden" in done.skipped["the webhook"]
    assert "the serving certificate" not in done.skipped

    no_values = kubeconfig_with(site.cluster, rule("", "namespaces"), everything_else)
    site.cluster.patch_status(Ref(kinds.QUEUE, "default"), {"state": "Closed"})
    with_values, without = site.codes(), site.codes(kubeconfig=no_values)
    site.cluster.patch_status(Ref(kinds.QUEUE, "default"), {"state": "Open"})
    assert (with_values, without) == (["QueueClosed"], [])  # The release may have another default queue.

    done = site.doctor(kubeconfig=kubeconfig_with(site.cluster))
    assert done.json["problems"] == []
    assert {"the release", "namespaces"} <= done.skipped.keys()


def test_bad_input_ends_with_a_message(site, tmp_path):
    (tmp_path / "values.yaml").write_text("defaults: {mode: sometimes}")
    stranger = site.plane.write_kubeconfig(tmp_path / "kubeconfig", "not-a-token")
    for kubeconfig, flag, words in [
        (stranger, "-ojson", "Log in again"),
        (site.plane.kubeconfig, "--context=missing", "missing"),
        (site.plane.kubeconfig, f"--values={tmp_path}/values.yaml", "defaults.mode"),
        (site.plane.kubeconfig, "--kueue-config=no-namespace", "NAMESPACE/NAME"),
    ]:
        done = run("doctor", kubeconfig, flag)
        assert (done.status, done.out) == (2, "")
        assert words in done.err


def test_a_webhook_configuration_that_selects_nothing_is_found(site):
    path, nothing = ("webhooks", 0, "objectSelector"), {"matchLabels": {"no": "job"}}
    with site.namespace(ENFORCE) as name, site.edited(ours(WEBHOOK_KINDS[0]), path, nothing):
        with site.edited(ours(WEBHOOK_KINDS[1]), path, nothing):
            eventually(lambda: site.codes() == ["WebhookNotCalled"])
        eventually(lambda: "NotStamped" in site.cluster.refusal_of(bare_pod(namespace=name)))
        assert site.codes() == ["WebhookNotCalled"]


def test_a_second_release_is_found(site):
    second = site.cluster.get(ours(WEBHOOK_KINDS[1]))
    hook = put(second["webhooks"][0], ("clientConfig", "service", "namespace"), "other") | {"rules": []}
    with site.having(second | {"metadata": {"name": "b", "labels": second["metadata"]["labels"]}, "webhooks": [hook]}):
        assert site.codes() == ["SeveralReleases"]


def test_a_ca_bundle_that_does_not_match_is_found_with_or_without_the_secret(site):
    site.replica.stop()  # It would write the right one back.
    rules = (rule("", "namespaces configmaps"), rule("admissionregistration.k8s.io", "*"), rule("batch", "jobs", "*"))
    other = encoded(make_authority(time.time(), 100 * DAY).certificate_pem)
    with site.edited(ours(WEBHOOK_KINDS[1]), ("webhooks", 1, "clientConfig", "caBundle"), other):
        assert "CaBundleMismatch" in site.codes()

    served = make_leaf(make_authority(time.time(), 100 * DAY), [f"gangkeeper.{NAMESPACE}.svc"], time.time(), 2 * DAY)
    (folder := site.plane.state / "provided").mkdir()
    (folder / "tls.crt").write_bytes(served.certificate_pem)
    (folder / "tls.key").write_bytes(served.key_pem)
    reader = kubeconfig_with(site.cluster, *rules, rule("coordination.k8s.io", "leases"))
    with Replica(site.replica.release, flags=[f"--cert-dir={folder}", "--shutdown-delay=0"]) as replica:
        eventually(lambda: site.codes(kubeconfig=reader) == ["CaBundleMismatch", "CertificateExpiring"])
        replica.stop()


def test_with_no_replica_there_is_no_leader_and_no_answer(site):
    assert site.codes() == ["NoLeader", "WebhookUnreachable"]
    site.cluster.patch(ours(kinds.LEASE), {"spec": {"holderIdentity": "a", "renewTime": "2020-01-01T00:00:00.000000Z"}})
    with site.namespace(ENFORCE):
        messages = {each["code"]: each["message"] for each in site.problems()}
    assert "not been renewed since 2020-01-01T00:00:00Z" in messages["NoLeader"]
    assert "connection refused" in messages["WebhookUnreachable"]


def test_failing_watches_are_read_from_the_lease_of_a_live_leader(site):
    def problems(renewed):
        spec = {"holderIdentity": "a", "renewTime": f"{renewed}-01-01T00:00:00.000000Z"}
        annotations = build_annotation(["jobs.batch", "pods"])
        site.cluster.patch(ours(kinds.LEASE), {"metadata": {"annotations": annotations}, "spec": spec})
        return site.problems_of("WatchFailing")

    assert 'cannot watch "jobs.batch" and "pods"' in problems(2999)[0]["message"]
    assert problems(2020) == []


def test_certificates_near_their_end_are_found(site):
    authority = make_authority(time.time(), 3 * DAY)
    leaf = make_leaf(authority, ["a"], time.time(), DAY)
    bundle = ("webhooks", 0, "clientConfig", "caBundle"), encoded(authority.certificate_pem)
    with (
        site.edited(ours(kinds.SECRET, "gangkeeper-tls"), ("data", "tls.crt"), encoded(leaf.certificate_pem)),
        site.edited(ours(WEBHOOK_KINDS[0]), *bundle),
    ):
        subjects = [each["subject"] for each in site.problems() if each["code"] == "CertificateExpiring"]
        assert subjects == ["MutatingWebhookConfiguration gangkeeper", "the serving certificate"]
        short_lived = yaml.safe_dump({"tls": {"selfManaged": {"leafLifetimeSeconds": DAY}}})
        with site.edited(ours(kinds.CONFIG_MAP), ("data", "values.yaml"), short_lived):
            assert "CertificateExpiring" not in site.codes()


def test_the_release_is_still_found_after_the_emergency_switch(site):
    for kind in WEBHOOK_KINDS:
        site.cluster.delete(ours(kind))
    assert [each["code"] for each in site.problems()] == [*["WebhookConfigurationMissing"] * 2, "NoLeader"]


def test_replicas_that_are_not_ready_are_found(site):
    def messages():
        return [each["message"] for each in site.problems() if each["code"] == "ReplicasNotReady"]

    site.cluster.patch(ours(SERVICE), {"spec": {"type": "ClusterIP", "externalName": None}})
    assert messages() == ["it has 0 ready replicas of 2."]
    for pod in eventually(lambda: (pods := site.cluster.list(kinds.POD, NAMESPACE))[1:] and pods):
        site.cluster.patch_status(pod, {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]})
    eventually(lambda: messages() == [])
    site.cluster.patch(ours(DEPLOYMENT), {"spec": {"replicas": 0}})
    assert messages() == ["it is scaled to zero."]

"""Problems in the schedulers' and Kueue's settings, programs, queues and PodGroups."""

import re

import pytest

from tests.cluster import eventually
from tests.doctor.site import (
    CAPACITY,
    ENFORCE,
    GANG,
    HIERARCHY,
    PROPORTION,
    kueue_config,
    volcano_config,
)
from tests.manifests import (
    GPU,
    GROUP_NAME,
    bare_pod,
    cluster_queue,
    local_queue,
    manifest,
    owned_by,
    pod_group,
    queue,
    template,
    trainjob,
)
from webhook.doctor import examine
from webhook.model import keys, kinds
from webhook.model.kinds import Ref
from webhook.model.tree import put
from webhook.sandbox import crds


def program(name, app, image="scheduler:1", *args, kind="Deployment"):
    pod = template({"name": "main", "image": image, "args": args}, labels={"app": app}, restartPolicy="Always")
    spec = {"selector": {"matchLabels": {"app": app}}, "template": pod}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name, "namespace": "default"}, "spec": spec}


def hived_config():
    data = {"hivedscheduler.yaml": "physicalCluster: {}\nvirtualClusters: {default: {}}"}
    return manifest(kinds.CONFIG_MAP, "hivedscheduler-config", "default", data=data)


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


def test_an_old_volcano_is_known_by_its_crd(site):
    crd = Ref(kinds.CRD, kinds.VOLCANO_GROUP.resource)

    def upgrades(*fields, values=None):
        spec = {"type": "object", "properties": {name: {"type": "string"} for name in fields}}
        schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
        site.cluster.patch(crd, [{"op": "replace", "path": "/spec/versions/0/schema", "value": schema}], "json")
        return [(problem["code"], re.findall(r"1\.\d+", problem["fix"])) for problem in site.problems(values=values)]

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
        return [problem["fix"] for problem in site.problems("--kueue-config=kueue-system/own", values=values)]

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
            problems = {problem["subject"].partition("/")[2]: problem for problem in site.problems()}
    assert {name: problem["code"] for name, problem in problems.items()} == dict.fromkeys(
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

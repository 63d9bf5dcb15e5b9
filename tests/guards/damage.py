"""An example of every kind of object that Gangkeeper reads, and seeded ways to damage one."""

import json

from tests import manifests as make
from tests.conformance.examples import EVERY_KIND, example
from tests.kai import kai_queue, kai_topology
from tests.manifests import GPU, TPU, TPU7X, container, manifest, role, template
from webhook.gangs.claimed_devices import CLAIM, CLAIM_TEMPLATE
from webhook.model import keys, kinds
from webhook.model.tree import dig

_AMOUNTS = {"cpu": "4", GPU: "8"}
_CONDITIONS = [{"type": "Active", "status": "True", "reason": "Ready", "message": "ready"}]
_WRONG = [None, True, -1, 0, 2**31 - 1, 2**63 - 1, 1.5, "", "x", "1-x", "²", "a/..%"]
_WRONG += [[], [None], [{}], [[]], {}, {"": {}}]
_VOLUME = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
_DEVICES = {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": "gpu", "count": 2}}]}}
_RECORD = ("metadata", "annotations", keys.DECISION)
_SPLIT = ["main", "main-2"]
_CHANGES = [
    [["spec", "containers", "main", "resources", "limits", GPU], "1", None],
    [["spec", "containers", "main", "env", "A"], {"name": "A", "value": 1}, None],
    [["spec", "containers", "absent", "env", "A"], {"name": "B"}, None],
    [["spec", "schedulerName"], "other", {"a": 1}],
    [["spec", "priority"], 2**40, None],
    [["metadata", "labels", "a"], None, [1]],
]


def nested(levels):
    value = []
    for _ in range(levels):
        value = [value]
    return value


def rich_pod(limits):
    """A pod template that has most of the fields that any check reads."""
    main = container(
        limits,
        limits,
        args=["train"],
        env=[{"name": "A", "valueFrom": {"resourceFieldRef": {"containerName": "main", "resource": "limits.cpu"}}}],
        ports=[{"containerPort": 8471, "name": "tpu"}],
        volumeMounts=[{"name": "data", "mountPath": "/data"}],
        securityContext={"capabilities": {"drop": ["ALL"]}},
        livenessProbe={"exec": {"command": ["true"]}},
    )
    terms = [{"matchExpressions": [{"key": "pool", "operator": "In", "values": ["a"]}]}]
    return template(
        main,
        labels={"team": "ml"},
        initContainers=[container(name="logs", restartPolicy="Always")],
        nodeSelector=TPU7X,
        affinity={"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}},
        resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": "gpu"}],
        tolerations=[{"key": GPU, "operator": "Exists"}],
        volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
    )


def workloads_in(namespace):
    """Each kind in the table with GPUs and with TPUs, and then the fields that those examples lack."""
    pods = [rich_pod(_AMOUNTS), rich_pod({"cpu": "4", TPU: "4"})]
    examples = [example(each, "train", namespace, pod) for each in EVERY_KIND for pod in pods]
    stages = role("a", pod=pods[0]), role("b", pod=pods[1], after={"a": "Ready"})
    jobs = {"replicatedJobs": [{"name": "node", "template": {"spec": {"template": pods[0]}}}]}
    patches = {
        "runtimePatches": [{"trainingRuntimeSpec": {"template": {"spec": jobs}}}],
        "podTemplateOverrides": [{"targetJobs": [{"name": "node"}], **pods[1]}],
    }
    trainjob = make.trainjob(namespace=namespace, numNodes=2, resourcesPerNode={"limits": _AMOUNTS})
    return [
        *examples,
        make.jobset(*stages, namespace=namespace, labels={"kueue.x-k8s.io/queue-name": "team"}),
        trainjob | {"spec": trainjob["spec"] | patches},
        make.group_pod(2, pods[0], namespace=namespace),
    ]


def state_in(namespace):
    limits = {"capability": _AMOUNTS, "guarantee": {"resource": _AMOUNTS}, "parent": "root"}
    runtime = make.runtime(make.trainer_role(rich_pod(_AMOUNTS)), policy={"mpi": {}}, podGroupPolicy={"volcano": {}})
    node_status = {"allocatable": _AMOUNTS | {"pods": "9"}, "capacity": _AMOUNTS}
    return [
        make.queue("research", **limits),
        make.priority_class("low"),
        make.limit_range(namespace, max=_AMOUNTS),
        make.resource_quota({"limits.cpu": "64", "pods": "64"}, namespace),
        make.local_queue(namespace=namespace) | {"status": {"conditions": _CONDITIONS}},
        make.cluster_queue(labels={keys.MIRROR: "true"}, cohortName="all") | {"status": {"conditions": _CONDITIONS}},
        make.cohort("all", parentName="top", resourceGroups=make.gpu_quota(8, lendingLimit=4)),
        make.hived_config(),
        kai_queue(parent="default-queue", gpu={"limit": 8}),
        kai_topology("cluster", {"nodeLabel": "rack", "alias": "row"}),
        manifest(kinds.SERVICE_ACCOUNT, "trainer", namespace),
        manifest(kinds.VOLUME_CLAIM, "data", namespace, spec=_VOLUME),
        manifest(CLAIM, "gpu", namespace, spec=_DEVICES),
        manifest(CLAIM_TEMPLATE, "gpu", namespace, spec={"spec": _DEVICES}),
        runtime,
        manifest(kinds.RUNTIME, "runtime", namespace, spec=runtime["spec"]),
        manifest(kinds.FLAVOR, "gpus", spec={"nodeLabels": TPU7X, "tolerations": [{"operator": "Exists"}]}),
        manifest(kinds.RUNTIME_CLASS, "sandboxed", handler="runsc", overhead={"podFixed": {"cpu": "1"}}),
        manifest(kinds.ELASTIC_QUOTA, "quota", namespace, spec={"min": _AMOUNTS, "max": _AMOUNTS}),
        manifest(kinds.NODE, "node", labels=TPU7X, spec={"taints": [{"key": GPU, "effect": "NoSchedule"}]})
        | {"status": node_status},
    ]


def damaged(obj, random):
    """Return the object with one or two parts of a wrong type, missing or very deep, or with a forged record."""
    for _ in range(random.randint(1, 2)):
        obj = with_forged_record(obj, random) if random.random() < 0.25 else _with_one_fault(obj, random)
    return obj


def with_forged_record(obj, random):
    name = f"{obj['kind']}/{obj['metadata']['name']}"
    try:
        record = {"version": 1, "workload": name, "scheduler": "volcano"} | json.loads(dig(obj, *_RECORD))
    except (TypeError, ValueError, RecursionError):
        record = {"version": 1, "workload": name, "scheduler": "volcano"}
    forged = {"group": "forged", "split": _SPLIT, "changes": random.sample(_CHANGES, 2)}
    record["roles"] = dict.fromkeys(("main", "workers", "worker", "head", "a", "b"), forged)
    text = json.dumps(_with_one_fault(record, random) if random.random() < 0.7 else record)
    text = random.choice([text] * 8 + [text[:-1], "[" * 1010 + "]" * 1010])
    metadata = obj["metadata"]
    maps = metadata.get("labels"), metadata.get("annotations")
    labels, annotations = (each if isinstance(each, dict) else {} for each in maps)
    forgery = {"labels": labels | {keys.ADMITTED: "true"}, "annotations": annotations | {keys.DECISION: text}}
    return obj | {"metadata": metadata | forgery}


def _with_one_fault(obj, random):
    identity = {("apiVersion",), ("kind",), ("metadata",), ("metadata", "name"), ("metadata", "namespace")}
    path = random.choice([each for each in _paths(obj) if each not in identity] or [("spec",)])
    return _replaced(obj, path, random.choice([*_WRONG, *_WRONG[:1] * 4, nested(90), nested(300)]))


def _paths(node, path=()):
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    for step, child in children if len(path) < 20 else ():
        yield (*path, step)
        yield from _paths(child, (*path, step))


def _replaced(node, path, value):
    """Unlike `put`, this can store a null, and it keeps a parent that becomes empty."""
    if not path:
        return value
    copy = node.copy()
    copy[path[0]] = _replaced(dig(node, path[0]), path[1:], value)
    return copy

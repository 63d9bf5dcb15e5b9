"""The workloads that cost the most to review. Each function makes one at a given share of the input limits."""

import zlib
from base64 import b64encode
from collections.abc import Callable
from typing import NamedTuple

import orjson

from tests import manifests as make
from tests.manifests import GPU, container, job, jobset, role, template
from webhook.kueue import QUEUE_LABEL
from webhook.model import keys, kinds
from webhook.model.limits import MOST_CONTAINERS, MOST_CONTAINERS_IN_A_POD, MOST_ROLES, MOST_VALUES
from webhook.model.placement import REQUIRED
from webhook.model.tree import Json, put
from webhook.schedulers import hived

# Each trial replaces this text with one that it has not sent before, so that no cache can answer for it.
FRESH = "fresh-000000"

_DEVICES = {f"example.com/device-{index}": "1" for index in range(31)} | {GPU: "1"}
_IN_ORDER = {"startupPolicyOrder": "InOrder"}
_HIVED = (make.namespace({keys.SCHEDULER: "hived"}), make.hived_config())


class Case(NamedTuple):
    workload: Json
    state: tuple[Json, ...] = ()  # The cluster's objects, beside an enforcing namespace and an open queue.
    too_large: bool = False  # Whether it is beyond a limit on purpose, at its full size.


CASES: dict[str, Callable[[float], Case]] = {}


def _case(name: str) -> Callable[[Callable[[float], Case]], Callable[[float], Case]]:
    return lambda build: CASES.setdefault(name, build)


def _upto(most: int, share: float) -> range:
    return range(round(most * share))


def _name(index: int) -> str:
    return f"{index}-{'stage-of-a-long-pipeline-' * 2}"[:50]


def _roles(share: float, pod: Json | None = None) -> list[Json]:
    return [role(_name(index), pod=pod) for index in _upto(MOST_ROLES, share)]


def _stages(share: float) -> Json:
    """Every stage runs beside all earlier ones, and asks for as many resources as it may."""
    return jobset(*_roles(share, template(container(_DEVICES))), startupPolicy=_IN_ORDER)


def _containers(count: int, limits: Json | None = None, requests: Json | None = None) -> list[Json]:
    return [container(limits, requests, f"c{index}") for index in range(count)]


@_case("misspelt dependsOn")
def _misspelt(share: float) -> Case:
    def after(index: int) -> Json:
        return {f"{_name(index - back)[:-1]}x": "Ready" for back in range(50)}

    return Case(jobset(*(role(_name(index), after=after(index)) for index in _upto(MOST_ROLES, share))))


@_case("dense dependsOn")
def _dense(share: float) -> Case:
    """`share` counts the dependencies. A tenth of the roles would have only a twentieth of them."""
    reach = 50

    def after(index: int) -> Json:
        return {_name(other): "Ready" for other in range(max(0, index - reach), index)}

    roles = reach // 2 + len(_upto(MOST_ROLES - reach // 2, share))  # The first roles have half as many, on average.
    return Case(jobset(*(role(_name(index), after=after(index)) for index in range(roles))))


@_case("InOrder")
def _in_order(share: float) -> Case:
    return Case(_stages(share), (make.queue(capability=_DEVICES),))


@_case("HiveD, many stages")
def _hived_stages(share: float) -> Case:
    pods = (template(*_containers(4), container({GPU: 1 + index % 16})) for index in _upto(MOST_ROLES, share))
    return Case(jobset(*(role(_name(i), pod=pod) for i, pod in enumerate(pods)), startupPolicy=_IN_ORDER), _HIVED)


@_case("HiveD, one gang")
def _hived_gang(share: float) -> Case:
    pods = (template(*_containers(4), container({GPU: 1 + index % 8})) for index in _upto(MOST_ROLES, share))
    return Case(jobset(*(role(_name(i), pod=pod) for i, pod in enumerate(pods))), (_HIVED[0], make.hived_config(9999)))


@_case("HiveD, many containers")
def _hived_containers(share: float) -> Case:
    env = [{"name": f"V{index}"} for index in range(350)]
    containers = _containers(len(_upto(MOST_CONTAINERS_IN_A_POD, share)), {GPU: 1}, {GPU: 1})
    return Case(job(1, template(*(each | {"env": env} for each in containers))), (_HIVED[0], _any_config()))


def _any_config() -> Json:
    """With a configuration that cannot be read, HiveD's sizes go unchecked, and so the job is edited."""
    return make.hived_config() | {"data": {}}


@_case("HiveD, specs of its own")
def _hived_specs(share: float) -> Case:
    def pod(index: int) -> Json:
        spec = f"virtualCluster: default\nleafCellNumber: 1\nn: {index}\n" + "".join(f"k{n}: v\n" for n in range(60))
        return template(annotations={hived.SPEC: spec})

    return Case(jobset(*(role(_name(index), pod=pod(index)) for index in _upto(MOST_ROLES, share))), _HIVED)


@_case("a queue tree 1,000 deep")
def _queue_tree(share: float) -> Case:
    levels = _upto(1000, share)
    limits = {"capability": _DEVICES, "guarantee": {"resource": _DEVICES}}
    queues = [make.queue(f"q{level}", parent=f"q{level - 1}" if level else "root", **limits) for level in levels]
    return Case(put(_stages(share), ("metadata", "labels", keys.QUEUE), f"q{levels[-1]}"), tuple(queues))


@_case("Cohorts 300 deep, each with 32 quotas")
def _cohorts(share: float) -> Case:
    quotas = [{"name": name, "nominalQuota": 0} for name in _DEVICES]
    groups = [{"coveredResources": list(_DEVICES), "flavors": [{"name": "gpus", "resources": quotas}]}]
    cohorts = [make.cohort(f"c{i}", parentName=f"c{i + 1}", resourceGroups=groups) for i in _upto(300, share)]
    state = (make.local_queue(), make.cluster_queue(quota=groups, cohortName="c0"), *cohorts)
    return Case(put(_stages(share), ("metadata", "labels", QUEUE_LABEL), "team"), state)


@_case("50 other queues to suggest")
def _other_queues(share: float) -> Case:
    queues = [make.queue(f"q{index}", parent="small") for index in _upto(50, share)]
    state = (make.queue("small", capability=_DEVICES), make.queue(capability=_DEVICES), *queues)
    return Case(_stages(share), state)


@_case("50 other LocalQueues to suggest")
def _other_local_queues(share: float) -> Case:
    quotas = [{"name": name, "nominalQuota": "1M"} for name in _DEVICES]
    flavors = [{"name": f"f{index}", "resources": quotas} for index in range(16)]
    taints = [{"key": "reserved", "effect": "NoSchedule"}]
    state = (
        *(make.local_queue(f"q{index}") for index in _upto(50, share)),
        *(make.manifest(kinds.FLAVOR, each["name"], spec={"nodeTaints": taints}) for each in flavors),
        make.cluster_queue(quota=[{"coveredResources": list(_DEVICES), "flavors": flavors}]),
    )
    return Case(put(_stages(share), ("metadata", "labels", QUEUE_LABEL), "q0"), state)


@_case("missing volumes and claims")
def _missing_objects(share: float) -> Case:
    def pod(index: int) -> Json:
        names = [f"{FRESH}-{index}-{number}" for number in range(24)]
        volumes = [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in names]
        return template(volumes=volumes, resourceClaims=[{"name": n, "resourceClaimTemplateName": n} for n in names])

    claims = (make.manifest(kinds.VOLUME_CLAIM, _name(index)) for index in _upto(1000, share))
    roles = (role(f"r{index}", pod=pod(index)) for index in _upto(MOST_ROLES, share))
    return Case(jobset(*roles, startupPolicy=_IN_ORDER), (*claims, make.resource_quota({"pods": 1})))


@_case("100 ResourceQuotas and LimitRanges")
def _quotas(share: float) -> Case:
    hard = {f"requests.{name}": 1 for name in _DEVICES} | {"limits.cpu": 1, "limits.memory": 1, "cpu": 1, "pods": 1}
    each = (make.resource_quota(hard), make.limit_range(max=dict.fromkeys(_DEVICES, 0)))
    state = [put(obj, ("metadata", "name"), f"n{index}") for index in _upto(100, share) for obj in each]
    return Case(_stages(share), tuple(state))


@_case("Volcano Job under 100 LimitRanges")
def _volcano_job(share: float) -> Case:
    pod = template(*_containers(5))
    tasks = [{"name": f"t{index}", "replicas": 1, "template": pod} for index in _upto(MOST_ROLES, share)]
    state = [put(make.limit_range(max=_DEVICES), ("metadata", "name"), f"n{index}") for index in _upto(100, share)]
    return Case(make.volcano_job(tasks=tasks), tuple(state))


@_case("PodGroup with many resources")
def _pod_group(share: float) -> Case:
    return Case(make.pod_group(minResources={f"example.com/r{i}": f"{i}" for i in _upto(99_000, share)}), (), True)


@_case("unknown labels")
def _unknown_labels(share: float) -> Case:
    return Case(job(labels={f"{keys.PREFIX}q{index}": "" for index in _upto(99_000, share)}))


@_case("missing classes")
def _missing_classes(share: float) -> Case:
    pods = (template(priorityClassName=f"{_name(i)}x", runtimeClassName=_name(i)) for i in _upto(MOST_ROLES, share))
    classes = tuple(make.priority_class(_name(index)) for index in _upto(1000, share))
    return Case(jobset(*(role(_name(index), pod=pod) for index, pod in enumerate(pods))), classes)


@_case("many containers")
def _many_containers(share: float) -> Case:
    limits = dict(list(_DEVICES.items())[:29])
    return Case(jobset(*_roles(share, template(*_containers(MOST_CONTAINERS // MOST_ROLES, limits)))))


@_case("a mistake in every resource")
def _mistakes(share: float) -> Case:
    def pod(index: int) -> Json:
        return template(*_containers(MOST_CONTAINERS // MOST_ROLES, {f"a/{n}": f"{index}.{n}1" for n in range(31)}))

    return Case(jobset(*(role(f"r{index}", pod=pod(index)) for index in _upto(MOST_ROLES, share))))


@_case("many fields to validate")
def _fields(share: float) -> Case:
    def pod(index: int) -> Json:
        names = [f"v{index}-{number}" for number in range(11)]
        mounts = [{"name": name, "mountPath": f"/{name}"} for name in names]
        env = [{"name": name, "valueFrom": {"secretKeyRef": {"name": name, "key": name}}} for name in names]
        volumes = [{"name": name, "configMap": {"name": name}} for name in names]
        return template(container(volumeMounts=mounts, env=env), volumes=volumes)

    restricted = make.namespace({"pod-security.kubernetes.io/enforce": "restricted"})
    return Case(jobset(*(role(f"r{i}", pod=pod(i)) for i in _upto(MOST_ROLES, share))), (restricted,))


@_case("node selectors on 1,000 nodes")
def _node_selectors(share: float) -> Case:
    def pod(index: int) -> Json:
        terms = [
            {"matchExpressions": [{"key": "rack", "operator": "Gt", "values": [f"{index + n}"]}]} for n in range(20)
        ]
        affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}
        return template(container(_DEVICES), affinity=affinity)

    status = {"allocatable": _DEVICES | {"pods": "110"}}
    nodes = [make.manifest(kinds.NODE, f"n{i}", labels={"rack": f"{i}"}, status=status) for i in _upto(1000, share)]
    roles = (role(_name(index), pod=pod(index)) for index in _upto(MOST_ROLES, share))
    return Case(jobset(*roles, startupPolicy=_IN_ORDER), tuple(nodes))


@_case("TrainJob patches")
def _patches(share: float) -> Case:
    roles = [make.trainer_role(name=f"r{index}") for index in _upto(MOST_ROLES, share)]
    patch = {"trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": [{"name": r["name"]} for r in roles]}}}}
    trainjob = make.trainjob(env=[{"name": f"V{index}"} for index in range(90)])
    return Case(put(trainjob, ("spec", "runtimePatches"), [patch] * 8), (make.runtime(*roles),))


@_case("TrainJob overrides")
def _overrides(share: float) -> Case:
    roles = [make.trainer_role(name=f"r{index}") for index in _upto(MOST_ROLES, share)]
    containers = [{"name": "node", "env": [{"name": f"V{index}"} for index in range(60)]}]
    targets = {"targetJobs": [{"name": each["name"]} for each in roles]}
    trainjob = put(make.trainjob(), ("spec", "podSpecOverrides"), [targets | {"containers": containers}] * 32)
    overrides = [targets | {"spec": {"containers": containers}}] * 32
    return Case(put(trainjob, ("spec", "podTemplateOverrides"), overrides), (make.runtime(*roles),), True)


@_case("TrainJob patches on a long list")
def _patched_list(share: float) -> Case:
    pod = template(container(env=[{"name": f"V{index}"} for index in _upto(49_000, share)]))
    override = {"targetJobs": [{"name": "node"}], "containers": [{"name": "node", "env": [{"name": "V0"}]}]}
    trainjob = put(make.trainjob(), ("spec", "podSpecOverrides"), [override] * 32)
    return Case(trainjob, (make.runtime(make.trainer_role(pod)),), True)


@_case("TPU script")
def _tpu_script(share: float) -> Case:
    script = [FRESH, "a=b " * len(_upto(180_000, share)), "echo " * len(_upto(140_000, share))]
    return Case(job(1, make.tpu7x(args=script)))


@_case("TPU env")
def _tpu_env(share: float) -> Case:
    source = {"resourceFieldRef": {"containerName": "main"}}
    return Case(job(1, make.tpu7x(env=[{"name": f"V{i}", "valueFrom": source} for i in _upto(9_900, share)])))


@_case("TPU roles")
def _tpu_roles(share: float) -> Case:
    return Case(jobset(*_roles(share, make.tpu7x(env=[{"name": f"V{index}"} for index in range(80)]))))


def _forged(obj: Json, changes: dict[str, list[Json]]) -> Json:
    roles = orjson.dumps({name: {"changes": each} for name, each in changes.items()})
    record = {"version": 1, "workload": "Job/train", "scheduler": "volcano", "user": FRESH}
    text = orjson.dumps(record | {"compressedRoles": b64encode(zlib.compress(roles)).decode()}).decode()
    return put(put(obj, ("metadata", "annotations", keys.DECISION), text), ("metadata", "labels", keys.ADMITTED), "1")


@_case("forged record, one role")
def _forged_role(share: float) -> Case:
    env = [{"name": f"V{index}"} for index in _upto(45_000, share)]
    changes = [[["spec", "containers", "main", "env", each["name"]], None, each] for each in env[-10:]]
    changes += [[["spec", "containers", f"c{i}", "env", "V"], None, None] for i in _upto(25_000, share)]
    return Case(_forged(job(1, template(container(env=env))), {"main": changes}))


@_case("forged record, many roles")
def _forged_roles(share: float) -> Case:
    labels = {f"l{index}": "" for index in range(100)}
    roles = _roles(share, template(labels=labels))
    changes = [[["metadata", "labels", key], None, ""] for key in labels]
    return Case(_forged(jobset(*roles), {each["name"]: changes for each in roles}))


@_case("a body of 1,000,000 values")
def _many_values(share: float) -> Case:
    return Case(put(job(), ("spec", "extra"), [{}] * len(_upto(MOST_VALUES // 2 - 1000, share))), too_large=True)


@_case("managedFields that are not valid Unicode")
def _managed_fields(share: float) -> Case:
    """The API server passes these on as raw text, so they can hold any bytes."""
    written = {f"f:{index:x}": {} for index in _upto(240_000, share)} | {"f:odd": orjson.Fragment(b'"\xff"')}
    pod = make.bare_pod(template(priorityClassName="missing"))
    return Case(put(pod, ("metadata", "managedFields"), [{"fieldsV1": written}]))

"""Seeded jobs that are free of mistakes but particular about their nodes. Each has a pool of nodes to itself."""

from dataclasses import dataclass
from random import Random

from tests.e2e.manifests import GPU, KUEUE_QUEUE, job, jobset, manifest, pod_spec, role, spread_over
from webhook.model import keys, kinds

POOL = "example.com/pool"
DISK = "example.com/disk"
ZONE = "topology.kubernetes.io/zone"
HOST = "kubernetes.io/hostname"
NODES = [{ZONE: zone, DISK: disk} for zone in "ab" for disk in ("ssd", "hdd")]  # Those of one pool.
PRIORITIES = {"generated-low": -10, "generated-high": 1000}
PLAIN_QUEUE, TOPOLOGY_QUEUE = "plain", "topology"  # LocalQueues.
PREPARE = "prepare"  # A role that must finish before the others start.
FORMS = ("Job", "Job", "Pods", "together", "together", "Ready", "Complete", "InOrder")
FORMS += ("sweep", "elastic", "elastic and spread", "follower")
_ELASTIC = ("elastic", "elastic and spread")


@dataclass(frozen=True)
class GeneratedJob:
    name: str
    objects: list
    pods: int  # How many must run together for it to count as started.
    traits: frozenset  # What is particular about it.
    preparing: int  # How many pods must run together, and finish, before that.
    needs: str  # A role that must be among those pods, if others could make up their number.


def generated_job(seed, namespace, pool):
    random, name = Random(f"job/{seed}"), f"job-{seed}"
    form = random.choice(FORMS)
    queue = random.choice([None, None, None, PLAIN_QUEUE, TOPOLOGY_QUEUE]) if form != "Pods" else None
    labels = {KUEUE_QUEUE: queue} if queue else {}
    traits = {form, f"Kueue {queue}" if queue else "no Kueue"}

    def template(role_name):
        app = f"{name}-{role_name}"
        spec = pod_spec(
            {GPU: random.choice([1, 2, 4, 8]), "cpu": random.choice([1, 16, 64])}, nodeSelector={POOL: pool}
        )
        for constrain in random.sample(_CONSTRAINTS, random.choice([0, 1, 1, 2])):
            constrain(spec, random, app)
            traits.add(constrain.__name__.strip("_"))
        annotations = {"kueue.x-k8s.io/podset-preferred-topology": ZONE} if queue == TOPOLOGY_QUEUE else {}
        return {"metadata": {"labels": {"app": app}, "annotations": annotations}, "spec": spec}

    preparing, needs = 0, ""
    if form == "Job":
        pods = random.randint(2, 4)
        objects = [job(namespace, name, pods, labels=labels, template=template("main"))]
    elif form == "sweep":  # It can have more pods than its pool holds, and each is of use alone.
        pods, at_once = 1, random.randint(3, 7)
        objects = [job(namespace, name, at_once, labels=labels, template=template("main"), completions=20)]
    elif form in _ELASTIC:
        fewest, pod = random.randint(2, 3), template("workers")
        if form == "elastic and spread":
            _spread(pod["spec"], random, f"{name}-workers")
        workers = role("workers", fewest + random.randint(1, 3), template=pod)
        workers["template"]["metadata"] = {"annotations": {keys.MIN_MEMBER: str(fewest)}}
        driver = template("driver")
        driver["spec"]["containers"][0]["resources"] = {"limits": {"cpu": 1}}
        pods, needs = fewest + 1, "driver"
        objects = [jobset(namespace, name, role("driver", 1, template=driver), workers, labels=labels)]
    elif form == "follower":
        clients, follower = random.randint(1, 3), template("clients")
        _pod_affinity(follower["spec"], random, f"{name}-server")
        roles = role("clients", clients, template=follower), role("server", 1, template=template("server"))
        pods, objects = clients + 1, [jobset(namespace, name, *roles, labels=labels)]
    elif form == "Pods":
        pods = random.randint(2, 3)
        objects = [_group_member(namespace, name, index, pods, template(index)) for index in range(pods)]
    else:
        first = PREPARE if form == "Complete" else "driver"
        drivers, workers = random.randint(1, 2), random.randint(1, 3)
        after = {first: form} if form in ("Ready", "Complete") else None
        roles = [
            role(first, drivers, template=template(first)),
            role("workers", workers, template=template("workers"), after=after),
        ]
        policy = {"startupPolicy": {"startupPolicyOrder": form}} if form == "InOrder" else {}
        preparing = drivers if first == PREPARE else 0
        pods = workers + drivers - preparing
        objects = [jobset(namespace, name, *roles, labels=labels, **policy)]
    return GeneratedJob(name, objects, pods, frozenset(traits), preparing, needs)


def _group_member(namespace, group, index, size, template):
    labels = template["metadata"]["labels"] | {keys.GROUP: group}
    metadata = {"labels": labels, "annotations": {keys.MIN_MEMBER: str(size)}}
    return manifest(kinds.POD, f"{group}-{index}", namespace, **metadata, spec=template["spec"])


def _selector(spec, random, app):
    spec["nodeSelector"][DISK] = random.choice(["ssd", "hdd"])


def _node_affinity(spec, random, app):
    term = {"matchExpressions": [{"key": ZONE, "operator": random.choice(["In", "NotIn"]), "values": ["a"]}]}
    _require(spec, "nodeAffinity", {"nodeSelectorTerms": [term]})


def _pod_affinity(spec, random, app):
    _require(spec, "podAffinity", [{"topologyKey": ZONE, "labelSelector": {"matchLabels": {"app": app}}}])


def _pod_anti_affinity(spec, random, app):
    _require(spec, "podAntiAffinity", [{"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": app}}}])


def _spread(spec, random, app):
    spec["topologySpreadConstraints"] = [spread_over(random.choice([ZONE, HOST]), app)]


def _host_port(spec, random, app):
    port = random.choice([29500, 29501])
    spec["containers"][0]["ports"] = [{"containerPort": port, "hostPort": port}]


def _priority(spec, random, app):
    spec["priorityClassName"] = random.choice(list(PRIORITIES))


def _require(spec, kind, rule):
    spec.setdefault("affinity", {})[kind] = {"requiredDuringSchedulingIgnoredDuringExecution": rule}


_CONSTRAINTS = (_selector, _node_affinity, _pod_affinity, _pod_anti_affinity, _spread, _host_port, _priority)

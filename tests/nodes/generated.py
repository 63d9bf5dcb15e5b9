"""Seeded small clusters and jobs, and an exhaustive search that says whether a job fits."""

from itertools import combinations_with_replacement
from random import Random
from typing import NamedTuple

from tests.manifests import GPU, container, node, role, template
from webhook.model.placement import REQUIRED, blocking_taints, selects, untolerated
from webhook.model.quantity import ONE, parse_all
from webhook.model.tree import dig, labels_of

_TAINTS = [
    {"key": "dedicated", "value": "training", "effect": "NoSchedule"},
    {"key": "dedicated", "value": "serving", "effect": "NoSchedule"},
    {"key": "reserved", "effect": "NoExecute"},
    {"key": "slow", "effect": "PreferNoSchedule"},
]
_TOLERATIONS = [
    {"key": "dedicated", "value": "training"},
    {"key": "dedicated", "operator": "Exists", "effect": "NoSchedule"},
    {"key": "reserved", "operator": "Exists", "effect": "NoSchedule"},
    {"key": "reserved", "operator": "Exists"},
    {"operator": "Exists"},
]
_EXPRESSIONS = [
    {"key": "pool", "operator": "In", "values": ["east", "north"]},
    {"key": "pool", "operator": "NotIn", "values": ["west"]},
    {"key": "generation", "operator": "Exists"},
    {"key": "generation", "operator": "DoesNotExist"},
    {"key": "generation", "operator": "NotIn", "values": ["9"]},
    {"key": "generation", "operator": "Gt", "values": ["8"]},
    {"key": "generation", "operator": "Lt", "values": ["10"]},
]


class Case(NamedTuple):
    """The job selects only its own nodes, so many cases can share one cluster."""

    name: str
    nodes: list
    roles: list


def case(seed):
    random, name = Random(seed), f"case-{seed}"
    nodes = [_node(random, name, number) for number in range(random.randint(3, 4))]
    return Case(name, nodes, [_role(random, name, number) for number in range(random.choice([1, 1, 2, 2, 3]))])


def _node(random, name, number):
    labels = {"case": name, "pool": random.choice(["east", "east", "west"])}
    labels |= random.choice([{}, {"generation": "8"}, {"generation": "9"}, {"generation": "10"}])
    room = {"cpu": random.choice(["7500m", "16", "32"]), "memory": random.choice(["31000Mi", "64Gi", "128Gi"])}
    room["pods"] = random.choice(["2", "110", "110", "110"])
    taints = random.sample(_TAINTS, 1) if random.random() < 0.25 else []
    return node(f"{name}-{number}", random.choice([None, 4, 8, 8, 8]), labels, taints, **room)


def _role(random, name, number):
    def sometimes(share):
        return random.random() < share

    gpus = random.choice([0, 0, 1, 2, 3, 3, 4, 5, 8])
    requests = {"cpu": random.choice(["500m", "2", "4", "8"]), "memory": random.choice(["1Gi", "16Gi", "31Gi"])}
    main, labels = container({GPU: str(gpus)} if gpus else None, requests), {"app": f"{name}-{number}"}
    spec = {"nodeSelector": {"case": name}, "tolerations": random.sample(_TOLERATIONS, random.randint(0, 2))}
    if sometimes(0.2):
        spec["nodeSelector"]["pool"] = random.choice(["east", "east", "west", "esat"])
    if sometimes(0.25):
        terms = [{"matchExpressions": random.sample(_EXPRESSIONS, random.randint(1, 2))} for _ in range(2)]
        spec["affinity"] = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms[: random.randint(1, 2)]}}}
    if sometimes(0.15):
        main["ports"], spec["hostNetwork"] = [{"containerPort": 29500 + number}], sometimes(0.7)
    elif sometimes(0.1):
        term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": labels}}
        spec.setdefault("affinity", {})["podAntiAffinity"] = {REQUIRED: [term]}
    return role(f"role-{number}", random.choice([1, 2, 2, 3, 4]), template(main, labels=labels, **spec))


def fits(nodes, roles, taken=None):
    """Tries every way to place the first role's pods, and then the rest. It shares no arithmetic with the check."""
    if not roles:
        return True
    job = roles[0]["template"]["spec"]
    spec = job["template"]["spec"]
    resources = spec["containers"][0]["resources"]
    requests = parse_all(resources.get("limits", {}) | resources["requests"]) | {"pods": ONE}
    alone = spec.get("hostNetwork") or dig(spec, "affinity", "podAntiAffinity")
    allowed = [
        number
        for number, each in enumerate(nodes)
        if selects(spec, labels_of(each))
        and not untolerated(blocking_taints(each["spec"]["taints"]), spec["tolerations"])
    ]
    for chosen in combinations_with_replacement(allowed, job["parallelism"]):
        now = dict(taken or {})
        for number in chosen:
            now |= {(number, name): now.get((number, name), 0) + amount for name, amount in requests.items()}
        within = all(used <= _allocatable(nodes[number], name) for (number, name), used in now.items())
        if within and not (alone and len(set(chosen)) < len(chosen)) and fits(nodes, roles[1:], now):
            return True
    return False


def _allocatable(node, resource):
    return parse_all(node["status"]["allocatable"]).get(resource, 0)

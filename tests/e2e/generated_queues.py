"""Seeded queue trees. The queue that a family submits to has the family's name, and parents come first."""

from random import Random

from tests.e2e.generated_workloads import MEASURES
from tests.e2e.manifests import manifest, resource_group
from webhook.model import keys, kinds

FLAVORS = ("first", "second")
_PLENTY = 10_000
_SMALLEST = 130  # Of small requests: room for any family's smallest member.


def volcano_queues(family):
    """A line of up to three queues, any of which may be the tightest. A sibling may have a guaranteed share."""
    random, measure = Random(f"{family.seed}/queues"), family.measure
    depth = random.randint(1, 3)
    names = [*(f"{family.name}-above-{level}" for level in range(1, depth)), family.name]
    guaranteed = measure.draw(random, 5, 40) if depth > 1 and random.random() < 0.3 else 0
    share = (
        {"deserved": measure.of(guaranteed), "guarantee": {"resource": measure.of(guaranteed)}} if guaranteed else {}
    )
    limits = sorted((measure.draw(random, _SMALLEST + 40, 400) for _ in names), reverse=True)
    always_limited = random.choice(names)
    queues = []
    for name, parent, limit in zip(names, ["root", *names], limits, strict=False):
        capability = measure.of(limit) if name == always_limited or random.random() < 0.4 else {}
        if random.random() < 0.3:
            capability = {"cpu": "0", "memory": "0"} | capability  # Which mean no limit.
        spec = {"parent": parent, "capability": capability, **({} if name == family.name else share)}
        queues.append(manifest(kinds.QUEUE, name, spec=spec))
    if guaranteed:
        queues.append(manifest(kinds.QUEUE, f"{family.name}-sibling", spec={"parent": names[-2], **share}))
    return queues


def kueue_queues(family):
    """A ClusterQueue under up to two Cohorts, with neighbours at each level and limits on borrowing and lending."""
    random, measure = Random(f"{family.seed}/queues"), family.measure
    flavors = FLAVORS[: random.choice([1, 1, 2])]
    cohorts = [f"{family.name}-above-{level}" for level in range(random.choice([0, 1, 1, 2, 2]))]

    def quotas(has_parent, least=0):
        def quota():
            nominal = measure.draw(random, least, least + 100)
            fields = {"nominalQuota": nominal}
            if has_parent and random.random() < 0.4:
                fields["borrowingLimit"] = measure.draw(random, 0, 100)
            if has_parent and random.random() < 0.4:
                fields["lendingLimit"] = random.randint(0, nominal)
            return {field: f"{units}{measure.unit}" for field, units in fields.items()}

        plenty = {name: amount for each in MEASURES for name, amount in each.of(_PLENTY * each.scale).items()}
        return {"resourceGroups": [resource_group({each: plenty | {measure.resource: quota()} for each in flavors})]}

    def cluster_queue(name, cohort, least=0, labels=None):
        spec = {"namespaceSelector": {}, **quotas(bool(cohort), least), **({"cohortName": cohort} if cohort else {})}
        return manifest(kinds.CLUSTER_QUEUE, name, labels=labels, spec=spec)

    objects = []
    for name, parent in zip(cohorts, [None, *cohorts], strict=False):
        spec = ({"parentName": parent} if parent else {}) | (quotas(bool(parent)) if random.random() < 0.5 else {})
        objects += [manifest(kinds.COHORT, name, spec=spec)] if spec else []  # A cohort need not be an object.
        objects += [cluster_queue(f"{name}-neighbour-{each}", name) for each in range(random.randint(0, 2))]
    # Under a LimitRange Kueue may count less than Volcano does, and the boundary would be the mirror's.
    labels = {keys.MIRROR: "true"} if random.random() < 0.5 and not family.limit_range else None
    return [*objects, cluster_queue(family.name, cohorts[-1] if cohorts else None, _SMALLEST, labels)]

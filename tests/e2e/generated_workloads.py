"""Seeded workloads with one free size: what the main container of one role asks for of one resource."""

from dataclasses import dataclass
from random import Random

from tests.e2e.manifests import GPU, container, job, jobset, manifest, role, trainjob
from webhook.model import keys, kinds

PREPARE = "prepare"  # A role that must finish before the others start.
OVERHEAD_CLASS = "with-overhead"
OVERHEAD = {"cpu": "130m", "memory": "90Mi"}
DEFAULT_REQUESTS = {"cpu": "170m", "memory": "110Mi"}
_TRAINER = {"labels": {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}}


@dataclass(frozen=True)
class Measure:
    resource: str
    unit: str
    scale: int  # The units in a small request.

    def draw(self, random, least, most):
        return random.randint(least * self.scale, most * self.scale)

    def of(self, units):
        return {self.resource: f"{units}{self.unit}"}


MEASURES = (Measure(GPU, "", 1), Measure("cpu", "m", 100), Measure("memory", "Mi", 100))


@dataclass(frozen=True)
class Generated:
    objects: list  # The workload, last, after whatever it refers to.
    pods: int  # How many run together once it has started.


@dataclass(frozen=True)
class WorkloadTree:
    """Workloads that differ only in size."""

    seed: str
    name: str
    measure: Measure
    limit_range: bool  # Whether their namespace has DEFAULT_REQUESTS.

    def member(self, namespace, size, labels=None, pod_annotations=None, **pod_fields):
        random = Random(f"{self.seed}/workload")
        form = random.choice(["Job", "TrainJob", "together", "Ready", "Complete", "InOrder"])
        pods = random.randint(1, 4)

        def pod(units):
            return self._pod(random, units) | pod_fields

        def annotated(template):
            template["spec"]["template"]["metadata"] = {"annotations": pod_annotations or {}}
            return template

        if form == "Job":
            workload = job(namespace, self.name, pods, pod(size), completions=pods + random.randint(0, 2))
            workload["metadata"]["labels"] = {keys.GANG: "always", **(labels or {})}  # Waves are no gang by default.
            return Generated([annotated(workload)], pods)
        if form == "TrainJob":
            node = role("node", 1, self._pod(random, 1, pod_level=False) | pod_fields)
            annotated(node["template"])["metadata"] = _TRAINER
            spec = {"mlPolicy": {"numNodes": 1, "torch": {}}, "template": {"spec": {"replicatedJobs": [node]}}}
            workload = trainjob(namespace, self.name, self.name, pods, {}, labels=labels)
            workload["spec"]["runtimeRef"]["kind"] = kinds.RUNTIME.name
            workload["spec"]["trainer"]["resourcesPerNode"] = dict.fromkeys(
                ("requests", "limits"), self.measure.of(size)
            )
            return Generated([manifest(kinds.RUNTIME, self.name, namespace, spec=spec), workload], pods)

        first, others, replicas = (
            PREPARE if form == "Complete" else "driver",
            random.randint(1, 2),
            random.randint(1, 2),
        )
        after = {first: form} if form in ("Ready", "Complete") else None
        roles = [role(first, others, pod(self.measure.draw(random, 1, 8)))]
        roles += [role("workers", pods, pod(size), replicas=replicas, after=after)]
        for each in roles:
            annotated(each["template"])
        policy = {"startupPolicy": {"startupPolicyOrder": form}} if form == "InOrder" else {}
        workload = jobset(namespace, self.name, *roles, labels=labels, **policy)
        return Generated([workload], pods * replicas + (0 if first == PREPARE else others))

    def _pod(self, random, units, pod_level=True):
        """Draws the same numbers whatever the size."""
        measure, divisible = self.measure, self.measure.resource != GPU

        def asking(name, amount, styles=("limits", "requests", "both")):
            style = random.choice(styles)
            if not divisible or style == "limits":
                return container(name, limits=measure.of(amount))
            limits = {"limits": measure.of(2 * amount)} if style == "both" else {}
            return container(name, requests=measure.of(amount), **limits)

        # To Kueue a default request beats a limit, so there a size that was only a limit would never be too much.
        main = asking("node", units, ("requests", "both")) if self.limit_range else asking("node", units)
        spec = {"restartPolicy": "Never", "containers": [main], "initContainers": []}
        if random.random() < 0.3:
            spec["containers"].append(asking("second", measure.draw(random, 1, 2)))
        if random.random() < 0.3:
            spec["containers"].append(container("silent"))
        if random.random() < 0.3:
            spec["initContainers"].append(asking("sidecar", measure.draw(random, 1, 2)) | {"restartPolicy": "Always"})
        if random.random() < 0.3:
            spec["initContainers"].append(asking("download", measure.draw(random, 1, 8)))
        if random.random() < 0.25:
            spec["runtimeClassName"] = OVERHEAD_CLASS
        if random.random() < 0.15 and divisible and pod_level and not self.limit_range:
            spec |= {"containers": [container("node")], "initContainers": []}
            spec["resources"] = {random.choice(["requests", "limits"]): measure.of(units)}
        return spec


def family(seed, name):
    random = Random(seed)
    return WorkloadTree(seed, name, random.choice(MEASURES), limit_range=random.random() < 0.3)

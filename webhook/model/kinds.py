"""The Kubernetes kinds that Gangkeeper reads or writes, and references to their objects."""

from typing import NamedTuple

from webhook.model.tree import Json


class Kind(NamedTuple):
    group: str
    versions: tuple[str, ...]  # The ones we can read, best first.
    name: str
    plural: str
    namespaced: bool = True

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.versions[0]}".removeprefix("/")

    @property
    def is_custom(self) -> bool:
        return "." in self.group and not self.group.endswith(".k8s.io")


class Ref(NamedTuple):
    """One object. With no name, every object of the kind in the namespace, or in the cluster."""

    kind: Kind
    name: str = ""
    namespace: str = ""

    @classmethod
    def to(cls, kind: Kind, obj: Json) -> "Ref":
        metadata = obj["metadata"]
        return cls(kind, metadata["name"], (metadata.get("namespace") or "") if kind.namespaced else "")

    def __str__(self) -> str:
        path = "/".join(filter(None, (self.namespace, self.name)))
        return f"{self.kind.name} {path}" if self.name else f"{self.kind.plural} {path}".rstrip()


_V1 = ("v1",)
_KUEUE = ("kueue.x-k8s.io", ("v1beta2", "v1beta1"))
_TRAINER = ("trainer.kubeflow.org", ("v1alpha1",))
_VOLCANO = ("scheduling.volcano.sh", ("v1beta1",))
_PLUGINS = ("scheduling.x-k8s.io", ("v1alpha1",))
_ADMISSION = ("admissionregistration.k8s.io", _V1)

POD = Kind("", _V1, "Pod", "pods")
JOB = Kind("batch", _V1, "Job", "jobs")
JOB_SET = Kind("jobset.x-k8s.io", ("v1alpha2",), "JobSet", "jobsets")
TRAIN_JOB = Kind(*_TRAINER, "TrainJob", "trainjobs")
RUNTIME = Kind(*_TRAINER, "TrainingRuntime", "trainingruntimes")
CLUSTER_RUNTIME = Kind(*_TRAINER, "ClusterTrainingRuntime", "clustertrainingruntimes", namespaced=False)

NAMESPACE = Kind("", _V1, "Namespace", "namespaces", namespaced=False)
CONFIG_MAP = Kind("", _V1, "ConfigMap", "configmaps")
LIMIT_RANGE = Kind("", _V1, "LimitRange", "limitranges")
RESOURCE_QUOTA = Kind("", _V1, "ResourceQuota", "resourcequotas")
PRIORITY_CLASS = Kind("scheduling.k8s.io", _V1, "PriorityClass", "priorityclasses", namespaced=False)
RUNTIME_CLASS = Kind("node.k8s.io", _V1, "RuntimeClass", "runtimeclasses", namespaced=False)

QUEUE = Kind(*_VOLCANO, "Queue", "queues", namespaced=False)
VOLCANO_GROUP = Kind(*_VOLCANO, "PodGroup", "podgroups")
VOLCANO_JOB = Kind("batch.volcano.sh", ("v1alpha1",), "Job", "jobs")
COSCHEDULING_GROUP = Kind(*_PLUGINS, "PodGroup", "podgroups")
ELASTIC_QUOTA = Kind(*_PLUGINS, "ElasticQuota", "elasticquotas")

LOCAL_QUEUE = Kind(*_KUEUE, "LocalQueue", "localqueues")
CLUSTER_QUEUE = Kind(*_KUEUE, "ClusterQueue", "clusterqueues", namespaced=False)
COHORT = Kind(*_KUEUE, "Cohort", "cohorts", namespaced=False)
FLAVOR = Kind(*_KUEUE, "ResourceFlavor", "resourceflavors", namespaced=False)
WORKLOAD_PRIORITY_CLASS = Kind(*_KUEUE, "WorkloadPriorityClass", "workloadpriorityclasses", namespaced=False)
KUEUE_WORKLOAD = Kind(*_KUEUE, "Workload", "workloads")

NODE = Kind("", _V1, "Node", "nodes", namespaced=False)
EVENT = Kind("", _V1, "Event", "events")
SECRET = Kind("", _V1, "Secret", "secrets")
LEASE = Kind("coordination.k8s.io", _V1, "Lease", "leases")
CRD = Kind("apiextensions.k8s.io", _V1, "CustomResourceDefinition", "customresourcedefinitions", namespaced=False)
MUTATING_WEBHOOKS = Kind(*_ADMISSION, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", False)
VALIDATING_WEBHOOKS = Kind(*_ADMISSION, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", False)

_BY_NAME = {(kind.group, kind.name): kind for kind in list(globals().values()) if isinstance(kind, Kind)}


def kind_of(obj: Json) -> Kind | None:
    """The kind of an object, or of the one that an owner reference names, if it is one of the above."""
    return _BY_NAME.get((str(obj.get("apiVersion")).rpartition("/")[0], str(obj.get("kind"))))

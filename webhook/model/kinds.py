"""Kubernetes kinds, and references to their objects.

The kinds below are shared by several modules. A kind that belongs to one module is registered in that module.
"""

from typing import NamedTuple

from webhook.model.tree import Json


class Kind(NamedTuple):
    group: str
    versions: tuple[str, ...]  # The versions that Gangkeeper can read, with the preferred one first.
    name: str
    plural: str
    namespaced: bool = True
    parent_fields: tuple[str, ...] = ()  # For a kind that forms a tree, the fields of `spec` that can name the parent.
    root: str = ""  # The parent of every object that names none.

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.versions[0]}".removeprefix("/")

    @property
    def resource(self) -> str:
        return f"{self.plural}.{self.group}".removesuffix(".")

    @property
    def is_custom(self) -> bool:
        return "." in self.group and not self.group.endswith(".k8s.io")


class Ref(NamedTuple):
    """A reference to one object. With no name, it stands for all objects of the kind in the namespace or cluster."""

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


_REGISTERED: dict[tuple[str, str], Kind] = {}


def register(kind: Kind) -> Kind:
    """Make a kind known to `kind_of`."""
    _REGISTERED[kind.group, kind.name] = kind
    return kind


def kind_of(obj: Json) -> Kind | None:
    """Return the registered kind of an object, or of the object that an owner reference names."""
    return _REGISTERED.get((str(obj.get("apiVersion")).rpartition("/")[0], str(obj.get("kind"))))


_V1 = ("v1",)
_KUEUE = ("kueue.x-k8s.io", ("v1beta2", "v1beta1"))
_TRAINER = ("trainer.kubeflow.org", ("v1alpha1",))
_VOLCANO = ("scheduling.volcano.sh", ("v1beta1",))
_PLUGINS = ("scheduling.x-k8s.io", ("v1alpha1",))
_ADMISSION = ("admissionregistration.k8s.io", _V1)

POD = register(Kind("", _V1, "Pod", "pods"))
JOB = register(Kind("batch", _V1, "Job", "jobs"))
JOB_SET = register(Kind("jobset.x-k8s.io", ("v1alpha2",), "JobSet", "jobsets"))
TRAIN_JOB = register(Kind(*_TRAINER, "TrainJob", "trainjobs"))
RUNTIME = register(Kind(*_TRAINER, "TrainingRuntime", "trainingruntimes"))
CLUSTER_RUNTIME = register(Kind(*_TRAINER, "ClusterTrainingRuntime", "clustertrainingruntimes", namespaced=False))

NAMESPACE = register(Kind("", _V1, "Namespace", "namespaces", namespaced=False))
CONFIG_MAP = register(Kind("", _V1, "ConfigMap", "configmaps"))
LIMIT_RANGE = register(Kind("", _V1, "LimitRange", "limitranges"))
RESOURCE_QUOTA = register(Kind("", _V1, "ResourceQuota", "resourcequotas"))
SERVICE_ACCOUNT = register(Kind("", _V1, "ServiceAccount", "serviceaccounts"))
VOLUME_CLAIM = register(Kind("", _V1, "PersistentVolumeClaim", "persistentvolumeclaims"))
PRIORITY_CLASS = register(Kind("scheduling.k8s.io", _V1, "PriorityClass", "priorityclasses", namespaced=False))
RUNTIME_CLASS = register(Kind("node.k8s.io", _V1, "RuntimeClass", "runtimeclasses", namespaced=False))

QUEUE = register(Kind(*_VOLCANO, "Queue", "queues", False, ("parent",), "root"))
VOLCANO_GROUP = register(Kind(*_VOLCANO, "PodGroup", "podgroups"))
VOLCANO_JOB = register(Kind("batch.volcano.sh", ("v1alpha1",), "Job", "jobs"))
VOLCANO_COMMAND = Kind("bus.volcano.sh", ("v1alpha1",), "Command", "commands")
COSCHEDULING_GROUP = register(Kind(*_PLUGINS, "PodGroup", "podgroups"))
ELASTIC_QUOTA = register(Kind(*_PLUGINS, "ElasticQuota", "elasticquotas"))

LOCAL_QUEUE = register(Kind(*_KUEUE, "LocalQueue", "localqueues"))
CLUSTER_QUEUE = register(Kind(*_KUEUE, "ClusterQueue", "clusterqueues", False, ("cohortName", "cohort")))
# Up to Kueue 0.12, a Cohort is v1alpha1 and names its parent in `parent`.
COHORT = register(Kind(_KUEUE[0], (*_KUEUE[1], "v1alpha1"), "Cohort", "cohorts", False, ("parentName", "parent")))
FLAVOR = register(Kind(*_KUEUE, "ResourceFlavor", "resourceflavors", namespaced=False))
WORKLOAD_PRIORITY_CLASS = register(Kind(*_KUEUE, "WorkloadPriorityClass", "workloadpriorityclasses", namespaced=False))
KUEUE_WORKLOAD = register(Kind(*_KUEUE, "Workload", "workloads"))

NODE = register(Kind("", _V1, "Node", "nodes", namespaced=False))
DEVICE_CLASS = register(Kind("resource.k8s.io", ("v1", "v1beta2", "v1beta1"), "DeviceClass", "deviceclasses", False))
EVENT = register(Kind("", _V1, "Event", "events"))
SECRET = register(Kind("", _V1, "Secret", "secrets"))
LEASE = register(Kind("coordination.k8s.io", _V1, "Lease", "leases"))
CRD = register(
    Kind("apiextensions.k8s.io", _V1, "CustomResourceDefinition", "customresourcedefinitions", namespaced=False)
)
MUTATING_WEBHOOKS = register(Kind(*_ADMISSION, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", False))
VALIDATING_WEBHOOKS = register(
    Kind(*_ADMISSION, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", False)
)

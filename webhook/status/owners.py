"""Names what a pod belongs to from the pod alone, which takes no call and no right to read its owner."""

from webhook.model import kinds
from webhook.model.kinds import Kind, Ref, kind_of
from webhook.model.tree import Json, labels_of
from webhook.schedulers.programs import DEPLOYMENT
from webhook.state.tree import group_of
from webhook.status.workload_tree import WORDS
from webhook.workloads import INTEGRATIONS
from webhook.workloads.workload import controller_of

_NOTEBOOK = Kind("kubeflow.org", ("v1",), "Notebook", "notebooks")
# The kinds of service that can be asked for by name. `find_owner` can return any other kind too.
SERVICES = (
    DEPLOYMENT,
    _NOTEBOOK,
    *(Kind("apps", ("v1",), name, f"{name.lower()}s") for name in ("StatefulSet", "DaemonSet", "ReplicaSet")),
)
_NAME_LABELS = {
    **{integration.pods.label: kind for kind, integration in INTEGRATIONS.items() if integration.pods.label},
    **{
        integration.pods.parts.label: kind
        for kind, integration in INTEGRATIONS.items()
        if integration.pods.parts and not integration.pods.are_watched
    },
    "notebook-name": _NOTEBOOK,
}


def word_for(kind: Kind) -> str:
    return WORDS.get(kind) or kind.name.lower()


def find_owner(pod: Json) -> Ref:
    labels, namespace = labels_of(pod), pod["metadata"]["namespace"]
    if not (owner := controller_of(pod)):
        return Ref(kinds.POD, group_of(pod) or pod["metadata"]["name"], namespace)
    for label, kind in _NAME_LABELS.items():
        if labels.get(label):
            return Ref(kind, labels[label], namespace)
    name, _, suffix = owner["name"].rpartition("-")
    if owner["kind"] == "ReplicaSet" and suffix == labels.get("pod-template-hash"):
        return Ref(DEPLOYMENT, name, namespace)
    group, _, version = owner["apiVersion"].rpartition("/")
    unknown = Kind(group, (version,), owner["kind"], f"{owner['kind'].lower()}s")
    return Ref(kind_of(owner) or unknown, owner["name"], namespace)


def name_owner(pod: Json) -> str:
    owner = find_owner(pod)
    return f"{word_for(owner.kind)}/{owner.name}"

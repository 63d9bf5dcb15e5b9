"""The few values that every kind of workload is reduced to."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

from msgspec import Struct, field

from webhook.model.finding import Finding
from webhook.model.kinds import Kind, Ref, kind_of
from webhook.model.quantity import Resources
from webhook.model.tree import Json, Path, annotations_of, field_name

MAIN = "main"  # The one role of a Job or a Pod.
POD_GROUP = "Pods"  # Stands for the kind in the identity of a group.

# By role: how many of its Jobs have how many pods to run at once. {4: 2, 1: 1} is two Jobs with four and one with one.
PodsLeft = Mapping[str, Mapping[int, int]]


class Dependency(NamedTuple):
    role: str
    keeps_running: bool  # It need only be Ready, not Complete.


class Editable(Enum):
    """How far into an object's pods we may write."""

    NOTHING = auto()
    TEMPLATES = auto()  # Containers wait for its Jobs: Trainer cannot suspend a JobSet whose containers were edited.
    CONTAINERS = auto()


class Role(Struct, frozen=True):
    """Pods made from one template: `replicas` Jobs that each run `parallelism` pods at once."""

    name: str
    pod: Json
    path: Path  # To the pod template.
    size_field: str  # What to edit for fewer pods.
    replicas: int = 1
    parallelism: int = 1
    minimum: int = 1  # The pods of one Job that suffice.
    after: frozenset[Dependency] = frozenset()
    exclusive: bool = False  # Only each Job's first pod exists until that pod has a node.
    job: Json | None = None  # The Job or Job template that holds the pod template, if any.
    origin: str = ""  # Leads the field names of a template that is in another object.
    resources_fields: Mapping[str, str] | None = None  # By container, where they are set elsewhere.

    @property
    def pods(self) -> int:
        return self.replicas * self.parallelism

    @property
    def job_path(self) -> Path:
        return self.path[:-2]

    @property
    def priority_class(self) -> str:
        return self.pod["spec"].get("priorityClassName") or ""

    def field(self, *path: str | int) -> str:
        return self.origin + field_name((*self.path, *path))

    def resources_field(self, section: str, index: int, container: str) -> str:
        return (self.resources_fields or {}).get(container) or self.field("spec", section, index, "resources")


class ExplicitGroup(Struct, frozen=True):
    """The group that one of Volcano's own kinds spells out for itself."""

    queue: str
    priority_class: str
    min_member: int
    resources: Resources | None = None  # None: those of its roles' pods.


class Owner(NamedTuple):
    ref: Ref
    uid: str


class Workload(Struct, frozen=True):
    kind: Kind
    obj: Json
    labels: Mapping[str, str]
    roles: tuple[Role, ...]
    editable: Editable
    inherited: Json = field(default_factory=dict)  # A runtime's template, whose metadata the workload's own beats.
    gangs_by_default: bool = True
    elsewhere: bool = False  # Another controller manages it, usually in another cluster.
    controlled: bool = False  # A Pod that some controller made.
    group: str | None = None  # The name that a Pod shares with the rest of its gang.
    explicit_group: ExplicitGroup | None = None
    problems: tuple[Finding, ...] = ()

    @property
    def name(self) -> str:
        metadata = self.obj["metadata"]
        return metadata.get("name") or metadata.get("generateName") or ""

    @property
    def namespace(self) -> str:
        return self.obj["metadata"].get("namespace") or ""

    @property
    def annotations(self) -> Mapping[str, str]:
        return annotations_of(self.obj)

    @property
    def identity(self) -> str:
        """Unique in the namespace, and the same for every Pod of a group."""
        return f"{POD_GROUP}/{self.group}" if self.group else f"{self.kind.name}/{self.name}"


def controller_of(obj: Json) -> Json | None:
    return next((each for each in obj["metadata"].get("ownerReferences") or () if each.get("controller")), None)


def owner_of(obj: Json) -> Owner | None:
    """The object's controller, if it is of a kind that we know."""
    owner = controller_of(obj)
    if not owner or not owner.get("name") or not (kind := kind_of(owner)):
        return None
    return Owner(Ref(kind, owner["name"], obj["metadata"].get("namespace") or ""), owner.get("uid") or "")


def is_managed_elsewhere(spec: Json, own_controller: str) -> bool:
    return (spec.get("managedBy") or own_controller) != own_controller

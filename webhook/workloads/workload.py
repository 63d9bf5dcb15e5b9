"""The few values that every kind of workload is reduced to."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

from msgspec import Struct, field

from webhook.model.finding import Finding
from webhook.model.kinds import Kind, Ref, kind_of
from webhook.model.quantity import Resources
from webhook.model.tree import Json, Path, annotations_of, field_name

MAIN = "main"  # The name of the only role of a Job or a Pod.
UNBOUNDED = 2**31 - 1  # The most replicas that an autoscaler with no maximum gives a role.
POD_GROUP = "Pods"  # This stands in for the kind in the identity of a group of bare Pods.

# For each role that may start, how many of its Jobs have how many pods to run at once. For example, {4: 2, 1: 1} is
# two Jobs with four pods each and one Job with one pod.
PodsLeft = Mapping[str, Mapping[int, int]]


class Dependency(NamedTuple):
    role: str
    keeps_running: bool  # True if the role only has to be Ready, and False if it has to be Complete.


class Named(NamedTuple):
    """A queue or a class that a workload names, and the field that names it."""

    name: str
    field: str


class Editable(Enum):
    """How much of an object's pod templates the webhook may change."""

    NOTHING = auto()
    TEMPLATES = auto()  # Everything but containers. Trainer cannot suspend a JobSet whose containers were edited.
    CONTAINERS = auto()


class Additions(Struct, frozen=True):
    """What is filled in between a template and the Job or pod that is made from it."""

    volumes: frozenset[str] = frozenset()  # A container can mount these although the template does not have them.
    image: bool = False  # Whether a container with no image gets one.
    completion_mode: str = "NonIndexed"
    restart_policy: str = "Always"
    priority_class: str = ""  # These two are for a template that names none.
    scheduler_name: str = ""


class Role(Struct, frozen=True):
    """The pods that are made from one template: `replicas` Jobs that each run `parallelism` pods at once."""

    name: str
    pod: Json
    path: Path  # The path to the pod template. It is empty for a Pod.
    size_field: str  # The field that a user edits to get fewer pods.
    replicas: int = 1
    parallelism: int = 1
    minimum: int = 1  # How many pods of one Job are enough to start.
    after: frozenset[Dependency] = frozenset()
    fewest: int | None = None  # A lower minimum, which only some schedulers use.
    most: int | None = None  # How many pods an autoscaler may give it, if it has one.
    first_rules_minimum: int | None = None  # Its minimum in a workload that was admitted under FIRST_RULES.
    is_independent: bool = False  # Its pods do not need each other, so one of them is enough to start.
    has_default_class: bool = False  # Its priority class is the namespace's default, and not one that it named.
    runs_apart: bool = False  # Its operator runs it as a Job that is a workload of its own.
    written_parallelism: int | None = None  # What Kueue counts, if the operator adjusts that to get `parallelism`.
    first_pods: int | None = None  # If set, each Job has only this many pods until the gang has been placed.
    slice_hosts: int | None = None  # How many of these pods make up one TPU slice, if that is known.
    job: Json | None = None  # The Job or Job template that holds the pod template, if there is one.
    origin: str = ""  # The prefix for field names, if the template is in another object.
    resources_fields: Mapping[str, str] | None = None  # The fields that set a container's resources from outside it.
    added_containers: tuple[Json, ...] = ()  # The containers that an operator will add to each pod.
    additions: Additions = Additions()
    env_fields: Mapping[str, str] | None = None  # By name, the fields that set a variable from outside the template.

    @property
    def pods(self) -> int:
        return self.replicas * self.parallelism

    @property
    def most_pods(self) -> int:
        return max(self.pods, self.most or 0)

    @property
    def exclusive(self) -> bool:
        """Whether some of the pods are created only after the others have been placed."""
        return self.first_pods is not None

    @property
    def job_path(self) -> Path:
        return self.path[:-2]

    @property
    def priority_class(self) -> str:
        return self.pod["spec"].get("priorityClassName") or ""

    @property
    def full_pod(self) -> Json:
        """The pod template with every container that counts towards its requests."""
        if not self.added_containers:
            return self.pod
        spec = self.pod["spec"]
        return self.pod | {"spec": spec | {"containers": [*spec["containers"], *self.added_containers]}}

    def field(self, *path: str | int) -> str:
        return self.origin + field_name((*self.path, *path))

    def resources_field(self, section: str, index: int, container: str) -> str:
        return (self.resources_fields or {}).get(container) or self.field("spec", section, index, "resources")


class ExplicitGroup(Struct, frozen=True):
    """The group that an object of a scheduler's own kind, such as a Volcano Job, specifies for itself."""

    scheduler: str
    queue: str
    priority_class: str
    min_member: int
    resources: Resources | None = None  # If this is None, the resources are those of the roles' pods.
    default_queue: str = "default"  # What `queue` holds if nobody chose one.

    @property
    def names_queue(self) -> bool:
        return self.queue != self.default_queue

    @property
    def queues(self) -> tuple[Named, ...]:
        return (Named(self.queue, "spec.queue"),) if self.names_queue else ()

    @property
    def classes(self) -> tuple[Named, ...]:
        return (Named(self.priority_class, "spec.priorityClassName"),) if self.priority_class else ()


class Subgroups(NamedTuple):
    """How a scheduler can tell apart the replicas that share a PodGroup, so that it places each of them whole."""

    size: int
    label_keys: tuple[str, ...]  # Pods with the same values for these labels form one subgroup.
    selector: Json | None = None  # If set, only the pods that it selects are in a subgroup.


class Owner(NamedTuple):
    ref: Ref
    uid: str


class Workload(Struct, frozen=True):
    kind: Kind
    obj: Json
    labels: Mapping[str, str]
    roles: tuple[Role, ...]
    editable: Editable
    inherited: Json = field(default_factory=dict)  # A runtime's template. The workload's own metadata overrides it.
    suspended: bool = False
    managed_by: str = ""  # Another controller that manages the workload, which usually runs it in another cluster.
    controlled: bool = False  # True for a Pod that some controller made.
    group: str | None = None  # The name that a bare Pod shares with the rest of its gang.
    explicit_group: ExplicitGroup | None = None
    queues: tuple[Named, ...] = ()  # The queues that it names in fields that only its kind has.
    classes: tuple[Named, ...] = ()  # The priority classes that it names for its gangs, outside the pod templates.
    subgroups: Subgroups | None = None
    copies: int = 1  # How many times its roles run side by side. Only a LeaderWorkerSet has more than one.
    skipped_by_kueue: bool = False  # Kueue neither holds it back nor counts it, even if it has Kueue's label.
    resizable: bool = False  # Whether Kueue can lower the parallelism of its only role.
    claim_specs: tuple[tuple[str, Json], ...] = ()  # The field and spec of each claim that its controller creates.
    also_creates: tuple[str, ...] = ()  # Other resources that its controller must create, such as "services".
    is_timed: bool = True  # False for a service, and for what only runs as part of another. It has no time limit.
    stop_obstacle: Finding | None = None  # The error that it gets under a time limit, if it cannot be stopped.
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
    def elsewhere(self) -> bool:
        return bool(self.managed_by)

    @property
    def identity(self) -> str:
        """A name that is unique in the namespace, and the same for every Pod of a group."""
        return f"{POD_GROUP}/{self.group}" if self.group else f"{self.kind.name}/{self.name}"

    @property
    def all_pods(self) -> PodsLeft:
        return {role.name: {role.parallelism: role.replicas} for role in self.roles}


def controller_of(obj: Json) -> Json | None:
    references = obj["metadata"].get("ownerReferences")
    return next((reference for reference in references if reference.get("controller")), None) if references else None


def owner_of(obj: Json) -> Owner | None:
    """Return the object's controller, if that is of a registered kind."""
    owner = controller_of(obj)
    if not owner or not owner.get("name") or not (kind := kind_of(owner)):
        return None
    return Owner(Ref(kind, owner["name"], obj["metadata"].get("namespace") or ""), owner.get("uid") or "")


def foreign_manager(spec: Json, *own_controllers: str) -> str:
    """Return the `managedBy` of a spec, unless it names the kind's usual controller."""
    manager: str = spec.get("managedBy") or ""
    return "" if manager in own_controllers else manager

"""An Integration says everything that Gangkeeper knows about one kind of workload."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from webhook.model.cache import Cache
from webhook.model.kinds import Kind, Ref
from webhook.model.shape import Shape
from webhook.model.tree import Json, Path
from webhook.model.watch import Crd, Watch
from webhook.workloads.workload import MAIN, PodsLeft, Workload


class Parts(NamedTuple):
    """The objects that show how far a workload has come, such as a JobSet's Jobs."""

    kind: Kind
    label: str  # The cache watches only the objects that have this label.
    shape: Shape
    workload_name: Callable[[Json], str]
    belongs_to: Callable[[Json, Workload], bool]


class RoleChild(NamedTuple):
    """A Job that runs one role of its owner. It gets what the record gave that role, and no group of its own."""

    kind: Kind
    role_of: Callable[[Json, str], str]  # Given the child and its owner's name, this returns the role's name.
    may_be_moved: bool = False  # Its operator may put it in a group or under a scheduler of the operator's choice.


class WorkloadChild(NamedTuple):
    """A workload that an owner creates. It gets groups of its own, under the policy in its owner's record."""

    kind: Kind
    shares_name: bool = False  # It has its owner's name, so its groups are named after the owner.
    decided_afresh: bool = False  # The owner's spec may have been edited, so the owner's record does not apply.


class Template(NamedTuple):
    """The workload that an object is only a template for. Such an object is never changed, refused or watched."""

    kind: Kind
    field: str  # The field that holds the workload's `metadata` and `spec`.
    make: Callable[[Json], Json]


class NameRule(NamedTuple):
    """What the API server demands of an object's name."""

    longest: int = 253
    dots: bool = True


class Integration(Struct, frozen=True, kw_only=True, eq=False):
    kind: Kind
    names: tuple[str, ...]  # What `status` accepts. The first is what it prints, and the kind's switch in the chart.
    operator: str  # Who runs such a workload, for messages.
    example: Callable[[Json], Json]  # This makes a small spec around a pod template, for the conformance test.

    # Reading an object.
    shape: Shape  # Every field that the functions here read. An object is checked against it before it is read.
    read: Callable[[Json, Cache], Workload]
    cached: Shape | None = None  # The fields that the cache keeps, if they are fewer than those of `shape`.
    watches: tuple[Watch, ...] = ()  # The other kinds that the reader looks up.
    crd: Crd = Crd()
    name_rule: Callable[[Json], NameRule] = lambda obj: NameRule()
    forms_groups: bool = False  # Several objects can be one workload, which then has the name of their group.

    # Admission.
    template: Template | None = None
    refers_to: Callable[[Workload], Iterable[tuple[Ref, str]]] = lambda workload: ()  # Each comes with its field.
    creates: Callable[[Workload], Iterable[Ref]] = lambda workload: ()  # Its pods may name these before they exist.
    children: tuple[RoleChild | WorkloadChild, ...] = ()
    can_split: bool = False  # Whether the containers of its pods may be edited, as the TPU split and HiveD need.
    has_explicit_group: bool = False  # The reader sets `explicit_group`, and every update has to be checked.
    needs_subgroups: bool = False  # Only a scheduler that can divide a PodGroup can gang it.
    immutable: Mapping[Path, str] = {}  # The fields that decide its gangs but can be edited, with their defaults.
    operator_users: tuple[str, ...] = ()  # The users who create its pods. Those pods skip the webhook.

    # Events.
    as_submitted: Callable[[Json], Json] = lambda stored: stored  # This undoes what the cluster did to the spec since.
    made_in_bulk: bool = False  # Controllers of any kind make most such objects, so few of them are a user's own.

    # Its PodGroups. A kind with no `pods_left` gets none, although its children may.
    pods_left: Callable[[Workload, Sequence[Json]], PodsLeft] | None = None  # It is given the workload's parts.
    parts: Parts | None = None

    # `gangkeeper status`. A kind with no `has_finished` is not listed.
    has_finished: Callable[[Json], bool] | None = None
    role_of_pod: Callable[[Json, Workload], str] = lambda pod, workload: MAIN
    pod_label: str = ""  # The label that names the workload on its pods, if it does not own them.
    name_labels: Mapping[Kind, str] = {}  # The label that names it on each kind of child, for reading only its own.
    pod_selectors: Callable[[Sequence[Json]], Mapping[str, str]] = lambda objects: {}  # By the UID of the pods' owner.
    how_to_resume: str = "Set spec.suspend to false."

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def watch(self) -> Watch:
        return Watch(self.kind, self.cached or self.shape, self.crd)

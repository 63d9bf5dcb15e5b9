"""An Integration says everything that Gangkeeper knows about one kind of workload."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from webhook.model import kinds
from webhook.model.cache import Cache
from webhook.model.kinds import Kind, Ref
from webhook.model.shape import Shape
from webhook.model.tree import Json, Path, condition, is_true
from webhook.model.watch import Watch
from webhook.workloads.api_fields import ApiFields
from webhook.workloads.workload import MAIN, PodsLeft, Workload

SUSPEND: Path = ("spec", "suspend")
DEADLINE: Path = ("spec", "activeDeadlineSeconds")


class Parts(NamedTuple):
    """The objects that show how far a workload has come, such as a JobSet's Jobs."""

    kind: Kind
    label: str  # The cache watches only the objects that have this label.
    shape: Shape
    workload_name: Callable[[Json], str]
    belongs_to: Callable[[Json, Workload], bool]


class Pods(Struct, frozen=True, kw_only=True):
    """How to find and count a kind's pods, and what may be done with them."""

    # It is given the workload's parts. A kind without this gets no PodGroups, although its children may.
    left: Callable[[Workload, Sequence[Json]], PodsLeft] | None = None
    parts: Parts | None = None
    role_of: Callable[[Json, Workload], str] = lambda pod, workload: MAIN
    # Where in the spec the pod templates are, if an update can replace them. [] stands for a list and {} for a map.
    templates: tuple[str, ...] = ()
    scaled_by: Path = ()  # The field that the `/scale` subresource changes, if the kind has that.
    can_split: bool = False  # Whether the containers may be edited, as the TPU split and HiveD need.
    needs_subgroups: bool = False  # Only a scheduler that can divide a PodGroup can gang them.
    users: tuple[str, ...] = ()  # The users who create them. Those users' pods skip the webhook.
    label: str = ""  # The label that names the workload on its pods, if it does not own them.
    name_labels: Mapping[Kind, str] = {}  # The label that names it on each kind of child, for reading only its own.
    selectors: Callable[[Sequence[Json]], Mapping[str, str]] = lambda objects: {}  # By the UID of the pods' owner.
    can_be_requeued: Callable[[Json], bool] = lambda obj: False  # Whether a suspend and a resume make them all anew.
    need_each_other: bool = False  # Whether the kind alone shows that none of them can work without the others.
    can_be_failed: bool = False  # Whether a `DEADLINE` of 1 ends them and fails the workload.
    are_aborted: bool = False  # Whether a Volcano Command stops them, because the kind has no `suspend`.

    @property
    def are_watched(self) -> bool:
        """Whether the pods themselves are the parts. Gangkeeper then labels their templates."""
        return self.parts is not None and self.parts.kind is kinds.POD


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

    # Reading an object.
    shape: Shape  # Every field that the functions here read. An object is checked against it before it is read.
    read: Callable[[Json, Cache], Workload]
    cached: Shape | None = None  # The fields that the cache keeps, if they are fewer than those of `shape`.
    watches: tuple[Watch, ...] = ()  # The other kinds that the reader looks up.
    # The names of all its fields, for the typos that `check` finds. By default only its pod templates are searched.
    api_fields: ApiFields = ApiFields("")
    name_rule: Callable[[Json], NameRule] = lambda obj: NameRule()

    # Admission.
    template: Template | None = None
    refers_to: Callable[[Workload], Iterable[tuple[Ref, str]]] = lambda workload: ()  # Each comes with its field.
    creates: Callable[[Workload], Iterable[Ref]] = lambda workload: ()  # Its pods may name these before they exist.
    children: tuple[RoleChild | WorkloadChild, ...] = ()
    has_explicit_group: bool = False  # The reader sets `explicit_group`, and every update has to be checked.
    immutable: Mapping[Path, str] = {}  # The fields that decide its gangs but can be edited, with their defaults.

    # A stored workload. A kind with no `has_finished` is not listed by `gangkeeper status`.
    pods: Pods = Pods()
    has_finished: Callable[[Json], bool] | None = None
    # If it has failed, this returns the part of its status that may have a `reason` and a `message`.
    failure: Callable[[Json], Json | None] = lambda obj: next(
        (condition(obj, name) for name in ("Failed", "FailureTarget") if is_true(obj, name)), None
    )
    suspend: Path = ()  # The switch by which Gangkeeper can stop it, if it has one.
    how_to_resume: str = ""  # This is for a kind that is not resumed by that switch.

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def is_pod(self) -> bool:
        """Controllers of any kind make most Pods, and several bare Pods can be one workload."""
        return self.kind is kinds.POD

    @property
    def can_be_stopped(self) -> bool:
        return bool(self.suspend) or self.pods.are_aborted

    @property
    def watch(self) -> Watch:
        return Watch(self.kind, self.cached or self.shape)

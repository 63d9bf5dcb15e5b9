"""What the schedulers' modules have in common."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from webhook.gangs.gang import Gang
from webhook.model.finding import Finding
from webhook.model.kinds import Kind
from webhook.model.record import Policy
from webhook.model.settings import Settings
from webhook.model.tree import Json, Path

# Fields of a pod template to set. None removes one.
PodEdits = Mapping[Path, Any]


class Groups(NamedTuple):
    """A scheduler's PodGroups."""

    kind: Kind
    spec: Callable[[Gang, Policy, Settings], Json]  # Every field that we own but minResources. None is absent.
    topology: Callable[[Mapping[str, str]], tuple[Json | None, list[Finding]]] | None = None  # From annotations.

"""The roles of a workload, and the jobs of a team, often share their volumes, tolerations and other parts.

One check of each is enough, since its verdict depends on nothing but its text.
"""

from collections.abc import Iterable

import orjson

from webhook.model.tree import Json

# Each of these has a rule that reads nothing outside the field, and none is required.
_OF_A_POD = frozenset({"initContainers", "volumes", "nodeSelector", "affinity", "tolerations"})
_OF_A_CONTAINER = frozenset({"command", "env", "ports", "volumeMounts"})
_MOST_BYTES = 2 * 2**20
_BYTES_OF_AN_ENTRY = 200

Part = tuple[str, bytes]  # A field's name, and its value as JSON text. In Python, 1 would be equal to true.


class PassedParts:
    """The parts in which no fault was found. When they take too much memory, all of them are forgotten."""

    def __init__(self) -> None:
        self._parts: set[Part] = set()
        self._bytes = 0

    def leave_out(self, pod: Json) -> tuple[Json, list[Part]]:
        """Return the template without the parts that have passed, and the parts that are left."""
        new: list[Part] = []
        spec = self._leave_out_of(pod["spec"], _OF_A_POD, new)
        spec["containers"] = [self._leave_out_of(container, _OF_A_CONTAINER, new) for container in spec["containers"]]
        return pod | {"spec": spec}, new

    def add(self, parts: Iterable[Part]) -> None:
        for key, text in parts:
            self._parts.add((key, bytes(memoryview(text))))  # The encoder's own buffer is far larger than its text.
            self._bytes += len(text) + _BYTES_OF_AN_ENTRY
        if self._bytes > _MOST_BYTES:
            self.clear()

    def clear(self) -> None:
        self._parts, self._bytes = set(), 0

    def _leave_out_of(self, holder: Json, keys: frozenset[str], new: list[Part]) -> Json:
        holder = holder.copy()
        for key in keys.intersection(holder):
            if (part := (key, orjson.dumps(holder[key]))) in self._parts:
                del holder[key]
            else:
                new.append(part)
        return holder


PASSED_PARTS = PassedParts()

"""The roles of a workload often share their variables, volumes and tolerations. One check of each is enough."""

import orjson

from webhook.model.tree import Json

# Each of these has a rule that reads nothing outside the field, and none is required.
_OF_A_POD = frozenset({"initContainers", "volumes", "nodeSelector", "affinity", "tolerations"})
_OF_A_CONTAINER = frozenset({"command", "env", "ports", "volumeMounts"})

Part = tuple[str, bytes]  # A field's name, and its value as JSON text. In Python, 1 would be equal to true.


def without_repeats(pod: Json, passed: set[Part]) -> tuple[Json, list[Part]]:
    """Return the template without the parts that have passed in another role, and the parts that are left."""
    new: list[Part] = []

    def drop_repeats(holder: Json, keys: frozenset[str]) -> Json:
        holder = holder.copy()
        for key in keys.intersection(holder):
            if (part := (key, orjson.dumps(holder[key]))) in passed:
                del holder[key]
            else:
                new.append(part)
        return holder

    spec = drop_repeats(pod["spec"], _OF_A_POD)
    spec["containers"] = [drop_repeats(container, _OF_A_CONTAINER) for container in spec["containers"]]
    return pod | {"spec": spec}, new

"""Why no node could hold a pod. Its text never names a node, because the reader may have no right to list nodes."""

from msgspec import Struct

from webhook.model.finding import printable
from webhook.model.quantity import Resources, render
from webhook.model.tree import Path

_LONGEST_NAME = 128
_MOST_AMOUNTS = 6


class Obstacle(Struct, frozen=True):
    code: str
    problem: str
    fix: str
    path: Path = ()  # Within the pod's spec.
    resource: str = ""  # Set instead of the path if the fault is in the pod's requests.


def amount_of(resource: str, amount: int) -> str:
    return f"{render(resource, amount)} {printable(resource[:_LONGEST_NAME])}"


def amounts_of(requests: Resources) -> str:
    """`8 nvidia.com/gpu, 64 cpu and 1Ti memory`"""
    return join_reasons([amount_of(*request) for request in list(requests.items())[:_MOST_AMOUNTS]])


def join_reasons(phrases: list[str]) -> str:
    return f"{', '.join(phrases[:-1])} and {phrases[-1]}" if len(phrases) > 1 else "".join(phrases)

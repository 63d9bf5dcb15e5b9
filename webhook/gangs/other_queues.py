"""The fix for a workload that its queue cannot run. It names other queues only if they are known to be of use."""

from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import islice

from webhook.model.finding import LazyFix, listed

_MOST_TRIED = 32
_MOST_ROLES_TRIED = 256
_MOST_NAMED = 3


def most_tried(roles: int) -> int:
    """Trying a queue can cost as much as checking the workload did, so fewer are tried for a large workload."""
    return min(_MOST_TRIED, _MOST_ROLES_TRIED // max(roles, 1))


class OtherQueues:
    """`search` yields the queues that the workload may use and that would hold it. It runs once, and only if needed."""

    def __init__(self, noun: str, search: Callable[[], Iterable[str]]) -> None:
        self._noun, self._search = noun, search

    def or_else(self, remedy: str, last_resort: str = "") -> LazyFix:
        """Offer the queues beside a remedy such as "Ask for less". If there are none, offer the last resort."""

        def text() -> str:
            if names := self._names:
                return f"{remedy}, or use {self._noun} {listed(names)}."
            return f"{remedy}, or {last_resort}." if last_resort else f"{remedy}."

        return LazyFix(text)

    @cached_property
    def _names(self) -> list[str]:
        return list(islice(self._search(), _MOST_NAMED))

"""How long to pause when the API server says that it is too busy."""

import random

_SHORTEST_PAUSE = 1  # Seconds. The API server asks for this much at first.
_LONGEST_PAUSE = 60  # The API server asks for at most 32 seconds, but a gateway in front of it could ask for a day.


def pause_after(status: int, retry_after: str | None) -> float:
    """Returns the seconds to wait before the next attempt, or 0 if the request should not be repeated.

    As in client-go, a server error is repeated only if it has a `Retry-After` header, which is read as seconds.
    """
    if status != 429 and (status < 500 or retry_after is None):
        return 0
    asked = float(retry_after) if retry_after and retry_after.isascii() and retry_after.isdigit() else 0
    # The random part keeps requests that were turned away together from coming back together.
    return min(max(asked, _SHORTEST_PAUSE), _LONGEST_PAUSE) * random.uniform(1, 1.1)

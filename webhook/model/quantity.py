"""Kubernetes quantities as exact integers.

An amount is a count of thousandths, because the API server rounds every resource of a pod up to one.
"""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

Resources = dict[str, int]

ONE = 1000

_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_BINARY = {f"{prefix}i": 1024**power for power, prefix in enumerate("KMGTPE", start=1)}
_BYTE_UNITS = {**{unit: 10**power for unit, power in _DECIMAL.items() if power >= 0}, **_BINARY}
_QUANTITY = re.compile(
    r"([+-]?)(?=\.?[0-9])([0-9]{0,64})(?:\.([0-9]{0,64}))?(?:([KMGTPE]i)|[eE]([+-]?[0-9]{1,9})|([numkMGTPE]?))"
)
_LARGEST_EXPONENT = 200  # Beyond any hardware. Without a cap, "1e999999999" would take minutes to expand.


@lru_cache(maxsize=4096)
def parse(quantity: str | float) -> int:
    """Return the amount that a quantity stands for. Raise ValueError if it is not a quantity."""
    text = str(quantity)
    match = _QUANTITY.fullmatch(text.strip()) if len(text) < 256 else None
    if not match:
        raise ValueError(f"not a quantity: {text[:64]!r}")
    sign, whole, fraction, binary, exponent, decimal = match.groups("")
    power = (int(exponent) if exponent else _DECIMAL[decimal]) + 3 - len(fraction)
    power = max(-_LARGEST_EXPONENT, min(power, _LARGEST_EXPONENT))
    digits: int = int(whole + fraction) * _BINARY.get(binary, 1)
    amount: int = digits * 10**power if power >= 0 else -(-digits // 10**-power)
    return -amount if sign == "-" else amount


def render(resource: str, amount: int) -> str:
    """Write an amount as a quantity. Bytes get their shortest exact unit, and anything else is a plain number."""
    whole, thousandths = divmod(amount, ONE)
    if thousandths:
        return f"{amount}m"
    return _render_bytes(whole) if is_bytes(resource) else str(whole)


@lru_cache(maxsize=1024)
def _render_bytes(count: int) -> str:
    return min((f"{count // size}{unit}" for unit, size in _BYTE_UNITS.items() if count % size == 0), key=len)


def is_bytes(resource: str) -> bool:
    return resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")


def is_extended(resource: str) -> bool:
    """Return whether this is a device, such as a GPU, which comes in whole units and is never overcommitted."""
    return "/" in resource and "kubernetes.io/" not in resource


def parse_all(quantities: Mapping[str, str | float] | None) -> Resources:
    return {name: parse(value or 0) for name, value in quantities.items()} if quantities else {}


def render_all(resources: Resources) -> dict[str, str]:
    return {name: render(name, amount) for name, amount in sorted(resources.items())}


def add(summed: Resources, resources: Resources, count: int = 1) -> Resources:
    """Add count * resources to a sum, in place. A resource whose amount is zero is not entered."""
    for name, amount in resources.items():
        if count and amount:
            summed[name] = summed.get(name, 0) + count * amount
    return summed


def total(parts: Iterable[tuple[int, Resources]]) -> Resources:
    summed: Resources = {}
    for count, resources in parts:
        add(summed, resources, count)
    return summed

"""The slices that each generation of TPU has, as Google's xpk lists them."""

from collections.abc import Iterator
from functools import cache
from math import prod

from msgspec import Struct

CHIPS_IN_A_SLICE_HOST = 4  # In a slice of several hosts, every generation has this many chips in each.

_SMALL_BLOCKS = ("2x2x1", "2x2x2", "2x2x4", "2x4x4")
_GRIDS = ("1x1", "2x2", "2x4", "4x4", "4x8", "8x8", "8x16", "16x16")
_CUBE_SIDE = 4
_LONGEST_SIDE = 256


class Generation(Struct, frozen=True):
    largest_host: int  # In chips.
    listed: tuple[str, ...]
    most_cubes: int = 0  # Larger slices are made of up to this many cubes of 4x4x4 chips.
    sorted_sides: bool = True  # Whether such a slice must name its sides from the shortest to the longest.


# By the value of the accelerator's node label. The one-host slices of v5e are not in xpk, but GKE has them.
GENERATIONS = {
    "tpu7x": Generation(4, ("1x1x1", *_SMALL_BLOCKS), most_cubes=144),
    "tpu7": Generation(4, ("1x1x1", *_SMALL_BLOCKS), most_cubes=4),
    "tpu-v6e-slice": Generation(8, _GRIDS),
    "tpu-v5p-slice": Generation(4, _SMALL_BLOCKS, most_cubes=140),
    "tpu-v5-lite-podslice": Generation(8, _GRIDS),
    "tpu-v5-lite-device": Generation(8, _GRIDS[:3]),
    "tpu-v4-podslice": Generation(4, _SMALL_BLOCKS, most_cubes=64, sorted_sides=False),
}
LARGEST_HOST = max(generation.largest_host for generation in GENERATIONS.values())


def count_chips(topology: str) -> int | None:
    """Return the number of chips in a topology such as `2x2x4`, or None if it cannot be read."""
    sides = topology.split("x")
    readable = len(sides) <= 3 and all(side.isdecimal() and len(side) < 9 for side in sides)
    return prod(map(int, sides)) if readable else None


@cache
def topologies_of(generation: Generation) -> dict[str, int]:
    """Return each topology with its number of chips. Of those with as many chips, the most compact comes first."""
    blocks = sorted(_blocks(generation), key=lambda sides: (sum(sides), sides))
    names = (*generation.listed, *("x".join(map(str, sides)) for sides in blocks))
    return {name: count_chips(name) or 0 for name in names}


def nearest_topology(generation: Generation, chips: int) -> str:
    topologies = topologies_of(generation)
    return min(topologies, key=lambda name: abs(topologies[name] - chips))


def _blocks(generation: Generation) -> Iterator[tuple[int, int, int]]:
    def sides(cubes: int) -> range:
        return range(1, min(cubes, _LONGEST_SIDE // _CUBE_SIDE) + 1)

    for x in sides(generation.most_cubes):
        for y in sides(generation.most_cubes // x):
            for z in sides(generation.most_cubes // (x * y)):
                if x <= y <= z or not generation.sorted_sides:
                    yield _CUBE_SIDE * x, _CUBE_SIDE * y, _CUBE_SIDE * z

from fractions import Fraction
from math import ceil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from webhook.model.quantity import parse, render

UNITS = {"": 1, "n": Fraction(1, 10**9), "m": Fraction(1, 1000), "k": 1000, "G": 10**9, "Ki": 2**10, "Ei": 2**60}
UNITS |= {"e3": 1000, "E-2": Fraction(1, 100), "E": 10**18}


@pytest.mark.parametrize(
    ("quantity", "thousandths"),
    [("1", 1000), (2, 2000), (0.1, 100), ("100m", 100), (".5", 500), ("5.", 5000), ("+1k", 10**6), ("1n", 1)],
)
def test_a_quantity_is_a_count_of_thousandths_rounded_up(quantity, thousandths):
    assert parse(quantity) == thousandths


@pytest.mark.parametrize("text", ["", ".", "Gi", "1GB", "1gi", "1K", "1 Gi", "1e", "1e1.5", "0x10", "٣", "nan", "1Mi2"])
def test_anything_else_is_not_a_quantity(text):
    with pytest.raises(ValueError, match="not a quantity"):
        parse(text)


def test_a_huge_exponent_is_not_expanded():
    assert 10**100 < parse("1e999999999") < 10**300


@pytest.mark.parametrize(
    ("resource", "quantity", "rendered"),
    [("memory", "1024Mi", "1Gi"), ("memory", "1.5Gi", "1536Mi"), ("cpu", "2000", "2000"), ("cpu", "1.5", "1500m")],
)
def test_bytes_get_their_shortest_unit_and_counts_get_none(resource, quantity, rendered):
    assert render(resource, parse(quantity)) == rendered


@given(st.integers(0, 10**20), st.text("0123456789", max_size=12), st.sampled_from(sorted(UNITS)))
def test_parsing_agrees_with_exact_fractions(whole, fraction, unit):
    assert parse(f"{whole}.{fraction}{unit}") == ceil(Fraction(f"{whole}.{fraction}0") * UNITS[unit] * 1000)


@given(st.sampled_from(["cpu", "memory", "nvidia.com/gpu"]), st.integers(0, 10**9), st.integers(0, 40))
def test_rendering_loses_nothing(resource, amount, shift):
    assert parse(render(resource, amount * 1000 << shift)) == amount * 1000 << shift
    assert parse(render(resource, amount)) == amount

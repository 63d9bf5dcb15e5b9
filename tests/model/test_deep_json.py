import json

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from webhook.model.deep_json import KEPT_DEPTH, loads
from webhook.model.limits import too_deep

TEXT = st.text('[]{}"\\ud8aé😀', max_size=6)
VALUES = st.recursive(
    st.none() | st.integers(-9, 9) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
)


def cut(value, levels):
    if isinstance(value, list):
        return [cut(item, levels - 1) for item in value if levels > 1]
    if isinstance(value, dict):
        return {key: cut(item, levels - 1) for key, item in value.items() if levels > 1}
    return value


@pytest.mark.parametrize("depth", [KEPT_DEPTH + 1, 300, 1100, 10_000, 1_000_000])
@pytest.mark.parametrize(("opening", "closing"), [(b"[", b"]"), (b'{"f:a":', b"}"), (b'[1,{"]":', b"},2]")])
def test_a_deep_item_is_cut_and_its_neighbours_are_whole(depth, opening, closing):
    items = loads(b'[{"a":1},' + opening * depth + b"0" + closing * depth + b',{"b":[2]}]')
    assert (items[0], items[2]) == ({"a": 1}, {"b": [2]})
    assert too_deep(items[1])
    assert not too_deep(items, KEPT_DEPTH)


@given(VALUES, st.integers(KEPT_DEPTH - 4, KEPT_DEPTH), st.booleans())
def test_exactly_what_is_too_deep_is_cut(value, levels, escaped):
    for _ in range(levels):
        value = [value]
    value = [value, "after"]
    # orjson does not count an empty list as a level, so `too_deep` says which values are left whole.
    expected = cut(value, KEPT_DEPTH) if too_deep(value, KEPT_DEPTH) else value
    assert loads(json.dumps(value, ensure_ascii=escaped).encode()) == expected


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (rb'"\ud800"', "\ufffd"),
        (rb'"\uDC00\ud83d\ude00\\ud800"', "\ufffd😀\\ud800"),
        (b'"a\xff"', "a\ufffd"),
        (b"1e999", None),
        (b"-" + b"9" * 5000, None),
    ],
    ids=["surrogate", "pair", "utf-8", "float", "integer"],
)
def test_what_only_go_accepts_is_replaced(text, value):
    parsed = loads(memoryview(b'[1,0.5,"1e999",' + text + b"]"))
    assert orjson.loads(orjson.dumps(parsed)) == [1, 0.5, "1e999", value]


@pytest.mark.parametrize("data", [b"", b"<html>", b"[NaN]", b'{"a', b"[" * 5000, b"]" * 5000 + b"[" * 5000], ids=len)
def test_what_is_not_json_is_a_value_error(data):
    with pytest.raises(json.JSONDecodeError):
        loads(data)

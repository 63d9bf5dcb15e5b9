"""An alias counts for all that it stands for, towards each limit."""

import pytest

from webhook.model import yaml_documents as reader
from webhook.model.yaml_documents import Malformed, yaml_documents


def read(text):
    return [document for _, document in yaml_documents(text)]


def nest(levels, inner=""):
    return "[" * levels + inner + "]" * levels


@pytest.mark.parametrize("anchored", [nest(60), nest(60, "x"), nest(59, "{a: b}")])
def test_an_alias_is_as_deep_as_its_anchor(anchored):
    assert read(f"a: &a {anchored}\nb: {nest(39, '*a')}")
    with pytest.raises(Malformed) as refusal:
        read(f"a: &a {anchored}\nb: {nest(40, '*a')}")
    assert (refusal.value.line, refusal.value.cause) == (2, "it is nested more than 100 levels deep")


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("[1, 2, 3]", 4),
        ("{a: 1, a: 2, a: 3}", 7),
        ("[&a {b: [1, 2]}, *a, *a]", 16),
        ("[&a 1, *a, &a [1, 2], *a]", 9),
        ("--- [&a 1, *a]\n--- [&a [1, 2], *a]", 10),
    ],
)
def test_values_are_counted_exactly(monkeypatch, text, values):
    monkeypatch.setattr(reader, "MOST_FILE_VALUES", values)
    assert read(text)
    monkeypatch.setattr(reader, "MOST_FILE_VALUES", values - 1)
    with pytest.raises(Malformed):
        read(text)


@pytest.mark.parametrize("anchored", ["&a {key: value}", "&a [x, [y]]", "&a text"])
def test_each_alias_counts_for_the_text_of_its_anchor(monkeypatch, anchored):
    text = f"[{anchored}, *a, *a]"
    monkeypatch.setattr(reader, "MOST_FILE_BYTES", len(text) + 2 * len(anchored))
    assert len(read(text)[0]) == 3
    monkeypatch.setattr(reader, "MOST_FILE_BYTES", len(text) + 2 * len(anchored) - 1)
    with pytest.raises(Malformed):
        read(text)


@pytest.mark.parametrize("twice", ["[*{0}, *{0}]", "{{x: {{<<: *{0}}}, y: {{<<: *{0}}}}}"])
def test_aliases_are_counted_without_being_written_out(monkeypatch, twice):
    """A walk through these 2 ** 40 values would never end."""
    monkeypatch.setattr(reader, "MOST_FILE_VALUES", 2**60)
    monkeypatch.setattr(reader, "MOST_FILE_BYTES", 2**60)
    steps = (f"- &a{level + 1} {twice.format(f'a{level}')}\n" for level in range(40))
    count = len(read("- &a0 {b: c}\n" + "".join(steps))[0])
    assert count == 41

"""The reader gives PyYAML's binding other classes for its events, which nothing else may notice."""

import pytest
import yaml

from webhook.model import yaml_documents as reader
from webhook.model import yaml_events as events

TEXT = 'a: &x !!str 1\nb: [*x, "two", {c: ~}]\n---\n- |\n  text\n'
FIELDS = ("anchor", "tag", "implicit", "value")

pytestmark = pytest.mark.skipif(not yaml.__with_libyaml__, reason="PyYAML was built without libyaml")


def test_the_binding_makes_our_classes():
    made = {type(event) for event in events.yaml_events(TEXT)}
    assert made > {events.Scalar, events.MapStart, events.MapEnd, events.ListStart, events.ListEnd}
    assert yaml.ScalarEvent not in made


def test_each_event_is_like_that_of_the_parser_in_python():
    for ours, theirs in zip(yaml.parse(TEXT, yaml.CSafeLoader), yaml.parse(TEXT, yaml.SafeLoader), strict=True):
        assert isinstance(ours, type(theirs))
        assert [getattr(ours, name, None) for name in FIELDS] == [getattr(theirs, name, None) for name in FIELDS]
        assert (ours.start_mark.line, ours.end_mark.line) == (theirs.start_mark.line, theirs.end_mark.line)


def test_the_loaders_and_dumpers_in_c_still_work():
    value = {"a": [1, "1", {"b": None}]}
    assert yaml.load(yaml.dump(value, Dumper=yaml.CSafeDumper), yaml.CSafeLoader) == value


def test_a_text_means_the_same_whatever_was_read_before():
    for _ in range(2):
        assert reader.first_document('["yes", yes, "1", 1, "", -x, "<<"]') == ["yes", True, "1", 1, "", "-x", "<<"]
        assert reader.first_document('{"on": kind, on: 1, <<: {a: b}}') == {"on": "kind", "true": 1, "a": "b"}
        assert reader.first_document("{kind: a, kind: b}") is None


def test_the_texts_that_are_remembered_are_few_and_short():
    texts = [*(f"text-{index}" for index in range(10_000)), "x" * 1000]
    assert reader.first_document(f"[{', '.join(texts)}]") == texts
    assert 0 < len(reader._ordinary_texts) <= 4096
    assert max(map(len, reader._ordinary_texts)) <= 100

"""The events that PyYAML's parser makes from a text, as objects that are cheap to make.

PyYAML's binding of libyaml calls a constructor that is written in Python for every event, which takes longer than
the parsing itself. It has no option for that, so this module gives the binding classes with the same fields and a
constructor in C. Its loaders and dumpers use no events. Only `yaml.emit` with a C dumper stops working.
"""

from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

import yaml
from msgspec import defstruct

_LOADER = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader


def _replace_class(name: str, fields: str) -> Any:
    """With `__class__`, the events of `yaml.parse` still pass `isinstance` for PyYAML's own classes."""
    original = getattr(yaml, name)
    if not yaml.__with_libyaml__:
        return original
    replacement = defstruct(name, fields.split(), namespace={"__class__": original}, gc=False)
    setattr(import_module("yaml._yaml"), name, replacement)
    return replacement


Scalar = _replace_class("ScalarEvent", "anchor tag implicit value start_mark end_mark style")
MapStart = _replace_class("MappingStartEvent", "anchor tag implicit start_mark end_mark flow_style")
ListStart = _replace_class("SequenceStartEvent", "anchor tag implicit start_mark end_mark flow_style")
MapEnd = _replace_class("MappingEndEvent", "start_mark end_mark")
ListEnd = _replace_class("SequenceEndEvent", "start_mark end_mark")


def event_reader(text: str) -> Callable[[], Any]:
    """Return a function that returns the next event, and None after the last one."""
    return _LOADER(text).get_event


def yaml_events(text: str) -> Iterator[Any]:
    return iter(event_reader(text), None)

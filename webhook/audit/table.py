"""An audit for a person to read. Objects that get the same message are named together."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from webhook.audit.collect import Audit, Group
from webhook.audit.effects import ACTIONS
from webhook.model.finding import counted

_WIDTH = 116


def lines(audit: Audit, *, dependents: bool = False) -> Iterator[str]:
    for namespace, groups in groupby(audit.groups, key=lambda group: group.namespace):
        yield f"Namespace {namespace}"
        for group in groups:
            yield from _describe(group)
        yield ""
    refuse, change, warn, depends = (
        len({(group.namespace, *obj[:2]) for group in audit.groups if group.action == action for obj in group.objects})
        for action in ACTIONS
    )
    total = counted(audit.audited, "object")
    if dependents:
        yield f"Of {total}, {depends} still {'depends' if depends == 1 else 'depend'} on Gangkeeper."
    else:
        yield f"Of {total}, enforce would refuse {refuse}, change {change} and warn about {warn}."


def _describe(group: Group) -> Iterator[str]:
    names = defaultdict(list)
    for member in group.objects:
        message = f"{member.field}: {member.message}" if member.field else member.message
        names[message].append(f"{member.kind}/{member.name}")
    yield f"  {group.action}: {group.code}"
    for message, affected in names.items():
        wrapped = textwrap.wrap(", ".join(affected), _WIDTH, break_long_words=False, break_on_hyphens=False)
        yield from (f"    {line}" for line in wrapped)
        yield f"      {message}"

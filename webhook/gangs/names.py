"""The names of groups: label values that people can recognise, distinct however much is cut to fit."""

import re
from collections.abc import Iterable
from hashlib import blake2s

from webhook.workloads.workload import Role

_NOT_IN_A_NAME = re.compile(r"[^a-z0-9]+")
_CHECK_DIGITS = 4


def name_groups(namespace: str, identity: str, roles: Iterable[Role], ganged: bool) -> dict[str, str]:
    """Each role's group. Roles that wait for the same things start together, so they share one."""
    stages: dict[object, str] = {}
    groups = {}
    for role in roles:
        stage = role.after if ganged else role.name
        if stage not in stages:
            stages[stage] = _group_name(namespace, identity, role.name)
        groups[role.name] = stages[stage]
    return groups


def is_ours(name: str) -> bool:
    """A template pasted from a stored workload brings its group's name, and no record to say that we wrote it."""
    return _with_check_digits(name[:-_CHECK_DIGITS]) == name


def _group_name(namespace: str, identity: str, first_role: str) -> str:
    readable = _NOT_IN_A_NAME.sub("-", f"{identity.partition('/')[2][:34]}-{first_role}".lower())[:48].strip("-")
    return _with_check_digits(f"{readable}-{_digest(f'{namespace}/{identity}/{first_role}')[:10]}".removeprefix("-"))


def _with_check_digits(stem: str) -> str:
    return stem + _digest(stem)[:_CHECK_DIGITS]


def _digest(text: str) -> str:
    """Not SHA-256, whose way through OpenSSL would be a twelfth of a review's cost."""
    return blake2s(text.encode(errors="replace")).hexdigest()

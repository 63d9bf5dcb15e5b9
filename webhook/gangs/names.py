"""The names of groups. Each is a label value that users can recognise, and is distinct however much of it is cut."""

import re
from collections.abc import Iterable
from hashlib import blake2s

from webhook.workloads.workload import Role

_NOT_IN_A_NAME = re.compile(r"[^a-z0-9]+")
_CHECK_DIGITS = 4


def name_groups(namespace: str, identity: str, roles: Iterable[Role], ganged: bool) -> dict[str, str]:
    """Return each role's group. Roles that wait for the same things start together, so they share one."""
    stages: dict[object, str] = {}
    groups = {}
    for role in roles:
        stage = role.after if ganged else role.name
        if stage not in stages:
            stages[stage] = _group_name(namespace, identity, role.name)
        groups[role.name] = stages[stage]
    return groups


def is_ours(name: str | None) -> bool:
    """Recognise a name by its check digits, because a pasted template has its group's name but no record."""
    return name is not None and _with_check_digits(name[:-_CHECK_DIGITS]) == name


def group_label(name: str) -> str:
    """Earlier releases gave some groups this value of `gangkeeper.io/pod-group`, in place of the group's name."""
    return f"v2.{_digest(name)[:16]}"


def _group_name(namespace: str, identity: str, first_role: str) -> str:
    readable = _NOT_IN_A_NAME.sub("-", f"{identity.partition('/')[2][:34]}-{first_role}".lower())[:48].strip("-")
    return _with_check_digits(f"{readable}-{_digest(f'{namespace}/{identity}/{first_role}')[:10]}".removeprefix("-"))


def _with_check_digits(stem: str) -> str:
    return stem + _digest(stem)[:_CHECK_DIGITS]


def _digest(text: str) -> str:
    """SHA-256 goes through OpenSSL, which would be a twelfth of a review's cost."""
    return blake2s(text.encode(errors="replace")).hexdigest()

"""Makes a Job's podFailurePolicy treat a crash of one twin as it would treat a crash of the whole container.

After a crash the other twin is stopped, and ends with 137 or 143. A Job follows the first rule that matches any
container, so a rule for those two codes would decide every crash. Rules that are added ahead of it prevent that.

The user's rules keep their order. A rule of theirs comes before its copy for the twin, and an added rule comes after
its copy. So the added rules can be told apart and taken out again, with nothing in the record.
"""

from typing import NamedTuple

from webhook.model.record import Split
from webhook.model.tree import Json, dig, put
from webhook.workloads.kinds.job import MOST_FAILURE_RULES

_NAME = ("onExitCodes", "containerName")
_FAILURES = frozenset(range(1, 256))
_STOPPED = frozenset({137, 143})  # After SIGKILL and after SIGTERM.
_NO_MATCH = {"action": "Count", "onExitCodes": {"operator": "NotIn", "values": [0]}}  # What a Job does by default.


class SplitRules(NamedTuple):
    rules: list[Json]
    is_exact: bool  # Whether every crash ends as it would in one container.


def adapt_rules(rules: list[Json], split: Split) -> SplitRules:
    """Return the rules for the split pod. There may be more of them than a Job can have."""
    position = _first_for_stopped(rules, split.container)
    if position == len(rules):
        return SplitRules(copy_rules(rules, split), is_exact=True)
    earlier, later = rules[:position], rules[position:]
    undecided = _FAILURES.difference(*(_codes_of(rule, split.container) or () for rule in earlier))
    added, is_exact = _repeat_ahead(later, undecided, split)
    return SplitRules([*copy_rules(earlier, split), *added, *copy_rules(later, split)], is_exact)


def copy_rules(rules: list[Json], split: Split) -> list[Json]:
    """After each rule that names the container, add a copy for the twin."""
    copied = []
    for rule in rules:
        copied.append(rule)
        if dig(rule, *_NAME) == split.container:
            copied.append(put(rule, _NAME, split.twin))
    return copied


def recover_rules(rules: list[Json], split: Split) -> list[Json]:
    """Undo `adapt_rules` or `copy_rules`. If the rules were edited since, only those for the twin are taken out."""
    end = _first_for_stopped(rules, split.container) if len(rules) <= MOST_FAILURE_RULES else 0
    for start in range(end):
        candidate = _drop_twin([*rules[:start], *rules[end:]], split)
        if adapt_rules(candidate, split).rules == rules:
            return candidate
    return _drop_twin(rules, split)


def _repeat_ahead(rules: list[Json], undecided: frozenset[int], split: Split) -> SplitRules:
    """Repeat ahead of the first rule, which matches a stopped twin, what the later ones say about other crashes."""
    action = rules[0].get("action")
    added: list[Json] = []
    needed, is_exact, stops_agree = 0, True, True
    undecided -= _codes_of(rules[0], split.container) or frozenset()
    for rule in (*rules[1:], _NO_MATCH):
        codes, agrees = _codes_of(rule, split.container), rule.get("action") == action
        if codes is None:  # It is about a condition or another container. It can move up only if that changes nothing.
            added += [rule] if agrees else []
            is_exact &= agrees or not undecided
            continue
        codes, undecided = codes & undecided, undecided - codes
        # A pod that ends with both 137 and 143 does not show which of its twins crashed.
        stops_agree &= agrees or not codes & _STOPPED
        if (crashes := codes - _STOPPED) and not (agrees and stops_agree):  # Others can fall through to the first rule.
            added += [_rule_for(crashes, rule.get("action"), name) for name in (split.twin, split.container)]
            needed = len(added)
    return SplitRules(added[:needed], is_exact and stops_agree)


def _rule_for(codes: frozenset[int], action: str | None, container: str) -> Json:
    others = _FAILURES - codes
    operator, values = ("In", codes) if len(codes) < len(others) else ("NotIn", others)
    return {
        "action": action,
        "onExitCodes": {"containerName": container, "operator": operator, "values": sorted(values)},
    }


def _codes_of(rule: Json, container: str) -> frozenset[int] | None:
    """Return the container's exit codes that a rule matches, or None if the rule is about something else."""
    requirement = rule.get("onExitCodes")
    if not requirement or requirement.get("containerName") not in (None, container):
        return None
    values = requirement.get("values")
    listed = _FAILURES.intersection(value for value in (values if type(values) is list else ()) if type(value) is int)
    return _FAILURES - listed if requirement.get("operator") == "NotIn" else listed


def _first_for_stopped(rules: list[Json], container: str) -> int:
    matches = (index for index, rule in enumerate(rules) if _STOPPED.intersection(_codes_of(rule, container) or ()))
    return next(matches, len(rules))


def _drop_twin(rules: list[Json], split: Split) -> list[Json]:
    return [rule for rule in rules if dig(rule, *_NAME) != split.twin]

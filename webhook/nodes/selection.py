"""The nodes that a pod's `nodeSelector`, RuntimeClass, required node affinity and topology keys allow."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from webhook.model import codes
from webhook.model.finding import listed, nearest, quoted
from webhook.model.masks import Mask
from webhook.model.node_index import NodeIndex
from webhook.model.placement import NODE_AFFINITY, REQUIRED, as_integer, node_selector, required_terms
from webhook.model.tree import Json, Path, dig
from webhook.nodes.assumptions import Assumptions
from webhook.nodes.obstacle import Obstacle, join_reasons

_HOSTNAME = "kubernetes.io/hostname"
_POD_AFFINITY: Path = ("affinity", "podAffinity", REQUIRED)
_SPREAD: Path = ("topologySpreadConstraints",)
_MOST_VALUES = 1000  # A label with more values than this identifies nodes, or nearly so.
_MOST_NAMED = 6


class Requirement(NamedTuple):
    """One thing that a pod asks of a node, and the nodes that meet it."""

    nodes: Mask
    path: Path
    key: str = ""  # Empty for a whole node affinity or term.
    operator: str = "In"
    values: Sequence[str] = ()
    terms: Sequence[Sequence["Requirement"]] = ()  # Those of a whole node affinity.

    def __str__(self) -> str:
        if not self.key:
            return "the required node affinity"
        if self.operator == "In" and len(self.values) == 1:
            return quoted(f"{self.key}={self.values[0]}")
        return quoted(f"{self.key} {self.operator} {', '.join(self.values)}".rstrip())


def requirements_of(spec: Json, class_selector: Json, index: NodeIndex, ignored: tuple[str, ...]) -> list[Requirement]:
    """A node must meet all of these. `class_selector` is the `scheduling` of the pod's RuntimeClass."""
    requirements = [
        Requirement(index.labels.values(key).get(value, 0), path or ("nodeSelector", key), key, "In", (value,))
        for holder, path in ((spec, ()), (class_selector, ("runtimeClassName",)))
        if holder.get("nodeSelector")
        for key, value in node_selector(holder).items()
        if not key.startswith(ignored)
    ]
    if spec.get("affinity") and (given := required_terms(spec)) is not None:
        at = (*NODE_AFFINITY, "nodeSelectorTerms")
        terms = [_read_term(term, (*at, number), index, ignored) for number, term in enumerate(given)]
        allowed = 0
        for term in terms:
            allowed |= intersect(term, index)
        requirements.append(Requirement(allowed, NODE_AFFINITY, terms=terms))
    return requirements


def find_topology_keys(spec: Json, index: NodeIndex, assumed: Assumptions) -> Iterator[Requirement]:
    """A required pod affinity or spread constraint rules out every node that lacks its `topologyKey`."""
    for at in (_POD_AFFINITY, _SPREAD) if assumed.applies_spread_constraints else (_POD_AFFINITY,):
        terms = dig(spec, *at)
        for number, term in enumerate(terms if type(terms) is list else ()):
            key = dig(term, "topologyKey")
            is_required = at is _POD_AFFINITY or dig(term, "whenUnsatisfiable") == "DoNotSchedule"
            if is_required and type(key) is str and key and not key.startswith(assumed.ignored_labels):
                yield Requirement(index.labels.having(key), (*at, number, "topologyKey"), key, "Exists")


def why_label_is_missing(key: str, index: NodeIndex) -> Obstacle:
    return _explain_unmet(Requirement(0, (), key, "Exists"), index)


def intersect(requirements: Sequence[Requirement], index: NodeIndex) -> Mask:
    nodes = index.everyone
    for requirement in requirements:
        nodes &= requirement.nodes
    return nodes


def _read_term(term: Json, at: Path, index: NodeIndex, ignored: tuple[str, ...]) -> list[Requirement]:
    if not (term.get("matchExpressions") or term.get("matchFields")):
        return [Requirement(0, at)]  # An empty term matches no node.
    requirements = []
    for part in ("matchExpressions", "matchFields"):
        for number, requirement in enumerate(term.get(part) or ()):
            key, operator, values = requirement["key"], requirement["operator"], requirement.get("values") or ()
            if not key.startswith(ignored):
                nodes = _select(key, operator, values, index, is_field=part == "matchFields")
                requirements.append(Requirement(nodes, (*at, part, number), key, operator, values))
    return requirements


def _select(key: str, operator: str, values: Sequence[str], index: NodeIndex, *, is_field: bool) -> Mask:
    """The rule of `placement.holds`, for all nodes at once."""
    table = index.fields if is_field else index.labels
    if operator in ("In", "NotIn"):
        among, by_value = 0, table.values(key)
        for value in values:
            among |= by_value.get(value, 0)
        return among if operator == "In" else index.everyone & ~among
    if operator in ("Exists", "DoesNotExist"):
        return table.having(key) if operator == "Exists" else index.everyone & ~table.having(key)
    if operator in ("Gt", "Lt") and len(values) == 1 and (bound := as_integer(values[0])) is not None:
        ranking = index.by_label(key)
        return ranking.at_least(bound + 1) if operator == "Gt" else ranking.everyone & ~ranking.at_least(bound)
    return 0


def why_none_matches(requirements: Sequence[Requirement], index: NodeIndex) -> Iterator[Obstacle]:
    """Each requirement that no node meets or, if there is none, those that no node meets together."""
    unmet = [requirement for requirement in requirements if not requirement.nodes]
    for requirement in unmet:
        if requirement.key:
            yield _explain_unmet(requirement, index)
        elif requirement.terms:  # Any one term would do, so the first is explained.
            first = next(why_none_matches(requirement.terms[0], index))
            others = ", and none matches the other terms either" if len(requirement.terms) > 1 else ""
            yield Obstacle(codes.NO_NODE_MATCHES, first.problem.removesuffix(".") + f"{others}.", first.fix, first.path)
        else:
            problem = "this is empty, so it matches no node."
            yield Obstacle(codes.NO_NODE_MATCHES, problem, "Fill it in, or remove it.", requirement.path)
    if not unmet:
        conflict = _find_conflict(requirements, index)
        named = join_reasons([str(requirement) for requirement in conflict[-_MOST_NAMED:]])
        problem = f"no node matches {named} together{', with the rest' if len(conflict) > _MOST_NAMED else ''}."
        yield Obstacle(codes.NO_NODE_MATCHES, problem, "Remove or change one of them.", conflict[-1].path)


def _find_conflict(requirements: Sequence[Requirement], index: NodeIndex) -> list[Requirement]:
    """Two requirements that exclude each other if there are such, or else all that narrowed the choice to nothing."""
    nodes, narrowing = index.everyone, []
    for requirement in requirements:
        if nodes & ~requirement.nodes:
            nodes &= requirement.nodes
            narrowing.append(requirement)
    last = narrowing[-1]
    return next(([requirement, last] for requirement in narrowing if not requirement.nodes & last.nodes), narrowing)


def _explain_unmet(requirement: Requirement, index: NodeIndex) -> Obstacle:
    key, operator, path = requirement.key, requirement.operator, requirement.path
    whose = ", which this RuntimeClass selects" if path == ("runtimeClassName",) else ""
    if "matchFields" in path or operator not in ("In", "Exists", "Gt", "Lt"):
        return Obstacle(codes.NO_NODE_MATCHES, f"no node matches {requirement}.", "Change it, or remove it.", path)
    if not index.labels.having(key):
        match = nearest(key, index.labels.keys, cutoff=0.8)  # Keys share long prefixes, so they all look alike.
        fix = f"Did you mean {quoted(match)}?" if match else "Remove it, or ask your platform team which label to use."
        problem = f"no node has the label {quoted(key)}{whose}."
        return Obstacle(codes.NO_NODE_MATCHES, problem, "Use another RuntimeClass." if whose else fix, path)
    fix = "Use another RuntimeClass." if whose else _suggest_value(requirement, index)
    return Obstacle(codes.NO_NODE_MATCHES, f"no node matches {requirement}{whose}.", fix, path)


def _suggest_value(requirement: Requirement, index: NodeIndex) -> str:
    values = index.labels.values(requirement.key)
    if requirement.key == _HOSTNAME or len(values) > _MOST_VALUES or any(value in index for value in values):
        return "Check the value, or remove it."  # These values would name nodes.
    if requirement.operator == "In" and requirement.values and (match := nearest(requirement.values[0], values)):
        return f"Did you mean {quoted(match)}?"
    return f"Nodes have only {listed(sorted(values), 'and')}."

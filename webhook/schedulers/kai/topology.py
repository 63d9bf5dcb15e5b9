"""KAI never starts a gang that names a Topology, or a level of one, that does not exist."""

from collections.abc import Iterator

from webhook.gangs.submission import Submission
from webhook.model import codes
from webhook.model.cache import ABSENT, Cache, Missing, names
from webhook.model.finding import Finding, Suggestion, error, quoted, warning
from webhook.model.kinds import Kind, Ref, register
from webhook.model.shape import fields, list_of, resource, text
from webhook.model.tree import Json, dig
from webhook.model.watch import Watch
from webhook.schedulers.kai.options import TOPOLOGY_KEYS, recorded, role_topology

TOPOLOGY = register(Kind("kai.scheduler", ("v1alpha1",), "Topology", "topologies", namespaced=False))
WATCH = Watch(TOPOLOGY, resource(spec=fields(levels=list_of(fields(nodeLabel=text, alias=text)))))

_WHOLE_CLUSTER = "root"  # Every Topology has this level above its own.


def check(submission: Submission) -> Iterator[Finding]:
    of_roles = [role_topology(role, submission.policy) for role in submission.workload.roles]
    whole = recorded(submission.policy).get("topologyConstraint") or {}
    if whole:
        yield from _check(
            whole, "metadata.annotations", submission.cache, needs_level=not any(own for own, _ in of_roles)
        )
    for constraint, at in of_roles:
        if constraint.get("topology"):
            yield from _check(constraint, at, submission.cache, needs_level=False)
        elif constraint:
            fix = f"Name one in the annotation {TOPOLOGY_KEYS['topology']}."
            yield warning(codes.KAI_KEY_IGNORED, at, "a topology level has no effect without a topology.", fix)


def _check(constraint: Json, at: str, cache: Cache, *, needs_level: bool) -> Iterator[Finding]:
    levels = dict(constraint)
    if not (name := levels.pop("topology", None)):
        return
    ref, field = Ref(TOPOLOGY, name), f"{at}[{TOPOLOGY_KEYS['topology']}]"
    if needs_level and not levels:
        fix = (
            f"Add the annotation {TOPOLOGY_KEYS['requiredTopologyLevel']} or {TOPOLOGY_KEYS['preferredTopologyLevel']}."
        )
        problem = "KAI never starts a job that names a topology but no level of it."
        yield error(codes.INVALID_TOPOLOGY, field, problem, fix)
    topology = cache.get(ref)
    if topology is ABSENT:
        suggestion = Suggestion(name, names(cache, TOPOLOGY))
        yield error(codes.INVALID_TOPOLOGY, field, f"topology {quoted(name)} does not exist.", suggestion, ref)
    if isinstance(topology, Missing):
        return
    known = {spelling for level in dig(topology, "spec", "levels") or () for spelling in level.values() if spelling}
    for key, level in levels.items():
        if level not in known and level != _WHOLE_CLUSTER:
            problem = f"topology {quoted(name)} has no level {quoted(level)}."
            yield error(codes.INVALID_TOPOLOGY, f"{at}[{TOPOLOGY_KEYS[key]}]", problem, Suggestion(level, known), ref)

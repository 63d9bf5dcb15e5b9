"""KAI never starts a gang that names a Topology, or a level of one, that does not exist."""

from collections.abc import Iterator

from webhook.gangs.submission import Submission
from webhook.model import codes
from webhook.model.cache import ABSENT, Missing, names
from webhook.model.finding import Finding, Suggestion, error, quoted
from webhook.model.kinds import Kind, Ref, register
from webhook.model.shape import fields, list_of, resource, text
from webhook.model.tree import dig
from webhook.model.watch import Crd, Watch
from webhook.schedulers.kai.options import TOPOLOGY_KEYS, recorded, topology_field

TOPOLOGY = register(Kind("kai.scheduler", ("v1alpha1",), "Topology", "topologies", namespaced=False))
WATCH = Watch(TOPOLOGY, resource(spec=fields(levels=list_of(fields(nodeLabel=text, alias=text)))), Crd(False))

_WHOLE_CLUSTER = "root"  # Every Topology has this level above its own.


def check(submission: Submission) -> Iterator[Finding]:
    levels = dict(recorded(submission.policy).get("topologyConstraint") or {})
    if not (name := levels.pop("topology", None)):
        return
    ref, field = Ref(TOPOLOGY, name), topology_field("topology")
    if not levels:
        fix = (
            f"Add the annotation {TOPOLOGY_KEYS['requiredTopologyLevel']} or {TOPOLOGY_KEYS['preferredTopologyLevel']}."
        )
        yield error(
            codes.INVALID_TOPOLOGY, field, "KAI never starts a job that names a topology but no level of it.", fix
        )
    topology = submission.cache.get(ref)
    if topology is ABSENT:
        suggestion = Suggestion(name, names(submission.cache, TOPOLOGY))
        yield error(codes.INVALID_TOPOLOGY, field, f"topology {quoted(name)} does not exist.", suggestion, ref)
    if isinstance(topology, Missing):
        return
    known = {spelling for level in dig(topology, "spec", "levels") or () for spelling in level.values() if spelling}
    for key, level in levels.items():
        if level not in known and level != _WHOLE_CLUSTER:
            problem = f"topology {quoted(name)} has no level {quoted(level)}."
            yield error(codes.INVALID_TOPOLOGY, topology_field(key), problem, Suggestion(level, known), ref)

"""CPU and latency of one JobSet, beside the peers and no webhook."""

from collections.abc import Callable, Iterator
from functools import partial

from benchmarks import peers
from benchmarks.cluster import new_cluster
from benchmarks.contenders import Batch, cpu, dry_runs, gangkeeper, latency, no_webhook
from benchmarks.figures import Figure, InvalidMeasurement, Row, Target, at_most, below, interleaved
from benchmarks.peers import KOPF, KUEUE

# The creates in one batch, by number of roles. Each batch must be long enough to include garbage collections, or the
# median would leave their cost out.
_CREATES = {2: 50, 20: 8}


def measure(quick: bool) -> Iterator[Row]:
    rounds = 3 if quick else 11
    with new_cluster() as cluster, peers.running(cluster) as others:
        us, nobody = gangkeeper(cluster), no_webhook(cluster)
        trials = {
            (contender.name, roles): partial(dry_runs, contender, roles, count)
            for contender in (us, nobody, *others)
            for roles, count in _CREATES.items()
        }
        batches = interleaved(trials, rounds)
        creates = (1 + rounds) * sum(_CREATES.values())
        for hook in ("mutate", "validate"):
            if (calls := cluster.metric("gangkeeper_reviews_total", hook=hook, kind="JobSet")) != creates:
                raise InvalidMeasurement(
                    f"{creates} creates in Gangkeeper's namespace made {calls:.0f} calls to /{hook}"
                )

    def row(what: str, read: Callable[[list[Batch]], Figure], roles: int, peer: str, target: Target | None) -> Row:
        theirs = read(batches[peer, roles]) if (peer, roles) in batches else None
        return Row(f"{what}, {roles} roles", read(batches[us.name, roles]), target, peer, theirs)

    yield row("Review CPU", cpu, 2, KUEUE, at_most(0.45))
    yield row("Review CPU", cpu, 2, KOPF, at_most(0.33))
    yield row("Review CPU", cpu, 20, KUEUE, at_most(0.3))
    yield row("Review CPU", cpu, 20, KOPF, None)
    yield Row("Review CPU, 20 roles", cpu(batches[us.name, 20]), at_most(10), "2 roles", cpu(batches[us.name, 2]))
    yield row("Dry-run create", latency, 2, KUEUE, below(1))
    yield row("Dry-run create", latency, 2, KOPF, None)
    yield row("Dry-run create", latency, 2, nobody.name, at_most(2))
    yield row("Dry-run create", latency, 20, KUEUE, None)
    yield row("Dry-run create", latency, 20, nobody.name, None)

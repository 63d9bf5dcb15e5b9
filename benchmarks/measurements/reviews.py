"""CPU and latency of one JobSet through two replicas, beside the peers and no webhook."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import count

from benchmarks import manifests, peers
from benchmarks.cluster import Cluster, new_cluster
from benchmarks.contenders import Batch, cpu, dry_runs, gangkeeper, latency, no_webhook
from benchmarks.figures import Figure, InvalidMeasurement, Row, Target, at_most, below, interleaved
from benchmarks.peers import KOPF, KUEUE
from webhook.sandbox.process import free_port
from webhook.sandbox.replica import Replica

# The creates in one batch, by number of roles. Each batch must be long enough to include garbage collections, or the
# median would leave their cost out.
_CREATES = {2: 50, 20: 8}


def measure(quick: bool) -> Iterator[Row]:
    rounds = 3 if quick else 11
    with new_cluster() as cluster, _validate_elsewhere(cluster) as second, peers.running(cluster) as others:
        us, nobody = gangkeeper(cluster, second.pid), no_webhook(cluster)
        warned, change_a_job = replace(us, name="warned", misses_claims=True), _keep_restarting(cluster)
        trials = {
            (contender.name, roles): partial(dry_runs, contender, roles, creates, change_a_job)
            for contender in (us, nobody, *others)
            for roles, creates in _CREATES.items()
        }
        trials[warned.name, 2] = partial(dry_runs, warned, 2, _CREATES[2], change_a_job)
        batches = interleaved(trials, rounds)
        creates = 1 + (1 + rounds) * (sum(_CREATES.values()) + _CREATES[2])
        for hook, replica in (("mutate", cluster), ("validate", second)):
            if (calls := replica.metric("gangkeeper_reviews_total", hook=hook, kind="JobSet")) != creates:
                raise InvalidMeasurement(f"{creates} creates made {calls:.0f} calls to one replica's /{hook}")

    def row(what: str, read: Callable[[list[Batch]], Figure], roles: int, peer: str, target: Target | None) -> Row:
        theirs = read(batches[peer, roles]) if (peer, roles) in batches else None
        return Row(f"{what}, {roles} roles", read(batches[us.name, roles]), target, peer, theirs)

    yield row("Review CPU", cpu, 2, KUEUE, at_most(0.45))
    yield row("Review CPU", cpu, 2, KOPF, at_most(0.33))
    yield row("Review CPU", cpu, 20, KUEUE, at_most(0.25))
    yield row("Review CPU", cpu, 20, KOPF, None)
    yield Row("Review CPU, 20 roles", cpu(batches[us.name, 20]), at_most(10), "2 roles", cpu(batches[us.name, 2]))
    with_warnings = batches[warned.name, 2]
    yield Row("Review CPU, 2 roles, 3 warnings", cpu(with_warnings), at_most(1.5), "none", cpu(batches[us.name, 2]))
    yield row("Dry-run create", latency, 2, KUEUE, below(1))
    yield row("Dry-run create", latency, 2, KOPF, None)
    yield row("Dry-run create", latency, 2, nobody.name, at_most(2))
    plain = latency(batches[nobody.name, 2])
    yield Row("Dry-run create, 2 roles, 3 warnings", latency(with_warnings), None, nobody.name, plain)
    yield row("Dry-run create", latency, 20, KUEUE, None)
    yield row("Dry-run create", latency, 20, nobody.name, None)


@contextmanager
def _validate_elsewhere(cluster: Cluster) -> Iterator[Cluster]:
    """Send every `/validate` to a second replica. Behind a Service, that happens to about half of them."""
    with Replica(cluster.release, free_port()) as replica:
        name = f"validatingwebhookconfiguration/{cluster.release.name}"
        configuration = json.loads(cluster.plane.kubectl("get", name, "--output=json").stdout)
        ports = [
            {"op": "replace", "path": f"/webhooks/{index}/clientConfig/service/port", "value": replica.port}
            for index in range(len(configuration["webhooks"]))
        ]
        cluster.plane.kubectl("patch", name, "--type=json", f"--patch={json.dumps(ports)}")
        second, job = replace(cluster, replica=replica), manifests.job("probe", manifests.GOVERNED, 1)

        def is_called() -> float:
            cluster.api.create(job, dry_run=True)
            return second.metric("gangkeeper_reviews_total", hook="validate")

        second.wait_until(is_called, "get a review")
        yield second


def _keep_restarting(cluster: Cluster) -> Callable[[], None]:
    """Return a function that changes the status of an admitted JobSet, which every replica watches."""
    stored = cluster.api.create(manifests.jobset("running", manifests.GOVERNED, 2)).obj
    restarts = count(1)

    def restart() -> None:
        nonlocal stored
        stored = cluster.api.set_status(stored, {"restarts": next(restarts)})

    return restart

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
from benchmarks.recording import HOOKS
from webhook.model.tree import put
from webhook.sandbox.process import free_port
from webhook.sandbox.replica import Replica

# The creates in one batch, by number of roles. Each batch must be long enough to include garbage collections, or the
# median would leave their cost out.
_CREATES = {2: 50, 20: 8}


def measure(quick: bool) -> Iterator[Row]:
    rounds = 3 if quick else 11
    with new_cluster() as cluster, _add_replica(cluster) as second, peers.running(cluster) as others:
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
        for hook in HOOKS:
            calls = [
                replica.metric("gangkeeper_reviews_total", hook=hook, kind="JobSet") for replica in (cluster, second)
            ]
            if sum(calls) != creates or min(calls) < 0.45 * creates:
                raise InvalidMeasurement(f"{creates} creates made these calls to the replicas' /{hook}: {calls}")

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
def _add_replica(cluster: Cluster) -> Iterator[Cluster]:
    """Start a second replica. A JobSet's labels then stand in for a Service, and choose the replica for each hook."""
    with Replica(cluster.release, free_port()) as replica:
        second = replace(cluster, replica=replica)
        for hook, kind in (("mutate", "mutating"), ("validate", "validating")):
            _route_by_label(cluster, f"{kind}webhookconfiguration/{cluster.release.name}", hook, replica.port)

        def is_called() -> bool:
            cluster.api.create(manifests.for_second_replica(probe, HOOKS), dry_run=True)
            return all(second.metric("gangkeeper_reviews_total", hook=hook) for hook in HOOKS)

        probe = manifests.job("probe", manifests.GOVERNED, 1)
        second.wait_until(is_called, "get a review")
        yield second


def _route_by_label(cluster: Cluster, configuration: str, hook: str, port: int) -> None:
    webhooks = json.loads(cluster.plane.kubectl("get", configuration, "--output=json").stdout)["webhooks"]
    first = next(webhook for webhook in webhooks if webhook["name"] == f"enforce.{hook}.gangkeeper.io")
    second = put(first, ("clientConfig", "service", "port"), port) | {"name": f"second.{first['name']}"}
    for webhook, operator in ((first, "DoesNotExist"), (second, "Exists")):
        others = webhook["objectSelector"].get("matchExpressions") or []
        label = {"key": manifests.second_replica_label(hook), "operator": operator}
        webhook["objectSelector"] = {"matchExpressions": [*others, label]}
    patch = [{"op": "replace", "path": "/webhooks", "value": [*webhooks, second]}]
    cluster.plane.kubectl("patch", configuration, "--type=json", f"--patch={json.dumps(patch)}")


def _keep_restarting(cluster: Cluster) -> Callable[[], None]:
    """Return a function that changes the status of an admitted JobSet, which every replica watches."""
    stored = cluster.api.create(manifests.jobset("running", manifests.GOVERNED, 2)).obj
    restarts = count(1)

    def restart() -> None:
        nonlocal stored
        stored = cluster.api.set_status(stored, {"restarts": next(restarts)})

    return restart

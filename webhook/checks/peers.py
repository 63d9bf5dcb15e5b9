"""Gangs that are placed and still cannot run, because their pods cannot reach or do not find each other.

All of these are warnings, since a webhook, a storage driver or the program itself can make up for each of them.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import orjson
from msgspec.structs import replace

from webhook.checks.nodes import list_members, span_nodes
from webhook.gangs.demand import Demand
from webhook.model import codes, kinds
from webhook.model.finding import MOST_OF_ONE_CODE, Finding, quoted, warning
from webhook.model.kinds import Ref
from webhook.model.quantity import total
from webhook.model.tree import Path, annotations_of, dig, labels_of
from webhook.plan.plan import Plan
from webhook.validation.operators import operator_of
from webhook.workloads import INTEGRATIONS, commands
from webhook.workloads.claims import mounted_claims
from webhook.workloads.workload import Role, Workload

_INJECT = "sidecar.istio.io/inject"
_ISTIO_REVISION = "istio.io/rev"
_ISTIO_TRAFFIC = "traffic.sidecar.istio.io/"
_ON = ("true", "y", "yes", "on")


def check_host_network(plan: Plan) -> Iterator[Finding]:
    workload = plan.workload
    roles = [role for role in workload.roles if role.pod["spec"].get("hostNetwork")]
    if not roles or not _has_peers(workload) or not operator_of(workload).uses_cluster_dns(workload):
        return
    for role in roles:
        spec = role.pod["spec"]
        if spec.get("dnsPolicy") in (None, "", "ClusterFirst", "Default") and not dig(spec, "dnsConfig", "nameservers"):
            yield warning(
                codes.NO_CLUSTER_DNS,
                role.field("spec", "dnsPolicy"),
                "with hostNetwork these pods use their node's DNS, which does not know the names of the job's pods.",
                'Set dnsPolicy to "ClusterFirstWithHostNet".',
            )


def check_istio(plan: Plan) -> Iterator[Finding]:
    """These are the rules by which Istio's webhook selects pods."""
    labels = plan.namespace.labels
    switch = labels.get("istio-injection")
    if switch not in (None, "enabled"):
        return
    is_default = bool(switch or _ISTIO_REVISION in labels)
    for role in plan.workload.roles:
        own = labels_of(role.pod)
        if not (is_default or own.get(_INJECT) == "true" or _ISTIO_REVISION in own):
            continue
        annotations = annotations_of(role.pod)
        is_injected = (own.get(_INJECT) or annotations.get(_INJECT) or "true").lower() in _ON
        is_tuned = any(key.startswith(_ISTIO_TRAFFIC) for key in annotations)
        if is_injected and not is_tuned and not role.pod["spec"].get("hostNetwork"):
            if not _has_peers(plan.workload):
                return
            yield warning(
                codes.ISTIO_SIDECAR,
                role.field("metadata", "labels", _INJECT),
                "Istio will add its proxy to these pods. That can break the connections between them, and keep them "
                "running after the job has ended.",
                f'Add the label {_INJECT}: "false" to each pod template.',
            )
            return


def check_shared_volumes(plan: Plan) -> Iterator[Finding]:
    workload, cache = plan.workload, plan.cache
    modes: dict[str, str] = {}
    users: dict[str, dict[str, str]] = {}  # For each claim that cannot be shared, the field that names it in each role.
    for role, name, place in _list_claims(workload):
        if name not in modes:
            claim = cache.get(Ref(kinds.VOLUME_CLAIM, name, workload.namespace))
            given: Any = claim.get("spec", {}).get("accessModes") if isinstance(claim, dict) else None
            modes[name] = given[0] if given in (["ReadWriteOnce"], ["ReadWriteOncePod"]) else ""
        if modes[name]:
            field = place if isinstance(place, str) else role.field(*place)
            users.setdefault(name, {}).setdefault(role.name, field)
    for name, fields in islice(users.items(), MOST_OF_ONE_CODE) if users else ():
        for gang in (plan.gangs or plan.demands)[:MOST_OF_ONE_CODE]:
            members = [member for member in gang.members if member.role.name in fields]
            pods, is_for_one_pod = sum(member.pods for member in members), modes[name] == "ReadWriteOncePod"
            if pods > 1 and (is_for_one_pod or span_nodes(plan, members)):
                yield warning(
                    codes.VOLUME_NOT_SHAREABLE,
                    fields[members[0].role.name],
                    f"claim {quoted(name)} is {modes[name]}, so only one {'pod' if is_for_one_pod else 'node'} can "
                    f"mount it. But {pods} pods need it together{'' if is_for_one_pod else ', on several nodes'}.",
                    "Use a ReadWriteMany claim, or give each pod an ephemeral volume of its own.",
                )
                break


def check_rendezvous(plan: Plan) -> Iterator[Finding]:
    """A lone pod may be one node of a run that several workloads make up, so nothing is said about it."""
    workload = plan.workload
    if (pods := sum([role.pods for role in workload.roles])) < 2:
        return
    for role in workload.roles:
        for index, container in enumerate(role.pod["spec"]["containers"]):
            if b"--nnodes" not in orjson.dumps((container.get("command"), container.get("args"))):
                continue
            least = (commands.nnodes_of(container) or "").partition(":")[0]
            if least.isdecimal() and len(least) < 10 and int(least) > pods and not plan.splits:
                yield warning(
                    codes.TOO_FEW_PODS,
                    role.field("spec", "containers", index, "args" if container.get("args") else "command"),
                    f"--nnodes makes the program wait for {least} pods, but only {pods} run at once.",
                    f"Run {least} pods, or set --nnodes to {pods}.",
                )
                return


def check_all_replicas(plan: Plan) -> Iterator[Finding]:
    """The size checks measure a gang's minimum. Some operators go on to wait for every replica."""
    workload, scheduler = plan.workload, plan.scheduler
    consequence = operator_of(workload).if_replicas_never_fit
    if not consequence or not scheduler or not plan.queue.name or not plan.groups:
        return
    members = [replace(member, pods=member.role.pods * workload.copies) for member in list_members(plan)]
    pods = sum(member.pods for member in members)
    if pods <= max((demand.pods for demand in plan.demands), default=0):
        return
    field = "spec.replicas" if workload.copies > 1 else max(members, key=lambda member: member.pods).role.size_field
    demand = Demand(field, pods, total((member.pods, member.requests) for member in members), tuple(members))
    at_full_size = scheduler.check(replace(plan, demands=(demand,)))
    findings = [finding for finding in at_full_size if finding.code == codes.QUEUE_TOO_SMALL]
    if findings and all(finding.code != codes.QUEUE_TOO_SMALL for finding in scheduler.check(plan)):
        problem = f"with all replicas, {findings[0].problem} {consequence}"
        fix = "Lower replicas, or use a larger queue."
        yield warning(codes.REPLICAS_NEVER_FIT, field, problem, fix)


def _has_peers(workload: Workload) -> bool:
    return sum(role.pods for role in workload.roles if not role.is_independent and not role.runs_apart) > 1


def _list_claims(workload: Workload) -> Iterator[tuple[Role, str, Path | str]]:
    """Yield each role with each claim that it mounts. It comes with its path in the template, or a field."""
    for role in workload.roles:
        for name, path in mounted_claims(role):
            yield role, name, path
    for ref, field in islice(INTEGRATIONS[workload.kind].refers_to(workload), MOST_OF_ONE_CODE):
        if ref.kind is kinds.VOLUME_CLAIM:
            yield from ((role, ref.name, field) for role in workload.roles)

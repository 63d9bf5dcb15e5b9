"""Time limits that are set, and that will stop no job."""

from collections.abc import Iterator

from webhook import workloads
from webhook.cluster.inventory import Inventory
from webhook.doctor.namespaces import every_namespace, schedulers_in_use
from webhook.lifetime.stored import UnreadableLifetime, read_lifetime
from webhook.model import codes, doctor_codes, keys, kinds
from webhook.model.cache import Cache, list_objects
from webhook.model.finding import Finding, error
from webhook.model.kinds import Ref
from webhook.model.settings import Settings
from webhook.policy.limits import read_limits
from webhook.policy.recovery import MAY_SUSPEND
from webhook.schedulers.scheduler import CHART_VALUE


def check_limits(cache: Cache, settings: Settings) -> Iterator[Finding]:
    queue_kinds = {scheduler.queues.kind for scheduler in schedulers_in_use(cache, settings) if scheduler.queues}
    levels = [namespace.limits for namespace in every_namespace(cache, settings)]
    for kind in filter(None, (*queue_kinds, kinds.CLUSTER_QUEUE)):
        levels += (read_limits(Ref.to(kind, queue), queue) for queue in list_objects(cache, kind))
    for limits in filter(None, levels):
        for finding in limits.findings:
            yield error(codes.INVALID_LIMIT, finding.field, finding.problem, finding.fix)
        is_timed = limits.default_time or limits.max_time
        if is_timed and not settings[MAY_SUSPEND] and limits.holder.kind is not kinds.CLUSTER_QUEUE:
            problem = f"it is false, so the time limit of {limits.whose} stops only bare Pods and Kueue's workloads."
            subject = f"{CHART_VALUE} {'.'.join(MAY_SUSPEND.path)}"
            yield error(doctor_codes.TIME_LIMIT_NOT_ENFORCED, subject, problem, "Set it to true, or remove that limit.")


async def check_clocks(inventory: Inventory, settings: Settings) -> list[Finding]:
    findings = []
    for kind, integration in workloads.enabled_kinds(settings).items():
        for obj in await inventory.select(kind, {}, metadata_only=True) or () if integration.can_be_stopped else ():
            try:
                read_lifetime(obj)
            except UnreadableLifetime as cause:
                problem = (
                    f"its annotation {keys.LIFETIME} cannot be read, because {cause}. So it is neither stopped at a "
                    "time limit nor requeued."
                )
                fix = "Have its owner submit it again, or let it run to its end."
                findings.append(error(doctor_codes.UNREADABLE_CLOCK, str(Ref.to(kind, obj)), problem, fix))
    return findings

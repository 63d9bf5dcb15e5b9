"""Whether the release is all there, and whether its replicas run."""

from collections.abc import Iterator
from datetime import datetime

from webhook.cluster.installation import SERVICE, Installation, Release
from webhook.cluster.inventory import Inventory
from webhook.model import codes, doctor_codes, keys, kinds
from webhook.model.cache import ABSENT, UNKNOWN, Missing
from webhook.model.finding import Finding, counted, error, listed, warning
from webhook.model.tree import dig
from webhook.schedulers.programs import DEPLOYMENT


def check_installation(installation: Installation) -> Iterator[Finding]:
    if not installation.releases:
        if installation.is_certain:
            problem = "no release of Gangkeeper was found, so no job is checked or gang-scheduled."
            fix = "Install the chart, or pass another --context."
            yield error(doctor_codes.NOT_INSTALLED, "the cluster", problem, fix)
        else:
            yield warning(codes.UNCHECKED, "the release", "you may not read the objects that show where it is.")
        return
    release, *others = installation.releases
    if others:
        names = listed((f"{release.namespace}/{release.name}" for release in installation.releases), "and")
        problem = f"there are several releases, {names}, and they review the same jobs. Only the first was checked."
        yield error(doctor_codes.SEVERAL_RELEASES, "the cluster", problem, "Uninstall all but one.")
    if installation.values_fault:
        problem = f"a new replica cannot get its values from here, because {installation.values_fault}"
        yield error(doctor_codes.VALUES_UNREADABLE, str(release.ref(kinds.CONFIG_MAP)), problem, restore(release))
    for kind, configuration in installation.configurations.items():
        if configuration is ABSENT:
            problem = "it does not exist, so the API server does not call this hook for any job."
            yield error(doctor_codes.WEBHOOK_CONFIGURATION_MISSING, str(release.ref(kind)), problem, restore(release))


async def check_replicas(inventory: Inventory, release: Release) -> list[Finding]:
    service, subject = await inventory.read(release.ref(SERVICE)), str(release.ref(DEPLOYMENT))
    if dig(service, "spec", "type") == "ExternalName":
        problem = "the Service leads out of the cluster, so these pods do not serve it."
        return [warning(codes.UNCHECKED, subject, problem)]
    deployment = await inventory.read(release.ref(DEPLOYMENT))
    if deployment is UNKNOWN:
        return []
    if isinstance(deployment, Missing):
        problem, fix = "it does not exist.", restore(release)
    elif not (wanted := deployment["spec"].get("replicas", 1)):
        problem, fix = "it is scaled to zero.", "Set the chart's `replicas` to 2."
    elif (ready := dig(deployment, "status", "readyReplicas") or 0) < wanted:
        problem = f"it has {counted(ready, 'ready replica')} of {wanted}."
        fix = f"See why with `kubectl -n {release.namespace} describe pods -l app.kubernetes.io/component=webhook`."
    else:
        return []
    return [error(doctor_codes.REPLICAS_NOT_READY, subject, problem, fix)]


async def check_leader(inventory: Inventory, release: Release, now: float) -> Finding | None:
    """The problem names the last renewal. If this machine's clock is ahead, a second look then finds another one."""
    ref = release.ref(kinds.LEASE)
    if (lease := await inventory.read(ref)) is UNKNOWN:
        return None
    renewed, duration = dig(lease, "spec", "renewTime"), dig(lease, "spec", "leaseDurationSeconds") or 0
    if not renewed or not dig(lease, "spec", "holderIdentity"):
        cause = "no replica holds it"
    elif datetime.fromisoformat(renewed).timestamp() + duration < now:
        cause = f"it has not been renewed since {renewed[:19]}Z"
    else:
        return None
    problem = f"{cause}, so no PodGroup is created and new gangs stay Pending."
    return error(doctor_codes.NO_LEADER, str(ref), problem, f'Look for "cannot claim" in {logs(release)}.')


async def check_watches(inventory: Inventory, release: Release, now: float) -> list[Finding]:
    """The Lease keeps the last leader's list, which says nothing once that leader has gone."""
    failing = dig(await inventory.read(release.ref(kinds.LEASE)), "metadata", "annotations", keys.FAILING_WATCHES) or ""
    if not (resources := list(filter(None, failing.split(",")))) or await check_leader(inventory, release, now):
        return []
    problem = (
        f"it cannot watch {listed(resources, 'and')}. Its checks may use outdated objects, and new gangs that depend "
        "on these kinds get no PodGroup."
    )
    fix = f'Look for "cannot watch" in {logs(release)}. The ClusterRole must allow both list and watch.'
    return [error(doctor_codes.WATCH_FAILING, "the leader", problem, fix)]


def restore(release: Release) -> str:
    return f"Restore it with `helm upgrade RELEASE CHART -n {release.namespace} --reuse-values`."


def logs(release: Release) -> str:
    return f"`kubectl -n {release.namespace} logs -l app.kubernetes.io/component=webhook --tail=100`"

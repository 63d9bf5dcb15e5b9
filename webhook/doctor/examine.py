"""Runs every check of `doctor`."""

import time
from asyncio import sleep
from collections.abc import Iterable
from typing import NamedTuple

from webhook.cluster.client import Client
from webhook.cluster.installation import Installation, find_installation
from webhook.cluster.inventory import Inventory, Skipped
from webhook.doctor import (
    certificates,
    dry_run,
    idle_groups,
    kueue,
    lifetime,
    limits,
    namespaces,
    release,
    scheduler_pods,
)
from webhook.model import codes
from webhook.model.cache import Cache
from webhook.model.finding import Finding, warning
from webhook.model.kinds import Ref
from webhook.model.settings import Settings
from webhook.model.tree import Json
from webhook.schedulers.scheduler import CHART_VALUE

SECONDS_BETWEEN_LOOKS = 5.0  # A leader renews its Lease twice in this time.


class Report(NamedTuple):
    problems: list[Finding]
    skipped: list[Skipped]


async def examine(client: Client, values: Json | None, kueue_config: Ref | None) -> Report:
    """`values` replace those of the release, except in the checks of the running release itself."""
    inventory = Inventory(client)
    installation = await find_installation(inventory)
    settings = installation.settings(values)
    findings = [*release.check_installation(installation)]
    if installation.releases:
        findings += await release.check_replicas(inventory, installation.releases[0])
        findings += await release.check_watches(inventory, installation.releases[0], time.time())
        findings += await certificates.check(inventory, installation, time.time())
        findings += await dry_run.check(client, inventory, installation)
    findings += await inventory.settle(lambda: _check_configuration(inventory, settings, kueue_config))
    findings += await lifetime.check_clocks(inventory, settings)
    if values is None and installation.has_unknown_values:
        findings = [finding for finding in findings if not finding.field.startswith(CHART_VALUE)]
        problem = "they could not be read, so they were not checked, and the chart's defaults stand in for them."
        findings.append(warning(codes.UNCHECKED, "Gangkeeper's values", problem, "Pass --values."))

    momentary = await _check_momentary(inventory, installation, settings)
    if momentary:
        await sleep(SECONDS_BETWEEN_LOOKS)
        lasting = set(map(_identify, await _check_momentary(Inventory(client), installation, settings)))
        findings += [finding for finding in momentary if _identify(finding) in lasting]

    distinct = {_identify(finding): finding for finding in findings}.values()
    skipped = [Skipped(finding.field, finding.message) for finding in distinct if finding.severity == "warning"]
    return Report([finding for finding in distinct if finding.severity == "error"], [*skipped, *inventory.skipped()])


def _check_configuration(cache: Cache, settings: Settings, kueue_config: Ref | None) -> Iterable[Finding]:
    findings = [*namespaces.check(cache, settings), *limits.check(cache, settings)]
    findings += lifetime.check_limits(cache, settings)
    for scheduler in namespaces.schedulers_in_use(cache, settings):
        findings += scheduler_pods.check(scheduler, cache, settings)
        findings += scheduler.diagnosis.check(cache, settings)
    return [*findings, *kueue.check(cache, settings, kueue_config)]


async def _check_momentary(inventory: Inventory, installation: Installation, settings: Settings) -> list[Finding]:
    """A healthy cluster shows these for a moment, such as between the creation of a PodGroup and that of its pods."""
    leaderless = [await release.check_leader(inventory, first, time.time()) for first in installation.releases[:1]]
    return [*filter(None, leaderless), *await idle_groups.check(inventory, settings)]


def _identify(finding: Finding) -> tuple[str, str, str]:
    return finding.code, finding.field, finding.problem

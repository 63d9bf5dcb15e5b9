"""What `gangkeeper doctor` asks about Volcano: whether it is too old, and whether its settings defeat gangs."""

import re
from collections.abc import Iterator

from webhook import workloads
from webhook.model import codes, doctor_codes, keys, kinds
from webhook.model.cache import ABSENT, UNKNOWN, Cache, list_objects
from webhook.model.finding import Finding, error, listed, quoted, warning
from webhook.model.quantity import parse_all, render
from webhook.model.settings import Settings
from webhook.model.shape import fields, flag, list_of, text
from webhook.model.tree import Json, dig, labels_of
from webhook.model.yaml_documents import first_document
from webhook.schedulers.crd_schema import dropped_fields
from webhook.schedulers.programs import find_programs
from webhook.schedulers.scheduler import CHART_VALUE, Diagnosis
from webhook.schedulers.volcano.hierarchy import CONFIG_MAP, HIERARCHICAL

# The fields that Gangkeeper writes and that Volcano did not always have, each with the release that added it.
_ADDED_IN = {"minTaskMember": "1.3", "networkTopology": "1.12", "subGroupPolicy": "1.14"}
_IGNORED = ("pods", "requests.", "limits.", "count/")  # Volcano reserves nothing for these keys of `minResources`.
_CLAIMS_ARGUMENT = "predicate.DynamicResourceAllocationEnable"
_CLAIMS_GATE = "DynamicResourceAllocation=true"
_MINOR_VERSION = re.compile(r"vc-scheduler:v?1\.(\d{1,4})\.")
_PLUGIN = fields("name", name=text, enableHierarchy=flag, enableJobReady=flag)
_CONFIG = fields("tiers", actions=text, tiers=list_of(fields(plugins=list_of(_PLUGIN))))


def _check(cache: Cache, settings: Settings) -> Iterator[Finding]:
    if not cache.serves(kinds.QUEUE):
        return
    yield from _check_age(cache, settings)
    ref = settings.config_map(CONFIG_MAP)
    if (config_map := cache.get(ref)) is UNKNOWN:
        return
    documents = map(first_document, (dig(config_map, "data") or {}).values())
    configs = [document for document in documents if not _CONFIG.faults(document)]
    if len(configs) != 1:
        fault = "it does not exist" if config_map is ABSENT else "it does not hold exactly one valid configuration"
        fix = "Name the right one in the chart value volcano.configMap."
        yield warning(codes.UNCHECKED, str(ref), f"{fault}, so Volcano's settings were not checked.", fix)
        return
    plugins = {plugin["name"]: plugin for tier in configs[0]["tiers"] for plugin in tier.get("plugins") or ()}
    yield from _check_gang(plugins, str(ref))
    yield from _check_queue_plugins(plugins, str(ref), cache)
    yield from _check_hierarchy(plugins, str(ref), settings)
    yield from _check_claims(plugins, str(ref), cache)
    yield from _check_packing(plugins, str(ref))
    yield from _check_evictions(
        {name.strip() for name in (configs[0].get("actions") or "").split(",")}, str(ref), cache
    )


def _check_age(cache: Cache, settings: Settings) -> Iterator[Finding]:
    """Subgroups are so recent that they count only where some kind of workload cannot do without them."""
    needing = [
        kind for kind, integration in workloads.enabled_kinds(settings).items() if integration.pods.needs_subgroups
    ]
    uses_subgroups = any(cache.serves(kind) for kind in needing)
    needed = [name for name in _ADDED_IN if name != "subGroupPolicy" or uses_subgroups]
    if dropped := dropped_fields(kinds.VOLCANO_GROUP, needed, cache):
        problem = f"its PodGroups have no {listed(dropped)}, so the API server drops what Gangkeeper writes there."
        fix = f"Upgrade Volcano and its CRDs to {_ADDED_IN[dropped[-1]]} or later."
        yield error(doctor_codes.SCHEDULER_TOO_OLD, 'scheduler "volcano"', problem, fix)


def _check_gang(plugins: dict[str, Json], subject: str) -> Iterator[Finding]:
    effect = "so Volcano starts a gang's pods one by one"
    if "gang" not in plugins:
        yield error(
            doctor_codes.VOLCANO_GANG_PLUGIN_OFF,
            subject,
            f"it has no gang plugin, {effect}.",
            "Add it to the first tier.",
        )
    elif plugins["gang"].get("enableJobReady") is False:
        problem = f"its gang plugin has enableJobReady: false, {effect}."
        yield error(doctor_codes.VOLCANO_GANG_PLUGIN_OFF, subject, problem, "Remove that setting.")


def _check_queue_plugins(plugins: dict[str, Json], subject: str, cache: Cache) -> Iterator[Finding]:
    queues = {queue["metadata"]["name"]: queue for queue in list_objects(cache, kinds.QUEUE)}
    queues.pop(kinds.QUEUE.root, None)
    sharing = sorted(name for name, queue in queues.items() if dig(queue, "status", "state") != "Closed")
    if "proportion" in plugins and len(sharing) > 1:
        problem = (
            f"its proportion plugin holds each of the queues {listed(sharing, 'and')} to a weighted share, so a gang "
            "that is larger than its queue's share can wait for ever beside idle nodes."
        )
        yield error(
            doctor_codes.VOLCANO_PROPORTION, subject, problem, "Use the capacity plugin in place of proportion."
        )
    bounded = sorted(name for name, queue in queues.items() if dig(queue, "spec", "capability"))
    if bounded and plugins.keys().isdisjoint(("proportion", "capacity")):
        problem = (
            f"it has no capacity or proportion plugin, so Volcano ignores the capability of {listed(bounded, 'and')}. "
            "Gangkeeper still refuses a gang that is above it."
        )
        yield error(doctor_codes.VOLCANO_CAPABILITY_IGNORED, subject, problem, "Add the capacity plugin.")


def _check_packing(plugins: dict[str, Json], subject: str) -> Iterator[Finding]:
    """By default `nodeorder` prefers the emptiest node, and `binpack` counts only CPU and memory."""
    spreads = "nodeorder" in plugins and dig(plugins, "nodeorder", "arguments", "leastrequested.weight") != 0
    if spreads and not dig(plugins, "binpack", "arguments", "binpack.resources"):
        problem = (
            "it spreads small pods over all nodes, so a pod that needs a whole node can wait beside many free GPUs."
        )
        fix = (
            "Give nodeorder the argument leastrequested.weight: 0, and name your accelerator in binpack.resources, as "
            "examples/install/volcano-values.yaml does."
        )
        yield error(doctor_codes.VOLCANO_SPREADS_PODS, subject, problem, fix)


def _check_evictions(actions: set[str], subject: str, cache: Cache) -> Iterator[Finding]:
    if partial := sorted(actions & {"preempt", "reclaim"}):
        problem = (
            f"with {listed(partial, 'and')}, Volcano evicts only as many pods as it needs. The rest of each victim's "
            "gang then holds its GPUs until it is requeued."
        )
        fix = f"On Volcano 1.15 or later, use {listed((f'gang{name}' for name in partial), 'and')} instead."
        yield error(doctor_codes.VOLCANO_EVICTS_PARTS_OF_GANGS, subject, problem, fix)
    # Kueue takes back what a mirrored queue has lent.
    queues = (queue for queue in list_objects(cache, kinds.QUEUE) if keys.MIRROR not in labels_of(queue))
    lenders = {queue["metadata"]["name"] for queue in queues if dig(queue, "spec", "deserved")} - {kinds.QUEUE.root}
    if lenders and actions.isdisjoint(("reclaim", "gangreclaim")):
        problem = (
            f"it has no reclaim action, so the deserved share of {listed(sorted(lenders), 'and')} is never taken back "
            "from a queue that has borrowed it."
        )
        yield error(
            doctor_codes.VOLCANO_NEVER_RECLAIMS, subject, problem, "Add the action gangreclaim, or remove deserved."
        )


def _check_hierarchy(plugins: dict[str, Json], subject: str, settings: Settings) -> Iterator[Finding]:
    actual = bool(dig(plugins, "capacity", "enableHierarchy"))
    if settings[HIERARCHICAL] is (not actual):
        problem = (
            f"it is false, but {subject} enables hierarchy, so jobs are admitted that Volcano will never start."
            if actual
            else f"it is true, but {subject} does not enable hierarchy, so jobs are refused that Volcano would start."
        )
        yield error(
            doctor_codes.VOLCANO_HIERARCHY_DIFFERS,
            f"{CHART_VALUE} volcano.hierarchicalQueues",
            problem,
            'Set it to "auto".',
        )


def _check_claims(plugins: dict[str, Json], subject: str, cache: Cache) -> Iterator[Finding]:
    """Volcano needs an argument for resource claims until 1.15, and also a feature gate until 1.14.

    Its CRDs for PodGroups and Queues have the same fields in 1.14 and 1.15, so the version comes from its image.
    """
    if not list_objects(cache, kinds.DEVICE_CLASS):
        return  # No claim can be served in this cluster.
    has_argument = dig(plugins, "predicates", "arguments", _CLAIMS_ARGUMENT) is True
    schedulers = [
        (int(version[1]), " ".join([*container.get("command", ()), *container.get("args", ())]))
        for program in find_programs(cache, "*-scheduler")
        for container in program.obj["spec"]["template"]["spec"]["containers"]
        if (version := _MINOR_VERSION.search(container.get("image", "")))
    ]
    if not schedulers and not has_argument:
        problem = "its version is not known, and before 1.15 Volcano ignores resource claims by default."
        yield warning(codes.UNCHECKED, "Volcano's support for resource claims", problem)
    for minor, command in schedulers:
        steps = []
        if minor < 15 and not has_argument:
            steps.append(f"give its predicates plugin the argument {_CLAIMS_ARGUMENT}: true")
        if minor < 14 and _CLAIMS_GATE not in command:
            steps.append(f"start its scheduler with --feature-gates={_CLAIMS_GATE}")
        if steps:
            problem = f"Volcano 1.{minor} ignores resource claims, so a pod that claims a device will not get one."
            fix = f"Upgrade Volcano to 1.15 or later, or {' and '.join(steps)}."
            yield error(doctor_codes.VOLCANO_IGNORES_CLAIMS, subject, problem, fix)


def _held_by(group: Json) -> str | None:
    """A Pending group holds nothing yet, and some operators create no pods until it has left that phase.

    Volcano has not seen a group with no phase. That counts, unless it is Gangkeeper's, which gives up unused room.
    """
    phase = dig(group, "status", "phase")
    if phase in ("Pending", "Completed") or (not phase and keys.POD_GROUP in labels_of(group)):
        return None
    amounts = {name: amount for name, amount in parse_all(dig(group, "spec", "minResources")).items() if amount}
    shown = [f"{render(name, amount)} {name}" for name, amount in amounts.items() if not name.startswith(_IGNORED)]
    if not shown:
        return None
    return f"{', '.join(shown)} in queue {quoted(dig(group, 'spec', 'queue') or 'default')}"


DIAGNOSIS = Diagnosis(
    check=_check,
    held_by=_held_by,
)

"""Kueue's own configuration, which the webhook never reads, where it disagrees with what the webhook assumes."""

from collections.abc import Iterator

from webhook.doctor.namespaces import enrolled_namespaces, every_namespace
from webhook.kueue import QUEUE_LABEL
from webhook.kueue.config import CONFIG_MAP, IGNORED_PREFIXES, KEY, excluded_prefixes, parse_config, read_config
from webhook.model import codes, doctor_codes, kinds
from webhook.model.cache import ABSENT, UNKNOWN, Cache, look_up
from webhook.model.finding import Finding, error, listed, warning
from webhook.model.kinds import Ref
from webhook.model.placement import matches
from webhook.model.settings import Settings
from webhook.model.tree import Json, dig, labels_of
from webhook.schedulers.scheduler import CHART_VALUE


def check(cache: Cache, settings: Settings, named: Ref | None) -> Iterator[Finding]:
    ref = named or settings.config_map(CONFIG_MAP)
    if not cache.serves(kinds.LOCAL_QUEUE) or (config_map := cache.get(ref)) is UNKNOWN:
        return
    config = parse_config(dig(config_map, "data", KEY) or "")
    if config is None:
        fault = "it does not exist" if config_map is ABSENT else f"it has no valid {KEY}"
        fix = "Name the right one in the chart value kueue.configMap."
        yield warning(codes.UNCHECKED, str(ref), f"{fault}, so Kueue's settings were not checked.", fix)
        return
    yield from _check_unlabelled_jobs(config, ref, cache, settings)
    yield from _check_resources(config, cache, settings)


def _check_unlabelled_jobs(config: Json, ref: Ref, cache: Cache, settings: Settings) -> Iterator[Finding]:
    """Where there is a LocalQueue named `default`, Kueue adds its label itself, and the webhook sees that."""
    if not config.get("manageJobsWithoutQueueName"):
        return
    selector = config.get("managedJobsNamespaceSelector")

    def is_managed(namespace: Ref) -> bool:
        if selector is None:
            return namespace.name != ref.namespace
        return matches(selector, labels_of(look_up(cache, namespace)))

    namespaces = enrolled_namespaces(cache, settings) or every_namespace(cache, settings)
    managed = (namespace.ref.name for namespace in namespaces if is_managed(namespace.ref))
    affected = [name for name in managed if cache.get(Ref(kinds.LOCAL_QUEUE, "default", name)) is ABSENT]
    if affected:
        yield error(
            doctor_codes.KUEUE_MANAGES_UNLABELLED_JOBS,
            str(ref),
            f"manageJobsWithoutQueueName is true, so Kueue suspends a job without the label {QUEUE_LABEL} for ever, "
            f"and Gangkeeper admits it with no warning. This happens in {listed(affected, 'and')}.",
            'Create a LocalQueue named "default" there, narrow managedJobsNamespaceSelector, or set this to false.',
        )


def _check_resources(config: Json, cache: Cache, settings: Settings) -> Iterator[Finding]:
    """The webhook follows the configuration that the chart's values name, which need not be this one."""
    theirs = excluded_prefixes(config)
    ours = (*settings[IGNORED_PREFIXES], *excluded_prefixes(read_config(cache, settings)))
    subject = f"{CHART_VALUE} kueue.ignoredResourcePrefixes"
    if missing := [prefix for prefix in theirs if not prefix.startswith(ours)]:
        problem = f"Kueue leaves {listed(missing, 'and')} out of its quota, but Gangkeeper does not, so it can warn "
        problem += "about or refuse a job that Kueue would admit."
        fix = "Name its ConfigMap in the chart value kueue.configMap."
        yield error(doctor_codes.KUEUE_RESOURCES_DIFFER, subject, problem, fix)
    extra = [prefix for prefix in ours if not prefix.startswith(theirs)]
    if extra and dig(config, "resources", "quotaCheckStrategy") != "IgnoreUndeclared":
        problem = f"Gangkeeper ignores {listed(extra, 'and')}, but Kueue does not, so a job can pass and never start."
        fix = f"Remove {listed(extra, 'and')} from this value."
        yield error(doctor_codes.KUEUE_RESOURCES_DIFFER, subject, problem, fix)

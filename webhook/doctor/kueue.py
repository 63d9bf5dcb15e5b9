"""Kueue's own configuration, which the webhook never reads, where it disagrees with what the webhook assumes."""

from collections.abc import Iterator

from webhook.doctor.namespaces import enrolled, every_namespace
from webhook.kueue import QUEUE_LABEL, matches
from webhook.model import kinds
from webhook.model.cache import ABSENT, UNKNOWN, Cache, found
from webhook.model.finding import Finding, error, listed, warning
from webhook.model.kinds import Ref
from webhook.model.settings import Settings
from webhook.model.shape import REQUIREMENTS, TEXTS, fields, flag, list_of, text
from webhook.model.tree import Json, dig, labels_of
from webhook.model.yaml_documents import first_document
from webhook.schedulers.scheduler import CHART_VALUE

USUAL_CONFIG_MAP = "kueue-system/kueue-manager-config"

_KEY = "controller_manager_config.yaml"
_CONFIG = fields(
    manageJobsWithoutQueueName=flag,
    managedJobsNamespaceSelector=fields(matchLabels=TEXTS, matchExpressions=REQUIREMENTS),
    resources=fields(
        quotaCheckStrategy=text,
        excludeResourcePrefixes=list_of(text),
        transformations=list_of(fields("input", input=text, strategy=text)),
    ),
)


def check(cache: Cache, settings: Settings, ref: Ref) -> Iterator[Finding]:
    if not cache.serves(kinds.LOCAL_QUEUE) or (config_map := cache.get(ref)) is UNKNOWN:
        return
    config = first_document(dig(config_map, "data", _KEY) or "")
    if _CONFIG.faults(config):
        fault = "it does not exist" if config_map is ABSENT else f"it has no valid {_KEY}"
        fix = "Name the right one with --kueue-config."
        yield warning("Unchecked", str(ref), f"{fault}, so Kueue's settings were not checked.", fix)
        return
    yield from _check_unlabelled_jobs(config, ref, cache, settings)
    yield from _check_resources(config.get("resources") or {}, settings)


def _check_unlabelled_jobs(config: Json, ref: Ref, cache: Cache, settings: Settings) -> Iterator[Finding]:
    """Where there is a LocalQueue named `default`, Kueue adds its label itself, and the webhook sees that."""
    if not config.get("manageJobsWithoutQueueName"):
        return
    selector = config.get("managedJobsNamespaceSelector")
    affected = [
        each.ref.name
        for each in enrolled(cache, settings) or every_namespace(cache, settings)
        if (
            each.ref.name != ref.namespace if selector is None else matches(selector, labels_of(found(cache, each.ref)))
        )
        and cache.get(Ref(kinds.LOCAL_QUEUE, "default", each.ref.name)) is ABSENT
    ]
    if affected:
        yield error(
            "KueueManagesUnlabelledJobs",
            str(ref),
            f"manageJobsWithoutQueueName is true, so Kueue suspends a job without the label {QUEUE_LABEL} for ever, "
            f"and Gangkeeper admits it with no warning. This happens in {listed(affected, 'and')}.",
            'Create a LocalQueue named "default" there, narrow managedJobsNamespaceSelector, or set this to false.',
        )


def _check_resources(resources: Json, settings: Settings) -> Iterator[Finding]:
    replaced = (each["input"] for each in resources.get("transformations") or () if each.get("strategy") == "Replace")
    theirs, ours = (*(resources.get("excludeResourcePrefixes") or ()), *replaced), settings.kueue_ignored_prefixes
    subject = f"{CHART_VALUE} kueue.ignoredResourcePrefixes"
    if missing := [each for each in theirs if not each.startswith(ours)]:
        problem = f"Kueue leaves {listed(missing, 'and')} out of its quota, but Gangkeeper does not, so it can warn "
        problem += "about or refuse a job that Kueue would admit."
        yield error("KueueResourcesDiffer", subject, problem, f"Add {listed(missing, 'and')} to this value.")
    extra = [each for each in ours if not each.startswith(theirs)]
    if extra and resources.get("quotaCheckStrategy") != "IgnoreUndeclared":
        problem = f"Gangkeeper ignores {listed(extra, 'and')}, but Kueue does not, so a job can pass and never start."
        yield error("KueueResourcesDiffer", subject, problem, f"Remove {listed(extra, 'and')} from this value.")

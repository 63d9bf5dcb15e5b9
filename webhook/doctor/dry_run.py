"""Whether the API server can reach the webhook. A Job is created as a dry run, so nothing is stored."""

import re
from uuid import uuid4

from webhook import workloads
from webhook.cluster.client import Client
from webhook.cluster.errors import ApiError
from webhook.cluster.installation import Installation
from webhook.cluster.inventory import Inventory
from webhook.doctor.certificates import advise
from webhook.doctor.namespaces import every_namespace, smallest_job
from webhook.doctor.release import restore
from webhook.model import codes, doctor_codes, keys, kinds
from webhook.model.cache import ABSENT, Cache
from webhook.model.finding import Finding, error, quoted, warning
from webhook.model.record import is_admitted
from webhook.model.settings import Settings
from webhook.model.tree import Json, put
from webhook.policy.namespace import DISABLED, ENFORCE, Namespace, read_namespace
from webhook.workloads.integration import RoleChild

_SUBJECT = "the webhook"
_MOST_ATTEMPTS = 3
_FAILED = re.compile(r'failed calling webhook "[^"]*\.gangkeeper\.io": (?:failed to call webhook: )?(.*)', re.DOTALL)
_DENIED = re.compile(r'admission webhook "[^"]*\.gangkeeper\.io" denied')


async def check(client: Client, inventory: Inventory, installation: Installation) -> list[Finding]:
    if installation.configurations[kinds.MUTATING_WEBHOOKS] is ABSENT:
        return []  # That is a problem of its own.
    settings = installation.settings(None)
    reason = "there is no namespace in which a Job would have to pass through it."
    for namespace in await inventory.settle(lambda: _choose_namespaces(inventory, settings, client.namespace)):
        if not (job := _make_probe(namespace, settings)):
            continue
        try:
            stored = await client.create(kinds.JOB, job, {"dryRun": "All"})
        except ApiError as failure:
            if (findings := _explain(failure, namespace, installation)) is not None:
                return findings
            reason = f"a dry run of a Job failed for another reason: {failure}"
            continue
        if namespace.mode != ENFORCE or is_admitted(stored) or installation.has_unknown_values:
            return []
        return [_report_not_called(namespace, installation)]
    return [warning(codes.UNCHECKED, _SUBJECT, reason)]


def _choose_namespaces(cache: Cache, settings: Settings, own: str) -> list[Namespace]:
    """Only an enforcing namespace calls both hooks. One that warns or audits is last, as it would count findings."""
    namespaces = every_namespace(cache, settings) or [read_namespace(own, cache, settings)]

    def rank(namespace: Namespace) -> tuple[bool, ...]:
        return namespace.mode != ENFORCE, namespace.mode != DISABLED, namespace.ref.name != own

    known = (namespace for namespace in sorted(namespaces, key=rank) if namespace.known)
    usable = [namespace for namespace in known if namespace.ref.name not in settings.exempt_namespaces]
    return usable[:_MOST_ATTEMPTS] + [namespace for namespace in usable[_MOST_ATTEMPTS:] if namespace.ref.name == own]


def _make_probe(namespace: Namespace, settings: Settings) -> Json | None:
    """Return a Job for which a failed call of the webhook is an error, and is not ignored.

    Where the namespace does not enforce, that is true only of a child whose containers Gangkeeper has to edit.
    """
    enabled, job = workloads.enabled_kinds(settings), smallest_job(namespace.ref.name)
    if kinds.JOB not in enabled:
        return None
    if namespace.mode == ENFORCE:
        return job
    owners = (kind for kind in enabled if any(isinstance(child, RoleChild) for child in enabled[kind].children))
    if not (kind := next(owners, None)):
        return None
    owner = {"apiVersion": kind.api_version, "kind": kind.name, "name": "gangkeeper-doctor", "uid": str(uuid4())}
    job = put(job, ("metadata", "ownerReferences"), [owner | {"controller": True}])
    return put(job, ("metadata", "labels", keys.EDIT), "true")


def _report_not_called(namespace: Namespace, installation: Installation) -> Finding:
    problem = f"a dry run of a Job was not mutated, although namespace {quoted(namespace.ref.name)} enforces."
    fix = f"The mutating webhook configuration may have been edited. {restore(installation.releases[0])}"
    return error(doctor_codes.WEBHOOK_NOT_CALLED, _SUBJECT, problem, fix)


def _explain(failure: ApiError, namespace: Namespace, installation: Installation) -> list[Finding] | None:
    """Return None if the failure says nothing about the webhook."""
    if _DENIED.search(str(failure)):  # It answered. The checks of the namespaces cover its other reasons to refuse.
        return [_report_not_called(namespace, installation)] if codes.NOT_STAMPED in str(failure) else []
    if not (failed := _FAILED.search(str(failure))) and failure.status != 0:
        return None
    cause = failed[1] if failed else "the dry run got no answer in time"
    if "unknown authority" in cause or "unable to load root certificates" in cause:
        problem = f"the API server does not trust its certificate: {cause}."
        return [error(doctor_codes.CA_BUNDLE_MISMATCH, _SUBJECT, problem, advise("write", installation))]
    problem = f"the API server cannot call it, so enforcing namespaces refuse every new job: {cause}."
    if "x509:" in cause:
        return [error(doctor_codes.WEBHOOK_UNREACHABLE, _SUBJECT, problem, "Replace the serving certificate.")]
    fix = "If the replicas are ready, let the API server reach them on webhook.port, or set hostNetwork."
    return [error(doctor_codes.WEBHOOK_UNREACHABLE, _SUBJECT, problem, fix)]

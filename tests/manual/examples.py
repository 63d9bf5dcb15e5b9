"""Produces the example of each finding code in docs/checks.md, from findings/CODE.yaml and the real code.

Run `python -m tests.manual.examples` to write the examples into the page.
"""

import asyncio
import re
import textwrap
from pathlib import Path

import yaml

from tests.core import SETTINGS
from webhook.admission.hold import explain_hold
from webhook.admission.preview import review_create
from webhook.admission.restore import restore_edits
from webhook.admission.update import review_update
from webhook.cluster.errors import ApiError
from webhook.cluster.watch_cache import WatchCache
from webhook.config.settings import load_settings
from webhook.config.watches import SHAPES
from webhook.model.finding import Invalid
from webhook.model.kinds import Ref, kind_of
from webhook.model.objects import Objects
from webhook.model.watch import reason_for, trim
from webhook.offline.dry_run import Outcome, confirm
from webhook.offline.files import Manifest
from webhook.offline.report import reports_for
from webhook.offline.state import FileCache
from webhook.server.hooks import Hooks
from webhook.server.metrics import Metrics
from webhook.server.review import Review

HERE = Path(__file__).parent
MANIFESTS = HERE / "findings"
PAGE = HERE.parent.parent / "docs/checks.md"
ENTRY = re.compile(r"(?ms)^### (?P<code>\w+)\n\n\*\*(?P<level>[\w ]+)\.\*\*.*?^```text\n(?P<example>.*?)^```\n")
SEVERITIES = {"Refusal": {"error"}, "Warning": {"warning"}, "Refusal or warning": {"error", "warning"}}


def checked(objects, settings=SETTINGS, whole=True):
    """Return the lines that `gangkeeper check` has for the last object, in a cluster that the others describe."""
    return _reported(objects[-1], _cache(objects[:-1], whole), settings)


def updated(objects):
    """The last object is an update of the one before it."""
    *state, created, applied = objects
    kind, cache = kind_of(created), _cache(state)
    old = review_create(kind, created, cache, SETTINGS).to_store(created)
    new = restore_edits(kind, applied, old, cache, SETTINGS)
    return _lines(review_update(kind, new, old, cache, SETTINGS).findings)


def with_malformed_objects(objects):
    """`check` stops at a malformed object in a file, whereas the webhook's cache skips it."""
    cluster = _SkippingCache()
    for obj in objects[:-1]:
        kind = kind_of(obj)
        try:
            cluster.add(kind, trim(obj, SHAPES[kind]))
        except Invalid as invalid:
            cluster.skip(Ref.to(kind, obj), reason_for(invalid))
    return _reported(objects[-1], cluster, SETTINGS)


def validated(objects, enforced):
    """Call `/validate` without `/mutate`, while the API server answers no lookup."""
    metrics = Metrics(WatchCache(SETTINGS), lambda: None)
    hooks = Hooks(_cache(objects[:-1]), _NoAnswer(), SETTINGS, metrics, bytes)
    response = asyncio.run(hooks.validate(Review("uid", "CREATE", kind_of(objects[-1]), objects[-1], {}), enforced))
    return response.get("warnings", []) if response["allowed"] else [response["status"]["message"]]


def after_dry_run(objects, status, message):
    async def answer(ref, obj):
        return Outcome(status, message)

    reports = reports_for([Manifest("input", 1, objects[-1])], "ml", _cache(objects[:-1]), SETTINGS, None)
    (report,) = asyncio.run(confirm(reports, [], answer))
    return _lines([*report.result.errors, *report.result.warnings])


def with_501_roles(objects):
    (role,) = objects[-1]["spec"]["replicatedJobs"]
    roles = [role | {"name": f"part-{index}"} for index in range(501)]
    return checked([*objects[:-1], objects[-1] | {"spec": {"replicatedJobs": roles}}])


# Every other code comes from `checked`.
PRODUCERS = {
    **dict.fromkeys(
        ("DecidedAtCreation", "HivedCannotGrow", "ImmutableField", "ScaledTooFar", "TpuTwinDiffers"), updated
    ),
    **dict.fromkeys(("MalformedObject", "RuntimeMalformed"), with_malformed_objects),
    "DefaultSchedulerNotInstalled": lambda objects: checked(
        objects, load_settings({"defaults": {"scheduler": "hived"}})
    ),
    "DryRunRefused": lambda objects: after_dry_run(
        objects, 403, 'jobs.batch "train" is forbidden: exceeded quota: jobs'
    ),
    "VerdictUnknown": lambda objects: after_dry_run(objects, 403, 'User "ana" cannot create resource "jobs"'),
    "HeldSuspended": lambda objects: _lines(explain_hold(kind_of(objects[-1]), objects[-1], objects[-2])),
    "NotStamped": lambda objects: validated(objects, enforced=True),
    "RuntimeUnknown": lambda objects: checked(objects, whole=False),
    "TooManyRoles": with_501_roles,
    "Unchecked": lambda objects: validated(objects, enforced=False),
}


def example_of(code):
    files = (HERE / "cluster.yaml", MANIFESTS / f"{code}.yaml")
    lines = PRODUCERS.get(code, checked)([obj for file in files for obj in yaml.safe_load_all(file.read_text())])
    matching = [line for line in lines if line.endswith(f"[{code}]")]
    assert matching, f"{files[1].name} does not give {code}. It gives {lines}."
    return textwrap.fill(matching[0], 100, break_long_words=False, break_on_hyphens=False) + "\n"


def _cache(objects, whole=True):
    return FileCache([Manifest("state", 1, obj) for obj in objects], whole=whole)


def _reported(obj, cache, settings):
    (report,) = reports_for([Manifest("input", 1, obj)], "ml", cache, settings, None)
    return _lines([*report.result.errors, *report.result.warnings])


def _lines(findings):
    return [f"{each} [{each.code}]" for each in findings]


class _SkippingCache(Objects):
    is_live = True

    def serves(self, kind):
        return True

    def nodes(self):
        return _cache([]).nodes()


class _NoAnswer:
    async def get(self, ref):
        raise ApiError(0, "no answer")


def _with_fresh_example(entry):
    return f"{entry[0][: entry.start('example') - entry.start()]}{example_of(entry['code'])}```\n"


if __name__ == "__main__":
    PAGE.write_text(ENTRY.sub(_with_fresh_example, PAGE.read_text()))

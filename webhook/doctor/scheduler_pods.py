"""Whether a scheduler that is installed also runs. Its CRDs stay when its pods are gone."""

from collections.abc import Iterator

from webhook.model import codes, doctor_codes
from webhook.model.cache import UNKNOWN, Cache
from webhook.model.finding import Finding, error, quoted, warning
from webhook.model.settings import Settings
from webhook.model.tree import dig
from webhook.schedulers.programs import DEPLOYMENT, Program, find_programs
from webhook.schedulers.scheduler import Scheduler

_EXTENDERS = {"hived": ("hivedscheduler-hs",)}  # A scheduler calls these for each pod, so they must run too.


def check(scheduler: Scheduler, cache: Cache, settings: Settings) -> Iterator[Finding]:
    """The installers name a scheduler's Deployment after its schedulerName. KAI's adds the name of a shard."""
    if not scheduler.is_installed(cache, settings):
        return
    name = scheduler.scheduler_name(settings, "*")
    name = name if "scheduler" in name else f"{name}-scheduler"
    programs = list(find_programs(cache, name, f"{name}-default", *_EXTENDERS.get(scheduler.name, ())))
    if not programs and cache.list(DEPLOYMENT) is not UNKNOWN:
        problem = f"no Deployment or StatefulSet is named {quoted(name)}, so its pods were not checked."
        yield warning(codes.UNCHECKED, f"scheduler {quoted(scheduler.name)}", problem)
    running = {program.name for program in programs if dig(program.obj, "status", "readyReplicas")}
    yield from (_report_not_running(scheduler, program) for program in programs if program.name not in running)


def _report_not_running(scheduler: Scheduler, program: Program) -> Finding:
    ref, is_off = program.ref, dig(program.obj, "spec", "replicas") == 0
    cause = "it is scaled to zero" if is_off else "none of its pods is ready"
    problem = f"{cause}, so the jobs that go to scheduler {quoted(scheduler.name)} stay Pending."
    fix = "Scale it up." if is_off else f"See why with `kubectl -n {ref.namespace} describe pods {ref.name}`."
    return error(doctor_codes.SCHEDULER_NOT_RUNNING, str(ref), problem, fix)

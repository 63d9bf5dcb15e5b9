"""The causes of a workload that has run: it has failed, its time is up, or it has lost part of its gang."""

from webhook.lifetime.outlook import explain_broken_gang, explain_stop
from webhook.model.quantity import render_all
from webhook.policy.accelerators import is_accelerator
from webhook.status import containers, kueue
from webhook.status.context import Context, Reason
from webhook.workloads import INTEGRATIONS

_LONGEST_QUOTATION = 300


def explain_failure(context: Context) -> Reason | None:
    tree = context.tree
    objects = (tree.kind, tree.head), (tree.workload.kind, tree.workload.obj)
    ends = (INTEGRATIONS[kind].failure(obj) for kind, obj in objects)
    if not (end := next(filter(None, ends), None)):
        return None
    said = (str(end[field]).strip().removesuffix(".") for field in ("reason", "message") if end.get(field))
    message = ": ".join(("it has failed", *said))[:_LONGEST_QUOTATION]
    if exited := containers.find_last_failure(context):
        return Reason(f"{message}; {exited.message}", f"Submit it again once it is corrected. {exited.fix}")
    gone = "" if tree.pods is None else "; no pod is left that shows an exit code"
    return Reason(message + gone, "Correct the problem that the message describes, and submit it again.")


def explain_time_limit(context: Context) -> Reason | None:
    if not (stop := explain_stop(context.tree.head)):
        return kueue.explain_time_limit(context)
    ending = "" if context.state.phase == "Finished" else ", and it will not start again by itself"
    return Reason(stop.message + ending, stop.fix)


def explain_breakage(context: Context) -> Reason | None:
    state, settings = context.state, context.settings
    if not (broken := explain_broken_gang(state, context.last_event, context.cache, settings, context.now.timestamp())):
        return None
    amounts = render_all(state.holds).items()
    held = " and ".join(f"{amount} {name}" for name, amount in amounts if is_accelerator(name, settings))
    remedy = containers.explain_failed_start(context)  # A requeue alone would not help with this.
    fix = f"{remedy.fix} {broken.fix}" if remedy else broken.fix
    return Reason(broken.message + f"; it holds {held}" * bool(held), fix)

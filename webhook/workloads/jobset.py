"""The JobSet. Its own webhook may run after ours, or not at all, so its defaults are assumed and never expected."""

from collections import Counter
from collections.abc import Iterator, Sequence

from webhook.model import kinds
from webhook.model.cache import Cache
from webhook.model.finding import Finding, Invalid, error, quoted, suggestion, warning
from webhook.model.shape import METADATA, TEMPLATE_METADATA, Shape, count, fields, list_of, text
from webhook.model.tree import Json, annotations_of, condition, dig, labels_of
from webhook.workloads import job
from webhook.workloads.workload import Dependency, Editable, PodsLeft, Role, Workload, is_managed_elsewhere

NAME_LABEL = "jobset.sigs.k8s.io/jobset-name"
ROLE_LABEL = "jobset.sigs.k8s.io/replicatedjob-name"
RESTART_LABEL = "jobset.sigs.k8s.io/restart-attempt"
EXCLUSIVE = "alpha.jobset.sigs.k8s.io/exclusive-topology"
NODE_SELECTOR_STRATEGY = "alpha.jobset.sigs.k8s.io/node-selector"
CONTROLLER = "jobset.sigs.k8s.io/jobset-controller"

MOST_ROLES = 500  # The record of many more would pass the 256 KiB that an object's annotations may hold.

SPEC = fields(
    startupPolicy=fields(),
    replicatedJobs=list_of(
        fields(
            "name",
            "template",
            name=text,
            replicas=count,
            dependsOn=list_of(fields("name", "status", name=text, status=text)),
            template=fields("spec", metadata=TEMPLATE_METADATA, spec=job.SPEC),
        )
    ),
)
SHAPE: Shape = fields("metadata", "spec", metadata=METADATA, spec=SPEC)


def read(obj: Json, cache: Cache) -> Workload:
    roles, problems = roles_of(obj)
    elsewhere = is_managed_elsewhere(obj["spec"], CONTROLLER)
    return Workload(
        kinds.JOB_SET, obj, labels_of(obj), roles, Editable.TEMPLATES, elsewhere=elsewhere, problems=problems
    )


def roles_of(jobset: Json, origin: str = "") -> tuple[tuple[Role, ...], tuple[Finding, ...]]:
    entries = jobset["spec"].get("replicatedJobs") or ()
    if len(entries) > MOST_ROLES:
        message = f"{len(entries)} replicated jobs are more than the {MOST_ROLES} supported. Use replicas instead."
        raise Invalid([error("TooManyRoles", f"{origin}spec.replicatedJobs", message)])
    in_order = dig(jobset, "spec", "startupPolicy", "startupPolicyOrder") == "InOrder"
    roles: dict[str, Role] = {}
    problems: list[Finding] = []
    for index, entry in enumerate(entries):
        name, template, here = entry["name"], entry["template"], f"{origin}spec.replicatedJobs[{index}]"
        if name in roles:
            raise Invalid([error("InvalidField", f"{here}.name", f"{quoted(name)} is used twice. Rename one.")])
        after = {Dependency(each["name"], each["status"] == "Ready") for each in entry.get("dependsOn") or ()}
        for unknown in sorted(each.role for each in after if each.role not in roles):
            message = f"{quoted(unknown)} is not an earlier replicated job. {suggestion(unknown, roles)}"
            problems.append(error("UnknownDependency", f"{here}.dependsOn", message))
        if in_order and index:
            after = {Dependency(entries[index - 1]["name"], keeps_running=True)}
        at = ("spec", "replicatedJobs", index, "template")
        counts = job.counts(template, at, template["spec"].get("completionMode") != "NonIndexed", origin)
        problems += [*counts.problems, *_unusable_template(template["spec"], f"{here}.template.spec")]
        roles[name] = Role(
            name,
            pod=template["spec"]["template"],
            path=(*at, "spec", "template"),
            size_field=here,
            replicas=1 if entry.get("replicas") is None else entry["replicas"],
            parallelism=counts.parallelism,
            minimum=counts.minimum,
            after=frozenset(each for each in after if each.role in roles),
            exclusive=_is_exclusive(jobset, template),
            job=template,
            origin=origin,
        )
    return tuple(roles.values()), tuple(problems)


def _unusable_template(spec: Json, field: str) -> Iterator[Finding]:
    """What the API server refuses in a Job, and accepts inside a JobSet."""
    rules = dig(spec, "podFailurePolicy", "rules") or ()
    if len(rules) > job.MOST_FAILURE_RULES:
        message = f"no Job can be made with {len(rules)} rules. Use at most {job.MOST_FAILURE_RULES}."
        yield error("TooManyFailureRules", f"{field}.podFailurePolicy.rules", message)
    policy = spec["template"]["spec"].get("restartPolicy") or "OnFailure"
    if policy != "Never" and (rules or policy != "OnFailure"):
        message = f'no Job can be made with {quoted(policy)}{" and a podFailurePolicy" * bool(rules)}. Use "Never".'
        yield warning("UnusableRestartPolicy", f"{field}.template.spec.restartPolicy", message)


def _is_exclusive(jobset: Json, template: Json) -> bool:
    """JobSet's pod webhook decides by what reaches the pod, and the strategy only travels beside the topology."""
    on_pod = annotations_of(template["spec"]["template"])
    asking = [each for each in (annotations_of(jobset), annotations_of(template), on_pod) if EXCLUSIVE in each]
    return bool(asking) and not any(NODE_SELECTOR_STRATEGY in each for each in (*asking, on_pod))


def role_of(child: Json, jobset_name: str) -> str:
    """The replicated job that a Job, named `<jobset>-<role>-<index>`, was made from."""
    name: str = child["metadata"].get("name") or ""
    return labels_of(child).get(ROLE_LABEL) or name.removeprefix(f"{jobset_name}-").rpartition("-")[0]


def pods_left(workload: Workload, parts: Sequence[Json]) -> PodsLeft:
    jobset = workload.obj
    if jobset["spec"].get("suspend"):
        return {}
    children: dict[str, list[Json]] = {role.name: [] for role in workload.roles}
    for child in parts:
        children.get(role_of(child, workload.name), []).append(child)
    if has_ended(jobset):
        return {name: Counter(map(job.winding_down, jobs)) for name, jobs in children.items()}
    # "Ready" can stop being true while the Jobs that waited for it run on, so a stage with a Job has started too.
    started = {role.after for role in workload.roles if children[role.name]} | reached_stages(workload)
    return {role.name: _left(jobset, role, children[role.name]) for role in workload.roles if role.after in started}


def has_ended(jobset: Json) -> bool:
    return any(condition(jobset, name).get("status") == "True" for name in ("Completed", "Failed"))


def reached_stages(workload: Workload) -> set[frozenset[Dependency]]:
    """The sets of dependencies that hold now."""
    in_order = dig(workload.obj, "spec", "startupPolicy", "startupPolicyOrder") == "InOrder"
    holding: set[Dependency] = set()
    for role in workload.roles:
        if in_order and not role.after <= holding:
            break  # Even a role with no Jobs waits its turn.
        status = _status_of(workload.obj, role)
        if sum(status.get(state) or 0 for state in ("ready", "succeeded", "failed")) >= role.replicas:
            holding.add(Dependency(role.name, keeps_running=True))
        if (status.get("succeeded") or 0) >= role.replicas:
            holding.add(Dependency(role.name, keeps_running=False))
    return {role.after for role in workload.roles if role.after <= holding}


def _left(jobset: Json, role: Role, children: list[Json]) -> Counter[int]:
    # A Job from before a restart, or on its way out, is about to be made again, whole.
    attempt = str(dig(jobset, "status", "restarts") or 0)
    current = [
        child
        for child in children
        if labels_of(child).get(RESTART_LABEL, attempt) == attempt and not child["metadata"].get("deletionTimestamp")
    ]
    left = Counter(job.left_in(child, role) for child in current)
    done_and_gone = (_status_of(jobset, role).get("succeeded") or 0) - sum(map(job.has_succeeded, children))
    left[role.parallelism] += max(0, role.replicas - len(current) - max(0, done_and_gone))
    return left


def _status_of(jobset: Json, role: Role) -> Json:
    statuses = dig(jobset, "status", "replicatedJobsStatus") or ()
    return next((each for each in statuses if each.get("name") == role.name), {})

"""The JobSet.

JobSet's own webhook may run after ours, or not at all. So the reader applies JobSet's defaults itself.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from webhook.model import codes, kinds
from webhook.model.cache import Cache
from webhook.model.finding import MOST_OF_ONE_CHECK, Finding, Invalid, Suggestion, error, quoted
from webhook.model.kinds import Ref
from webhook.model.shape import (
    CONDITIONS,
    OWNERS,
    TEMPLATE_METADATA,
    anything,
    count,
    fields,
    flag,
    list_of,
    resource,
    text,
)
from webhook.model.tree import Json, annotations_of, dig, is_true, labels_of
from webhook.workloads.api_fields import ApiFields
from webhook.workloads.integration import SUSPEND, Integration, Parts, Pods, RoleChild
from webhook.workloads.kinds import job
from webhook.workloads.workload import (
    Additions,
    Dependency,
    Editable,
    PodsLeft,
    Role,
    Workload,
    controller_of,
    foreign_manager,
    owner_of,
)

NAME_LABEL = "jobset.sigs.k8s.io/jobset-name"
ROLE_LABEL = "jobset.sigs.k8s.io/replicatedjob-name"
RESTART_LABEL = "jobset.sigs.k8s.io/restart-attempt"
EXCLUSIVE = "alpha.jobset.sigs.k8s.io/exclusive-topology"
NODE_SELECTOR_STRATEGY = "alpha.jobset.sigs.k8s.io/node-selector"
CONTROLLER = "jobset.sigs.k8s.io/jobset-controller"

SPEC = fields(
    suspend=flag,
    managedBy=text,
    scheduling=anything,
    startupPolicy=fields(startupPolicyOrder=text),
    volumeClaimPolicies=list_of(fields(templates=list_of(fields(metadata=fields(name=text))))),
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
_STATUS = fields(
    restarts=count,
    conditions=CONDITIONS,
    replicatedJobsStatus=list_of(fields("name", name=text, ready=count, succeeded=count, failed=count)),
)
_JOB_LABELS = fields(**dict.fromkeys((NAME_LABEL, ROLE_LABEL, RESTART_LABEL), text))
_JOB_METADATA = fields(name=text, namespace=text, labels=_JOB_LABELS, ownerReferences=OWNERS, deletionTimestamp=text)
_FIELDS = {
    "JobSetSpec": """coordinator:Coordinator failurePolicy:FailurePolicy managedBy network:Network
        replicatedJobs:ReplicatedJob scheduling startupPolicy:StartupPolicy
        successPolicy:SuccessPolicy suspend ttlSecondsAfterFinished volumeClaimPolicies""",
    "ReplicatedJob": "dependsOn:DependsOn groupName name replicas template:Job",
    "DependsOn": "name status",
    "Coordinator": "jobIndex podIndex replicatedJob",
    "FailurePolicy": "maxRestarts restartStrategy rules:FailureRule",
    "FailureRule": "action name onJobFailureMessagePatterns onJobFailureReasons targetReplicatedJobs",
    "Network": "enableDNSHostnames publishNotReadyAddresses subdomain",
    "StartupPolicy": "startupPolicyOrder",
    "SuccessPolicy": "operator targetReplicatedJobs",
}


def read(obj: Json, cache: Cache) -> Workload:
    roles, problems = roles_of(obj)
    return Workload(
        kinds.JOB_SET,
        obj,
        labels_of(obj),
        roles,
        Editable.TEMPLATES,
        suspended=bool(obj["spec"].get("suspend")),
        managed_by=foreign_manager(obj["spec"], CONTROLLER),
        claim_specs=claim_specs(obj),
        also_creates=also_creates(obj),
        problems=problems,
    )


def roles_of(jobset: Json, origin: str = "") -> tuple[tuple[Role, ...], tuple[Finding, ...]]:
    entries = jobset["spec"].get("replicatedJobs") or ()
    in_order = dig(jobset, "spec", "startupPolicy", "startupPolicyOrder") == "InOrder"
    claimed = frozenset([dig(template, "metadata", "name") for _, _, template in _claim_templates(jobset)])
    additions = Additions(claimed, completion_mode="Indexed", restart_policy="OnFailure")
    roles: dict[str, Role] = {}
    problems: list[Finding] = []
    for index, entry in enumerate(entries):
        name, template, here = entry["name"], entry["template"], f"{origin}spec.replicatedJobs[{index}]"
        if name in roles:
            raise Invalid([error(codes.INVALID_FIELD, f"{here}.name", f"{quoted(name)} is used twice.", "Rename one.")])
        after = {
            Dependency(dependency["name"], dependency["status"] == "Ready")
            for dependency in entry.get("dependsOn") or ()
        }
        room = max(MOST_OF_ONE_CHECK - len(problems), 0)
        for unknown in sorted(dependency.role for dependency in after if dependency.role not in roles)[:room]:
            problem, fix = f"{quoted(unknown)} is not an earlier replicated job.", _earlier(unknown, entries, index)
            problems.append(error(codes.UNKNOWN_DEPENDENCY, f"{here}.dependsOn", problem, fix))
        if in_order and index:
            after = {Dependency(entries[index - 1]["name"], keeps_running=True)}
        at = ("spec", "replicatedJobs", index, "template")
        counts = job.counts(template, at, template["spec"].get("completionMode") != "NonIndexed", origin)
        problems += counts.problems
        roles[name] = Role(
            name,
            pod=template["spec"]["template"],
            path=(*at, "spec", "template"),
            size_field=here,
            replicas=1 if entry.get("replicas") is None else entry["replicas"],
            parallelism=counts.parallelism,
            minimum=counts.minimum,
            after=frozenset(dependency for dependency in after if dependency.role in roles),
            first_pods=1 if _is_exclusive(jobset, template) else None,
            slice_hosts=counts.parallelism,
            job=template,
            origin=origin,
            additions=additions,
        )
    return tuple(roles.values()), tuple(problems)


def _earlier(name: str, entries: Sequence[Json], index: int) -> Suggestion:
    return Suggestion(name, (entry["name"] for entry in islice(entries, index)))


def claim_specs(jobset: Json, origin: str = "") -> tuple[tuple[str, Json], ...]:
    return tuple(
        (f"{origin}spec.volumeClaimPolicies[{policy}].templates[{index}].spec", template.get("spec") or {})
        for policy, index, template in _claim_templates(jobset)
    )


def also_creates(jobset: Json) -> tuple[str, ...]:
    """JobSet creates no Job until it has the headless Service that gives its pods their names."""
    return () if dig(jobset, "spec", "network", "enableDNSHostnames") is False else ("services",)


def _claim_templates(jobset: Json) -> Iterator[tuple[int, int, Json]]:
    for position, policy in enumerate(jobset["spec"].get("volumeClaimPolicies") or ()):
        for index, template in enumerate(policy.get("templates") or ()):
            yield position, index, template


def _is_exclusive(jobset: Json, template: Json) -> bool:
    """Read the annotations that reach the pod. JobSet copies the strategy only from where it finds the topology."""
    on_pod = annotations_of(template["spec"]["template"])
    asking = [
        annotations
        for annotations in (annotations_of(jobset), annotations_of(template), on_pod)
        if EXCLUSIVE in annotations
    ]
    return bool(asking) and not any(NODE_SELECTOR_STRATEGY in holder for holder in (*asking, on_pod))


def role_of(child: Json, jobset_name: str) -> str:
    """Return the replicated job that a Job was made from. Such a Job is named `<jobset>-<role>-<index>`."""
    name: str = child["metadata"].get("name") or ""
    return labels_of(child).get(ROLE_LABEL) or name.removeprefix(f"{jobset_name}-").rpartition("-")[0]


def pods_left(workload: Workload, parts: Sequence[Json]) -> PodsLeft:
    jobset = workload.obj
    if workload.suspended:
        return {}
    children: dict[str, list[Json]] = {role.name: [] for role in workload.roles}
    for child in parts:
        children.get(role_of(child, workload.name), []).append(child)
    if has_ended(jobset):
        return {name: Counter(map(job.winding_down, jobs)) for name, jobs in children.items()}
    # "Ready" can stop being true while the Jobs that waited for it run on, so a stage with a Job has started too.
    statuses = {role_status["name"]: role_status for role_status in dig(jobset, "status", "replicatedJobsStatus") or ()}
    started = {role.after for role in workload.roles if children[role.name]} | _reached_stages(workload, statuses)
    return {
        role.name: _left(jobset, role, children[role.name], statuses.get(role.name, {}))
        for role in workload.roles
        if role.after in started
    }


def has_ended(jobset: Json) -> bool:
    return is_true(jobset, "Completed", "Failed")


def _reached_stages(workload: Workload, statuses: Mapping[str, Json]) -> set[frozenset[Dependency]]:
    """Return the sets of dependencies that are met now."""
    in_order = dig(workload.obj, "spec", "startupPolicy", "startupPolicyOrder") == "InOrder"
    met: set[Dependency] = set()
    for role in workload.roles:
        if in_order and not role.after <= met:
            break  # Even a role with no Jobs waits for its turn.
        status = statuses.get(role.name, {})
        if sum(status.get(state) or 0 for state in ("ready", "succeeded", "failed")) >= role.replicas:
            met.add(Dependency(role.name, keeps_running=True))
        if (status.get("succeeded") or 0) >= role.replicas:
            met.add(Dependency(role.name, keeps_running=False))
    return {role.after for role in workload.roles if role.after <= met}


def _left(jobset: Json, role: Role, children: list[Json], status: Json) -> Counter[int]:
    # A Job that is from before a restart, or is being deleted, is about to be created again with all of its pods.
    attempt = str(dig(jobset, "status", "restarts") or 0)
    current = [
        child
        for child in children
        if labels_of(child).get(RESTART_LABEL, attempt) == attempt and not child["metadata"].get("deletionTimestamp")
    ]
    left = Counter(job.left_in(child, role) for child in current)
    done_and_gone = (status.get("succeeded") or 0) - sum(map(job.has_succeeded, children))
    left[role.parallelism] += max(0, role.replicas - len(current) - max(0, done_and_gone))
    return left


def has_a_childs_name(child: Json, jobset_name: str) -> bool:
    name: str = child["metadata"].get("name") or ""
    stem, _, index = name.rpartition("-")
    return stem == f"{jobset_name}-{role_of(child, jobset_name)}" and index.isdecimal()


def _belongs_to(child: Json, workload: Workload) -> bool:
    """A Job that was restored or orphaned has no owner. It runs in place of the Job whose name it has."""
    if not controller_of(child):
        return has_a_childs_name(child, workload.name)
    owner = owner_of(child)
    return owner is not None and owner.uid == workload.obj["metadata"].get("uid")


def claims_created(jobset: Json, name: str, namespace: str) -> Iterator[Ref]:
    """Yield the PersistentVolumeClaims that JobSet's controller creates from `volumeClaimPolicies`."""
    for _, _, template in _claim_templates(jobset):
        yield Ref(kinds.VOLUME_CLAIM, f"{dig(template, 'metadata', 'name')}-{name}", namespace)


INTEGRATION = Integration(
    kind=kinds.JOB_SET,
    names=("jobset", "js"),
    operator="JobSet's controller",
    shape=resource("spec", spec=SPEC, status=_STATUS),
    read=read,
    creates=lambda workload: claims_created(workload.obj, workload.name, workload.namespace),
    children=(RoleChild(kinds.JOB, role_of),),
    suspend=SUSPEND,
    has_finished=has_ended,
    pods=Pods(
        can_split=True,
        templates=("replicatedJobs[].template.spec.template",),
        left=pods_left,
        parts=Parts(
            kinds.JOB,
            label=NAME_LABEL,
            shape=fields(metadata=_JOB_METADATA, status=job.STATUS),
            workload_name=lambda child: labels_of(child)[NAME_LABEL],
            belongs_to=_belongs_to,
        ),
        name_labels={kinds.JOB: NAME_LABEL},
        can_be_requeued=lambda jobset: True,
    ),
    api_fields=ApiFields("JobSetSpec", _FIELDS),
)

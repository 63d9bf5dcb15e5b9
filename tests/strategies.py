"""Generated workloads, for the property tests."""

from hypothesis import strategies as st

from tests.manifests import GPU, TPU, TPU7X, bare_pod, container, job, jobset, role, template
from webhook.model import keys

_AMOUNTS = {
    "cpu": st.sampled_from(["100m", "1", "3", 4, "0.5", "7500m", "1e1"]),
    "memory": st.sampled_from(["1Gi", "1536Mi", "1G", "1000", "1.5Gi"]),
    "ephemeral-storage": st.sampled_from(["10Gi", "1T"]),
}
_ODD_KEYS = st.dictionaries(st.sampled_from(["a/b", "a~b", "~1", "-", "0", "é"]), st.text(max_size=3), max_size=2)
_ANNOTATIONS = st.dictionaries(st.sampled_from(["a/b", "a.b", "0"]), st.text(max_size=3), max_size=2)
NAMES = st.from_regex(r"[a-z]([-a-z0-9]{0,60}[a-z0-9])?", fullmatch=True)


@st.composite
def containers(draw, name, devices=None, **fields):
    amounts = draw(st.fixed_dictionaries({}, optional=_AMOUNTS))
    limits = {key: value for key, value in amounts.items() if draw(st.booleans())} | (devices or {})
    requests = {key: value for key, value in (amounts | (devices or {})).items() if draw(st.booleans())}
    return container(limits, requests, name, **fields)


@st.composite
def templates(draw, tpus=None):
    tpus = draw(st.booleans()) if tpus is None else tpus
    name = draw(st.sampled_from(["main", "x" * 63]))
    ports = [{"containerPort": 8471, "name": "tpu"}] * draw(st.booleans())
    devices = {TPU: 4} if tpus else {GPU: draw(st.integers(0, 8))}
    others = draw(st.lists(st.sampled_from(["main-2", "logs"]), unique=True))
    running = [draw(containers(name, devices, ports=ports)), *(draw(containers(other)) for other in others)]
    policies = enumerate(draw(st.lists(st.sampled_from(["Always", None]), max_size=2)))
    spec = {
        "initContainers": [draw(containers(f"init{index}", restartPolicy=policy)) for index, policy in policies],
        "nodeSelector": TPU7X if tpus else None,
        "schedulerName": draw(st.sampled_from([None, "default-scheduler"])),
        "priorityClassName": draw(st.sampled_from([None, "low", "high"])),
        "fieldOfTheFuture": draw(_ODD_KEYS),
    }
    spec = {key: value for key, value in spec.items() if value}
    return template(*draw(st.permutations(running)), annotations=draw(_ANNOTATIONS), **spec)


@st.composite
def jobsets(draw):
    roles = []
    for index in range(draw(st.integers(1, 4))):
        earlier = st.sampled_from([each["name"] for each in roles]) if roles else st.nothing()
        after = draw(st.dictionaries(earlier, st.sampled_from(["Ready", "Complete"]), max_size=min(index, 2)))
        pods, replicas = draw(st.integers(0, 4)), draw(st.integers(0, 3))
        roles.append(role(f"role{index}", pods, draw(templates()), replicas=replicas, after=after))
    exclusive = {"alpha.jobset.sigs.k8s.io/exclusive-topology": "rack"} if draw(st.booleans()) else None
    return jobset(*roles, name=draw(NAMES), labels=draw(_LABELS), annotations=exclusive)


_LABELS = st.fixed_dictionaries({}, optional={keys.GANG: st.sampled_from(["auto", "Always", "never"])})
WORKLOADS = st.one_of(
    st.builds(bare_pod, templates(), name=NAMES),
    st.builds(
        job,
        st.integers(0, 5),
        templates(),
        name=NAMES,
        labels=_LABELS,
        completionMode=st.sampled_from(["Indexed", None]),
    ),
    jobsets(),
)

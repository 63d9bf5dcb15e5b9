"""The output of `doctor`, its flags, and what it does with few rights."""

import pytest

from tests.commands import kubeconfig_with, rule, run
from tests.doctor.site import (
    CAPACITY,
    DOCUMENTED_CODES,
    ENFORCE,
    GANG,
    NAMESPACE,
    kueue_config,
    ours,
    volcano_config,
)
from tests.manifests import (
    manifest,
    priority_class,
    queue,
)
from webhook.model import codes, doctor_codes, keys, kinds
from webhook.model.kinds import Ref


def test_the_codes_are_the_documented_ones():
    """`Site` holds every problem that a test finds against the same page."""
    of_workloads = {code for name, code in vars(codes).items() if name.isupper() and isinstance(code, codes.Code)}
    assert set(doctor_codes.ALL) <= DOCUMENTED_CODES <= {*doctor_codes.ALL, *of_workloads}


@pytest.mark.cluster
def test_before_the_install_it_says_so_and_checks_the_defaults(empty):
    assert [(problem["code"], problem["subject"]) for problem in empty.problems()] == [
        ("NotInstalled", "the cluster"),
        ("QueueNotFound", "chart value defaults.queue"),
    ]
    assert empty.codes(values={"defaults": {"scheduler": "coscheduling"}}) == ["NotInstalled", "SchedulerNotInstalled"]


def test_a_healthy_cluster_has_no_problem_and_is_not_changed(site):
    assert site.problems() == []
    allowed = {keys.ALLOWED_QUEUES: "research", keys.ALLOWED_PRIORITY_CLASSES: "high, urgent"}
    state = (queue("research"), priority_class("high"), manifest(kinds.WORKLOAD_PRIORITY_CLASS, "urgent", value=1))
    with (
        site.having(volcano_config(GANG, CAPACITY), kueue_config(), *state),
        site.namespace(ENFORCE | {keys.PRIORITY_CLASS: "high", "admission.gatekeeper.sh/mode": "x"}, allowed),
        site.namespace({keys.MODE: "disabled", keys.QUEUE: "gone"}),
    ):
        done = site.doctor()
    assert done.json["problems"] == []
    assert list(done.skipped) == [f"Deployment {NAMESPACE}/gangkeeper", 'scheduler "volcano"']
    assert [query for method, _, query in done.requests if method != "GET"] == [{"dryRun": "All"}]


def test_the_table_has_the_code_the_message_and_the_fix(site):
    with site.namespace({"gangkeeper.io/mdoe": "enforce"}) as name:
        done = run("doctor", site.plane.kubeconfig)
    assert done.status == 1
    assert done.out.splitlines() == [
        f"UnknownKey: Namespace[{name}].metadata.labels[gangkeeper.io/mdoe]",
        "  This has no effect.",
        "  Fix: Did you mean gangkeeper.io/mode?",
        "",
        "Found 1 problem. Skipped 4 items.",
    ]
    assert "skipped: ConfigMap volcano-system/volcano-scheduler-configmap: it does not exist" in done.err


def test_the_releases_own_values_are_used_unless_a_file_replaces_them(site):
    with site.having(manifest(kinds.NAMESPACE, "infra", labels={keys.GANG: "sometimes"})):
        assert site.problems() == []
        assert site.codes(values={}) == ["InvalidNamespaceLabel"]
    with site.namespace(ENFORCE), site.namespace(ENFORCE):
        [problem] = site.problems(values={"defaults": {"priorityClass": "gone"}})
        assert problem["subject"] == "chart value defaults.priorityClass"
    with site.edited(ours(kinds.CONFIG_MAP), ("data", "values.yaml"), "defaults: {mode: 3}"):
        assert site.codes() == ["ValuesUnreadable"]
    assert site.problems(values={"defaults": {"mode": "enforce"}}) == []


def test_what_may_not_be_read_is_named_and_skipped(site):
    everything_else = rule("admissionregistration.k8s.io,coordination.k8s.io,scheduling.volcano.sh", "*")
    reader = kubeconfig_with(site.cluster, rule("", "namespaces configmaps services"), everything_else)
    done = site.doctor(kubeconfig=reader)
    assert done.json["problems"] == []
    assert done.skipped[f"Secret {NAMESPACE}/gangkeeper-tls"] == "you may not read this."
    assert "forbidden" in done.skipped["the webhook"]
    assert "the serving certificate" not in done.skipped

    no_values = kubeconfig_with(site.cluster, rule("", "namespaces"), everything_else)
    site.cluster.patch_status(Ref(kinds.QUEUE, "default"), {"state": "Closed"})
    with_values, without = site.codes(), site.codes(kubeconfig=no_values)
    site.cluster.patch_status(Ref(kinds.QUEUE, "default"), {"state": "Open"})
    assert (with_values, without) == (["QueueClosed"], [])  # The release may have another default queue.

    done = site.doctor(kubeconfig=kubeconfig_with(site.cluster))
    assert done.json["problems"] == []
    assert {"the release", "namespaces"} <= done.skipped.keys()


def test_bad_input_ends_with_a_message(site, tmp_path):
    (tmp_path / "values.yaml").write_text("defaults: {mode: sometimes}")
    stranger = site.plane.write_kubeconfig(tmp_path / "kubeconfig", "not-a-token")
    for kubeconfig, flag, words in [
        (stranger, "-ojson", "Log in again"),
        (site.plane.kubeconfig, "--context=missing", "missing"),
        (site.plane.kubeconfig, f"--values={tmp_path}/values.yaml", "defaults.mode"),
        (site.plane.kubeconfig, "--kueue-config=no-namespace", "NAMESPACE/NAME"),
    ]:
        done = run("doctor", kubeconfig, flag)
        assert (done.status, done.out) == (2, "")
        assert words in done.err

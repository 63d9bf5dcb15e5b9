"""Problems of Gangkeeper's own release. From the third test on, it stays broken."""

import time
from base64 import b64encode

import yaml

from tests.cluster import eventually
from tests.commands import kubeconfig_with, rule
from tests.doctor.site import (
    ENFORCE,
    NAMESPACE,
    ours,
)
from tests.manifests import (
    bare_pod,
)
from webhook.cluster.installation import SERVICE, WEBHOOK_KINDS
from webhook.model import keys, kinds
from webhook.model.tree import put
from webhook.pki.certificates import make_authority, make_leaf
from webhook.sandbox.replica import Replica
from webhook.schedulers.programs import DEPLOYMENT

DAY = 86400


def encoded(pem):
    return b64encode(pem).decode()


def test_a_webhook_configuration_that_selects_nothing_is_found(site):
    path, nothing = ("webhooks", 0, "objectSelector"), {"matchLabels": {"no": "job"}}
    with site.namespace(ENFORCE) as name, site.edited(ours(WEBHOOK_KINDS[0]), path, nothing):
        with site.edited(ours(WEBHOOK_KINDS[1]), path, nothing):
            eventually(lambda: site.codes() == ["WebhookNotCalled"])
        eventually(lambda: "NotStamped" in site.cluster.refusal_of(bare_pod(namespace=name)))
        assert site.codes() == ["WebhookNotCalled"]


def test_a_second_release_is_found(site):
    second = site.cluster.get(ours(WEBHOOK_KINDS[1]))
    hook = put(second["webhooks"][0], ("clientConfig", "service", "namespace"), "other") | {"rules": []}
    with site.having(second | {"metadata": {"name": "b", "labels": second["metadata"]["labels"]}, "webhooks": [hook]}):
        assert site.codes() == ["SeveralReleases"]


def test_a_ca_bundle_that_does_not_match_is_found_with_or_without_the_secret(site):
    site.replica.stop()  # It would write the right one back.
    rules = (rule("", "namespaces configmaps"), rule("admissionregistration.k8s.io", "*"), rule("batch", "jobs", "*"))
    other = encoded(make_authority(time.time(), 100 * DAY).certificate_pem)
    with site.edited(ours(WEBHOOK_KINDS[1]), ("webhooks", 1, "clientConfig", "caBundle"), other):
        assert "CaBundleMismatch" in site.codes()

    served = make_leaf(make_authority(time.time(), 100 * DAY), [f"gangkeeper.{NAMESPACE}.svc"], time.time(), 2 * DAY)
    (folder := site.plane.state / "provided").mkdir()
    (folder / "tls.crt").write_bytes(served.certificate_pem)
    (folder / "tls.key").write_bytes(served.key_pem)
    reader = kubeconfig_with(site.cluster, *rules, rule("coordination.k8s.io", "leases"))
    with Replica(site.replica.release, flags=[f"--cert-dir={folder}", "--shutdown-delay=0"]) as replica:
        eventually(lambda: site.codes(kubeconfig=reader) == ["CaBundleMismatch", "CertificateExpiring"])
        replica.stop()


def test_with_no_replica_there_is_no_leader_and_no_answer(site):
    assert site.codes() == ["NoLeader", "WebhookUnreachable"]
    site.cluster.patch(ours(kinds.LEASE), {"spec": {"holderIdentity": "a", "renewTime": "2020-01-01T00:00:00.000000Z"}})
    with site.namespace(ENFORCE):
        messages = {problem["code"]: problem["message"] for problem in site.problems()}
    assert "not been renewed since 2020-01-01T00:00:00Z" in messages["NoLeader"]
    assert "connection refused" in messages["WebhookUnreachable"]


def test_failing_watches_are_read_from_the_lease_of_a_live_leader(site):
    def problems(renewed):
        spec = {"holderIdentity": "a", "renewTime": f"{renewed}-01-01T00:00:00.000000Z"}
        annotations = {keys.FAILING_WATCHES: "jobs.batch,pods"}
        site.cluster.patch(ours(kinds.LEASE), {"metadata": {"annotations": annotations}, "spec": spec})
        return site.problems_of("WatchFailing")

    assert 'cannot watch "jobs.batch" and "pods"' in problems(2999)[0]["message"]
    assert problems(2020) == []


def test_certificates_near_their_end_are_found(site):
    authority = make_authority(time.time(), 3 * DAY)
    leaf = make_leaf(authority, ["a"], time.time(), DAY)
    bundle = ("webhooks", 0, "clientConfig", "caBundle"), encoded(authority.certificate_pem)
    with (
        site.edited(ours(kinds.SECRET, "gangkeeper-tls"), ("data", "tls.crt"), encoded(leaf.certificate_pem)),
        site.edited(ours(WEBHOOK_KINDS[0]), *bundle),
    ):
        subjects = [problem["subject"] for problem in site.problems() if problem["code"] == "CertificateExpiring"]
        assert subjects == ["MutatingWebhookConfiguration gangkeeper", "the serving certificate"]
        short_lived = yaml.safe_dump({"tls": {"selfManaged": {"leafLifetimeSeconds": DAY}}})
        with site.edited(ours(kinds.CONFIG_MAP), ("data", "values.yaml"), short_lived):
            assert "CertificateExpiring" not in site.codes()


def test_the_release_is_still_found_after_the_emergency_switch(site):
    for kind in WEBHOOK_KINDS:
        site.cluster.delete(ours(kind))
    assert [problem["code"] for problem in site.problems()] == [*["WebhookConfigurationMissing"] * 2, "NoLeader"]


def test_replicas_that_are_not_ready_are_found(site):
    def messages():
        return [problem["message"] for problem in site.problems() if problem["code"] == "ReplicasNotReady"]

    site.cluster.patch(ours(SERVICE), {"spec": {"type": "ClusterIP", "externalName": None}})
    assert messages() == ["it has 0 ready replicas of 2."]
    for pod in eventually(lambda: (pods := site.cluster.list(kinds.POD, NAMESPACE))[1:] and pods):
        site.cluster.patch_status(pod, {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]})
    eventually(lambda: messages() == [])
    site.cluster.patch(ours(DEPLOYMENT), {"spec": {"replicas": 0}})
    assert messages() == ["it is scaled to zero."]

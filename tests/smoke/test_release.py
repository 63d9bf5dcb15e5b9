"""The life of one release on a cluster with a real kubelet. The tests run in order, and end with its uninstall."""

import json
import ssl
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx

from tests.cluster import eventually, unique
from tests.manifests import GROUP_NAME
from tests.smoke import release
from tests.smoke.release import CHART, JOBS_NAMESPACE, NAME, NAMESPACE, is_admitted, small_job
from webhook.model import keys
from webhook.sandbox.process import run

IN_RELEASE, IN_JOBS = f"--namespace={NAMESPACE}", f"--namespace={JOBS_NAMESPACE}"
OF_WEBHOOK = "--selector=app.kubernetes.io/component=webhook"


def assert_a_job_gets_its_group(target, image):
    stored = target.create(small_job(image, name=unique("train")))
    name = stored["spec"]["template"]["metadata"]["annotations"][GROUP_NAME]
    selector = f"--field-selector=metadata.name={name}"
    [group] = eventually(lambda: target.list("podgroups.scheduling.volcano.sh", IN_JOBS, selector), interval=0.2)
    assert group["spec"]["minMember"] == 2


def webhook_pods(target):
    return {pod["metadata"]["name"] for pod in target.list("pods", IN_RELEASE, OF_WEBHOOK)}


@contextmanager
def no_create_fails(target, image):
    """Creates Jobs without a break, until the block has ended and every replica from before it is gone."""
    old_pods, done = webhook_pods(target), threading.Event()

    def submit():
        created = []
        while not done.wait(0.1):
            created.append(target.create(small_job(image, name=unique("steady"), suspend=True)))
        return created

    with ThreadPoolExecutor() as pool:
        submitting = pool.submit(submit)
        try:
            yield
            eventually(lambda: old_pods.isdisjoint(webhook_pods(target)), timeout=300, interval=1)
        finally:
            done.set()
    created = submitting.result()  # This raises the error of a create that failed.
    assert created
    assert all(map(is_admitted, created))
    print(f"{len(created)} Jobs were created, and none failed.")


def test_a_job_is_admitted_and_gets_its_group(target, image):
    assert_a_job_gets_its_group(target, image)


def test_a_bad_job_is_refused_with_the_fix(target, image):
    bad = small_job(image, labels={keys.QUEUE: "defualt"})
    done = target.kubectl("create", "--filename=-", manifest=bad, check=False)
    assert done.returncode == 1
    assert "QueueNotFound" in done.stderr
    assert 'Did you mean "default"?' in done.stderr


def test_doctor_finds_nothing_wrong(target):
    done = run([sys.executable, "-m", "webhook", "doctor", *target.flags, "-o", "json"], check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_images_command_reads_the_cluster_with_the_pods_token(target, image):
    name = target.create(small_job(image, name=unique("train")))["metadata"]["name"]
    status = target.kubectl("exec", IN_RELEASE, f"service/{NAME}", "--", "gangkeeper", "status", IN_JOBS)
    assert f"job/{name}" in status.stdout


def test_the_replicas_have_the_charts_priority(target):
    assert {pod["spec"]["priority"] for pod in target.list("pods", IN_RELEASE, OF_WEBHOOK)} == {1_000_000_000}


def test_running_pods_are_stopped_at_their_time_limit(target, image):
    """Kubernetes' own scheduler places these pods, so they run on a cluster without Volcano too."""
    name = "gangkeeper-smoke-running"
    in_namespace = f"--namespace={name}"

    def list_phases():
        return [pod["status"]["phase"] for pod in target.list("pods", in_namespace)]

    with release.namespace(target, name, {keys.MODE: "enforce", keys.SCHEDULER: "none"}):
        assert is_admitted(target.create(small_job(image, namespace=name, labels={keys.TIME_LIMIT: "1h"})))
        eventually(lambda: list_phases() == ["Running", "Running"], timeout=120, interval=1)
        target.kubectl("label", "job/train", in_namespace, "--overwrite", f"{keys.TIME_LIMIT}=1s")
        eventually(lambda: "Running" not in list_phases(), timeout=120, interval=1)
        assert "TimeLimit" in target.kubectl("get", "events", in_namespace).stdout


def test_the_api_answers_with_its_callers_rights(target, api_authority):
    target.kubectl("create", "serviceaccount", "portal", IN_JOBS)
    target.kubectl("create", "role", "portal", IN_JOBS, "--verb=list", "--resource=podgroups.scheduling.volcano.sh")
    target.kubectl(
        "create", "rolebinding", "portal", IN_JOBS, "--role=portal", f"--serviceaccount={JOBS_NAMESPACE}:portal"
    )
    caller = {"Authorization": f"Bearer {target.kubectl('create', 'token', 'portal', IN_JOBS).stdout.strip()}"}
    trust = ssl.create_default_context(cadata=api_authority)
    with (
        target.forwarded(NAMESPACE, f"{NAME}-api", 8080) as port,
        httpx.Client(base_url=f"https://127.0.0.1:{port}", verify=trust, trust_env=False, timeout=60) as api,
    ):
        assert api.get(f"/v1/podgroups/{JOBS_NAMESPACE}", headers=caller).json()["kind"] == "PodGroupList"
        assert api.get("/v1/queues", headers=caller).status_code == 403
        assert api.get("/v1/queues").status_code == 401


def test_no_pod_has_logged_a_warning(target):
    """A missing right, a path that is read-only or a probe that upsets the server would show here."""
    lines = target.kubectl("logs", IN_RELEASE, release.OF_GANGKEEPER, "--tail=-1").stdout.splitlines()
    assert lines
    assert [line for line in lines if json.loads(line)["level"] != "info"] == []


def test_no_create_fails_when_the_certificates_secret_is_deleted(target, image):
    """The restart shows that new replicas can serve from the Secret that the old ones made again."""
    with no_create_fails(target, image):
        target.kubectl("delete", "secret", f"{NAME}-tls", IN_RELEASE)
        target.kubectl("rollout", "restart", f"deployment/{NAME}", IN_RELEASE)
    assert_a_job_gets_its_group(target, image)


def test_no_create_fails_through_a_rolling_restart(target, image):
    with no_create_fails(target, image):
        target.kubectl("rollout", "restart", f"deployment/{NAME}", IN_RELEASE)
    assert_a_job_gets_its_group(target, image)


def test_no_create_fails_through_an_upgrade(target, image):
    with no_create_fails(target, image):  # This value changes both the pods and the webhook configurations.
        target.helm("upgrade", NAME, CHART, IN_RELEASE, "--wait", "--reuse-values", "--set=exemptNamespaces={infra}")
    assert_a_job_gets_its_group(target, image)


def test_no_container_has_restarted(target):
    pods = target.list("pods", IN_RELEASE)
    assert {status["restartCount"] for pod in pods for status in pod["status"]["containerStatuses"]} == {0}


def test_uninstalling_leaves_nothing_that_blocks_a_request(target, image):
    release.uninstall(target)
    policies = "validatingadmissionpolicies,validatingadmissionpolicybindings"
    cluster_wide = f"{release.WEBHOOK_CONFIGURATIONS},{policies},priorityclasses,clusterroles,clusterrolebindings"
    assert target.list(cluster_wide, release.OF_GANGKEEPER) == []
    assert not is_admitted(target.create(small_job(image, name="after")))
    target.kubectl("delete", "jobs", "--all", IN_JOBS, "--wait=false")
    assert eventually(lambda: not target.list("jobs,pods,podgroups.scheduling.volcano.sh", IN_JOBS), interval=1)


def test_the_replicas_stop_and_do_not_make_their_secret_again(target):
    eventually(lambda: not target.list("pods", IN_RELEASE), interval=1)
    assert [secret["metadata"]["name"] for secret in target.list("secrets", IN_RELEASE)] == [release.API_SECRET]

"""The life of one release on a cluster with a real kubelet. The tests run in order, and the last one uninstalls."""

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


def assert_a_job_gets_its_group(target, image):
    stored = target.create(small_job(image, name=unique("train")))
    name = stored["spec"]["template"]["metadata"]["annotations"][GROUP_NAME]
    selector = f"--field-selector=metadata.name={name}"
    [group] = eventually(lambda: target.list("podgroups.scheduling.volcano.sh", IN_JOBS, selector), interval=0.2)
    assert group["spec"]["minMember"] == 2


def webhook_pods(target):
    pods = target.list("pods", IN_RELEASE, "--selector=app.kubernetes.io/component=webhook")
    return {pod["metadata"]["name"] for pod in pods}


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


def test_the_command_is_on_the_images_path(target):
    assert "serve" in target.kubectl("exec", IN_RELEASE, f"service/{NAME}", "--", "gangkeeper", "--help").stdout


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
    cluster_wide = f"{release.WEBHOOK_CONFIGURATIONS},validatingadmissionpolicies,clusterroles,clusterrolebindings"
    assert target.list(cluster_wide, release.OF_GANGKEEPER) == []
    assert not is_admitted(target.create(small_job(image, name="after")))
    target.kubectl("delete", "jobs", "--all", IN_JOBS, "--wait=false")
    assert eventually(lambda: not target.list("jobs,pods,podgroups.scheduling.volcano.sh", IN_JOBS), interval=1)

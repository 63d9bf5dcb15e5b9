"""One release on the cluster that the user named. Whatever the fixtures create, they remove."""

import os

import pytest

from tests.cluster import eventually
from tests.smoke import release
from tests.smoke.target import NotChosen, Target
from webhook.model import keys
from webhook.sandbox.process import SandboxError


@pytest.fixture(scope="session")
def target():
    """Stops the run, before anything is built or changed, unless the cluster is one that the test may use."""
    try:
        chosen = Target.chosen_in(os.environ)
        if not os.environ.get("SMOKE_LOAD"):
            raise NotChosen('Set SMOKE_LOAD to the command that gives an image to the cluster, such as "docker push".')
        if chosen.list(release.WEBHOOK_CONFIGURATIONS, release.OF_GANGKEEPER):
            raise NotChosen(f"{chosen.context} already has Gangkeeper, and two releases would manage the same jobs.")
        if not chosen.list("nodes"):
            raise NotChosen(f"{chosen.context} has no nodes. The smoke test needs a real kubelet.")
    except (NotChosen, SandboxError) as problem:
        pytest.exit(str(problem), returncode=pytest.ExitCode.USAGE_ERROR)
    return chosen


@pytest.fixture(scope="session")
def image(target):
    return release.build_image(os.environ)


@pytest.fixture(scope="session")
def surroundings(target, image):
    with (
        release.volcano_kinds(target),
        release.namespace(target, release.NAMESPACE, {"pod-security.kubernetes.io/enforce": "restricted"}),
        release.namespace(target, release.JOBS_NAMESPACE, {keys.MODE: "enforce"}),
    ):
        yield


@pytest.fixture(scope="session")
def api_authority(target, surroundings):
    return release.create_api_certificate(target)


@pytest.fixture(scope="session")
def installed(target, image, api_authority):
    """The pods are ready a moment before the Service leads to them, so this also waits for one dry run to pass."""

    def admits():
        try:
            return release.is_admitted(target.create(release.small_job(image), "--dry-run=server"))
        except SandboxError as refusal:
            raise AssertionError(refusal) from None

    with release.installed(target, image):
        eventually(admits, interval=1)
        yield


@pytest.fixture(autouse=True)
def explain_a_failure(request, target, installed):
    failed_before = request.session.testsfailed
    yield
    if request.session.testsfailed > failed_before:
        print(release.diagnosis(target))

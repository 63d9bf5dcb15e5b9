"""One cluster for the whole suite: a real control plane, the upstream programs, and Gangkeeper from its chart."""

from collections import Counter
from contextlib import ExitStack

import pytest
import yaml

from tests.e2e import programs as upstream
from tests.e2e.kubelet import Kubelet
from tests.e2e.scene import GROUP_KINDS, SCHEDULER_NAMES, Scene, soon
from tests.e2e.upstream import UPSTREAM, VARIABLE
from tests.e2e.watch import watching
from tests.gangkeeper import installed
from webhook.model import keys, kinds
from webhook.model.kinds import Ref
from webhook.model.tree import dig, labels_of
from webhook.sandbox.control_plane import ControlPlane


def pytest_collection_finish(session):
    if missing := UPSTREAM.missing():
        pytest.exit(
            f"the end-to-end suite needs the upstream programs and their checkouts, and {UPSTREAM.root} lacks "
            f"{', '.join(missing)}. Put them there, or set {VARIABLE} to another folder. "
            "docs/compatibility.md lists the versions and the layout.",
            returncode=pytest.ExitCode.USAGE_ERROR,
        )


def pytest_terminal_summary(terminalreporter):
    """Prints the counts that docs/compatibility.md quotes."""
    counts = Counter()
    for report in (*terminalreporter.getreports("passed"), *terminalreporter.getreports("failed")):
        counts.update(dict(report.user_properties))
    for name, count in counts.items():
        terminalreporter.write_line(f"{name}: {count}")


@pytest.fixture(scope="session")
def control_plane(tmp_path_factory):
    crds = tmp_path_factory.mktemp("crds")
    for file in UPSTREAM.crds():
        (crds / file.name).symlink_to(file)
    with ControlPlane(tmp_path_factory.mktemp("e2e"), crds=crds) as plane:
        yield plane


@pytest.fixture(scope="session")
def programs(control_plane, cluster):
    with upstream.Programs(control_plane) as running:
        upstream.start_volcano(running)
        upstream.start_coscheduling(running)
        upstream.start_jobset(running)
        upstream.start_trainer(running)
        upstream.start_kueue(running)
        soon(lambda: dig(cluster.get(Ref(kinds.QUEUE, "default")), "status", "state") == "Open")
        yield running


@pytest.fixture(scope="session")
def gangkeeper(control_plane, programs):
    with installed(control_plane) as running:
        yield running


@pytest.fixture(scope="session")
def kubelet(cluster):
    with Kubelet(cluster) as running:
        yield running


@pytest.fixture(scope="session")
def runtimes(cluster, programs):
    """The runtimes that Trainer ships, installed, by name."""
    files = UPSTREAM.source("trainer/manifests/base/runtimes").rglob("*.yaml")
    shipped = [yaml.safe_load(file.read_text()) for file in files if file.name != "kustomization.yaml"]
    for runtime in shipped:
        cluster.create(runtime)
    return {runtime["metadata"]["name"]: runtime for runtime in shipped}


@pytest.fixture(scope="session")
def groups_made(control_plane):
    """Every PodGroup that anyone has made, as it first was."""
    made = []

    def note(client, event, group):
        if event == "ADDED":
            made.append(group)

    with ExitStack() as stack:
        for kind in GROUP_KINDS:
            stack.enter_context(watching(control_plane, kind, note))
        yield made


@pytest.fixture
def scene(gangkeeper, programs, cluster, kubelet, groups_made):
    """Whatever a test is about, it also fails if a PodGroup is left, or if Volcano had to make one for our pods."""
    scene = Scene(cluster, kubelet)
    yield scene
    scene.clear()
    governed = [group for group in groups_made if group["metadata"]["namespace"] in scene.governed]
    assert not [each["metadata"]["name"] for each in governed if _made_for_stray_pods(each)]
    assert not [each.name for each in (*programs.running, gangkeeper.replica.process) if each.status is not None]


@pytest.fixture(params=list(SCHEDULER_NAMES))
def scheduler(request):
    return request.param


def _made_for_stray_pods(group):
    return keys.POD_GROUP not in labels_of(group) and group["metadata"]["name"].startswith("podgroup-")

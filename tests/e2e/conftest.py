"""Each test file gets a cluster of its own: a real control plane, upstream programs, and Gangkeeper from its chart.

A file lists the operators and schedulers that it needs in `PROJECTS`, in the order in which they start. It may also
give chart values in `VALUES`. See `Project` in upstream.py, and projects.py for examples.
"""

import os
from collections import Counter
from contextlib import ExitStack

import pytest
import yaml

from tests.cluster import Cluster
from tests.e2e.kubelet import MANAGER_FLAGS, Kubelet
from tests.e2e.operator_scenarios import own_gangs, tight_namespace  # noqa: F401
from tests.e2e.programs import Programs
from tests.e2e.projects import COSCHEDULING
from tests.e2e.scene import SCHEDULER_NAMES, Scene
from tests.e2e.upstream import UPSTREAM, VARIABLE
from tests.e2e.watch import watching
from tests.gangkeeper import installed
from tests.parallel import MOST_WORKERS
from webhook.model import keys
from webhook.model.tree import labels_of
from webhook.sandbox.control_plane import ControlPlane

# The files that take longest. They start first, so that no worker is left to finish one of them alone.
_LONGEST = ("boundary", "stock_volcano", "kai_boundary", "no_harm", "recovery", "operator_verdicts", "jobsets", "kai")


def pytest_configure():
    """With Go's default, the API server and the upstream programs spend much of their time collecting garbage."""
    os.environ.setdefault("GOGC", "300")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Use fewer workers than `make test` does, because each of these clusters has many more programs."""
    return min(len(os.sched_getaffinity(0)) + 1, MOST_WORKERS)


def pytest_collection_modifyitems(items):
    ranks = {f"test_{name}": rank for rank, name in enumerate(_LONGEST)}
    items.sort(key=lambda item: ranks.get(item.path.stem, len(ranks)))


def pytest_collection_finish(session):
    if missing := UPSTREAM.missing(_projects_of(session.items)):
        raise pytest.UsageError(
            f"the selected tests need upstream programs and their checkouts, and {UPSTREAM.root} lacks "
            f"{', '.join(missing)}. Put them there, or set {VARIABLE} to another folder. "
            "docs/compatibility.md lists the versions and the layout."
        )


def pytest_terminal_summary(terminalreporter):
    """Prints the counts that docs/compatibility.md quotes."""
    counts = Counter()
    for report in (*terminalreporter.getreports("passed"), *terminalreporter.getreports("failed")):
        counts.update(dict(report.user_properties))
    for name, count in counts.items():
        terminalreporter.write_line(f"{name}: {count}")


@pytest.fixture(scope="module")
def projects(request):
    return _projects_of(test for test in request.session.items if test.module is request.module)


@pytest.fixture(scope="module")
def control_plane(request, tmp_path_factory, projects):
    crds = tmp_path_factory.mktemp("crds")
    for file in UPSTREAM.crds(projects):
        (crds / file.name).symlink_to(file)
    folder = tmp_path_factory.mktemp(request.path.stem)
    with ControlPlane(folder, crds=crds if any(crds.iterdir()) else (), manager_flags=MANAGER_FLAGS) as plane:
        yield plane


@pytest.fixture(scope="module")
def cluster(control_plane):
    with Cluster(control_plane) as client:
        yield client


@pytest.fixture(scope="module")
def programs(control_plane, projects):
    with Programs(control_plane) as running:
        for project in projects:
            project.start(running)
        yield running


@pytest.fixture(scope="module")
def gangkeeper(request, control_plane, programs):
    with installed(control_plane, getattr(request.module, "VALUES", None)) as running:
        yield running


@pytest.fixture(scope="module")
def kubelet(cluster):
    with Kubelet(cluster) as running:
        yield running


@pytest.fixture(scope="module")
def runtimes(cluster, programs):
    """The runtimes that Trainer ships, installed, by name."""
    files = UPSTREAM.source("trainer/manifests/base/runtimes").rglob("*.yaml")
    shipped = [yaml.safe_load(file.read_text()) for file in files if file.name != "kustomization.yaml"]
    for runtime in shipped:
        cluster.create(runtime)
    return {runtime["metadata"]["name"]: runtime for runtime in shipped}


@pytest.fixture(scope="module")
def groups_made(control_plane, projects):
    """Every PodGroup that anyone has made, as it first was."""
    made = []

    def note(client, event, group):
        if event == "ADDED":
            made.append(group)

    with ExitStack() as stack:
        for kind in (kind for project in projects for kind in project.groups):
            stack.enter_context(watching(control_plane, kind, note))
        yield made


@pytest.fixture
def scene(gangkeeper, programs, cluster, kubelet, projects, groups_made):
    """Whatever a test is about, it also fails if a PodGroup is left, or if Volcano had to make one for our pods."""
    scene = Scene(cluster, kubelet, projects)
    yield scene
    scene.clear()
    governed = [group for group in groups_made if group["metadata"]["namespace"] in scene.governed]
    assert not [each["metadata"]["name"] for each in governed if _made_for_stray_pods(each)]
    assert not [each.name for each in (*programs.running, gangkeeper.replica.process) if each.status is not None]


@pytest.fixture(params=list(SCHEDULER_NAMES))
def scheduler(request):
    return request.param


def _projects_of(tests):
    """What these tests need. Coscheduling is added for a test that the `scheduler` fixture runs under it."""
    projects = []
    for test in tests:
        projects += getattr(test.module, "PROJECTS", ())
        if hasattr(test, "callspec") and test.callspec.params.get("scheduler") == "coscheduling":
            projects.append(COSCHEDULING)
    return list(dict.fromkeys(projects))


def _made_for_stray_pods(group):
    return keys.POD_GROUP not in labels_of(group) and group["metadata"]["name"].startswith("podgroup-")

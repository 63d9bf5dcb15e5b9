"""Other people's manifests, under the real CRDs: what the cluster stores must be what `check` said.

GANGKEEPER_SAMPLES names a folder that holds `crds/`, `runtimes/` and `manifests/`. It may also hold `crds-kinds/` and
`manifests-kinds/`, for Kubeflow's v1 jobs, MPIJob, Ray and LeaderWorkerSet, with the v1 MPIJob's CRD in
`crds-kinds/mpijob-v1/`.
"""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.cluster import eventually
from tests.conformance.examples import read
from tests.gangkeeper import installed
from tests.manifests import child_job, cluster_queue, local_queue, priority_class, template
from tests.operator_manifests import pod_of
from tests.waiting import groups_in, settle
from webhook.kueue import QUEUE_LABEL
from webhook.model import keys, kinds
from webhook.model.kinds import Ref
from webhook.model.quantity import parse_all
from webhook.model.record import record_of
from webhook.model.tree import dig, labels_of, put
from webhook.offline.files import read_manifests
from webhook.sandbox.control_plane import ControlPlane
from webhook.workloads import INTEGRATIONS
from webhook.workloads.kinds import mpijob

SAMPLES = Path(os.environ["GANGKEEPER_SAMPLES"])
FILES = sorted((SAMPLES / "manifests").iterdir()) + sorted(SAMPLES.glob("manifests-kinds/*"))


@pytest.fixture(scope="module")
def gangkeeper():
    with ControlPlane(crds=SAMPLES / "crds") as plane, installed(plane) as running:
        plane.kubectl("apply", "--filename", SAMPLES / "runtimes")
        if (SAMPLES / "crds-kinds").exists():
            plane.install_crds(SAMPLES / "crds-kinds")
        running.cluster.create(cluster_queue())
        running.cluster.create(priority_class("medium"))
        yield running


@pytest.fixture(scope="module")
def tally():
    counts = Counter()
    yield counts
    print(f"\n{dict(counts)}")


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_the_cluster_agrees_with_check(gangkeeper, admin, ns, tally, file):
    for given in (each.obj for each in read_manifests([str(file)])):
        obj = given | {"metadata": {"name": "generated", **given["metadata"], "namespace": ns}}
        if name := labels_of(obj).get(QUEUE_LABEL):
            admin.apply(local_queue(name, namespace=ns))
        if kinds.kind_of(obj) is mpijob.KIND:
            serve_mpijobs_as(admin, obj["apiVersion"].partition("/")[2])
        result = check(obj, gangkeeper.plane.kubeconfig) if kinds.kind_of(obj) in INTEGRATIONS else None
        applied = admin.kubectl("apply", "--filename=-", stdin=obj, check=False)
        if result and result["errors"]:
            assert all(error["message"] in applied.stderr for error in result["errors"])
            tally[f"refused {result['errors'][0]['code']}"] += 1
            continue
        assert applied.returncode == 0, applied.stderr
        if result:
            stored = admin.get(obj)
            assert_holds(stored, result["object"])
            assert all(warning["message"] in applied.stderr for warning in result["warnings"])
            tally["stored"] += 1
            tally["groups"] += compare_groups(admin, stored, result)
            tally["splits"] += compare_splits(admin, stored, result)
            admin.kubectl("apply", "--filename=-", stdin=obj)
            assert admin.get(obj)["spec"] == stored["spec"]


def serve_mpijobs_as(admin, version):
    """Both versions of the MPIJob have the same CRD name, so one has to make way for the other."""
    if admin.get(Ref(kinds.CRD, mpijob.KIND.resource))["spec"]["versions"][0]["name"] != version:
        admin.kubectl("delete", "crd", mpijob.KIND.resource)
        admin.control_plane.install_crds(SAMPLES / "crds-kinds" / ("mpijob-v1" if version == "v1" else ""))
        admin.kubectl("api-resources")  # This refreshes kubectl's own list of kinds.


def check(obj, kubeconfig):
    command = [sys.executable, "-m", "webhook", "check", "-", "--cluster", "--output=json"]
    done = subprocess.run(
        command, input=json.dumps(obj), text=True, capture_output=True, env={"KUBECONFIG": kubeconfig}
    )
    return json.loads(done.stdout)["results"][0]


def assert_holds(stored, expected, at=""):
    """The API server adds defaults, drops empty values and respells quantities."""
    if at.endswith(keys.DECISION):
        ours, theirs = (json.loads(text.replace('"default-scheduler"', "null")) for text in (stored, expected))
        assert {key: value for key, value in ours.items() if key not in ("user", "seal", "mode", "warnings")} == theirs
    elif at.endswith((".requests", ".limits")):
        assert parse_all(expected).items() <= parse_all(stored).items(), at
    elif isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds((stored or {}).get(key), value, f"{at}.{key}")
    elif isinstance(expected, list) and at.endswith("ontainers"):
        for one, other in zip(stored or (), expected, strict=True):
            assert_holds(one, other, f"{at}[]")
    elif isinstance(expected, list):
        assert len(stored or ()) >= len(expected), at
        for one, other in zip(stored or (), expected, strict=False):
            assert_holds(one, other, f"{at}[]")
    else:
        assert stored == expected or not (stored or expected), at


def compare_groups(admin, stored, result):
    """With no controllers, only the first stage of what is not suspended is live, and only if it needs no child."""
    namespace, integration = stored["metadata"]["namespace"], INTEGRATIONS[kinds.kind_of(stored)]
    held = not integration.pods.left or stored["spec"].get("suspend")
    if integration.pods.are_watched:
        pod = pod_of(stored, read(stored).roles[0].name)
        admin.create(pod | {"spec": template(schedulerName="volcano")["spec"]})
    wanted = {group["metadata"]["name"]: group["spec"] for group in result["podGroups"][: 0 if held else 1]}
    settle(admin, namespace)
    eventually(lambda: {group["metadata"]["name"]: group["spec"] for group in groups_in(admin, namespace)} == wanted)
    return len(wanted)


def compare_splits(admin, stored, result):
    """A dry run of each split Job, and of a pod of it, shows that the API server accepts them."""
    record = record_of(stored)
    roles = [name for name, role in (record.roles if record else {}).items() if role.split]
    for name in roles:
        made = admin.dry_run(defaulted(child_job(stored, name))) if result["kind"] == "JobSet" else stored
        spec = (dig(made, "spec", "template") or made)["spec"]
        assert_holds(spec, result["pods"][name]["spec"])
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "split-", "namespace": "default"}}
        admin.dry_run(pod | {"spec": spec | {"serviceAccountName": None, "serviceAccount": None}})
    return len(roles)


def defaulted(job):
    """As JobSet's own webhook would have left it."""
    policy = ("spec", "template", "spec", "restartPolicy")
    return put(job, policy, dig(job, *policy) or "OnFailure")

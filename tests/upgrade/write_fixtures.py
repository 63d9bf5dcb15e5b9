"""Runs the last release on a sandbox, and keeps what it stores: `python -m tests.upgrade.write_fixtures`."""

import tempfile
from pathlib import Path

import yaml

from tests.cluster import Cluster
from tests.upgrade import last_release
from tests.upgrade.workloads import WORKLOADS, prepare, start
from webhook.model import keys
from webhook.model.tree import labels_of, put
from webhook.sandbox.control_plane import ControlPlane
from webhook.sandbox.release import wait_until_admitting
from webhook.sandbox.volcano import open_queues

HEADER = f"""# Written by Gangkeeper {last_release.COMMIT} on a real API server. See write_fixtures.py, and do not edit.
# `stored` is what it admitted. `applied` is the same file with only the API server's defaults filled in.
"""
_NOISE = [
    *(("metadata", field) for field in ("managedFields", "resourceVersion", "creationTimestamp", "generation")),
    ("metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"),
    ("status",),
]


def main():
    last_release.FIXTURES.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, ControlPlane() as plane, Cluster(plane) as cluster:
        source = last_release.extract(Path(folder))
        open_queues(plane)
        prepare(cluster)
        release = last_release.install(plane, source)
        with last_release.replica_of(release, source) as replica:
            wait_until_admitting(release, replica.process)
            for name, started in start(cluster, WORKLOADS).items():
                text = yaml.safe_dump(_fixture(cluster, started), sort_keys=False, width=120)
                (last_release.FIXTURES / f"{name}.yaml").write_text(HEADER + text)


def _fixture(cluster, started):
    ungoverned, objects = cluster.namespace(), []
    for file, stored in zip(started.files, started.objects(cluster), strict=True):
        if keys.ADMITTED in labels_of(stored):
            applied = cluster.dry_run(put(file, ("metadata", "namespace"), ungoverned))
            # A Job repeats its UID in its selector and its labels.
            text = yaml.safe_dump(applied, sort_keys=False).replace(ungoverned, started.namespace)
            applied = yaml.safe_load(text.replace(applied["metadata"]["uid"], stored["metadata"]["uid"]))
            objects.append({"applied": _without_noise(applied), "stored": _without_noise(stored)})
    return {"objects": objects, "podGroups": [_without_noise(group) for group in started.groups(cluster)]}


def _without_noise(obj):
    for path in _NOISE:
        obj = put(obj, path, None)
    return obj


if __name__ == "__main__":
    main()

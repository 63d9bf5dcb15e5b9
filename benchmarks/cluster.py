"""A fresh control plane with the chart installed and one replica leading."""

import json
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from benchmarks import manifests, upstream
from benchmarks.api import Api
from benchmarks.figures import InvalidMeasurement
from webhook.model import keys, kinds
from webhook.model.tree import Json, labels_of
from webhook.sandbox import crds
from webhook.sandbox.control_plane import ControlPlane
from webhook.sandbox.release import Release, install_chart, wait_until_admitting
from webhook.sandbox.replica import Replica

# Only Gangkeeper's writes are audited, so that the requests being timed never wait for the audit log.
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {
            "level": "Metadata",
            "userGroups": ["system:serviceaccounts:gangkeeper-system"],
            "verbs": ["create", "update", "patch", "delete", "deletecollection"],
        }
    ],
}


@dataclass(frozen=True, slots=True)
class Cluster:
    plane: ControlPlane
    api: Api
    release: Release
    replica: Replica
    audit_log: Path

    @property
    def pid(self) -> int:
        return self.replica.process.pid

    def add(self, obj: Json) -> None:
        """Create the object and set its status, since its controller does not run here."""
        stored = self.api.create(obj).obj
        if "status" in obj:
            self.api.set_status(stored, obj["status"])

    def submit(self, workload: Json) -> None:
        require_admitted(self.api.create(workload).obj)

    def wait_until(self, done: Callable[[], object], goal: str) -> None:
        self.replica.process.wait_until(done, goal)

    def wait_until_leading(self) -> None:
        self.wait_until(lambda: self.metric("gangkeeper_leader"), "take the Lease")

    def metric(self, name: str, **labels: str) -> float:
        page = self.replica.get("/metrics")
        if page is None:
            raise InvalidMeasurement("the webhook does not serve its metrics")
        samples = (sample for family in text_string_to_metric_families(page) for sample in family.samples)
        return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())

    def writes(self) -> list[str]:
        """Return the resource of each write that the webhook has made, from the API server's audit log."""
        return [json.loads(line)["objectRef"]["resource"] for line in self.audit_log.read_text().split("\n")[:-1]]


@contextmanager
def new_cluster(*manager_flags: str, values: Json | None = None) -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory(prefix="gangkeeper-benchmark-") as temporary:
        policy, log = Path(temporary, "policy.json"), Path(temporary, "audit.log")
        policy.write_text(json.dumps(_AUDIT_POLICY))
        flags = (f"--audit-policy-file={policy}", f"--audit-log-path={log}", "--audit-log-maxsize=1000")
        with (
            ControlPlane(
                crds=_crds(Path(temporary, "crds")), api_server_flags=flags, manager_flags=manager_flags
            ) as plane,
            closing(Api(plane)) as api,
        ):
            release = install_chart(plane, values)
            with Replica(release) as replica:
                cluster = Cluster(plane, api, release, replica, log)
                for obj in manifests.platform():
                    cluster.add(obj)
                wait_until_admitting(release, replica.process)
                cluster.wait_until_leading()
                yield cluster


def is_admitted(workload: Json) -> bool:
    """Whether the workload has the `admitted` label, and each of its pod templates names Volcano's scheduler."""
    return keys.ADMITTED in labels_of(workload) and is_for_volcano(workload)


def is_for_volcano(workload: Json) -> bool:
    jobs = [role["template"] for role in workload["spec"].get("replicatedJobs", ())] or [workload]
    return all(job["spec"]["template"]["spec"].get("schedulerName") == "volcano" for job in jobs)


def require_admitted(workload: Json) -> None:
    if not is_admitted(workload):
        raise InvalidMeasurement(
            f"{workload['kind']} {workload['metadata']['name']} came back without Gangkeeper's patch"
        )


def _crds(folder: Path) -> Path | tuple[kinds.Kind, ...]:
    if not (files := upstream.crds()):
        return (*crds.JOB_SET, *crds.KUEUE, *crds.VOLCANO)
    folder.mkdir()
    for file in files:
        shutil.copy(file, folder)
    return folder

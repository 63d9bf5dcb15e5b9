"""The last part of the demo: Kubernetes' own scheduler places two jobs in turn on a made-up node."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass

from webhook.model import keys
from webhook.model.tree import Json, condition
from webhook.sandbox.bundled import EXAMPLES
from webhook.sandbox.control_plane import ControlPlane
from webhook.sandbox.kubelet import sync_pods
from webhook.sandbox.process import Process, run

_NAMESPACE = "gangkeeper-demo-running"
_FOLDER = EXAMPLES / "running"


@dataclass(frozen=True, slots=True)
class Step:
    story: str
    command: str = ""  # As a user would type it.
    output: str = ""


def run_jobs(plane: ControlPlane, webhook: Process) -> Iterator[Step]:
    """This leaves a Node and its pods in the cluster, so it is not for a sandbox that is kept."""
    if not plane.programs.scheduler:
        yield Step("No job can be shown running, because kube-scheduler is not among the sandbox's programs.")
        return
    yield Step(
        "Now Kubernetes' own scheduler gets one made-up node with 8 GPUs. The sandbox stands in for its kubelet, so a "
        "pod is reported as Running, but no container runs. These jobs are not gangs: a gang needs a gang scheduler, "
        "such as Volcano."
    )
    with plane.scheduling() as scheduler:
        plane.kubectl("apply", "--filename", _FOLDER / "cluster.yaml")
        plane.kubectl("apply", "--filename", _FOLDER / "first.yaml")
        scheduler.wait_until(lambda: _is_running(plane, "first"), "place the first job")
        plane.kubectl("apply", "--filename", _FOLDER / "second.yaml")
        scheduler.wait_until(lambda: condition(_sync_pod(plane, "second"), "PodScheduled"), "try the second job")
        yield _show_status(plane, "The jobs in examples/running each ask for all 8 GPUs, and each get an hour.")

        shorten = ("label", "job", "first", f"{keys.TIME_LIMIT}=5s", "--overwrite", "-n", _NAMESPACE)
        labelled = plane.kubectl(*shorten).stdout
        yield Step("To spare you the hour, the first job gets 5 seconds.", f"kubectl {' '.join(shorten)}", labelled)
        webhook.wait_until(lambda: _is_running(plane, "second"), "stop the first job at its time limit")
        yield _show_status(plane, "Gangkeeper has stopped the first job at its limit, and the second has its GPUs.")


def _show_status(plane: ControlPlane, story: str) -> Step:
    arguments = ("status", "-n", _NAMESPACE)
    status = run([sys.executable, "-P", "-m", "webhook", *arguments, f"--kubeconfig={plane.kubeconfig}"])
    return Step(story, f"gangkeeper {' '.join(arguments)}", status.stdout)


def _is_running(plane: ControlPlane, job: str) -> bool:
    return bool(_sync_pod(plane, job).get("status", {}).get("phase") == "Running")


def _sync_pod(plane: ControlPlane, job: str) -> Json:
    """Do the kubelet's work once, and then return the job's pod."""
    sync_pods(plane)
    pods = plane.read(f"/api/v1/namespaces/{_NAMESPACE}/pods?labelSelector=job-name%3D{job}") or {}
    return next(iter(pods.get("items", ())), {})

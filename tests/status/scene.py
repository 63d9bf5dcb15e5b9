"""One namespace on a real API server, in which a test plays the controllers, scheduler and kubelet that it lacks."""

import asyncio
from datetime import UTC, datetime, timedelta

from tests.cluster import eventually, unique
from webhook.cluster.client import Client
from webhook.model import kinds
from webhook.model.settings import Settings
from webhook.status.collect import list_reports
from webhook.status.room import read_room_as
from webhook.workloads.kinds import jobset

GPU = "nvidia.com/gpu"


def pod_spec(gpus=8, **spec):
    container = {"name": "node", "image": "trainer", "resources": {"limits": {GPU: str(gpus)}}}
    return {"restartPolicy": "Never", "containers": [container], **spec}


def job_spec(pods=2, pod=None, **spec):
    template = {"spec": pod or pod_spec()}
    return {"completionMode": "Indexed", "parallelism": pods, "completions": pods, "template": template, **spec}


def role(name, pods=2, **entry):
    return {"name": name, "template": {"spec": job_spec(pods)}, **entry}


def owned_by(owner):
    named = {"name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"]}
    return [{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True, **named}]


def conditions(kind, status, **details):
    return {"conditions": [{"type": kind, "status": status, **details}]}


class Scene:
    def __init__(self, cluster, labels=None):
        self.cluster = cluster
        self.kubeconfig = cluster.control_plane.kubeconfig
        self.namespace = cluster.namespace(labels)
        self.shared = []  # What it has put outside its namespace.

    def add(self, kind, name, spec=None, /, status=None, top=None, **metadata):
        metadata |= {"name": name} | ({"namespace": self.namespace} if kind.namespaced else {})
        manifest = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, **(top or {})}
        stored = self.cluster.create(manifest | ({} if spec is None else {"spec": spec}))
        self.shared += [] if kind.namespaced else [stored]
        return self.cluster.patch_status(stored, status) if status else stored

    def job(self, name="train", pods=2, pod=None, labels=None, **spec):
        return self.add(kinds.JOB, name, job_spec(pods, pod, **spec), labels=labels)

    def queue(self, gpus=None, in_use=0, parent=None):
        spec = {"parent": parent, "capability": {} if gpus is None else {GPU: str(gpus)}}
        status = {"state": "Open", "allocated": {GPU: str(in_use)}}
        return self.add(kinds.QUEUE, unique("queue"), spec, status)

    def node(self, gpus=8, labels=None, **spec):
        room = {GPU: str(gpus), "cpu": "64", "pods": "110"}
        return self.add(kinds.NODE, unique("node"), spec, {"capacity": room, "allocatable": room}, labels=labels)

    def make_jobs(self, owner, *roles):
        """As JobSet's controller does."""
        for entry in owner["spec"]["replicatedJobs"]:
            for index in range(entry["replicas"] if entry["name"] in roles else 0):
                name, labels = (
                    f"{owner['metadata']['name']}-{entry['name']}-{index}",
                    {jobset.ROLE_LABEL: entry["name"]},
                )
                self.add(kinds.JOB, name, entry["template"]["spec"], labels=labels, ownerReferences=owned_by(owner))

    def pods(self, count):
        return self._exactly(kinds.POD, count)

    def groups(self, count=1):
        return self._exactly(kinds.VOLCANO_GROUP, count)

    def bind(self, pods, **status):
        node = self.node()["metadata"]["name"]
        for pod in pods:
            name = pod["metadata"]["name"]
            binding = {"metadata": {"name": name}, "target": {"name": node}}
            self.cluster.request("POST", f"/api/v1/namespaces/{self.namespace}/pods/{name}/binding", json=binding)
            self.cluster.patch_status(pod, status)

    def become_member(self, folder, *resources):
        """From now on, status is asked by someone who may read only those resources, and only here."""
        rules = [{"apiGroups": ["*"], "resources": list(resources), "verbs": ["get", "list"]}]
        rbac = kinds.Kind("rbac.authorization.k8s.io", ("v1",), "Role", "roles")
        self.add(rbac, "member", top={"rules": rules})
        subject = {"kind": "ServiceAccount", "name": "member", "namespace": self.namespace}
        binding = {"roleRef": {"kind": "Role", "name": "member"}, "subjects": [subject]}
        self.add(rbac._replace(name="RoleBinding"), "member", top=binding)
        token = self.cluster.token(self.namespace, "member")
        self.kubeconfig = self.cluster.control_plane.write_kubeconfig(folder / "member", token)

    def status(self, minutes_later=0):
        async def ask():
            async with await Client.connect(str(self.kubeconfig)) as client:
                now = datetime.now(UTC) + timedelta(minutes=minutes_later)
                return await list_reports(client, self.namespace, Settings({}), now, await read_room_as(client))

        return [report.as_json() for report in asyncio.run(ask()).reports]

    def named(self, cause, saying="", minutes_later=0):
        """The report on the only workload, once it has that cause."""

        def check():
            reports = self.status(minutes_later)
            assert [each["cause"] for each in reports] == [cause], reports
            assert saying in (reports[0]["message"] or ""), reports
            assert bool(reports[0]["fix"]) == bool(cause)
            return reports[0]

        return eventually(check, timeout=30, interval=0.2)

    def clear(self):
        for obj in self.shared:
            self.cluster.delete(obj)

    def _exactly(self, kind, count):
        return eventually(lambda: len(found := self.cluster.list(kind, self.namespace)) == count and found)

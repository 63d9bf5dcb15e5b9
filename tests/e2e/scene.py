"""One test's share of the cluster: its nodes, namespaces and workloads, and what became of them."""

from collections import Counter

from tests.cluster import Refused, eventually, ref_of, unique
from tests.e2e.manifests import GPU, job, manifest, pod_spec, resource_group
from webhook.model import keys, kinds
from webhook.model.kinds import Ref
from webhook.model.tree import annotations_of, condition, dig, labels_of

SCHEDULER_NAMES = {"volcano": "volcano", "coscheduling": "scheduler-plugins-scheduler"}


def soon(check, timeout=60, interval=0.25):
    """`eventually`, at a pace that leaves the processor to the programs under test."""
    return eventually(check, timeout, interval)


def role_of(pod):
    return labels_of(pod).get("jobset.sigs.k8s.io/replicatedjob-name", "main")


def workload_of(pod):
    labels = labels_of(pod)
    return labels.get("jobset.sigs.k8s.io/jobset-name") or labels.get("job-name") or labels.get(keys.GROUP)


def is_bound(pod):
    return bool(pod["spec"].get("nodeName"))


def is_turned_down(pod):
    """Volcano says Schedulable of a pod that would fit if the rest of its gang did."""
    return condition(pod, "PodScheduled").get("reason") in ("Unschedulable", "Schedulable")


def holds(obj, *conditions):
    return any(condition(obj, name).get("status") == "True" for name in conditions)


class Scene:
    def __init__(self, cluster, kubelet, projects):
        self.cluster, self.kubelet = cluster, kubelet
        self._projects = projects
        self._group_kinds = [kind for project in projects for kind in project.groups]
        self._workload_kinds = [*(kind for project in projects for kind in project.workloads), kinds.JOB, kinds.POD]
        self.governed = set()
        self._namespaces = []
        self._setting = []

    def nodes(self, count, resources=None, labels=None):
        return [self.kubelet.add_node(unique("node"), resources or {GPU: 8}, labels) for _ in range(count)]

    def namespace(self, scheduler="volcano", mode="enforce", **labels):
        labels = {f"gangkeeper.io/{key}": value for key, value in labels.items()}
        name = self.cluster.namespace({keys.MODE: mode, keys.SCHEDULER: scheduler, **labels})
        self._namespaces.append(name)
        self.governed |= {name} if mode == "enforce" else set()
        return name

    def namespace_with_queue(self, gpus, **more):
        """A namespace, and a queue of the same name that holds so many GPUs."""
        namespace = self.namespace()
        queue = self.provide(manifest(kinds.QUEUE, namespace, spec={"capability": {GPU: gpus, **more}}))
        soon(lambda: dig(self.cluster.get(queue), "status", "state") == "Open")
        self.label(namespace, queue=namespace)
        soon(lambda: namespace in annotations_of(self.cluster.dry_run(job(namespace, "probe", 1)))[keys.DECISION])
        return namespace

    def label(self, namespace, **labels):
        labels = {f"gangkeeper.io/{key}": value for key, value in labels.items()}
        self.cluster.patch(Ref(kinds.NAMESPACE, namespace), {"metadata": {"labels": labels}})

    def provide(self, obj):
        """Creates what a platform team would. Upstream's webhooks refuse it until they have seen what it refers to."""
        self._setting.append(soon(lambda: self.cluster.create(obj), timeout=20))
        return self._setting[-1]

    def cluster_queue(self, quota, topology=None, nodes=None):
        """The name of a new ClusterQueue. With a `topology` label, Kueue chooses among the `nodes` for each pod."""
        name, flavor = unique("team"), {}
        if topology:
            levels = [{"nodeLabel": label} for label in (topology, "kubernetes.io/hostname")]
            self.provide(manifest(kinds.FLAVOR, name, spec={"levels": levels}) | {"kind": "Topology"})
            flavor = {"topologyName": name, "nodeLabels": nodes}
        self.provide(manifest(kinds.FLAVOR, name, spec=flavor))
        spec = {"namespaceSelector": {}, "resourceGroups": [resource_group({name: quota})]}
        self.provide(manifest(kinds.CLUSTER_QUEUE, name, spec=spec))
        return name

    def claim(self, namespace, name):
        """A PersistentVolumeClaim, and a volume for it that nothing mounts."""
        volume, size, access = unique("volume"), {"storage": "1Gi"}, {"accessModes": ["ReadWriteMany"]}
        spec = {"capacity": size, "hostPath": {"path": "/data"}, **access}
        self.provide({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": volume}, "spec": spec})
        spec = {"volumeName": volume, "resources": {"requests": size}, **access}
        metadata = {"name": name, "namespace": namespace}
        self.provide({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec})

    def local_queue(self, namespace, cluster_queue, name=None):
        self.provide(
            manifest(kinds.LOCAL_QUEUE, name or cluster_queue, namespace, spec={"clusterQueue": cluster_queue})
        )

    def pods(self, workload):
        """Those that are neither finished nor being deleted."""
        ref = ref_of(workload)
        pods = self.cluster.list(kinds.POD, ref.namespace, fields="status.phase!=Succeeded,status.phase!=Failed")
        pods = [pod for pod in pods if not pod["metadata"].get("deletionTimestamp")]
        return [pod for pod in pods if self.workload_of(pod) == ref.name]

    def workload_of(self, pod):
        names = (labels_of(pod).get(project.workload_label) for project in self._projects)
        return next(filter(None, names), workload_of(pod))

    def role_of(self, pod):
        names = (labels_of(pod).get(project.role_label) for project in self._projects)
        return next(filter(None, names), role_of(pod))

    def running(self, workload, **roles):
        """Waits until its pods are exactly so many of each role, all Running, and returns them."""

        def whole():
            pods = self.pods(workload)
            states = Counter((self.role_of(pod), pod["status"]["phase"]) for pod in pods)
            assert states == {(name, "Running"): count for name, count in roles.items()}, self.why(workload, pods)
            return pods

        return soon(whole)

    def placed(self, workload, **roles):
        """Waits until exactly so many pods of each role have a node, whatever other pods it has."""

        def exact():
            pods = self.pods(workload)
            assert Counter(self.role_of(pod) for pod in pods if is_bound(pod)) == roles, self.why(workload, pods)
            return pods

        return soon(exact)

    def held(self, workload, count):
        """Waits until the scheduler has turned down so many of its pods, and requires that it placed none."""

        def turned_down():
            pods = self.pods(workload)
            assert sum(is_turned_down(pod) or is_bound(pod) for pod in pods) >= count, self.why(workload, pods)
            return pods

        pods = soon(turned_down)
        self.another_round(pods[0]["spec"]["schedulerName"])
        assert not [pod["metadata"]["name"] for pod in self.pods(workload) if is_bound(pod)]

    def another_round(self, scheduler_name):
        """Returns once the scheduler has placed a pod that is newer than all others, and so has considered those."""
        spec = pod_spec({"cpu": "1m"}, schedulerName=scheduler_name)
        sentinel = self.cluster.create(manifest(kinds.POD, unique("sentinel"), "default", spec=spec))
        soon(lambda: is_bound(self.cluster.get(sentinel)))
        self.cluster.delete(sentinel)

    def stopped(self, workload):
        """Waits until a workload that is the last in its namespace has neither pods nor groups."""
        soon(lambda: not self.pods(workload))
        self.no_groups(ref_of(workload).namespace)

    def completed(self, workload):
        soon(lambda: holds(self.cluster.get(workload), "Complete", "Completed"))
        self.stopped(workload)

    def suspend(self, workload, suspended=True):
        self.cluster.patch(workload, {"spec": {"suspend": suspended}})

    def kueue_workloads(self, namespace=""):
        """By the name of what each stands for."""
        workloads = self.cluster.list(kinds.KUEUE_WORKLOAD, namespace)
        return {dig(each, "metadata", "ownerReferences", 0, "name"): each for each in workloads}

    def groups(self, namespace=""):
        return [group for kind in self._group_kinds for group in self.cluster.list(kind, namespace)]

    def no_groups(self, namespace=""):
        def none():
            assert not self.groups(namespace)
            return True

        soon(none)

    def why(self, workload, pods):
        """What a person would look at first."""
        namespace = ref_of(workload).namespace
        lines = [f"{pod['metadata']['name']} {pod['status']['phase']} {condition(pod, 'PodScheduled')}" for pod in pods]
        lines += [f"{each['metadata']['name']} {each['spec']} {each.get('status')}" for each in self.groups(namespace)]
        warnings = self.cluster.list(kinds.EVENT, namespace, fields="type=Warning")
        return "\n".join(lines + [event.get("message", "") for event in warnings[-8:]])

    def clear_workloads(self):
        """Deletes the workloads and never a PodGroup of ours, so that any that is left fails the test."""

        def gone():
            left = [
                each
                for kind in self._workload_kinds
                for each in self.cluster.list(kind)
                if each["metadata"]["namespace"] in self._namespaces
            ]
            for each in left:
                if not each["metadata"].get("ownerReferences") and not each["metadata"].get("deletionTimestamp"):
                    self.cluster.delete(each)
            assert not [ref_of(each) for each in left]
            return True

        soon(gone, timeout=240, interval=0.5)  # On a busy machine, hundreds of pods take minutes to go.
        for namespace in self.governed:
            self.no_groups(namespace)

    def clear(self):
        try:
            self.clear_workloads()
        finally:
            for each in (*reversed(self._setting), *self.cluster.list(kinds.NODE)):
                soon(lambda each=each: self._delete(each))
        self.no_groups()
        if not self.cluster.control_plane.serves(kinds.CLUSTER_QUEUE):
            return
        soon(lambda: not any(map(self.cluster.list, (kinds.CLUSTER_QUEUE, kinds.FLAVOR))))
        if not self.cluster.control_plane.serves(kinds.QUEUE):
            return
        for mirror in self.cluster.list(kinds.QUEUE, labels=keys.MIRROR):  # Gangkeeper never deletes one.
            self.cluster.delete(mirror)

    def _delete(self, obj):
        try:
            return self.cluster.delete(obj)
        except Refused as refusal:
            if refusal.status != 404:
                raise
            return True

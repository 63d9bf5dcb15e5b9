"""The training-operator, the MPI operator, KubeRay and the LeaderWorkerSet controller.

Each `start_` function also restarts its operator. With `own_gangs`, the operator makes Volcano PodGroups itself.
"""

import socket
from dataclasses import replace
from functools import partial

from tests.cluster import Cluster, unique
from tests.e2e import private_network
from tests.e2e.manifests import manifest
from tests.e2e.programs import LOOPBACK, OFF, manager_config, start_kueue
from tests.e2e.projects import KUEUE
from tests.e2e.ray_dashboard import RayDashboard
from tests.e2e.upstream import Project
from tests.operations.tcp_proxy import TcpProxy
from webhook.model import kinds
from webhook.model.kinds import Ref
from webhook.sandbox.process import PATIENCE, free_port
from webhook.workloads.kinds import kubeflow, leaderworkerset, mpijob, ray

_QUICK = ("--kube-api-qps=500", "--kube-api-burst=500")


def start_training_operator(programs, own_gangs=False):
    """Its webhooks only validate, and are not registered."""
    kubeconfig = _kubeconfig_of(programs, "kubeflow", "training-operator")
    with Cluster(programs.plane) as cluster:
        cluster.apply(manifest(kinds.SECRET, "training-operator-webhook-cert", "kubeflow"))
    # It waits for a key pair at a fixed path under /tmp, so it gets a /tmp of its own.
    script = 'cd "$0" && mount -t tmpfs none /tmp && cp -r k8s-webhook-server /tmp && TMPDIR=/tmp exec "$@"'
    _start_in_private_network(
        programs,
        "training-operator",
        f"--kubeconfig={kubeconfig.name}",
        f"--metrics-bind-address={OFF}",
        f"--health-probe-bind-address={OFF}",
        f"--gang-scheduler-name={'volcano' if own_gangs else ''}",
        *_QUICK,
        inside=("sh", "-c", script, programs.folder),
    )


def start_mpi_operator(programs, own_gangs=False):
    kubeconfig = _kubeconfig_of(programs, "mpi-operator", "mpi-operator")
    # It always elects a leader. With a namespace of its own for the Lease, it need not wait for the last one to expire.
    with Cluster(programs.plane) as cluster:
        lock = f"--lock-namespace={cluster.namespace()}"
    gangs = f"--gang-scheduling={'volcano' if own_gangs else ''}"
    inside = ("env", f"KUBECONFIG={kubeconfig}")
    _start_in_private_network(programs, "mpi-operator", lock, gangs, "--monitoring-port=0", *_QUICK, inside=inside)


def start_kuberay(programs, own_gangs=False):
    if not hasattr(programs, "ray_dashboard"):
        programs.ray_dashboard = programs.enter_context(RayDashboard())
    port = programs.ray_dashboard.server_port
    _start_in_private_network(
        programs,
        "kuberay",
        f"--kubeconfig={_kubeconfig_of(programs, 'default', 'kuberay-operator')}",
        f"--metrics-addr={OFF}",
        f"--health-probe-bind-address={OFF}",
        "--enable-leader-election=false",
        f"--batch-scheduler={'volcano' if own_gangs else ''}",
        inside=("env", "-u", "NO_PROXY", "-u", "no_proxy", f"HTTP_PROXY=http://{LOOPBACK}:{port}"),
        ports=[port],
    )


def start_lws(programs, own_gangs=False):
    programs.stop("lws")
    port = free_port()
    config = manager_config("config.lws.x-k8s.io/v1alpha1", port, certDir=str(programs.certificates))
    config["internalCertManagement"] = {"enable": False}
    config |= {"gangSchedulingManagement": {"schedulerProvider": "volcano"}} if own_gangs else {}
    programs.start("lws", f"--config={programs.file('lws', config)}", "--zap-log-level=info", port=port)
    with Cluster(programs.plane) as cluster:
        for kind, verb in ((kinds.MUTATING_WEBHOOKS, "mutating"), (kinds.VALIDATING_WEBHOOKS, "validating")):
            if earlier := cluster.find(Ref(kind, f"lws-{verb}-webhook-configuration")):
                cluster.delete(earlier)
    programs.register(programs.kustomized("lws/config/webhook"), port, "lws-")


def _kubeconfig_of(programs, namespace, account):
    """The operator acts as the service account of its own manifests, which is how its pods skip the webhook."""
    with Cluster(programs.plane) as cluster:
        cluster.apply(manifest(kinds.NAMESPACE, namespace))
        token = cluster.token(namespace, account)
    rights = ("--clusterrole=cluster-admin", f"--serviceaccount={namespace}:{account}")
    programs.plane.kubectl("create", "clusterrolebinding", unique(account), *rights)
    return programs.plane.write_kubeconfig(programs.folder / f"{account}.kubeconfig", token)


def _start_in_private_network(programs, program, *flags, inside=(), ports=()):
    """The program can reach the API server and `ports`, at their usual addresses on loopback."""
    programs.stop(program)
    ports, channel = [programs.plane.port, *ports], programs.folder / unique("channel")
    with socket.create_server(str(channel), family=socket.AF_UNIX) as server:
        server.settimeout(PATIENCE)
        programs.start(program, *flags, inside=(*private_network.command(channel, ports), *inside))
        for port, listener in zip(ports, private_network.receive_listeners(server, len(ports)), strict=True):
            programs.enter_context(TcpProxy(port, listener=listener))


def kueue_for(*frameworks):
    return replace(KUEUE, start=partial(start_kueue, frameworks=frameworks))


_KUBEFLOW_JOBS = (kubeflow.PYTORCH_JOB, kubeflow.TF_JOB, kubeflow.XGBOOST_JOB, kubeflow.PADDLE_JOB, kubeflow.JAX_JOB)

TRAINING_OPERATOR = Project(
    programs=("training-operator",),
    crds=("training-operator/manifests/base/crds",),
    start=start_training_operator,
    workloads=(*(each.kind for each in _KUBEFLOW_JOBS), mpijob.KIND._replace(versions=("v1",))),
    workload_label="training.kubeflow.org/job-name",
    role_label="training.kubeflow.org/replica-type",
)
MPI_OPERATOR = Project(
    programs=("mpi-operator",),
    crds=("mpi-operator/manifests/base/kubeflow.org_mpijobs.yaml",),
    start=start_mpi_operator,
    workloads=(mpijob.KIND,),
    workload_label="training.kubeflow.org/job-name",
    role_label="training.kubeflow.org/job-role",
)
KUBERAY = Project(
    programs=("kuberay",),
    crds=("kuberay/ray-operator/config/crd/bases",),
    start=start_kuberay,
    workloads=(ray.SERVICE, ray.JOB, ray.CLUSTER),
    workload_label="ray.io/cluster",
    role_label="ray.io/group",
)
LWS = Project(
    programs=("lws",),
    crds=("lws/config/crd/bases",),
    start=start_lws,
    workloads=(leaderworkerset.KIND,),
    workload_label="leaderworkerset.sigs.k8s.io/name",
)

"""Running each upstream program against a control plane. Every listener is on 127.0.0.1 or switched off."""

import base64
import json
import socket
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import yaml

from tests.cluster import Cluster, eventually
from tests.e2e.manifests import manifest
from tests.e2e.upstream import UPSTREAM
from webhook.model import kinds
from webhook.model.tree import dig
from webhook.pki.certificates import make_authority, make_leaf
from webhook.sandbox.process import Process, free_port

LOOPBACK = "127.0.0.1"
OFF = "0"
NOT_KUEUES = "example.com/not-kueues"  # Kueue ignores a namespace with this label.
_DAY = 86400
_CONFIGURATIONS = (kinds.MUTATING_WEBHOOKS.name, kinds.VALIDATING_WEBHOOKS.name)


class Programs(ExitStack):
    """Those started within a `with` block, which ends them. They act as the administrator."""

    def __init__(self, plane):
        super().__init__()
        self.plane = plane
        self.running = []
        self.kubeconfig = f"--kubeconfig={plane.kubeconfig}"
        self.folder = plane.state / "upstream"
        # Trainer has no setting for this: it reads controller-runtime's default, under TMPDIR.
        self.certificates = self.folder / "k8s-webhook-server" / "serving-certs"
        if not self.certificates.exists():
            self._write_certificates()

    def start(self, program, *flags, name=None, inside=(), port=None, **env):
        """`program` is a name in bin/, or a whole path. Returns once it listens on `port`, if it has one."""
        name = name or program
        env |= {"TMPDIR": str(self.folder), "KUBECONFIG": str(self.plane.kubeconfig)}
        process = Process(name, [*inside, UPSTREAM.program(program), *flags], self.plane.logs / f"{name}.log", env)
        self.callback(process.kill)
        self.running.append(process)
        if port:
            process.wait_until(lambda: _listening(port), "listen")
        return process

    def stop(self, name):
        for process in [each for each in self.running if each.name == name]:
            process.kill()
            self.running.remove(process)

    def file(self, name, content):
        path = self.folder / f"{name}.yaml"
        path.write_text(yaml.safe_dump(content))
        return path

    def register(self, manifests, port, prefix=""):
        """Points a project's own registrations at its process. They keep their names, which decide their order."""
        authority = base64.b64encode((self.certificates / "ca.crt").read_bytes()).decode()
        configurations = [each for each in manifests if each and each["kind"] in _CONFIGURATIONS]
        for configuration in configurations:
            configuration["metadata"] = {"name": prefix + configuration["metadata"]["name"]}
            for hook in configuration["webhooks"]:
                url = f"https://{LOOPBACK}:{port}{hook['clientConfig']['service']['path']}"
                hook["clientConfig"] = {"url": url, "caBundle": authority}
        everything = {"apiVersion": "v1", "kind": "List", "items": configurations}
        self.plane.kubectl("create", "--validate=false", "--filename=-", stdin=json.dumps(everything))

    def kustomized(self, folder):
        return yaml.safe_load_all(self.plane.kubectl("kustomize", UPSTREAM.source(folder).resolve()).stdout)

    def _write_certificates(self):
        authority = make_authority(time.time(), _DAY)
        leaf = make_leaf(authority, [LOOPBACK], time.time(), _DAY)
        self.certificates.mkdir(parents=True)
        (self.certificates / "ca.crt").write_bytes(authority.certificate_pem)
        (self.certificates / "tls.crt").write_bytes(leaf.certificate_pem)
        (self.certificates / "tls.key").write_bytes(leaf.key_pem)


def start_jobset(programs):
    port = free_port()
    config = manager_config("config.jobset.x-k8s.io/v1alpha1", port, certDir=str(programs.certificates))
    config["internalCertManagement"] = {"enable": False}
    config["featureGates"] = {"ElasticJobSet": True, "RestartJob": True}
    programs.start("jobset", f"--config={programs.file('jobset', config)}", "--zap-log-level=info", port=port)
    programs.register(programs.kustomized("jobset/config/components/webhook"), port, "jobset-")


def start_trainer(programs):
    port = free_port()
    config = manager_config("config.trainer.kubeflow.org/v1alpha1", port) | {"certManagement": {"enable": False}}
    programs.start("trainer", f"--config={programs.file('trainer', config)}", port=port)
    programs.register(programs.kustomized("trainer/manifests/base/webhook"), port)


def start_kueue(programs, frameworks=(), *, is_stock=False):
    """Its configuration is also stored in a ConfigMap, as its manifests do. `is_stock` gives it their list of kinds."""
    port = free_port()
    operators = {kinds.JOB_SET: "jobset.x-k8s.io/jobset", kinds.TRAIN_JOB: "trainer.kubeflow.org/trainjob"}
    installed = [name for kind, name in operators.items() if programs.plane.serves(kind)]
    config = manager_config("config.kueue.x-k8s.io/v1beta2", port, certDir=str(programs.certificates)) | {
        "internalCertManagement": {"enable": False},
        "featureGates": {"VisibilityOnDemand": False},
        "integrations": {"frameworks": ["batch/job", "pod", *installed, *frameworks]},
    }
    if is_stock:
        stock = UPSTREAM.source("kueue/config/components/manager/controller_manager_config.yaml")
        config["integrations"] = yaml.safe_load(stock.read_text())["integrations"]
        excluded = {"key": NOT_KUEUES, "operator": "DoesNotExist"}  # This leaves out no namespace of other tests.
        system = {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["kube-system", "kueue-system"]}
        config["managedJobsNamespaceSelector"] = {"matchExpressions": [system, excluded]}
    with Cluster(programs.plane) as cluster:
        cluster.apply(manifest(kinds.NAMESPACE, "kueue-system"))
        data = {"controller_manager_config.yaml": yaml.safe_dump(config)}
        cluster.apply(manifest(kinds.CONFIG_MAP, "kueue-manager-config", "kueue-system", data=data))
    # Kueue reads a key pair from a fixed path even with metrics off, so it gets an /etc of its own.
    script = (
        'mount -t tmpfs none /etc && mkdir -p /etc/kueue/metrics && ln -s "$0" /etc/kueue/metrics/certs && exec "$@"'
    )
    inside = ("unshare", "--map-root-user", "--mount", "sh", "-c", script, programs.certificates)
    programs.start("kueue", f"--config={programs.file('kueue', config)}", inside=inside, port=port)
    manifests = list(programs.kustomized("kueue/config/components/webhook"))
    for hook in (hook for each in manifests for hook in each.get("webhooks", ())) if is_stock else ():
        hook["namespaceSelector"] = config["managedJobsNamespaceSelector"]  # Kueue's chart does the same.
    programs.register(manifests, port, "kueue-")


def start_volcano(programs, configure):
    """`configure` returns the text of the scheduler's configuration file."""
    port, certificates = free_port(), programs.certificates
    installer = UPSTREAM.source("volcano/installer/volcano-development.yaml").read_text()
    documents = (each for each in installer.split("\n---") if "WebhookConfiguration" in each)
    manifests = [parsed for each in documents if (parsed := yaml.safe_load(each))["kind"] in _CONFIGURATIONS]
    paths = [hook["clientConfig"]["service"]["path"] for each in manifests for hook in each["webhooks"]]
    programs.register(manifests, port)  # The webhook manager waits for its registrations.
    programs.start(
        "vc-webhook-manager",
        programs.kubeconfig,
        f"--listen-address={LOOPBACK}",
        f"--port={port}",
        f"--webhook-url=https://{LOOPBACK}:{port}",
        f"--enabled-admission={','.join(paths)}",
        f"--ca-cert-file={certificates / 'ca.crt'}",
        f"--tls-cert-file={certificates / 'tls.crt'}",
        f"--tls-private-key-file={certificates / 'tls.key'}",
        port=port,
    )
    programs.start("vc-controller-manager", programs.kubeconfig, "--leader-elect=false", "--kube-api-qps=500")
    start_volcano_scheduler(programs, configure())
    default_queue = "/apis/scheduling.volcano.sh/v1beta1/queues/default"
    eventually(lambda: dig(programs.plane.read(default_queue), "status", "state") == "Open")


def start_volcano_scheduler(programs, config):
    """Starts or restarts the scheduler, and stores its configuration in a ConfigMap as Volcano's chart does."""
    programs.stop("vc-scheduler")
    path = programs.folder / "volcano-scheduler.conf"
    path.write_text(config)
    with Cluster(programs.plane) as cluster:
        cluster.apply(manifest(kinds.NAMESPACE, "volcano-system"))
        data = {path.name: config}
        cluster.apply(manifest(kinds.CONFIG_MAP, "volcano-scheduler-configmap", "volcano-system", data=data))
    programs.start(
        "vc-scheduler",
        programs.kubeconfig,
        f"--scheduler-conf={path}",
        "--leader-elect=false",
        "--cache-dumper=false",
        DEBUG_SOCKET_DIR=str(programs.folder),
    )


def stock_volcano_config():
    return UPSTREAM.source("volcano/installer/helm/chart/volcano/config/volcano-scheduler.conf").read_text()


def hierarchical_volcano_config(actions=None):
    """The configuration that docs/installing.md recommends."""
    values = yaml.safe_load((Path(__file__).parents[2] / "examples/install/volcano-values.yaml").read_text())
    config = yaml.safe_load(values["custom"]["scheduler_config_override"])
    return yaml.safe_dump(config | {"actions": actions or config["actions"]})


def start_default_scheduler(programs):
    program = programs.plane.programs.api_server.with_name("kube-scheduler")
    programs.start(program, programs.kubeconfig, "--leader-elect=false", "--secure-port=0", name=program.name)


def start_coscheduling(programs):
    coscheduling = {"enabled": [{"name": "Coscheduling"}]}
    plugins = {"multiPoint": coscheduling, "queueSort": coscheduling | {"disabled": [{"name": "*"}]}}
    _start_kube_scheduler(programs, {"schedulerName": "scheduler-plugins-scheduler", "plugins": plugins})
    programs.start("scheduler-plugins-controller", f"--metricsAddr={OFF}", f"--probeAddr={OFF}")


def start_hived(programs, config, scheduler_name):
    """HiveD is an extender, so it needs a kube-scheduler to call it."""
    port = free_port()
    path = programs.file("hived", config | {"webServerAddress": f"{LOOPBACK}:{port}"})
    programs.start("hivedscheduler", port=port, CONFIG=str(path))
    enable = {"name": "hivedscheduler.microsoft.com/pod-scheduling-enable", "ignoredByScheduler": True}
    extender = {
        "urlPrefix": f"http://{LOOPBACK}:{port}/v1/extender",
        **{f"{verb}Verb": verb for verb in ("filter", "preempt", "bind")},
        "nodeCacheCapable": True,
        "managedResources": [enable],
    }
    _start_kube_scheduler(programs, {"schedulerName": scheduler_name}, extenders=[extender])


def _start_kube_scheduler(programs, profile, **settings):
    name = profile["schedulerName"]
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "leaderElection": {"leaderElect": False},
        "clientConnection": {"kubeconfig": str(programs.plane.kubeconfig)},
        "profiles": [profile],
        **settings,
    }
    programs.start(
        "scheduler-plugins-scheduler", f"--config={programs.file(name, config)}", "--secure-port=0", name=name
    )


def manager_config(api_version, port, **webhook):
    return {
        "apiVersion": api_version,
        "kind": "Configuration",
        "webhook": {"host": LOOPBACK, "port": port, **webhook},
        "metrics": {"bindAddress": OFF},
        "health": {"healthProbeBindAddress": OFF},
        "leaderElection": {"leaderElect": False},
    }


def _listening(port):
    with suppress(OSError), socket.create_connection((LOOPBACK, port), timeout=1):
        return True
    return False

"""The image and the Helm release under test, and what they need around them."""

import secrets
import shlex
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from tests.manifests import container, job, manifest, template
from webhook.model import keys, kinds
from webhook.pki.certificates import make_authority, make_leaf
from webhook.sandbox.crds import VOLCANO, minimal_crd

ROOT = Path(__file__).parents[2]
CHART = ROOT / "charts/gangkeeper"
NAME = "gangkeeper"
NAMESPACE = "gangkeeper-smoke"
JOBS_NAMESPACE = "gangkeeper-smoke-jobs"
API_SECRET = "api-tls"
WEBHOOK_CONFIGURATIONS = "mutatingwebhookconfigurations,validatingwebhookconfigurations"
OF_GANGKEEPER = "--selector=app.kubernetes.io/name=gangkeeper"


def build_image(variables):
    """Returns the image's name once the cluster can run it. The tag is new each time, so no node has an older one."""
    image = f"{variables.get('SMOKE_REPOSITORY') or 'localhost/gangkeeper'}:smoke-{secrets.token_hex(4)}"
    build = shlex.split(variables.get("SMOKE_BUILD") or "docker build")
    subprocess.run([*build, "--file", ROOT / "Containerfile", "--tag", image, ROOT], check=True)
    subprocess.run([*shlex.split(variables["SMOKE_LOAD"]), image], check=True)
    return image


def small_job(image, namespace=JOBS_NAMESPACE, **options):
    """Two pods that any node has room for. If a real Volcano runs them, they wait, so that their group stays."""
    waiting = container(requests={"cpu": "10m"}, image=image, command=["sleep", "3600"])
    pod = template(waiting, terminationGracePeriodSeconds=1)
    return job(2, pod, namespace=namespace, **options)


@contextmanager
def namespace(target, name, labels):
    target.create(manifest(kinds.NAMESPACE, name, labels=labels))
    try:
        yield
    finally:
        target.kubectl("delete", "namespace", name)


@contextmanager
def volcano_kinds(target):
    """A cluster without Volcano gets the sandbox's stand-in CRDs and an open `default` queue for the test's length."""
    queues = f"{kinds.QUEUE.plural}.{kinds.QUEUE.group}"
    if target.kubectl("get", "crd", queues, "--ignore-not-found").stdout:
        yield
        return
    crds = {"apiVersion": "v1", "kind": "List", "items": [minimal_crd(kind) for kind in VOLCANO]}
    target.kubectl("create", "--filename=-", manifest=crds)
    try:
        target.kubectl("wait", "--for=condition=Established", "--filename=-", manifest=crds)
        target.create(manifest(kinds.QUEUE, "default", spec={"weight": 1}))
        opened = '--patch={"status": {"state": "Open"}}'
        target.kubectl("patch", queues, "default", "--subresource=status", "--type=merge", opened)
        yield
    finally:
        target.kubectl("delete", "--filename=-", manifest=crds)


def create_api_certificate(target):
    """Returns the certificate of the authority that signed it, as PEM."""
    now, day = time.time(), 24 * 3600
    authority = make_authority(now, day)
    leaf = make_leaf(authority, ["127.0.0.1"], now, day)
    data = {"tls.crt": leaf.certificate_pem.decode(), "tls.key": leaf.key_pem.decode()}
    target.create(manifest(kinds.SECRET, API_SECRET, NAMESPACE, type="kubernetes.io/tls", stringData=data))
    return authority.certificate_pem.decode()


@contextmanager
def installed(target, image):
    repository, _, tag = image.rpartition(":")
    values = [
        f"--set=image.repository={repository},image.tag={tag}",
        f"--set=api.enabled=true,api.tls.secretName={API_SECRET}",
    ]
    try:
        target.helm("install", NAME, CHART, f"--namespace={NAMESPACE}", "--wait", *values)
        yield
    except BaseException:
        print(diagnosis(target))
        raise
    finally:
        uninstall(target)


def uninstall(target):
    target.helm("uninstall", NAME, f"--namespace={NAMESPACE}", "--wait", "--ignore-not-found")


def diagnosis(target):
    """What a person would look at first. It is printed on a failure, because the pods are then removed."""
    commands = [("get", "pods,events"), ("logs", OF_GANGKEEPER, "--prefix", "--tail=40")]
    return "\n".join(target.kubectl(*each, f"--namespace={NAMESPACE}", check=False).stdout for each in commands)


def is_admitted(obj):
    return keys.ADMITTED in obj["metadata"].get("labels", {})

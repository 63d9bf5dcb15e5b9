"""The core of Gangkeeper's job written with Kopf: add up a gang, look up its queue and class, and patch the JobSet.

It uses Kopf's fastest options: indices in place of API calls, no thread pool, no Events and no log lines.
"""

import copy
import json
import os
from collections import Counter
from typing import Any

import kopf

from webhook.model import keys
from webhook.model.quantity import parse_all, render_all

_JOBSETS = ("jobset.x-k8s.io", "v1alpha2", "jobsets")


@kopf.on.login()
async def login(settings: kopf.OperatorSettings, **_: Any) -> kopf.ConnectionInfo | None:
    return kopf.login_with_kubeconfig(settings=settings)


@kopf.on.startup()
async def configure(settings: kopf.OperatorSettings, **_: Any) -> None:
    folder = os.environ["CERT_DIR"]
    settings.posting.enabled = False
    settings.admission.server = kopf.WebhookServer(
        addr="127.0.0.1", port=int(os.environ["PORT"]), certfile=f"{folder}/tls.crt", pkeyfile=f"{folder}/tls.key"
    )


@kopf.index("scheduling.volcano.sh", "v1beta1", "queues")
async def capabilities(name: str, spec: kopf.Spec, **_: Any) -> dict[str, dict[str, int]]:
    return {name: parse_all(spec.get("capability"))}


@kopf.index("scheduling.k8s.io", "v1", "priorityclasses")
async def priorities(name: str, body: kopf.Body, **_: Any) -> dict[str, int]:
    return {name: body["value"]}


@kopf.on.mutate(*_JOBSETS, id="mutate")
async def mutate(name: str, spec: kopf.Spec, labels: kopf.Labels, patch: kopf.Patch, **_: Any) -> None:
    roles = copy.deepcopy(spec["replicatedJobs"])
    for role in roles:
        template = role["template"]["spec"]["template"]
        template["spec"]["schedulerName"] = "volcano"
        annotations = template.setdefault("metadata", {}).setdefault("annotations", {})
        annotations |= {"scheduling.k8s.io/group-name": name, "volcano.sh/task-spec": role["name"]}
    patch.spec["replicatedJobs"] = roles
    patch.metadata.annotations["example.com/gang"] = json.dumps(
        {"queue": labels[keys.QUEUE], "resources": render_all(_needs(spec))}
    )


@kopf.on.validate(*_JOBSETS, id="validate")  # type: ignore[arg-type]  # Its types do not know of indices.
async def validate(
    spec: kopf.Spec, labels: kopf.Labels, capabilities: kopf.Index[str, Any], priorities: kopf.Index[str, int], **_: Any
) -> None:
    for role in spec["replicatedJobs"]:
        if (priority := role["template"]["spec"]["template"]["spec"]["priorityClassName"]) not in priorities:
            raise kopf.AdmissionError(f"there is no PriorityClass {priority}")
    if (queue := labels[keys.QUEUE]) not in capabilities:
        raise kopf.AdmissionError(f"there is no queue {queue}")
    [capability] = capabilities[queue]
    for resource, amount in _needs(spec).items():
        if amount > capability.get(resource, amount):
            raise kopf.AdmissionError(f"queue {queue} cannot hold that much {resource}")


def _needs(spec: kopf.Spec) -> dict[str, int]:
    needs: Counter[str] = Counter()
    for role in spec["replicatedJobs"]:
        job = role["template"]["spec"]
        for container in job["template"]["spec"]["containers"]:
            for resource, amount in parse_all(container["resources"]["requests"]).items():
                needs[resource] += role["replicas"] * job["parallelism"] * amount
    return needs

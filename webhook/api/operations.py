"""The one table from which the routes, the tools and the OpenAPI document are made."""

import re
from dataclasses import dataclass
from typing import Literal

from webhook.model.kinds import QUEUE, VOLCANO_GROUP, VOLCANO_JOB, Kind
from webhook.model.tree import Json
from webhook.status.workload_tree import SPELLINGS
from webhook.workloads import INTEGRATIONS

MOST_ITEMS = 500
KIND_NAMES = ", ".join(integration.name for integration in INTEGRATIONS.values())
# Every word for a kind. `status` has longer spellings too, but it leaves out the kinds that never finish.
KINDS = {name: kind for kind, integration in INTEGRATIONS.items() for name in integration.names} | SPELLINGS

_DNS_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_METHODS = {"list": "GET", "get": "GET", "create": "POST", "delete": "DELETE", "status": "GET", "check": "POST"}
_PAGING = ("labelSelector", "limit", "continue")

# The JSON Schema of each parameter. These are published to callers, and each call is checked against them.
PARAMETERS: dict[str, Json] = {
    "namespace": {
        "type": "string",
        "pattern": f"^{_DNS_LABEL}$",
        "maxLength": 63,
        "description": "The namespace: a DNS label.",
    },
    "name": {
        "type": "string",
        "pattern": rf"^{_DNS_LABEL}(\.{_DNS_LABEL})*$",
        "maxLength": 253,
        "description": "The object's name: a DNS subdomain.",
    },
    "body": {
        "type": "object",
        "description": "The Kubernetes object. A missing apiVersion, kind or metadata.namespace is filled in.",
    },
    "kind": {"type": "string", "description": f"The kind of workload: {KIND_NAMES}."},
    "manifest": {"type": "string", "description": "One or more Kubernetes objects, as YAML or JSON text."},
    "labelSelector": {"type": "string", "description": "List only objects with these labels, such as team=vision."},
    "limit": {
        "type": "integer",
        "minimum": 1,
        "maximum": MOST_ITEMS,
        "description": "The largest number of items to return on one page.",
    },
    "continue": {
        "type": "string",
        "description": "To get the next page, pass the metadata.continue of the previous one.",
    },
}


@dataclass(frozen=True, slots=True)
class Operation:
    name: str
    verb: Literal["list", "get", "create", "delete", "status", "check"]
    kind: Kind | None  # None if the operation covers every kind of workload.
    path: str | None  # None if the operation is offered only as an MCP tool.
    tool: str | None
    summary: str

    @property
    def method(self) -> str:
        return _METHODS[self.verb]

    @property
    def gives_findings(self) -> bool:
        return self.verb == "create" and not self.kind

    @property
    def in_path(self) -> tuple[str, ...]:
        return tuple(re.findall(r"\{(\w+)\}", self.path or ""))

    @property
    def required(self) -> tuple[str, ...]:
        return (*self.in_path, *{"create": ["body"], "check": ["manifest"]}.get(self.verb, ()))

    @property
    def optional(self) -> tuple[str, ...]:
        if self.verb == "status":
            return () if "name" in self.in_path else ("limit",)
        return _PAGING if self.verb == "list" else ()


def schema(parameter: str, page_size: int) -> Json:
    return PARAMETERS[parameter] | ({"default": page_size} if parameter == "limit" else {})


# fmt: off
OPERATIONS = (
    Operation("list-namespaced-jobs", "list", VOLCANO_JOB, "/v1/jobs/{namespace}", "list-batch-jobs",
              "List the Volcano Jobs in a namespace."),
    Operation("create-namespaced-job", "create", VOLCANO_JOB, "/v1/jobs/{namespace}", "submit-batch-job",
              "Submit a Volcano Job (batch.volcano.sh/v1alpha1). A refusal gives the reason and the fix."),
    Operation("get-namespaced-job", "get", VOLCANO_JOB, "/v1/jobs/{namespace}/{name}", "inspect-batch-job",
              "Get a Volcano Job, with its status."),
    Operation("delete-namespaced-job", "delete", VOLCANO_JOB, "/v1/jobs/{namespace}/{name}", "cancel-batch-job",
              "Delete a Volcano Job and its pods. This cannot be undone."),
    Operation("list-jobs-all-namespaces", "list", VOLCANO_JOB, None, "list-cluster-jobs",
              "List the Volcano Jobs in every namespace."),

    Operation("list-queues", "list", QUEUE, "/v1/queues", "list-scheduling-queues",
              "List Volcano's queues."),
    Operation("create-queue", "create", QUEUE, "/v1/queues", "create-scheduling-queue",
              "Create a Volcano Queue (scheduling.volcano.sh/v1beta1)."),
    Operation("get-queue", "get", QUEUE, "/v1/queues/{name}", "inspect-scheduling-queue",
              "Get a queue, with its state, its capability and what is allocated."),
    Operation("delete-queue", "delete", QUEUE, "/v1/queues/{name}", None,
              "Delete a queue."),

    Operation("list-namespaced-podgroups", "list", VOLCANO_GROUP, "/v1/podgroups/{namespace}", "list-podgroups",
              "List the PodGroups in a namespace. Each is a set of pods that start together or not at all."),
    Operation("create-namespaced-podgroup", "create", VOLCANO_GROUP, "/v1/podgroups/{namespace}", None,
              "Create a Volcano PodGroup (scheduling.volcano.sh/v1beta1)."),
    Operation("get-namespaced-podgroup", "get", VOLCANO_GROUP, "/v1/podgroups/{namespace}/{name}", "inspect-podgroup",
              "Get a PodGroup, with its phase and the scheduler's conditions."),

    Operation("create-workload", "create", None, "/v1/workloads/{namespace}/{kind}", "submit-workload",
              "Submit a workload of any kind, such as a Job, a JobSet or a TrainJob. "
              "Each error and warning comes back with its code, field, message and fix."),
    Operation("get-workload", "get", None, "/v1/workloads/{namespace}/{kind}/{name}", "inspect-workload",
              "Get a workload of any kind as it is stored, with its status."),
    Operation("delete-workload", "delete", None, "/v1/workloads/{namespace}/{kind}/{name}", "cancel-workload",
              "Delete a workload of any kind, and its pods. This cannot be undone."),

    Operation("list-workload-status", "status", None, "/v1/status/{namespace}", "list-workload-status",
              "List the unfinished workloads of every kind in a namespace, each with why it waits and the fix."),
    Operation("get-workload-status", "status", None, "/v1/status/{namespace}/{kind}/{name}", "inspect-workload-status",
              "Say why one workload of any kind waits, and how to fix that."),
    Operation("check-manifest", "check", None, "/v1/check/{namespace}", "check-manifest",
              "Say whether the workloads in a manifest would be admitted, with each error, warning and fix. "
              "Nothing is created. `allowed` is null if the answer is unknown."),
)
# fmt: on

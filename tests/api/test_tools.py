import asyncio
import json

import pytest
from mcp import MCPError

from tests.api.harness import job
from tests.cluster import unique
from webhook.model import kinds
from webhook.model.kinds import Ref

READS, CREATES, CANCELS = (True, False, True), (False, False, False), (False, True, True)
TOOLS = {
    "list-batch-jobs": (["namespace"], READS),
    "submit-batch-job": (["namespace", "body"], CREATES),
    "inspect-batch-job": (["namespace", "name"], READS),
    "cancel-batch-job": (["namespace", "name"], CANCELS),
    "list-cluster-jobs": ([], READS),
    "list-scheduling-queues": ([], READS),
    "create-scheduling-queue": (["body"], CREATES),
    "inspect-scheduling-queue": (["name"], READS),
    "list-podgroups": (["namespace"], READS),
    "inspect-podgroup": (["namespace", "name"], READS),
    "submit-workload": (["namespace", "kind", "body"], CREATES),
    "inspect-workload": (["namespace", "kind", "name"], READS),
    "cancel-workload": (["namespace", "kind", "name"], CANCELS),
    "list-workload-status": (["namespace"], READS),
    "inspect-workload-status": (["namespace", "kind", "name"], READS),
    "check-manifest": (["namespace", "manifest"], READS),
}


@pytest.fixture
def call(api, control_plane):
    """A function that calls a tool, checks that it succeeds, and returns the object in its result."""

    def call(tool, /, **arguments):
        result = api.tool(control_plane.token, tool, **arguments)
        assert not result.is_error, result.content
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    return call


def trimmed(obj):
    assert obj["metadata"].pop("managedFields")
    return obj


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_tools_state_their_parameters_and_all_three_hints(api, control_plane, mode):
    async def ask():
        async with api.assistant(control_plane.token, mode=mode) as client:
            queues = await client.call_tool("list-scheduling-queues")
            return client.server_info.name, (await client.list_tools()).tools, queues

    def hints(given):
        return given.read_only_hint, given.destructive_hint, given.idempotent_hint

    name, tools, queues = asyncio.run(ask())
    assert name == "volcano-batch-mcp"
    assert {tool.name: (tool.input_schema["required"], hints(tool.annotations)) for tool in tools} == TOOLS
    assert queues.structured_content["kind"] == "QueueList"


def test_a_job_is_submitted_inspected_listed_and_cancelled(call, cluster, namespace):
    ref = Ref(kinds.VOLCANO_JOB, "train", namespace)
    submitted = call("submit-batch-job", namespace=namespace, body=job(labels={"home": namespace}))
    assert submitted == trimmed(cluster.get(ref))
    assert call("inspect-batch-job", namespace=namespace, name="train") == submitted
    assert call("list-batch-jobs", namespace=namespace)["items"] == [submitted]
    assert call("list-cluster-jobs", labelSelector=f"home={namespace}")["items"] == [submitted]
    call("cancel-batch-job", namespace=namespace, name="train")
    assert cluster.find(ref) is None


def test_a_queue_is_created_inspected_and_listed(call, cluster):
    name = unique("research")
    created = call("create-scheduling-queue", body={"metadata": {"name": name}, "spec": {"weight": 2}})
    assert created == trimmed(cluster.get(Ref(kinds.QUEUE, name)))
    assert call("inspect-scheduling-queue", name=name) == created
    assert created in call("list-scheduling-queues", limit=500)["items"]


def test_pod_groups_are_inspected_and_listed_fifty_at_a_time(call, cluster, namespace):
    group = {"apiVersion": kinds.VOLCANO_GROUP.api_version, "kind": "PodGroup", "spec": {"minMember": 2}}
    stored = [
        trimmed(cluster.create(group | {"metadata": {"name": f"g{index:02}", "namespace": namespace}}))
        for index in range(51)
    ]
    assert call("inspect-podgroup", namespace=namespace, name="g00") == stored[0]
    first = call("list-podgroups", namespace=namespace)
    last = call("list-podgroups", namespace=namespace, **{"continue": first["metadata"]["continue"]})
    assert (first["items"], last["items"]) == (stored[:50], stored[50:])


def test_each_warning_follows_the_object_as_text(api, control_plane, namespace):
    body = job(finalizers=["first", "second"])
    result = api.tool(control_plane.token, "submit-batch-job", namespace=namespace, body=body)
    assert [block.text.split(": ")[:3] for block in result.content[1:]] == [
        ["Warning", "metadata.finalizers", '"first"'],
        ["Warning", "metadata.finalizers", '"second"'],
    ]


@pytest.mark.parametrize(
    ("tool", "arguments", "text"),
    [
        ("inspect-scheduling-queue", {"name": "none"}, '404 NotFound: queues.scheduling.volcano.sh "none" not found'),
        ("inspect-batch-job", {}, "400 BadRequest: namespace is required; name is required"),
        ("cancel-batch-job", {"namespace": "ml", "name": ""}, "400 BadRequest: name must be a DNS subdomain"),
        ("cancel-batch-job", {"namespace": "ml", "name": None}, "400 BadRequest: name is required"),
        ("inspect-podgroup", {"namespace": "ml", "name": "../x"}, "400 BadRequest: name must be a DNS subdomain"),
        ("list-batch-jobs", {"namespace": 7}, "400 BadRequest: namespace must be text"),
        ("list-cluster-jobs", {"namespace": "ml"}, '400 BadRequest: there is no parameter "namespace"'),
        ("list-cluster-jobs", {"limit": True}, "400 BadRequest: limit must be a whole number"),
        ("create-scheduling-queue", {"body": "{}"}, "400 BadRequest: body must be a JSON object"),
        ("create-scheduling-queue", {"body": {}}, "422 Invalid: "),
    ],
)
def test_a_failure_gives_its_code_reason_and_message(api, control_plane, tool, arguments, text):
    result = api.tool(control_plane.token, tool, **arguments)
    assert result.is_error
    assert result.content[0].text.startswith(text)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_an_unknown_tool_is_a_protocol_error(api, control_plane, mode):
    async def call():
        async with api.assistant(control_plane.token, mode=mode) as client:
            with pytest.raises(MCPError, match='Did you mean "list-batch-jobs"') as raised:
                await client.call_tool("list-batch-job")
            return raised.value.code

    assert asyncio.run(call()) == -32602

"""Submit, get and cancel for every kind, on a cluster with the webhook."""

import asyncio

import jsonschema
import pytest

from tests.api.harness import serving, status_of
from tests.cluster import eventually
from tests.conformance.examples import EVERY_KIND, example, name_of
from tests.manifests import job, jobset, manifest
from webhook.model import keys, kinds
from webhook.model.kinds import Ref
from webhook.model.tree import put

NO_SUCH_QUEUE = {
    "code": "QueueNotFound",
    "field": f"metadata.labels[{keys.QUEUE}]",
    "message": 'queue "defalt" does not exist. Did you mean "default"?',
    "fix": 'Did you mean "default"?',
}


@pytest.fixture(scope="module")
def governed_api(gangkeeper, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("api"), f"--kubeconfig={gangkeeper.plane.kubeconfig}") as api:
        yield api


@pytest.fixture
def http(governed_api, gangkeeper):
    with governed_api.rest(gangkeeper.plane.token) as http:
        yield http


@pytest.fixture
def cluster(gangkeeper):
    return gangkeeper.cluster


@pytest.mark.parametrize("integration", EVERY_KIND, ids=name_of)
def test_each_kind_is_submitted_read_and_cancelled(governed_api, gangkeeper, http, cluster, namespace, integration):
    path = f"/v1/workloads/{namespace}/{integration.name}"
    spec = example(integration)["spec"]
    created = http.post(path, json={"metadata": {"name": "by-rest"}, "spec": spec})
    assert created.status_code == 201, created.text
    ref = Ref(integration.kind, "by-rest", namespace)
    uid = cluster.get(ref)["metadata"]["uid"]
    assert created.json()["object"]["metadata"]["uid"] == http.get(f"{path}/by-rest").json()["metadata"]["uid"] == uid
    assert http.delete(f"{path}/by-rest").status_code == 200
    eventually(lambda: not cluster.find(ref))
    assert status_of(http.get(f"{path}/by-rest"))[0] == 404

    async def over_mcp():
        async with governed_api.assistant(gangkeeper.plane.token) as client:
            place = {"namespace": namespace, "kind": integration.name}
            body = example(integration, "by-mcp", namespace)
            submitted = await client.call_tool("submit-workload", place | {"body": body})
            inspected = await client.call_tool("inspect-workload", place | {"name": "by-mcp"})
            cancelled = await client.call_tool("cancel-workload", place | {"name": "by-mcp"})
            assert not cancelled.is_error, cancelled.content
            return submitted.structured_content["object"]["metadata"], inspected.structured_content["metadata"]

    submitted, inspected = asyncio.run(over_mcp())
    assert submitted["uid"] == inspected["uid"]
    assert "managedFields" not in submitted | inspected
    eventually(lambda: not cluster.find(ref._replace(name="by-mcp")))


def test_cancelling_a_job_ends_its_pods(http, cluster, namespace):
    http.post(f"/v1/workloads/{namespace}/job", json=job(namespace=namespace)).raise_for_status()
    eventually(lambda: len(cluster.list(kinds.POD, namespace)) == 2)
    http.delete(f"/v1/workloads/{namespace}/job/train").raise_for_status()
    eventually(lambda: not cluster.list(kinds.POD, namespace))


def test_a_refusal_comes_with_each_finding(governed_api, gangkeeper, http, cluster):
    ns = cluster.namespace({keys.MODE: "enforce"})
    body = jobset(namespace=ns, labels={keys.QUEUE: "defalt", "gangkeeper.io/gnag": "always", keys.TIME_LIMIT: "5"})
    response = http.post(f"/v1/workloads/{ns}/jobset", json=body)
    assert status_of(response)[0] == 403
    refusal = response.json()
    assert NO_SUCH_QUEUE in refusal["errors"]
    assert len(refusal["errors"]) == 2
    assert [(each["code"], each["fix"]) for each in refusal["warnings"]] == [
        ("UnknownKey", "Did you mean gangkeeper.io/gang?")
    ]
    result = governed_api.tool(gangkeeper.plane.token, "submit-workload", namespace=ns, kind="JobSet", body=body)
    assert (result.is_error, result.structured_content) == (True, refusal)
    assert result.content[0].text.startswith("403 Forbidden: admission webhook")
    assert not cluster.list(kinds.JOB_SET, ns)


def test_an_accepted_job_comes_with_the_webhooks_warnings_and_the_api_servers(http, cluster):
    namespace = cluster.namespace({keys.MODE: "warn"})
    body = put(jobset(namespace=namespace, labels={keys.QUEUE: "defalt"}), ("metadata", "finalizers"), ["unqualified"])
    answer = http.post(f"/v1/workloads/{namespace}/jobset", json=body).json()
    warnings = {each["code"]: each for each in answer["warnings"]}
    message = f"(warn mode; enforce would refuse this) {NO_SUCH_QUEUE['message']}"
    assert warnings["QueueNotFound"] == NO_SUCH_QUEUE | {"message": message}
    assert "unqualified" in warnings[""]["message"]


def test_the_api_servers_own_refusals_are_findings_too_and_all_fit_the_openapi_document(http, namespace):
    document = http.get("/openapi.json").json()
    promised = document["paths"]["/v1/workloads/{namespace}/{kind}"]["post"]["responses"]

    def errors(body):
        response = http.post(f"/v1/workloads/{namespace}/job", json=body)
        schema = promised[str(response.status_code)]["content"]["application/json"]["schema"]
        jsonschema.validate(response.json(), schema | {"components": document["components"]})
        return [(each["code"], each["field"]) for each in response.json().get("errors", ())]

    body = job(namespace=namespace, suspend=True)
    assert errors(put(body, ("spec", "backoffLimit"), -1)) == [("FieldValueInvalid", "spec.backoffLimit")]
    assert errors(put(body, ("spec", "backofLimit"), 1)) == [("BadRequest", "")]
    assert errors(body) == []
    assert errors(body) == [("AlreadyExists", "")]


def test_a_caller_has_only_their_own_rights(governed_api, cluster, namespace):
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "submit", "namespace": namespace}}
    rule = {"apiGroups": [kinds.JOB_SET.group], "resources": ["jobsets"], "verbs": ["create", "get"]}
    subjects = [{"kind": "ServiceAccount", "name": "ana", "namespace": namespace}]
    cluster.create(rbac | {"kind": "Role", "rules": [rule]})
    cluster.create(rbac | {"kind": "RoleBinding", "roleRef": {"kind": "Role", "name": "submit"}, "subjects": subjects})
    path = f"/v1/workloads/{namespace}"
    with governed_api.rest(cluster.token(namespace, "ana")) as http:
        eventually(lambda: http.post(f"{path}/jobset", json=jobset(namespace=None)).status_code == 201)
        assert http.get(f"{path}/jobset/train").status_code == 200
        assert status_of(http.delete(f"{path}/jobset/train"))[0] == 403
        assert status_of(http.post(f"{path}/job", json=job(namespace=None)))[0] == 403
        assert status_of(http.post("/v1/workloads/default/jobset", json=jobset(namespace=None)))[0] == 403
    assert cluster.find(Ref(kinds.JOB_SET, "train", namespace))


@pytest.mark.parametrize(
    ("kind", "body", "said"),
    [
        ("secret", manifest(kinds.SECRET, "key"), "kind must be one of trainjob, jobset, job,"),
        ("pod", manifest(kinds.SECRET, "key"), 'kind must be "Pod", but is "Secret"'),
        ("vcjob", job(), 'apiVersion must be "batch.volcano.sh/v1alpha1", but is "batch/v1"'),
        ("job", {"apiVersion": ["v1"]}, 'apiVersion must be "batch/v1"'),
        ("job", job(namespace="other"), 'metadata.namespace must be "ml"'),
    ],
)
def test_a_body_that_is_not_the_routes_workload_is_400_before_any_call(governed_api, kind, body, said):
    with governed_api.rest("not-a-token") as http:
        code, message = status_of(http.post(f"/v1/workloads/ml/{kind}", json=body))
    assert code == 400
    assert said in message

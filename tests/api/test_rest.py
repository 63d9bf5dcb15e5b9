import re

import jsonschema
import pytest

from tests.api.harness import job, status_of
from tests.cluster import eventually, unique
from webhook.model import kinds
from webhook.model.kinds import Ref

ROUTES = {
    "GET /v1/jobs/{namespace}": "list-namespaced-jobs",
    "POST /v1/jobs/{namespace}": "create-namespaced-job",
    "GET /v1/jobs/{namespace}/{name}": "get-namespaced-job",
    "DELETE /v1/jobs/{namespace}/{name}": "delete-namespaced-job",
    "GET /v1/queues": "list-queues",
    "POST /v1/queues": "create-queue",
    "GET /v1/queues/{name}": "get-queue",
    "DELETE /v1/queues/{name}": "delete-queue",
    "GET /v1/podgroups/{namespace}": "list-namespaced-podgroups",
    "POST /v1/podgroups/{namespace}": "create-namespaced-podgroup",
    "GET /v1/podgroups/{namespace}/{name}": "get-namespaced-podgroup",
    "POST /v1/workloads/{namespace}/{kind}": "create-workload",
    "GET /v1/workloads/{namespace}/{kind}/{name}": "get-workload",
    "DELETE /v1/workloads/{namespace}/{kind}/{name}": "delete-workload",
    "GET /v1/status/{namespace}": "list-workload-status",
    "GET /v1/status/{namespace}/{kind}/{name}": "get-workload-status",
    "POST /v1/check/{namespace}": "check-manifest",
}


@pytest.mark.parametrize(
    ("route", "kind"),
    [("/v1/jobs/{}", kinds.VOLCANO_JOB), ("/v1/queues", kinds.QUEUE), ("/v1/podgroups/{}", kinds.VOLCANO_GROUP)],
)
def test_each_kind_is_created_read_and_listed_as_the_api_server_has_it(admin, cluster, namespace, route, kind):
    path, name = route.format(namespace), unique("a.b")
    created = admin.post(path, json={"metadata": {"name": name}, "spec": {}})
    stored = cluster.get(Ref(kind, name, namespace if kind.namespaced else ""))
    assert (created.status_code, created.json()) == (201, stored)
    assert admin.get(f"{path}/{name}").json() == stored
    assert stored in admin.get(path).json()["items"]
    assert status_of(admin.post(path, json={"metadata": {"name": name}}))[0] == 409


@pytest.mark.parametrize("route", ["/v1/jobs/{}", "/v1/queues"])
def test_jobs_and_queues_are_deleted(admin, namespace, route):
    path, name = route.format(namespace), unique("gone")
    admin.post(path, json={"metadata": {"name": name}}).raise_for_status()
    assert admin.delete(f"{path}/{name}").status_code == 200
    code, message = status_of(admin.get(f"{path}/{name}"))
    assert code == 404
    assert f'"{name}" not found' in message


def test_lists_page_and_select_by_label(admin, namespace):
    path = f"/v1/jobs/{namespace}"
    for name, team in {"a": "vision", "b": "speech", "c": "vision", "d": "vision"}.items():
        admin.post(path, json=job(name, labels={"team": team})).raise_for_status()
    query = {"labelSelector": "team in (vision, other)", "limit": 2}
    first = admin.get(path, params=query).json()
    last = admin.get(path, params=query | {"continue": first["metadata"]["continue"]}).json()
    assert [item["metadata"]["name"] for item in first["items"] + last["items"]] == ["a", "c", "d"]
    assert not last["metadata"].get("continue")


def test_a_selector_cannot_add_parameters_of_its_own(admin, namespace):
    response = admin.get(f"/v1/jobs/{namespace}", params={"labelSelector": "a=b&watch=true"})
    assert status_of(response)[0] == 400


@pytest.mark.parametrize(
    ("request_line", "code", "said"),
    [
        ("GET /v1/jobs/Upper", 400, "namespace must be a DNS label"),
        ("GET /v1/jobs/a.b", 400, "namespace must be a DNS label"),
        ("GET /v1/jobs/" + "a" * 64, 400, "up to 63"),
        ("GET /v1/queues/" + "a" * 254, 400, "up to 253"),
        ("GET /v1/queues/a%0A", 400, r'"a\n"'),
        ("GET /v1/queues/a%3Fwatch=1", 400, "name must be a DNS subdomain"),
        ("DELETE /v1/jobs/ml/%2E%2E", 400, "name must be a DNS subdomain"),
        ("DELETE /v1/jobs/ml%2Ftrain", 400, 'cannot hold "/"'),
        ("GET /v1/jobs/ml/a%2Fstatus", 404, "there is nothing at"),
        ("GET /v1/queues/", 404, "there is nothing at"),
        ("GET /v1/jobs", 404, "/v1/jobs/{namespace}"),
        ("GET /mcp", 404, "there is nothing at"),
        ("PUT /v1/queues/a", 405, "GET or DELETE"),
        ("DELETE /v1/podgroups/ml/a", 405, "takes GET"),
        ("POST /healthz", 405, "takes GET"),
        ("GET /v1/queues?limit=0", 400, "from 1 to 500"),
        ("GET /v1/queues?limit=501", 400, "from 1 to 500"),
        ("GET /v1/queues?limit=many", 400, "a whole number"),
        ("GET /v1/queues?limit=1&limit=2", 400, "given twice"),
        ("GET /v1/queues?watch=true", 400, 'no parameter "watch"'),
        ("GET /v1/jobs/ml?namespace=other", 400, 'no parameter "namespace"'),
        ("DELETE /v1/queues/a?dryRun=All", 400, 'no parameter "dryRun"'),
    ],
)
def test_a_bad_request_is_answered_before_any_call(api, request_line, code, said):
    with api.rest("not-a-token") as http:  # If the API server were called, it would answer 401.
        status, message = status_of(http.request(*request_line.split()))
    assert status == code
    assert said in message


@pytest.mark.parametrize(
    ("path", "body", "said"),
    [
        ("/v1/queues", b"", "not JSON"),
        ("/v1/queues", b"kind: Queue", "not JSON"),
        ("/v1/queues", b"\xff", "not JSON"),
        ("/v1/queues", b"null", "body is required"),
        ("/v1/queues", b"[]", "must be a JSON object"),
        ("/v1/queues", b'{"spec":' + b"[" * 300 + b"]" * 300 + b"}", "cannot be sent as JSON"),
        ("/v1/queues", b'{"metadata": "a"}', "metadata must be a JSON object"),
        ("/v1/queues", b'{"metadata": {"namespace": "ml"}}', "metadata.namespace must be absent"),
        ("/v1/jobs/ml", b'{"metadata": {"namespace": "other"}}', 'must be "ml", but is "other"'),
        ("/v1/jobs/ml", b'{"apiVersion": "batch/v1"}', 'must be "batch.volcano.sh/v1alpha1"'),
        ("/v1/podgroups/ml", b'{"kind": "Secret"}', 'kind must be "PodGroup"'),
    ],
)
def test_a_bad_body_is_400_before_any_call(api, path, body, said):
    with api.rest("not-a-token") as http:
        code, message = status_of(http.post(path, content=body))
    assert code == 400
    assert said in message


@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_over_3_mib_is_413_on_both_ports(admin, api, chunked):
    for url in ("/v1/queues", api.mcp_url):
        body = b" " * (3 * 2**20 + 1)
        assert status_of(admin.post(url, content=iter([body]) if chunked else body))[0] == 413


def test_a_misspelt_field_is_refused_rather_than_dropped(admin, namespace):
    code, message = status_of(admin.post(f"/v1/jobs/{namespace}", json=job(lables={"a": "b"})))
    assert code == 400
    assert 'unknown field "metadata.lables"' in message


def test_the_api_servers_warnings_pass_through(admin, namespace):
    def warnings():
        body = job(unique("train"), finalizers=["unqualified"])
        return admin.post(f"/v1/jobs/{namespace}", json=body).headers.get_list("warning")

    assert eventually(warnings)[0].startswith(r'299 - "metadata.finalizers: \"unqualified\"')


def test_the_openapi_document_has_every_route_and_no_other(admin):
    document = admin.get("/openapi.json").json()
    described = {
        f"{method.upper()} {path}": operation
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    }
    assert document["info"]["title"] == "volcano-batch-api"
    assert {route: operation["operationId"] for route, operation in described.items()} == ROUTES
    for route, operation in described.items():
        in_path = [each["name"] for each in operation["parameters"] if each["in"] == "path"]
        assert in_path == re.findall(r"\{(\w+)\}", route)


def test_real_answers_fit_the_openapi_documents_schemas(admin, namespace):
    document = admin.get("/openapi.json").json()
    for method, route in [
        ("post", "/v1/jobs/{namespace}"),
        ("post", "/v1/jobs/{namespace}"),
        ("get", "/v1/jobs/{namespace}"),
        ("delete", "/v1/jobs/{namespace}/{name}"),
        ("get", "/v1/jobs/{namespace}/{name}"),
    ]:
        path = route.format(namespace=namespace, name="train")
        response = admin.request(method, path, json=job() if method == "post" else None)
        promised = document["paths"][route][method]["responses"][str(response.status_code)]
        schema = promised["content"]["application/json"]["schema"]
        jsonschema.validate(response.json(), schema | {"components": document["components"]})

import asyncio

import httpx
import pytest

from tests.api.harness import bearer, job, member, serving, status_of
from tests.api.test_rest import ROUTES
from tests.api.test_tools import TOOLS
from tests.cluster import eventually

ARGUMENTS = {"namespace": "default", "name": "train", "kind": "job", "body": job()}


def request(http, route):
    method, path = route.format(**ARGUMENTS).split()
    return http.request(method, path, json=job() if method == "POST" else None)


@pytest.fixture(scope="module")
def nobody(cluster):
    return cluster.token(cluster.namespace())


@pytest.mark.parametrize("route", [*ROUTES, "GET /openapi.json", "GET /nowhere"])
def test_no_token_is_401(api, route):
    with api.rest() as http:
        response = request(http, route)
    assert status_of(response)[0] == 401
    assert response.headers["www-authenticate"] == "Bearer"


def test_mcp_needs_a_token_too_and_only_health_does_not(api):
    with api.rest() as http:
        assert status_of(http.post(api.mcp_url, json={"jsonrpc": "2.0", "id": 1, "method": "tools/list"}))[0] == 401
        assert http.get("/healthz").json()["name"] == "volcano-batch-api"
        assert http.get(api.mcp_url.replace("/mcp", "/healthz")).json()["name"] == "volcano-batch-mcp"


@pytest.mark.parametrize("values", [[b"Bearer"], [b"Basic YTpi"], [b"Bearer a b"], [b"Bearer \xe9"], [b"Bearer a"] * 2])
def test_a_malformed_authorization_header_is_401(api, values):
    with api.rest() as http:
        code, message = status_of(http.get("/v1/queues", headers=[(b"Authorization", value) for value in values]))
    assert code == 401
    assert "Authorization: Bearer TOKEN" in message


def test_a_token_that_the_api_server_does_not_know_is_401(api):
    with api.rest("expired") as http:
        assert status_of(http.get("/v1/queues")) == (401, "Unauthorized")
    assert api.tool("expired", "list-scheduling-queues").content[0].text == "401 Unauthorized: Unauthorized"


# `check` needs no rights, and says what it could not read. test_questions.py covers that.
@pytest.mark.parametrize("route", [each for each in ROUTES if "/check/" not in each])
def test_a_caller_without_rights_gets_403_from_every_route(api, nobody, route):
    with api.rest(nobody) as http:
        code, message = status_of(request(http, route))
    assert code == 403
    assert ("you may not" if "/status/" in route else 'User "system:serviceaccount:') in message


@pytest.mark.parametrize("tool", [each for each in TOOLS if each != "check-manifest"])
def test_a_caller_without_rights_gets_403_from_every_tool(api, nobody, tool):
    result = api.tool(nobody, tool, **{name: ARGUMENTS[name] for name in TOOLS[tool][0]})
    assert result.is_error
    assert result.content[0].text.startswith("403 Forbidden: ")


def test_only_the_token_is_forwarded(admin):
    assert admin.get("/v1/queues", headers={"Impersonate-User": "nobody", "Accept": "text/csv"}).status_code == 200


def test_callers_at_once_never_get_each_others_rights(api, cluster):
    homes = [cluster.namespace(), cluster.namespace()]
    tokens = {home: member(cluster, home) for home in homes}
    for home, token in tokens.items():
        eventually(lambda home=home, token=token: not api.tool(token, "list-batch-jobs", namespace=home).is_error)
    targets = homes * 20

    async def over_rest(home):
        async with httpx.AsyncClient(base_url=api.rest_url, trust_env=False, timeout=60) as http:
            calls = (http.get(f"/v1/jobs/{target}", headers=bearer(tokens[home])) for target in targets)
            return [response.status_code for response in await asyncio.gather(*calls)]

    async def over_mcp(home):
        async with api.assistant(tokens[home]) as client:
            calls = (client.call_tool("list-batch-jobs", {"namespace": target}) for target in targets)
            return [int(each.content[0].text[:3]) if each.is_error else 200 for each in await asyncio.gather(*calls)]

    async def everyone():
        return await asyncio.gather(*(way(home) for way in (over_rest, over_mcp) for home in homes))

    assert asyncio.run(everyone()) == [[200, 403] * 20, [403, 200] * 20] * 2


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Host": "rebound.example"}, 403),
        ({"Host": "localhost.example"}, 403),
        ({"Origin": "https://page.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:8080", "Origin": "http://[::1]:3000"}, 200),
    ],
)
def test_on_loopback_a_foreign_host_or_origin_is_403(admin, api, headers, code):
    assert admin.get("/v1/queues", headers=headers).status_code == code
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    assert admin.post(api.mcp_url, json=ping, headers=headers).status_code == code


def test_the_default_token_serves_only_callers_who_send_none(control_plane, nobody, tmp_path):
    elsewhere = control_plane.write_kubeconfig(tmp_path / "kubeconfig", "unused", "https://127.0.0.1:0")
    env = {"KUBERNETES_TOKEN": control_plane.token, "KUBERNETES_API_SERVER": f"127.0.0.1:{control_plane.port}"}
    with serving(tmp_path, KUBECONFIG=str(elsewhere), **env) as api, api.rest() as http:
        assert http.get("/v1/queues").status_code == 200
        assert not api.tool(None, "list-scheduling-queues").is_error
        assert http.get("/v1/queues", headers=bearer(nobody)).status_code == 403
        assert http.get("/v1/queues", headers={"Authorization": "Basic YTpi"}).status_code == 401
    assert api.process.status == 0
    assert control_plane.token not in api.process.log.read_text()

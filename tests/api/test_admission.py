"""Jobs that are submitted through REST or MCP pass through the webhook like any others."""

import pytest

from tests.api.harness import job, serving, status_of
from webhook.model import keys, kinds


@pytest.fixture(scope="module")
def governed_api(gangkeeper, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("api"), f"--kubeconfig={gangkeeper.plane.kubeconfig}") as api:
        yield api


def submit(api, gangkeeper, mode):
    namespace = gangkeeper.cluster.namespace({keys.MODE: mode})
    with api.rest(gangkeeper.plane.token) as http:
        response = http.post(f"/v1/jobs/{namespace}", json=job("by-rest", queue="defalt"))
    body = job("by-mcp", queue="defalt")
    result = api.tool(gangkeeper.plane.token, "submit-batch-job", namespace=namespace, body=body)
    return response, result, gangkeeper.cluster.list(kinds.VOLCANO_JOB, namespace)


def test_the_webhooks_refusal_reaches_rest_and_mcp_callers(governed_api, gangkeeper):
    response, result, stored = submit(governed_api, gangkeeper, "enforce")
    code, message = status_of(response)
    assert code == 403
    assert 'queue "defalt" does not exist. Did you mean "default"?' in message
    assert result.is_error
    assert result.content[0].text.startswith("403 Forbidden: admission webhook")
    assert 'Did you mean "default"?' in result.content[0].text
    assert not stored


def test_the_webhooks_warning_reaches_rest_and_mcp_callers(governed_api, gangkeeper):
    response, result, stored = submit(governed_api, gangkeeper, "warn")
    assert r"queue \"defalt\" does not exist" in response.headers["warning"]
    assert any('queue "defalt" does not exist' in block.text for block in result.content[1:])
    assert len(stored) == 2

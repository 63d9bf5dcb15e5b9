"""Objects that the API server stores and sends, and that orjson cannot read or write."""

import asyncio
import json

import orjson
import pytest

from tests.manifests import bare_pod
from webhook.cluster.client import Client
from webhook.model import kinds
from webhook.model.kinds import Ref

FIELDS = {
    "too deep to write": b'{"f:a":' * 300 + b"{}" + b"}" * 300,
    "too deep to read": b'{"f:a":' * 1100 + b"{}" + b"}" * 1100,
    "deepest": b'{"f:a":' * 9995 + b"{}" + b"}" * 9995,
    "invalid UTF-8": b'{"f:\xff":{}}',
}


@pytest.mark.parametrize("fields", FIELDS.values(), ids=FIELDS)
def test_one_unusual_pod_fails_no_get_list_or_watch(cluster, fields):
    namespace = cluster.namespace()
    version = cluster.create(bare_pod(name="ordinary", namespace=namespace))["metadata"]["resourceVersion"]
    pod = bare_pod(name="unusual", namespace=namespace)
    entry = {"manager": "me", "operation": "Update", "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": "HERE"}
    pod["metadata"]["managedFields"] = [entry]
    path, headers = f"/api/v1/namespaces/{namespace}/pods", {"Content-Type": "application/json"}
    stored = cluster.http.post(path, content=json.dumps(pod).encode().replace(b'"HERE"', fields), headers=headers)
    assert stored.status_code == 201, stored.text[:300]
    with pytest.raises((orjson.JSONDecodeError, orjson.JSONEncodeError)):
        orjson.dumps(orjson.loads(cluster.http.get(path).content))

    async def read():
        pods = Ref(kinds.POD, namespace=namespace)
        async with await Client.connect(str(cluster.control_plane.kubeconfig)) as client:
            watched = [event["object"] async for event in client.watch(pods, {"resourceVersion": version}, 1)]
            return [await client.get(pods._replace(name="unusual")), *await client.list(pods), *watched]

    try:
        found = orjson.loads(orjson.dumps(asyncio.run(read())))
    finally:
        cluster.http.delete(f"{path}/unusual")
    assert sorted(each["metadata"]["name"] for each in found) == ["ordinary"] + ["unusual"] * 3
    assert all(each["spec"]["containers"][0]["image"] == "trainer:1" for each in found)

"""`status` and `check` over REST and MCP."""

import asyncio

import pytest
import yaml

from tests.api.harness import member, status_of
from tests.cluster import eventually
from tests.manifests import job, jobset, volcano_job
from webhook.api import caller_reader
from webhook.api.answer import Refusal
from webhook.api.proxy import ApiProxy
from webhook.cluster.endpoint import locate
from webhook.model import keys, kinds
from webhook.model.kinds import Ref


def test_status_says_why_a_workload_of_any_kind_waits(api, admin, cluster, control_plane, namespace):
    cluster.create(job(namespace=namespace, suspend=True))
    cluster.create(jobset(namespace=namespace))
    listing = admin.get(f"/v1/status/{namespace}").json()
    assert [each["cause"] for each in listing["workloads"]] == ["Suspended", "NotCreated"]
    assert admin.get(f"/v1/status/{namespace}?limit=1").json()["omitted"] == 1
    one = api.tool(control_plane.token, "inspect-workload-status", namespace=namespace, kind="JobSet", name="train")
    assert one.structured_content == {"workloads": listing["workloads"][1:]}
    assert status_of(admin.get(f"/v1/status/{namespace}/job/trian"))[0] == 404
    assert status_of(admin.get(f"/v1/status/{namespace}/deployment/train"))[0] == 400


def test_check_gives_the_verdict_and_creates_nothing(api, admin, cluster, control_plane):
    namespace = cluster.namespace({keys.MODE: "enforce"})
    text = yaml.safe_dump_all([job(namespace=None, labels={keys.QUEUE: "../missing"}), jobset(namespace=namespace)])
    answer = admin.post(f"/v1/check/{namespace}", content=text).json()
    assert [each["kind"] for each in answer["results"]] == ["Job", "JobSet"]
    assert "QueueNotFound" in [each["code"] for each in answer["results"][0]["errors"]]
    result = api.tool(control_plane.token, "check-manifest", namespace=namespace, manifest=text)
    assert result.structured_content == answer
    assert not cluster.list(kinds.JOB, namespace)


def test_both_see_only_what_the_caller_may(api, cluster, namespace):
    cluster.create(job(namespace=namespace))
    cluster.create(volcano_job(namespace=namespace))
    with api.rest(member(cluster, namespace)) as http:
        eventually(lambda: http.get(f"/v1/status/{namespace}/vcjob/train").status_code == 200)
        listing = http.get(f"/v1/status/{namespace}").json()
        assert len(listing["workloads"]) == 1
        assert "job" in listing["unlisted"]
        assert status_of(http.get(f"/v1/status/{namespace}/job/train"))[0] == 403
        assert status_of(http.get("/v1/status/default"))[0] == 403
        answer = http.post(f"/v1/check/{namespace}", json=job(namespace=namespace, labels={keys.QUEUE: "missing"}))
        assert answer.json()["results"][0]["allowed"] is None  # This member may not create a Job either.
        assert "Queue missing" in answer.json()["unread"]


@pytest.mark.parametrize(
    ("body", "code", "said"),
    [
        ("a: [", 400, "manifest:"),
        (b"\xff", 400, "not UTF-8"),
        ("", 400, "no workload"),
        (yaml.safe_dump(job(namespace="other")), 400, 'names "other"'),
        ("#" * (2**20 + 1), 413, "larger than 1 MiB"),
        ("apiVersion: v1\nkind: Pod\n---\n" * 51, 413, "51 objects"),
    ],
    ids=["yaml", "encoding", "empty", "namespace", "bytes", "objects"],
)
def test_a_manifest_that_cannot_be_checked_is_refused_with_the_cause(admin, body, code, said):
    status, message = status_of(admin.post("/v1/check/default", content=body))
    assert status == code
    assert said in message


def test_a_request_reads_only_so_many_bytes(control_plane, monkeypatch):
    async def read():
        async with ApiProxy(await locate(str(control_plane.kubeconfig))) as proxy:
            await caller_reader.CallerReader(proxy, control_plane.token, "default").list(Ref(kinds.NAMESPACE))

    monkeypatch.setattr(caller_reader, "MOST_BYTES", 100)
    with pytest.raises(Refusal, match="Use the gangkeeper command"):
        asyncio.run(read())

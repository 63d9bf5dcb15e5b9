import pytest

from tests.core import check
from tests.manifests import container, job, jobset, role, template
from tests.operator_manifests import lws, pytorch_job
from webhook.model import keys
from webhook.model.tree import put

MIN_MEMBER = ("metadata", "annotations", keys.MIN_MEMBER)
COPIED = {"matchLabels": {"batch.kubernetes.io/controller-uid": "theirs"}}


@pytest.mark.parametrize(
    ("obj", "fix"),
    [
        (job(parallelism="4"), "Write 4 without quotes."),
        (job(backoffLimit="0"), "Write 0 without quotes."),
        (job(suspend="True"), "Write true without quotes."),
        (job(parallelism="${NODES}"), "envsubst"),
        (job(parallelism="{{ .Values.nodes }}"), "helm template"),
        (job(2, template(nodeSelector={"pool": "$POOL"})), "envsubst"),
        (job(2, template(container({"memory": "64GB"}))), "Write 64Gi."),
        (job(2, template(container({"memory": "1.5 tib"}))), "Write 1.5Ti."),
        (job(2, template(container({"cpu": "4 cores"}))), "Write 4."),
        (job(2, template(container(command="python a.py"))), "square brackets"),
        (job(selector=COPIED), "Remove the selector"),
        (put(pytorch_job(1, template(gpus=1)), MIN_MEMBER, "1"), "schedulingPolicy.minAvailable"),
        (put(jobset(role("a", 1)), MIN_MEMBER, "1"), "spec.replicatedJobs[0].template.metadata.annotations"),
        (job(2, template(annotations={keys.MIN_MEMBER: "1"})), "Move it to metadata.annotations."),
        (put(lws(), MIN_MEMBER, "1"), "Remove it."),
    ],
)
def test_the_fix_says_what_to_write(obj, fix):
    result = check(obj)
    (finding,) = (*result.errors, *result.warnings)
    assert fix in finding.fix


def test_the_selector_that_the_api_server_generated_for_this_job_passes():
    assert check(put(job(selector=COPIED), ("metadata", "uid"), "theirs")).errors == []

import pytest

from webhook.admission.decision import Decision
from webhook.model import codes
from webhook.model.finding import error
from webhook.model.finding_text import parse_findings, parse_refusal
from webhook.server.response import verdict

FINDINGS = (
    error(codes.QUEUE_NOT_FOUND, "spec.queue", 'queue "a. B: [c]" does not exist.', 'Did you mean "d"?'),
    error(codes.QUEUE_NOT_ALLOWED, "", "the job needs 1.5 cpu: too much.", "Ask for less. Or wait."),
    error(codes.QUEUE_CLOSED, "metadata.labels[gangkeeper.io/queue]", "there is no fix."),
)


@pytest.mark.parametrize("findings", [FINDINGS[:1], FINDINGS[1:2], FINDINGS])
def test_the_findings_that_the_webhook_wrote_are_read_back(findings):
    message = verdict(Decision("enforce", {}, findings))["status"]["message"]
    denial = 'admission webhook "{}" denied the request: ' + message
    assert parse_refusal(denial.format("enforce.validate.gangkeeper.io")) == list(findings)
    assert parse_refusal(denial.format("policy.example.com")) == []


def test_the_lines_of_others_are_left_out():
    assert parse_findings("warning", ["spec: deprecated", "spec: not ours [SomeCode]"]) == []

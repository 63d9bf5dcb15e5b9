"""A user suspends a job that Gangkeeper holds suspended already, with the real kubectl."""

import json

import pytest

from tests.cluster import Cluster
from tests.manifests import job
from tests.operator_manifests import pytorch_job
from tests.waiting import await_event, await_gangs
from webhook.model import keys
from webhook.model.kinds import kind_of
from webhook.model.tree import dig, labels_of, put
from webhook.workloads import INTEGRATIONS

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


@pytest.fixture
def gangkeeper(leaderless):
    return leaderless


@pytest.fixture(scope="module")
def account(leaderless):
    token = leaderless.plane.service_account_token(leaderless.release.namespace, leaderless.release.name)
    with Cluster(leaderless.plane, token) as client:
        yield client


class Held:
    """A job that was applied from a file, and that Gangkeeper's account has suspended since."""

    def __init__(self, admin, account, file, reason="requeue"):
        self.admin, self.file, self.switch = admin, file, INTEGRATIONS[kind_of(file)].suspend
        self.kubectl("apply")
        account.patch(file, put({"metadata": {"labels": {keys.SUSPENDED: reason}}}, self.switch, True))

    def kubectl(self, verb, *arguments, suspend=None):
        """Return the warnings."""
        return self.admin.kubectl(verb, "--filename=-", *arguments, stdin=put(self.file, self.switch, suspend)).stderr

    def patch(self, patch, style="merge"):
        return self.kubectl("patch", f"--type={style}", f"--patch={json.dumps(patch)}")

    def apply_as_a_tool(self, suspend=None):
        return self.kubectl("apply", "--server-side", "--force-conflicts", "--field-manager=gitops", suspend=suspend)

    def read_hold(self):
        stored = self.admin.get(self.file)
        assert dig(stored, *self.switch) is True
        return labels_of(stored).get(keys.SUSPENDED)


SUSPENDS = {
    "remove the label": lambda held: held.kubectl("label", f"{keys.SUSPENDED}-"),
    "apply": lambda held: held.kubectl("apply", suspend=True),
    "apply on the server": lambda held: held.apply_as_a_tool(suspend=True),
    "change a tool's file": lambda held: [held.apply_as_a_tool(suspend=value) for value in (False, True)][-1],
    "patch": lambda held: held.patch(put({}, held.switch, True)),
}
OTHER_UPDATES = {
    "apply false": lambda held: held.kubectl("apply", suspend=False),
    "apply false on the server": lambda held: held.kubectl(
        "apply", "--server-side", "--force-conflicts", suspend=False
    ),
    "a tool applies its file again": lambda held: held.apply_as_a_tool(),
    "a tool applies false": lambda held: held.apply_as_a_tool(suspend=False),
    "a tool applies false again": lambda held: held.apply_as_a_tool(suspend=False),
    "that tool adds a label": lambda held: held.kubectl("label", "--field-manager=gitops", "revision=2"),
    "another client changes nothing": lambda held: held.kubectl("patch", "--field-manager=other", "--patch={}"),
    "patch another field": lambda held: held.patch({"spec": {"backoffLimit": 1}}),
    "add a label": lambda held: held.kubectl("label", "team=vision"),
    "replace all labels": lambda held: held.patch([{"op": "add", "path": "/metadata/labels", "value": {}}], "json"),
    "spoil kubectl's copy": lambda held: held.patch({"metadata": {"annotations": {LAST_APPLIED: "{"}}}),
    "remove kubectl's copy": lambda held: held.patch({"metadata": {"annotations": {LAST_APPLIED: None}}}),
}


@pytest.mark.parametrize("way", SUSPENDS)
@pytest.mark.parametrize("make", [job, pytorch_job])
def test_a_users_suspend_ends_a_requeue_until_the_user_resumes_the_job(admin, account, ns, make, way):
    held = Held(admin, account, make(namespace=ns))
    assert "will not resume the job" in SUSPENDS[way](held)
    assert held.read_hold() is None
    assert not dig(admin.patch(held.file, put({}, held.switch, False)), *held.switch)


@pytest.mark.parametrize(("suspend", "hold"), [(True, None), (False, "requeue"), (None, "requeue")])
def test_a_replacement_ends_a_requeue_only_if_its_file_says_suspend(admin, account, ns, suspend, hold):
    held = Held(admin, account, pytorch_job(namespace=ns))
    held.kubectl("replace", suspend=suspend)
    assert held.read_hold() == hold


def test_a_change_of_finalizers_is_not_reviewed(admin, account, ns):
    held = Held(admin, account, job(namespace=ns))
    for finalizers in (["example.com/stay"], None):
        assert "HeldSuspended" not in held.patch({"metadata": {"finalizers": finalizers}})
    assert held.read_hold() == "requeue"


def test_no_other_update_ends_a_requeue(admin, account, ns):
    held = Held(admin, account, job(namespace=ns))
    for way, update in OTHER_UPDATES.items():
        assert "and will resume it" in update(held), way
        assert held.read_hold() == "requeue", way


@pytest.mark.parametrize("flags", [[], ["--server-side"]])
def test_applying_an_edited_copy_of_the_held_job_does_not_end_a_requeue(admin, account, ns, flags):
    held = Held(admin, account, pytorch_job(namespace=ns))
    copy = put(put(admin.get(held.file), ("metadata", "managedFields"), None), ("metadata", "labels", "team"), "vision")
    admin.kubectl("apply", "--filename=-", *flags, stdin=copy)
    held.kubectl("label", "revision=2")
    assert held.read_hold() == "requeue"


def test_a_file_that_was_applied_suspended_long_ago_does_not_end_a_requeue(admin, account, ns):
    file = job(namespace=ns)
    held = Held(admin, account, file)
    held.kubectl("apply", suspend=True)
    admin.patch(file, {"spec": {"suspend": False}})
    account.patch(file, {"metadata": {"labels": {keys.SUSPENDED: "requeue"}}, "spec": {"suspend": True}})
    assert f"remove its label {keys.SUSPENDED}" in held.kubectl("label", "team=vision")
    assert held.read_hold() == "requeue"


def test_no_suspend_ends_a_stop_at_the_time_limit(admin, account, ns):
    held = Held(admin, account, job(namespace=ns), "time-limit")
    for way, suspend in SUSPENDS.items():
        suspend(held)
        assert held.read_hold() == "time-limit", way


def test_the_leader_resumes_only_the_job_that_its_user_has_not_suspended(admin, account, ns, lead):
    suspended, requeued = (Held(admin, account, job(name=name, namespace=ns)) for name in ("suspended", "requeued"))
    SUSPENDS["apply"](suspended)
    with lead() as term:
        await_event(admin, admin.get(requeued.file), "Resumed")
        await_gangs(admin, ns, 2)
        assert suspended.read_hold() is None
        assert term.calls["PATCH", "Job"] == 1

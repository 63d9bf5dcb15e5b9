import pytest

from tests.core import admitted, codes
from tests.manifests import (
    GROUP_NAME,
    bare_pod,
    job,
    jobset,
    manifest,
    namespace,
    owned_by,
    pod_group,
    role,
    runtime,
    template,
    trainer_role,
    trainjob,
    volcano_job,
)
from webhook.gangs.claimed_devices import CLAIM, CLAIM_TEMPLATE
from webhook.model import keys, kinds
from webhook.model.tree import put

PLUGINS_GROUP = "scheduling.x-k8s.io/pod-group"
SCRATCH = [{"templates": [{"metadata": {"name": "scratch"}, "spec": {}}]}]


def mounting(claim):
    return template(volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": claim}}])


def claiming(key, name):
    return template(resourceClaims=[{"name": "gpus", key: name}])


REFERENCES = {
    "volume": (kinds.VOLUME_CLAIM, lambda name: job(pod=mounting(name))),
    "a bare Pod's volume": (kinds.VOLUME_CLAIM, lambda name: bare_pod(mounting(name))),
    "a Volcano Job's volume": (kinds.VOLUME_CLAIM, lambda name: volcano_job(volumes=[{"volumeClaimName": name}])),
    "account": (kinds.SERVICE_ACCOUNT, lambda name: jobset(role("a", pod=template(serviceAccountName=name)))),
    "the older field": (kinds.SERVICE_ACCOUNT, lambda name: job(pod=template(serviceAccount=name))),
    "claim": (CLAIM, lambda name: job(pod=claiming("resourceClaimName", name))),
    "template": (CLAIM_TEMPLATE, lambda name: job(pod=claiming("resourceClaimTemplateName", name))),
    "group": (kinds.VOLCANO_GROUP, lambda name: job(pod=template(annotations={GROUP_NAME: name}))),
}


@pytest.mark.parametrize(("kind", "naming"), REFERENCES.values(), ids=REFERENCES)
def test_a_missing_object_gives_a_warning_with_the_nearest_name(kind, naming):
    existing = manifest(kind, "datasets")
    assert admitted(naming("datasets"), existing).warnings == []
    (warning,) = admitted(naming("datasts"), existing).warnings
    assert (warning.code, warning.fix) == ("ObjectNotFound", 'Did you mean "datasets"?')


@pytest.mark.parametrize(("kind", "naming"), REFERENCES.values(), ids=REFERENCES)
def test_files_with_no_object_of_a_kind_say_nothing_about_it(kind, naming):
    assert admitted(naming("datasets")).warnings == []


def test_an_object_of_another_namespace_is_neither_found_nor_named():
    (warning,) = admitted(job(pod=mounting("datasets")), manifest(kinds.VOLUME_CLAIM, "datasets", "other")).warnings
    assert warning.fix == 'Create it in namespace "ml".'


def test_the_group_is_looked_for_among_the_schedulers_own():
    state = (namespace({keys.SCHEDULER: "coscheduling"}), pod_group("own"), manifest(kinds.COSCHEDULING_GROUP, "other"))
    assert codes(admitted(job(pod=template(labels={PLUGINS_GROUP: "own"})), *state).warnings) == ["ObjectNotFound"]


@pytest.mark.parametrize(
    ("workload", "state"),
    [
        (job(pod=template(serviceAccountName="default")), []),
        (jobset(role("a", pod=mounting("scratch-train")), volumeClaimPolicies=SCRATCH), []),
        (trainjob(), [runtime(podGroupPolicy={"volcano": {}})]),
        (
            trainjob(),
            [
                put(
                    runtime(trainer_role(mounting("scratch-train"))),
                    ("spec", "template", "spec", "volumeClaimPolicies"),
                    SCRATCH,
                )
            ],
        ),
        (
            owned_by(
                bare_pod(mounting("data-web-0")),
                {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "web", "uid": "1"}},
            ),
            [],
        ),
    ],
)
def test_what_a_controller_will_create_is_not_missing(workload, state):
    others = [manifest(kind, "other") for kind in (kinds.SERVICE_ACCOUNT, kinds.VOLUME_CLAIM, kinds.VOLCANO_GROUP)]
    assert admitted(workload, *others, *state).warnings == []

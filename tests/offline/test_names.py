from functools import partial

import pytest

from tests.core import SETTINGS, cache_of, codes
from tests.manifests import bare_pod, job
from webhook.model.kinds import kind_of
from webhook.offline.files import Manifest
from webhook.offline.names import check_names
from webhook.offline.report import reports_for

NAMES = ["a", "0", "a.b", "A", "a_b", "a b", "a-", "-a", "a.", "a..b", "a-.b", "é", "a\n"]
NAMES += ["a" * length for length in (61, 62, 63, 64, 253, 254)]


def result_of(obj, mode=None):
    return reports_for([Manifest("input", 1, obj)], "ml", cache_of(), SETTINGS, mode)[0].result


@pytest.mark.parametrize("mode", ["enforce", "warn", "disabled"])
def test_an_invalid_name_is_refused_in_every_mode_with_a_valid_one(mode):
    result = result_of(job(name="My_Job"), mode)
    assert (codes(result.errors), result.gangs, result.pod_groups) == (["InvalidName"], (), [])
    assert '"my-job"' in result.errors[0].fix


def test_an_invalid_namespace_is_refused():
    assert [each.field for each in result_of(job(namespace="a.b")).errors] == ["metadata.namespace"]


@pytest.mark.parametrize("name", ["train-${RUN}", "train-$RUN", "{{ name }}"])
def test_a_placeholder_only_gets_a_warning(name):
    result = result_of(job(name=name))
    assert (result.errors, codes(result.warnings)) == ([], ["PlaceholderName"])


def test_a_name_is_refused_exactly_when_the_api_server_refuses_it(cluster):
    ns = cluster.namespace({})
    objects = [bare_pod() | {"metadata": {"generateName": name, "namespace": ns}} for name in ("a-", "A-", "a" * 99)]
    for name in NAMES:
        objects += [build(name=name, namespace=ns) for build in (bare_pod, job, partial(job, completionMode=None))]
    for obj in objects:
        refusal = cluster.refusal_of(obj)
        assert bool(list(check_names(obj, kind_of(obj)))) == bool(refusal), (obj["kind"], obj["metadata"], refusal)


@pytest.mark.parametrize("name", ["Caf\u00e9 au lait", "Cafe\u0301 au lait"])
def test_a_suggested_name_keeps_letters_that_had_an_accent(name):
    (finding,) = check_names(job(name=name), kind_of(job()))
    assert '"cafe-au-lait"' in finding.fix

"""The pure core, asked about a cluster that a few objects describe."""

from tests.manifests import namespace, queue
from webhook.config.settings import load_settings
from webhook.model.codes import ALL as ALL_CODES
from webhook.model.codes import Topic
from webhook.offline.files import Manifest
from webhook.offline.results import results_for
from webhook.offline.state import FileCache

SETTINGS = load_settings({})


def cache_of(*state):
    """Namespace `ml` enforces and queue `default` is Open, unless `state` has others of those names."""
    return FileCache([Manifest("state", 1, obj) for obj in (namespace(), queue(), *state)], whole=True)


def check(obj, *state, values=None):
    settings = load_settings(values) if values else SETTINGS
    (result,) = results_for([Manifest("input", 1, obj)], "ml", cache_of(*state), settings, None)
    # The docs are tested against what each code says of its severity.
    assert all(each.code.topic is not Topic.ADVICE for each in result.errors)
    assert all(each.code in ALL_CODES for each in (*result.errors, *result.warnings))
    return result


def admitted(obj, *state, values=None):
    result = check(obj, *state, values=values)
    assert result.errors == []
    return result


def stored(obj, *state):
    """As the API server would keep it."""
    obj = admitted(obj, *state).obj
    return obj | {"metadata": obj["metadata"] | {"uid": f"uid-of-{obj['kind']}"}}


def codes(findings):
    return [finding.code for finding in findings]

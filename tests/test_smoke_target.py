"""`make smoke` changes a real cluster, so it must only ever use the one that the user named."""

import json

import pytest

from tests.smoke.target import NotChosen, Target


def kubeconfig(folder, *contexts):
    config = {"contexts": [{"name": name, "context": {}} for name in contexts], "current-context": contexts[0]}
    file = folder / "kubeconfig"
    file.write_text(json.dumps({"apiVersion": "v1", "kind": "Config", **config}))
    return str(file)


def test_the_usual_kubeconfig_is_not_used(tmp_path):
    with pytest.raises(NotChosen, match="Set SMOKE_KUBECONFIG"):
        Target.chosen_in({"KUBECONFIG": kubeconfig(tmp_path, "production")})


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(NotChosen, match="absent, which is not a file"):
        Target.chosen_in({"SMOKE_KUBECONFIG": str(tmp_path / "absent")})


@pytest.mark.parametrize("context", ["", "misspelt"])
def test_the_current_context_is_not_used(tmp_path, context):
    with pytest.raises(NotChosen, match="kind, production"):
        Target.chosen_in({"SMOKE_KUBECONFIG": kubeconfig(tmp_path, "production", "kind"), "SMOKE_CONTEXT": context})


@pytest.mark.parametrize(("contexts", "named"), [(["kind"], ""), (["production", "kind"], "kind")])
def test_the_named_or_the_only_context_is_used(tmp_path, contexts, named):
    target = Target.chosen_in({"SMOKE_KUBECONFIG": kubeconfig(tmp_path, *contexts), "SMOKE_CONTEXT": named})
    assert target.context == "kind"

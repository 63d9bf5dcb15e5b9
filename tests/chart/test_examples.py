import yaml

from tests.manual.console import ROOT

VALUES = ROOT / "examples/kueue-alone/values.yaml"


def test_the_guide_for_kueue_and_the_argo_cd_example_use_one_values_file():
    source = yaml.safe_load((ROOT / "examples/argocd/gangkeeper.yaml").read_text())["spec"]["source"]
    (file,) = source["helm"]["valueFiles"]
    assert (ROOT / source["path"] / file).resolve() == VALUES.resolve()
    _, _, without_title = VALUES.read_text().partition("\n")
    assert f"```yaml\n{without_title}```" in (ROOT / "docs/kueue-alone.md").read_text()

import re

import yaml

from tests.manual.console import ROOT
from webhook import __version__

VALUES = ROOT / "examples/kueue-alone/values.yaml"


def test_the_guide_for_kueue_and_the_argo_cd_example_use_one_values_file():
    source = yaml.safe_load((ROOT / "examples/argocd/gangkeeper.yaml").read_text())["spec"]["source"]
    (file,) = source["helm"]["valueFiles"]
    assert (ROOT / source["path"] / file).resolve() == VALUES.resolve()
    _, _, without_title = VALUES.read_text().partition("\n")
    assert f"```yaml\n{without_title}```" in (ROOT / "docs/kueue-alone.md").read_text()


def test_the_guide_for_kueue_builds_the_image_that_the_chart_runs():
    repository = yaml.safe_load(VALUES.read_text())["image"]["repository"]
    tags = re.findall(rf"{re.escape(repository)}:(\S+)", (ROOT / "docs/kueue-alone.md").read_text())
    assert set(tags) == {__version__}

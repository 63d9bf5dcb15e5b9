"""The console examples of the README and the guides are real output."""

from functools import partial

import pytest

from tests.cluster import eventually
from tests.manual.console import PAGES, ROOT, STEP, only_reads, terminal, volcano_configuration


@pytest.fixture(scope="module")
def run():
    with terminal() as run:
        yield run


@pytest.mark.parametrize("page", PAGES)
@pytest.mark.cluster
def test_each_command_prints_what_the_page_shows(page, run):
    def prints(command, shown):
        output = run(command)
        assert output.split() == shown.split(), f"`{command}` printed:\n{output}\nRun `python -m tests.manual.console`."
        return True

    steps = STEP.findall((ROOT / page).read_text())
    assert steps
    for command, shown in steps:
        eventually(partial(prints, command, shown), timeout=60 if only_reads(command) else 0)


def test_the_guide_shows_the_configuration_that_it_installs():
    assert f"```yaml\n{volcano_configuration()}```" in (ROOT / "docs/installing.md").read_text()

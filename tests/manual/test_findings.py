"""Each finding code's example in docs/checks.md is what the code says today."""

import pytest

from tests.manual.examples import ENTRY, MANIFESTS, PAGE, example_of

EXAMPLES = {entry["code"]: entry["example"] for entry in ENTRY.finditer(PAGE.read_text())}


@pytest.mark.parametrize("code", EXAMPLES)
def test_the_example_is_real_output(code):
    assert EXAMPLES[code] == example_of(code), "Run `python -m tests.manual.examples` to update docs/checks.md."


def test_each_entry_has_one_manifest_and_one_fix():
    assert {file.stem for file in MANIFESTS.iterdir()} == EXAMPLES.keys()
    assert PAGE.read_text().count("```\n\n**Fix:** ") == len(EXAMPLES)

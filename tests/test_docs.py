"""The docs name what the code has, and their links lead somewhere."""

import re
from pathlib import Path

import pytest

from webhook.model import keys

ROOT = Path(__file__).parent.parent
EDGES = {"status", "sandbox"}
PAGES = sorted(page for pattern in ("*.md", "docs/*.md", "certs/*.md", "examples/*.md") for page in ROOT.glob(pattern))


def test_the_finding_codes_are_the_documented_ones():
    source = "".join(file.read_text() for file in (ROOT / "webhook").rglob("*.py") if not EDGES & set(file.parts))
    written = set(re.findall(r'(?:(?<![.\w])(?:error|warning)\(\s*|yield )"([A-Z]\w+)"', source))
    composed = {"LocalQueueNotFound", "WorkloadPriorityClassNotFound"}
    first_cells = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/checks.md").read_text(), re.MULTILINE)
    assert set(re.findall(r"\w+", " ".join(first_cells))) == written | composed


def test_every_label_is_documented():
    page = (ROOT / "docs/labels.md").read_text()
    names = [value.removeprefix(keys.PREFIX) for name, value in vars(keys).items() if name.isupper()]
    assert [name for name in names if f"{name}`" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]

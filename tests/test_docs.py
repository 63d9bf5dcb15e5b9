"""The docs name what the code has, and their links lead somewhere."""

import re
from pathlib import Path

from tests.manual.examples import ENTRY, PAGE, SEVERITIES
from webhook.model import codes, keys

ROOT = Path(__file__).parent.parent
PAGES = sorted(
    [*ROOT.glob("*.md"), *(page for top in ("docs", "certs", "examples") for page in ROOT.glob(f"{top}/**/*.md"))]
)


def test_the_finding_codes_are_the_documented_ones():
    entries = ENTRY.finditer(PAGE.read_text())
    documented = {(severity, entry["code"]) for entry in entries for severity in SEVERITIES[entry["level"]]}
    refusals = {("error", code) for code in codes.ALL if code.topic is not codes.Topic.ADVICE}
    assert documented == refusals | {("warning", code) for code in codes.ALL if code.may_warn}


def test_every_label_and_annotation_has_a_row_in_the_docs():
    row = r"^\| `([^`]+)` \|.*\n(?!\|-)"  # A line that `|---|` follows is a table's heading.
    rows = re.findall(row, (ROOT / "docs/labels.md").read_text(), re.MULTILINE)
    documented = {name if "/" in name else keys.PREFIX + name for name in rows}
    defined = {key for name, key in vars(keys).items() if name.isupper() and isinstance(key, str)} - {keys.PREFIX}
    assert keys.MODE in defined
    assert defined - documented == set()


def prose_of(page):
    """The page without its code blocks, in which a comment would look like a heading."""
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text())


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def broken_links(page):
    for link in re.findall(r"\]\((?!https?:)([^)]*)\)", prose_of(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_in(target)):
            yield link


def test_links_lead_somewhere():
    assert ROOT / "docs/labels.md" in PAGES
    assert [f"{page.relative_to(ROOT)}: {link}" for page in PAGES for link in broken_links(page)] == []


def test_a_link_to_a_missing_file_or_heading_is_found(tmp_path):
    page = tmp_path / "page.md"
    links = "[a](#the-title) [b](page.md#the-title) [c](missing.md) [d](#missing) [e](#a-comment)"
    page.write_text(f"# The title\n\n```sh\n# A comment\n```\n\n{links}\n")
    assert list(broken_links(page)) == ["missing.md", "#missing", "#a-comment"]

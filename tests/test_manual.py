"""The manual's links lead somewhere, and it lists the whole public surface."""

import re

from bwhy_agent.cli import COMMANDS
from bwhy_tools.base.settings import Settings
from bwhy_tools.facts.causes import Cause
from support.cases import ROOT

DOCS = ROOT / "docs"
PAGES = sorted([*ROOT.glob("*.md"), *DOCS.glob("*.md")])


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_both_readmes_link_to_every_page():
    for readme in ("README.md", "README.zh.md"):
        linked = set(re.findall(r"\(docs/([\w-]+\.md)", prose(ROOT / readme)))
        assert linked == {page.name for page in DOCS.glob("*.md")}


def test_the_settings_page_lists_exactly_the_settings():
    tables = prose(DOCS / "settings.md").partition("## Your own checks")[0]
    first_cells = " ".join(re.findall(r"(?m)^\| (`.*?) \|", tables))
    assert set(re.findall(r"`(\w+)`", first_cells)) == set(Settings.model_fields)


def test_the_reference_lists_every_command():
    assert set(COMMANDS) - set(re.findall(r"`bwhy (\w+)", prose(DOCS / "reference.md"))) == set()


def test_every_cause_is_explained():
    first_cells = " ".join(re.findall(r"(?m)^\| (`.*?) \|", "\n".join(map(prose, PAGES))))
    assert [cause for cause in Cause if f"`{cause}`" not in first_cells] == []

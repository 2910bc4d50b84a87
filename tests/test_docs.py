"""Every link in the manual leads somewhere, and every page can be found."""

import re

from e2e.program import ROOT

MANUAL = sorted(ROOT.glob("docs/*.md"))
PAGES = [ROOT / "README.md", ROOT / "tests/README.md", *MANUAL, *sorted(ROOT.glob("results/*.md"))]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"(?m)^#+ (.*)$", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link within the project."""
    for target in re.findall(r"\]\(([^):\s]+)\)", prose(page)):
        name, _, anchor = target.partition("#")
        yield (page.parent / name).resolve() if name else page, anchor


def broken_links(page):
    return [
        (path.name, anchor)
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]


def test_a_missing_page_or_heading_is_found(tmp_path):
    page = tmp_path / "a.md"
    page.write_text("# 1. `A` b\n```\n# c\n```\n[x](#1-a-b) [x](a.md#c) [x](b.md) [x](https://example.org)\n")
    assert broken_links(page) == [("a.md", "c"), ("b.md", "")]


def test_every_link_leads_to_a_file_and_a_heading():
    assert [(str(page), link) for page in PAGES for link in broken_links(page)] == []


def test_the_readme_leads_to_every_page():
    assert MANUAL and set(MANUAL) <= {path for path, _ in links(ROOT / "README.md")}


def test_pages_that_the_code_names_exist():
    folders = ("src", "mpi", "scripts", "slurm", "config")
    files = [path for folder in folders for path in (ROOT / folder).rglob("*") if path.is_file()]
    named = {name.decode() for path in files for name in re.findall(rb"docs/[\w-]+\.md", path.read_bytes())}
    assert named and {name for name in named if not (ROOT / name).exists()} == set()

"""Measuring again changes one CPU's column, or one section, of results/, and nothing else."""

import re
from pathlib import Path

import pytest
from e2e.program import ROOT

from results.__main__ import OTHER_BUILDS, SECTIONS, chosen_sections
from results.pages import Column, Table, sections_by_page, update

PAGE = """# Title

Prose.

<!-- speed: rates -->

| Method | Zen 3 | Zen 4 |
| --- | --- | --- |
| base | 1 | 2 |
| ifma | not measured | 3 |
| old | 4 | not measured |

From `make results PAGES=speed`, on Zen 3 at commit aaa; on Zen 4 at commit bbb.
<!-- end -->

<!-- other: rates -->
kept
<!-- end -->
"""


def updated(table, cpu, page=PAGE):
    Path("page.md").write_text(page)
    update(Path(), "speed", {"rates": table}, cpu, "ccc-dirty")
    return Path("page.md").read_text()


def with_table(*lines):
    return PAGE[: PAGE.index("| Method")] + "\n".join(lines) + PAGE[PAGE.index("\n<!-- end") :]


def test_a_cpu_replaces_only_its_column():
    assert updated(Column(["Method"], [["base", 5], ["new", 6]]), "Zen 3") == with_table(
        "| Method | Zen 3 | Zen 4 |",
        "| --- | --- | --- |",
        "| base | 5 | 2 |",
        "| new | 6 | not measured |",
        "| ifma | not measured | 3 |",
        "",
        "From `make results PAGES=speed`, on Zen 3 at commit ccc-dirty; on Zen 4 at commit bbb.",
    )


def test_a_new_cpu_adds_a_column_that_later_runs_keep():
    cpu = "Xeon(R) 6, a virtual machine"
    page = updated(Column(["Method"], [["base", "a|b"]]), cpu)
    page = updated(Column(["Method"], [["base", 7]]), "Zen 4", page)
    assert f"| Method | {cpu} | Zen 3 | Zen 4 |" in page and "| base | a&#124;b | 1 | 7 |" in page
    assert f"on {cpu} at commit ccc-dirty; on Zen 3 at commit aaa; on Zen 4 at commit ccc-dirty." in page


def test_a_plain_table_is_replaced_whole():
    assert updated(Table(["A", "B"], [[1, 2]]), "Zen 5") == with_table(
        "| A | B |",
        "| --- | --- |",
        "| 1 | 2 |",
        "",
        "From `make results PAGES=speed`, on Zen 5 at commit ccc-dirty.",
    )


def test_a_missing_peer_leaves_its_figures():
    assert updated(Column(["Method"], []), "Zen 3") == PAGE


def test_figures_that_have_no_place_are_refused():
    with pytest.raises(ValueError, match="does not begin with"):
        updated(Column(["Method", "Bits"], [["base", 1, 2]]), "Zen 3")
    assert Path("page.md").read_text() == PAGE
    with pytest.raises(ValueError, match="no page has a place"):
        update(Path(), "speed", {"misspelt": Table(["A"], [[1]])}, "Zen 3", "ccc")


def test_the_pages_their_index_and_the_programs_name_the_same_sections():
    pages = sections_by_page(ROOT / "results")
    assert {section for own in pages.values() for section in own} == set(SECTIONS)
    index = re.findall(r"(?m)^\| \[([\w-]+)\.md\].*\|(.*)\|$", (ROOT / "results/README.md").read_text())
    assert {page: re.findall("`(.*?)`", names) for page, names in index} == pages


def test_pages_and_sections_can_be_named():
    assert chosen_sections(["attacks", "arm", "audit"]) == ["arm", "attack-costs", "geecm", "audit"]
    assert set(SECTIONS) - set(chosen_sections([])) == OTHER_BUILDS > {"arm"}
    with pytest.raises(SystemExit, match="key-use: key-speed"):
        chosen_sections(["misspelt"])

"""Puts new figures into the pages of results/, which are their only store.

A page's prose is written by hand. Each table lies between `<!-- SECTION: TABLE -->` and `<!-- end -->`.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

BLOCK = re.compile(r"^<!-- ([\w-]+): ([\w-]+) -->\n(.*?)^<!-- end -->$", re.MULTILINE | re.DOTALL)
ABSENT = "not measured"


@dataclass
class Table:
    """Replaces the whole table."""

    headings: Sequence[str]
    rows: Sequence[Sequence[object]]


class Column(Table):
    """Replaces one CPU's column. A row is its labels, which the headings name, and then that CPU's cell."""


Tables = Mapping[str, Table]


def figures(cells: Mapping[str, object]) -> Column:
    return Column(["Figure"], list(cells.items()))


def markdown(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(
        "| " + " | ".join(str(cell).replace("|", "&#124;") for cell in line) + " |\n" for line in lines
    )


def with_column(block: str, column: Column, cpu: str) -> str:
    """A new row follows the one that it follows in `column`. A row goes once no CPU has a figure in it."""
    width = len(column.headings)
    lines = [[cell.strip() for cell in line.split("|")[1:-1]] for line in re.findall(r"(?m)^\|.*", block)]
    headings = lines[0] if lines else list(column.headings)
    if headings[:width] != list(column.headings):
        raise ValueError(f"the page's table does not begin with {column.headings}: rename or empty it")
    cells = {
        tuple(line[:width]): dict(zip(headings[width:], line[width:], strict=True)) | {cpu: ABSENT}
        for line in lines[2:]
    }
    order, at = list(cells), 0
    for row in column.rows:
        labels = tuple(map(str, row[:width]))
        if labels not in cells:
            order.insert(at, labels)
        at = order.index(labels) + 1
        cells.setdefault(labels, {})[cpu] = str(row[width])
    cpus = sorted({*headings[width:], cpu})
    kept = [labels for labels in order if set(cells[labels].values()) != {ABSENT}]
    rows = [[*labels, *(cells[labels].get(each, ABSENT) for each in cpus)] for labels in kept]
    return markdown([*column.headings, *cpus], rows)


def merged(block: str, section: str, table: Table, cpu: str, commit: str) -> str:
    if isinstance(table, Column):
        text = with_column(block, table, cpu)
        commits = dict(re.findall(r"(?:`,|;) on (.+?) at commit ([\w-]+)", block)) | {cpu: commit}
    else:
        text, commits = markdown(table.headings, table.rows), {cpu: commit}
    sources = "; ".join(f"on {each} at commit {commits[each]}" for each in sorted(commits))
    return f"\n{text}\nFrom `make results PAGES={section}`, {sources}.\n"


def sections_by_page(folder: Path) -> dict[str, list[str]]:
    blocks = {page.stem: BLOCK.findall(page.read_text("utf-8")) for page in sorted(folder.glob("*.md"))}
    return {page: list(dict.fromkeys(block[0] for block in own)) for page, own in blocks.items() if own}


def update(folder: Path, section: str, tables: Tables, cpu: str, commit: str) -> list[str]:
    """Returns the pages that it wrote. A table with no rows, as for a missing peer, changes nothing."""
    pending = {name: table for name, table in tables.items() if table.rows}

    def replace(block: re.Match[str]) -> str:
        if block[1] != section or block[2] not in pending:
            return block[0]
        text = merged(block[3], section, pending.pop(block[2]), cpu, commit)
        return f"<!-- {section}: {block[2]} -->\n{text}<!-- end -->"

    written = []
    for page in sorted(folder.glob("*.md")):
        before = page.read_text("utf-8")
        if (after := BLOCK.sub(replace, before)) != before:
            page.write_text(after, "utf-8")
            written.append(page.name)
    if pending:
        raise ValueError(f"no page has a place for these tables of {section}: {pending}")
    return written

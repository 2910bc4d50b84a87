"""A folder includes only from those above it in the table of docs/design.md."""

import re

from e2e.program import ROOT


def test_folders_depend_one_way():
    order = re.findall(r"^\| `(?:src/)?(\w+)` \|", (ROOT / "docs/design.md").read_text(), re.MULTILINE)
    assert sorted(order) == sorted([path.name for path in (ROOT / "src").iterdir()] + ["mpi"])
    for place, folder in enumerate(order):
        for path in (ROOT / ("mpi" if folder == "mpi" else f"src/{folder}")).rglob("*.[ch]*"):
            included = set(re.findall(r'#include "(\w+)/', path.read_text()))
            assert included <= set(order[: place + 1]), path

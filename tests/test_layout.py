"""A folder includes only from those above it in the table of docs/design.md."""

import re

from e2e.program import ROOT


def test_folders_depend_one_way():
    order = re.findall(r"^\| `((?:src|mpi)[\w/]*)` \|", (ROOT / "docs/design.md").read_text(), re.MULTILINE)

    def place(path):
        (found,) = [i for i, folder in enumerate(order) if path.is_relative_to(ROOT / folder)]
        return found

    for path in [*(ROOT / "src").rglob("*.[ch]*"), *(ROOT / "mpi").glob("*.[ch]*")]:
        for name in re.findall(r'#include "(\w+/.*)"', path.read_text()):
            assert place(ROOT / (name if name.startswith("mpi/") else f"src/{name}")) <= place(path), path

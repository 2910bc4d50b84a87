"""How figures are written, and the tables that come from races and from a run's report."""

from collections.abc import Sequence
from typing import Any

from .pages import Column, Table


def size(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB", "TiB", "PiB"):
        if count < 1024 or unit == "PiB":
            break
        count /= 1024
    return f"{count:.{0 if count >= 100 or count % 1 == 0 else 1 if count >= 10 else 2}f} {unit}"


def duration(seconds: float) -> str:
    whole = round(seconds)
    if whole >= 86400:
        return f"{whole // 86400}d{whole // 3600 % 24:02}h"
    return f"{whole // 3600}h{whole // 60 % 60:02}m" if whole >= 3600 else f"{whole // 60}m{whole % 60:02}s"


def extent(values: Sequence[float], digits: int) -> str:
    return f"{min(values):.{digits}f} to {max(values):.{digits}f}"


def spread(samples: Any) -> str:
    return f"spread {(max(samples['samples']) - min(samples['samples'])) / samples['median']:.0%}"


def powers_of_two(logs: Sequence[int]) -> str:
    return " ".join(f"2^{log}" for log in logs)


def races(found: Any, *peers: str) -> Column:
    rows = []
    for row in found:
        cell = f"{row['speed_up']['median']:.2f}×, {1000 * row['seconds']['median']:.3f} ms"
        cell += f", {spread(row['speed_up'])}" if len(row["speed_up"]["samples"]) > 1 else ""
        if row["peer"] in peers:
            rows.append([row["work"], row["peer"], cell])
    return Column(["Work", "Peer"], rows)


def times(row: Any, *kinds: str) -> list[str]:
    return [f"{row[f'{kind}_seconds']:.3f}" for kind in kinds]


def levels(report: Any) -> Table:
    """It names the stages or the hosts only where there are several."""
    columns: dict[str, list[object]] = {}
    for row in report["levels"]:
        cells = {
            "Stage": row["stage"],
            "Level": row["level"],
            "Products": f"{row['products']:,}",
            **dict(zip(("Wall (s)", "CPU (s)", "I/O (s)"), times(row, "wall", "cpu", "io"), strict=True)),
            "Peak memory": size(row["peak_bytes"]),
            "Way": "fused" if row["fused"] else f"{n} tile tasks" if (n := row["tile_tasks"]) else "whole",
            "Hosts": " ".join(row["hosts"]),
        }
        for heading, cell in cells.items():
            columns.setdefault(heading, []).append(cell)
    kept = {name: own for name, own in columns.items() if name not in ("Stage", "Hosts") or len(set(own)) > 1}
    return Table(list(kept), list(zip(*kept.values(), strict=True)))


def stages(report: Any) -> Table:
    sizes = ("read_bytes", "written_bytes", "peak_bytes")
    return Table(
        ["Stage", "Wall (s)", "Core-seconds", "CPU (s)", "I/O (s)", "Read", "Written", "Peak memory"],
        [
            [row["stage"], *times(row, "wall", "core", "cpu", "io"), *(size(row[each]) for each in sizes)]
            for row in report["stages"]
        ],
    )


def core_seconds(report: Any) -> dict[str, object]:
    kinds = ("useful", "lost", "idle", "total")
    return {f"{kind.title()} core-seconds": times(report["time"], f"{kind}_core")[0] for kind in kinds}


def jobs(report: Any) -> dict[str, object]:
    return {"Each job": ", ".join(f"{job['seconds']:.3f} s ({job['ending']})" for job in report["jobs"])}

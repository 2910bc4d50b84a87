#!/usr/bin/env python3
"""Draws a run's timings: a PDF for each figure, and report.html, which holds them all and needs no other file."""

import argparse
import base64
import html
import io
import json
import math
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import matplotlib  # type: ignore
from matplotlib import dates, figure, ticker

Report = dict[str, Any]

# Bernstein, Heninger, Lou and Valenta, Table A.1: seconds for each level of a 1 TB tree, on 24 cores.
PAPER_BYTES, PAPER_CORES = 10**12, 24
PAPER_SECONDS = """4417.1 4039.3 312.9 2709.8 446.5 1003.4 647.7 998.7 750.3 1035.7 918.1 1078.5 1180.3 1291.4 1402.2
1503.6 2121.7 2188.4 2392.1 2463.8 2485.0 2533.5 2632.7 3078.2 4482.4 5548.5 9019.0 16453.6 32835.6 69089.7 123100.4"""
PAPER_PRIMES_PER_CORE_HOUR = 2**31 / 1_975_000
OURS, THEIRS = "#1565c0", "#757575"
STYLE = """body { font: 16px/1.5 system-ui, sans-serif; max-width: 56em; margin: 2em auto; padding: 0 1em; color: #222 }
img { width: 100% } table { border-collapse: collapse } td, th { padding: .2em .8em; text-align: right }
td:first-child, th:first-child { text-align: left } th { border-bottom: 1px solid #888 }"""


def plain(text: str) -> str:
    """matplotlib would read what lies between dollars as mathematics."""
    return text.replace("$", r"\$")


def draw_levels(axes: Any, report: Report) -> str | None:
    levels = [level for level in report["levels"] if level["stage"] == "tree" and level["cpu_seconds"] > 0]
    if report["job"] != "keygen" or not levels:
        return None
    bits = report["params"]["prime_bits"]
    gib = report["params"]["primes"] * bits / 8 / 2**30
    paper = [float(seconds) * PAPER_CORES * 2**30 / PAPER_BYTES for seconds in PAPER_SECONDS.split()]
    axes.plot(
        range(13, 13 + len(paper)),
        paper,
        "s--",
        color=THEIRS,
        markersize=3,
        label="The paper's Table A.1, times its 24 cores",
    )
    sizes = [level["level"] + math.log2(bits) for level in levels]
    seconds = [level["cpu_seconds"] / gib for level in levels]
    axes.plot(sizes, seconds, "o-", color=OURS, markersize=4, label="This run, CPU time")
    tiled = [(x, y) for x, y, level in zip(sizes, seconds, levels, strict=True) if level["tile_tasks"]]
    if tiled:
        axes.plot(*zip(*tiled, strict=True), "D", color="#e65100", markersize=5, label="Levels done as tiles")
    axes.set(yscale="log", xlabel="Bits in each product", ylabel="Core-seconds for each GiB of key")
    axes.xaxis.set_major_formatter(ticker.FuncFormatter(lambda x, _: f"$2^{{{x:g}}}$"))
    offset = math.log2(bits)
    top = axes.secondary_xaxis("top", functions=(lambda x: x - offset, lambda x: x + offset))
    top.set_xlabel("Level in this run")
    top.set_xticks(range(1, levels[-1]["level"] + 1, 1 + levels[-1]["level"] // 8))
    axes.legend(frameon=False)
    return "Each level is placed by the size of its products, and scaled to 1 GiB of key. The paper's top levels left most of its cores idle."


def by_class(report: Report) -> dict[str, tuple[int, float]]:
    """The primes and the core-hours of each class of nodes, or of each CPU where jobs named no class."""
    sums: dict[str, tuple[int, float]] = defaultdict(lambda: (0, 0.0))
    for host in report["hosts"]:
        if host["primes"]:
            name = f"{host['node_class'] or host['cpu']}, {host['kernel']}"
            sums[name] = sums[name][0] + host["primes"], sums[name][1] + host["search_core_seconds"] / 3600
    return sums


def draw_primes(axes: Any, report: Report) -> str | None:
    rates = {plain(name): primes / hours for name, (primes, hours) in by_class(report).items()}
    if not rates:
        return None
    colours = [OURS] * len(rates)
    if report["params"]["prime_bits"] == 4096:
        rates["The paper's cluster, 2016"] = PAPER_PRIMES_PER_CORE_HOUR
        colours.append(THEIRS)
    bars = axes.barh(list(rates), list(rates.values()), color=colours, height=0.6)
    axes.bar_label(bars, [f"{rate:,.0f}" for rate in rates.values()], padding=4)
    axes.invert_yaxis()
    axes.margins(x=0.15)
    axes.xaxis.set_major_formatter(ticker.EngFormatter())
    axes.set_xlabel(f"{report['params']['prime_bits']}-bit primes per core-hour")
    axes.figure.set_figheight(1.2 + 0.45 * len(rates))
    return "The search alone, without its confirmation."


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, timezone.utc)


def draw_progress(axes: Any, report: Report) -> str | None:
    if not report["timeline"]:
        return None
    for stage in (row["stage"] for row in report["stages"]):
        points = report["timeline"][stage]
        counted = stage in ("primes", "confirm")
        field, whole = (
            ("work", report["params"]["primes"]) if counted else ("core_seconds", points[-1]["core_seconds"])
        )
        shares = [0, *(100 * point[field] / (whole or 1) for point in points)]
        axes.step(
            [moment(point["time"]) for point in [points[0], *points]], shares, where="post", label=stage
        )
    jobs = [job for job in report["jobs"] if job["started"]]
    starts = [moment(job["started"]) for job in jobs]
    axes.vlines(
        starts,
        0,
        100,
        color=THEIRS,
        linewidth=0.6,
        linestyle=":",
        alpha=min(1, 30 / len(starts)),
        label="A job starts",
    )
    ends = [moment(job["started"] + job["seconds"]) for job in jobs if job["ending"] in ("killed", "failed")]
    if ends:
        axes.plot(ends, [103] * len(ends), "x", color="#c62828", label="One is killed, or fails")
    formats = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"]
    axes.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=7))
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, formats=formats, zero_formats=formats))
    axes.set(xlabel="Time (UTC)", ylabel="Done (%)")
    axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return "Primes are a share of the key's, and other stages a share of their time so far. Work that was lost counts when it was done again."


FIGURES: dict[str, tuple[str, Callable[[Any, Report], str | None]]] = {
    "levels": ("Time per level of the product tree", draw_levels),
    "primes": ("Prime search by class of nodes", draw_primes),
    "progress": ("Progress", draw_progress),
}


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    def line(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    return (
        "<table>" + line(headings, "th") + "".join(line(row, "td") for row in rows) + "</table>"
        if rows
        else ""
    )


def summary(report: Report) -> str:
    time = report["time"]
    hours = ", ".join(
        f"{time[f'{kind}_core_seconds'] / 3600:,.3f} {kind}" for kind in ("useful", "lost", "idle")
    )
    stages = [
        [
            row["stage"],
            f"{row['core_seconds']:,.1f}",
            f"{(row['read_bytes'] + row['written_bytes']) / 2**20:,.1f}",
        ]
        for row in report["stages"]
    ]
    classes = [[name, f"{primes:,}", f"{spent:,.3f}"] for name, (primes, spent) in by_class(report).items()]
    return (
        f"<p>{len(report['jobs']):,} jobs. Core-hours: {hours}.</p>"
        + table(["Stage", "Core-seconds", "MiB moved"], stages)
        + "<br>"
        + table(["Nodes", "Primes", "Core-hours"], classes)
    )


def write_figures(report: Report, out: Path) -> None:
    matplotlib.rcParams.update({"axes.spines.right": False, "axes.spines.top": False, "pdf.fonttype": 42})
    title = html.escape(report["description"])
    page = f'<!DOCTYPE html>\n<html lang="en"><meta charset="utf-8"><title>{title}</title><style>{STYLE}</style>\n<h1>{title}</h1>\n{summary(report)}\n'
    out.mkdir(parents=True, exist_ok=True)
    for name, (heading, draw) in FIGURES.items():
        picture = figure.Figure(figsize=(8, 4), layout="constrained")
        if (caption := draw(picture.subplots(), report)) is None:
            continue
        picture.savefig(out / f"{name}.pdf")
        picture.savefig(svg := io.BytesIO(), format="svg")
        source = "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
        page += f'<h2>{heading}</h2>\n<img alt="{heading}" src="{source}">\n<p>{html.escape(caption)}</p>\n'
    (out / "report.html").write_text(page + "</html>\n", encoding="utf-8")
    print(out / "report.html")


def main() -> None:
    beside = Path(__file__).resolve().with_name("pqrsa")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="the run directory")
    parser.add_argument("out", type=Path, help="the directory for the figures")
    parser.add_argument("--force", action="store_true", help="replace figures that are there")
    parser.add_argument("--pqrsa", default=beside if beside.exists() else "pqrsa", help="the program")
    arguments = parser.parse_args()
    names = ["report.html", *(f"{name}.pdf" for name in FIGURES)]
    if not arguments.force and any((arguments.out / name).exists() for name in names):
        parser.error(f"{arguments.out} already holds figures; add --force to replace them")
    try:
        text = subprocess.check_output([arguments.pqrsa, "report", "--format", "json", "--", arguments.run])
        write_figures(json.loads(text), arguments.out)
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)
    except OSError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()

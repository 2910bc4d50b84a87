#!/usr/bin/env python3
"""Draws the timings of one run or several: a PDF for each figure, and report.html, which needs no other file."""

import argparse
import base64
import copy
import html
import io
import itertools
import json
import math
import subprocess
import sys
import textwrap
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import matplotlib  # type: ignore
from matplotlib import figure, ticker

Report = dict[str, Any]

# Bernstein, Heninger, Lou and Valenta, Table A.1: elapsed seconds for each level of a 1 TB tree.
PAPER_BYTES, PAPER_CORES = 10**12, 24
PAPER_SECONDS = """4417.1 4039.3 312.9 2709.8 446.5 1003.4 647.7 998.7 750.3 1035.7 918.1 1078.5 1180.3 1291.4 1402.2
1503.6 2121.7 2188.4 2392.1 2463.8 2485.0 2533.5 2632.7 3078.2 4482.4 5548.5 9019.0 16453.6 32835.6 69089.7 123100.4"""
PAPER_PRIMES_PER_CORE_HOUR = 2**31 / 1_975_000
# Its Table 4.1: a key's bytes as a power of two, and elapsed seconds. Decrypting is the sum of three stages.
PAPER_SIZES = [20, 23.3, 26.6, 30, 32, 33, 34, 35, 37, 38]
PAPER_USES: dict[str, list[float]] = {
    "encrypt": [0.3, 5, 77, 654, 3123, 6689, 18183, 29464, 150975, 362015],
    "decrypt": [30, 286, 3289, 36163, 112558, 236695, 531594],
}
COLOURS = ["#1565c0", "#e65100", "#2e7d32", "#8e24aa", "#00acc1", "#d81b60", "#c0a000", "#5d4037"]
THEIRS = "#757575"
TILED = "Done as tiles"
STYLE = """body { font: 16px/1.5 system-ui, sans-serif; max-width: 56em; margin: 2em auto; padding: 0 1em; color: #222 }
img { width: 100% } table { border-collapse: collapse } td, th { padding: .2em .8em; text-align: right }
td:first-child, th:first-child { text-align: left } th { border-bottom: 1px solid #888 }"""


def plain(text: str) -> str:
    """matplotlib would read what lies between dollars as mathematics."""
    return text.replace("$", r"\$")


def colours(count: int) -> list[Any]:
    """No two are the same, and none is the paper's grey."""
    if count <= len(COLOURS):
        return COLOURS[:count]
    return [matplotlib.colormaps["turbo"](0.04 + 0.92 * index / (count - 1)) for index in range(count)]


def merge_repeats(reports: Sequence[Report]) -> list[Report]:
    """One report for each set of repeats, with their median times, and the runs themselves as `repeats`."""
    groups = defaultdict(list)
    for report in reports:
        groups[report["time"].get("group")].append(report)
    merged = [copy.deepcopy(runs[0]) | {"repeats": runs} for runs in groups.values()]
    for report in merged:
        for row in [report["time"], *report["stages"], *report["levels"]]:
            seconds = row.get("median_elapsed_seconds", row["elapsed_seconds"])
            if row["elapsed_seconds"] and "held_core_seconds" in row:
                row["held_core_seconds"] *= seconds / row["elapsed_seconds"]
            row["elapsed_seconds"] = seconds
    return merged


def of_largest_key(reports: Sequence[Report]) -> Sequence[Report]:
    """Many runs of many sizes would make a figure of details unreadable."""
    largest = max(report["key_bytes"] or 0 for report in reports)
    return reports if len(reports) <= 4 else [each for each in reports if (each["key_bytes"] or 0) == largest]


def extremes(report: Report, stage: str = "total") -> tuple[float, float]:
    """The least and the most elapsed seconds of the repeats."""
    seconds = [
        row["elapsed_seconds"]
        for run in report["repeats"]
        for row in [*run["stages"], run["time"] | {"stage": "total"}]
        if row["stage"] == stage
    ]
    return min(seconds), max(seconds)


def about_repeats(reports: Sequence[Report]) -> str:
    repeated = any(len(report["repeats"]) > 1 for report in reports)
    return " Repeated runs show as their median, and a whisker as their range." * repeated


def label_of(report: Report, reports: Sequence[Report]) -> str:
    """Runs are told apart by the shortest ends of their paths that differ."""
    cores = f"{report['time']['mean_cores']:,.1f}".removesuffix(".0")
    paths = {Path(each["run"]).parts for each in reports}
    keep = next(count for count in range(1, 4096) if len({path[-count:] for path in paths}) == len(paths))
    name = str(Path(*Path(report["run"]).parts[-keep:])) if len(reports) > 1 else "This run"
    name = name if len(name) <= 32 else f"…{name[-31:]}"
    times = f" ({len(report['repeats'])} runs)" * (len(report["repeats"]) > 1)
    return plain(f"{name}{times}, on {cores} core{'s' * (cores != '1')}")


def size_text(size: float) -> str:
    unit = min(4, int(math.log2(max(1, size))) // 10)
    return f"{size / 1024**unit:.4g} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[unit]}"


def draw_sizes(picture: Any, reports: Sequence[Report]) -> str | None:
    series = defaultdict(list)
    for report in (report for report in reports if report["finished"] and report["key_bytes"]):
        key = report["key"]
        series[report["job"], key["prime_bits"], key.get("dummy", False)].append(report)
    if not any(len({run["key_bytes"] for run in runs}) > 1 for runs in series.values()):
        return None
    elapsed, held = picture.subplots(1, 2)
    for ((job, bits, dummy), runs), shade in zip(series.items(), colours(len(series)), strict=True):
        runs.sort(key=lambda run: (run["key_bytes"], run["time"]["mean_cores"]))
        sizes = [run["key_bytes"] for run in runs]
        cores = sorted({round(run["time"]["mean_cores"]) for run in runs})
        on = f"{cores[0]:,}" + f" to {cores[-1]:,}" * (len(cores) > 1) + " core" + "s" * (cores != [1])
        name = f"{job}, {bits}-bit {'dummy' if dummy else 'primes'}, on {on}"
        for axes in (elapsed, held):
            weights = [run["time"]["mean_cores"] if axes is held else 1 for run in runs]
            points = [
                [weight * seconds for seconds in (run["time"]["elapsed_seconds"], *extremes(run))]
                for run, weight in zip(runs, weights, strict=True)
            ]
            middle, least, most = zip(*points, strict=True)
            axes.plot(sizes, middle, "o-", color=shade, markersize=4, label=name)
            axes.vlines(sizes, least, most, color=shade, lw=1)
    jobs = {job.replace("encap", "encrypt").replace("decap", "decrypt") for job, _, _ in series}
    for job, style in (("encrypt", "s--"), ("decrypt", "^:")):
        if job in jobs:
            sizes = [2**size for size in PAPER_SIZES[: len(PAPER_USES[job])]]
            name = f"{job}, the paper's Table 4.1"
            elapsed.plot(sizes, PAPER_USES[job], style, color=THEIRS, markersize=3, label=name)
    for axes, title, unit in ((elapsed, "Elapsed time", "Seconds"), (held, "Cost", "Core-seconds held")):
        axes.set_xscale("log", base=2)
        axes.set(title=title, yscale="log", xlabel="Size of the key", ylabel=unit)
        axes.xaxis.set_major_locator(ticker.LogLocator(2, numticks=5))
        axes.xaxis.set_major_formatter(ticker.FuncFormatter(lambda size, _: size_text(size)))
        plain_log_ticks(axes)
    add_legend(picture)
    return (
        "Whole runs, without waits in the queue. The right panel counts idle cores too."
        + " The paper's keys had 4096-bit primes, and it encrypted on one thread and decrypted on 48, in 2016."
        * bool(jobs & set(PAPER_USES))
        + about_repeats(reports)
    )


def plain_log_ticks(axes: Any) -> None:
    low, high = axes.get_ylim()
    axes.yaxis.set_major_locator(
        ticker.LogLocator(subs=(1,) if high > 3000 * low else (1, 2, 5), numticks=12)
    )
    if high < 5 * low:
        axes.yaxis.set_major_locator(ticker.MaxNLocator(5))
    axes.yaxis.set_major_formatter("{x:,.10g}")
    axes.yaxis.set_minor_formatter(ticker.NullFormatter())


def draw_levels(picture: Any, reports: Sequence[Report]) -> str | None:
    lines = []
    for report in (report for report in reports if "key" in report):
        by_stage = defaultdict(list)
        for level in (level for level in report["levels"] if level["elapsed_seconds"] > 0):
            by_stage[level["stage"]].append(level)
        for stage, levels in by_stage.items():
            name = label_of(report, reports) + (f": {stage}" if len(by_stage) > 1 else "")
            lines.append((name, report, levels))
    if not lines:
        return None
    with_paper = any(report["job"] == "keygen" for report in reports)
    paper = [float(seconds) * 2**30 / PAPER_BYTES for seconds in PAPER_SECONDS.split()]
    panels = (
        ("elapsed_seconds", 1, "Elapsed time", "Seconds for each GiB of key"),
        ("held_core_seconds", PAPER_CORES, "Elapsed time × cores held", "Core-seconds for each GiB of key"),
    )
    for axes, (field, cores, title, unit) in zip(picture.subplots(1, 2), panels, strict=True):
        if with_paper:
            name = f"The paper's Table A.1, on {PAPER_CORES} cores"
            theirs = [cores * seconds for seconds in paper]
            axes.plot(range(13, 13 + len(paper)), theirs, "s--", color=THEIRS, markersize=3, label=name)
        for (name, report, levels), shade in zip(lines, colours(len(lines)), strict=True):
            sizes = [level["level"] + math.log2(report["key"]["prime_bits"]) for level in levels]
            seconds = [level[field] * 2**30 / report["key_bytes"] for level in levels]
            axes.plot(sizes, seconds, "o-", color=shade, markersize=3, label=name)
            tiled = [
                (x, y) for x, y, level in zip(sizes, seconds, levels, strict=True) if level["tile_tasks"]
            ]
            if tiled:
                axes.plot(*zip(*tiled, strict=True), "D", color="black", fillstyle="none", label=TILED)
        axes.set(title=title, yscale="log", xlabel="Bits in each node of the level", ylabel=unit)
        axes.xaxis.set_major_locator(ticker.MaxNLocator(7, integer=True))
        axes.xaxis.set_major_formatter(ticker.FuncFormatter(lambda x, _: f"$2^{{{x:g}}}$"))
        plain_log_ticks(axes)
    add_legend(picture)
    return "Time on the clock, without waits in the queue, divided by the key's size. " + (
        "Each panel takes one measure for both sides, and the right one counts idle cores for both. The paper made "
        "1 TB on a Xeon E7-8893 v2 machine that swapped at the top levels, so hardware and size differ too."
        if with_paper
        else "The right panel counts idle cores too. A stage's lowest level includes all that lies below it."
    )


def add_legend(picture: Any) -> None:
    """Above the panels, where it hides nothing."""
    handles, labels = picture.axes[0].get_legend_handles_labels()
    entries = dict(sorted(zip(labels, handles, strict=True), key=lambda entry: entry[0] == TILED))
    columns = max(1, min(3, len(entries), 120 // (8 + max(map(len, entries)))))
    picture.legend(entries.values(), entries, frameon=False, ncols=columns, loc="upper center", fontsize=9)
    inches = 0.1 + 0.19 * math.ceil(len(entries) / columns)
    picture.set_figheight(picture.get_figheight() + inches)
    picture.get_layout_engine().set(rect=(0, 0, 1, 1 - inches / picture.get_figheight()))


def by_class(report: Report) -> dict[str, tuple[int, float]]:
    """The primes and the core-hours of each class of nodes, or of each CPU where jobs named no class."""
    sums: dict[str, tuple[int, float]] = defaultdict(lambda: (0, 0.0))
    for host in (host for run in report.get("repeats", [report]) for host in run["hosts"]):
        if host["primes"]:
            name = f"{host['node_class'] or host['cpu']}, {host['kernel']}"
            sums[name] = sums[name][0] + host["primes"], sums[name][1] + host["search_core_seconds"] / 3600
    return sums


def draw_primes(picture: Any, reports: Sequence[Report]) -> str | None:
    bars = [
        (
            plain(textwrap.fill(name, 36)) + (f"\n{label_of(report, reports)}" if len(reports) > 1 else ""),
            primes / hours,
            COLOURS[0],
        )
        for report in reports
        for name, (primes, hours) in by_class(report).items()
    ]
    if not bars:
        return None
    sizes = sorted(
        {report.get("key", report["params"]).get("prime_bits", 0) for report in reports if by_class(report)}
    )
    if sizes == [4096]:
        bars.append(("The paper's cluster, 2016", PAPER_PRIMES_PER_CORE_HOUR, THEIRS))
    names, rates, shades = zip(*bars, strict=True)
    picture.set_figheight(1.0 + 0.6 * len(bars))
    axes = picture.subplots()
    drawn = axes.barh(range(len(bars)), rates, tick_label=names, color=shades, height=0.6)
    axes.bar_label(drawn, [f"{rate:,.0f}" for rate in rates], padding=4)
    axes.invert_yaxis()
    axes.margins(x=0.2)
    axes.xaxis.set_major_formatter(ticker.EngFormatter())
    axes.set_xlabel(f"Primes per core-hour, of {' or '.join(map(str, sizes))} bits")
    return "The search alone, without its confirmation, and without idle cores."


def time_unit(seconds: float) -> tuple[int, str]:
    units = ((86400, "Days"), (3600, "Hours"), (60, "Minutes"))
    return next((unit for unit in units if seconds >= 3 * unit[0]), (1, "Seconds"))


def draw_progress(picture: Any, reports: Sequence[Report]) -> str | None:
    report = reports[0]
    jobs = [job for job in report["jobs"] if job["started"]]
    if len(reports) > 1 or len(report["repeats"]) > 1 or not report["timeline"] or not jobs:
        return None
    if report["finished"]:  # Later jobs only made the key again.
        last = max(points[-1]["time"] for points in report["timeline"].values())
        jobs = [job for job in jobs if job["started"] <= last]
    start = min(job["started"] for job in jobs)
    end = max(job["started"] + job["seconds"] for job in jobs)
    scale, unit = time_unit(end - start)
    picture.set_figheight(2.2 + 0.55 * len(report["stages"]))
    held, *strips = picture.subplots(1 + len(report["stages"]), sharex=True)

    changes = sorted(
        (job["started"] + since, sign * job["cores"])
        for job in jobs
        for since, sign in ((0, 1), (job["seconds"], -1))
    )
    cores = list(itertools.accumulate(change for _, change in changes))
    held.fill_between(
        [(time - start) / scale for time, _ in changes], cores, step="post", color=THEIRS, alpha=0.5, lw=0
    )
    marked = ""
    for kinds, marker, meaning in (
        ({"killed", "failed"}, "x", " A cross is a job that was killed or failed."),
        ({"preemption"}, "v", " A triangle is a preemption."),
    ):
        ends = [job["started"] + job["seconds"] for job in jobs if kinds & {job["ending"], job["cause"]}]
        if ends:
            marks = [(time - start) / scale for time in ends]
            held.plot(marks, [0] * len(ends), marker, color="#c62828", clip_on=False, zorder=3)
            marked += meaning
    held.set(ylim=(0, 1.05 * max(1, *cores)), yticks=[0, max(cores)])
    held.set_ylabel("cores held", rotation=0, ha="right", va="center")

    for axes, row in zip(strips, report["stages"], strict=True):
        points = report["timeline"][row["stage"]]
        counted = row["stage"] in ("primes", "confirm") and "primes" in report["params"]
        field = "work" if counted else "core_seconds"
        whole = report["params"]["primes"] if counted else points[-1][field]
        times = [(point["time"] - start) / scale for point in points]
        shares = [100 * point[field] / (whole or 1) for point in points]
        axes.fill_between(times, shares, color=COLOURS[0], alpha=0.3, lw=0)
        axes.plot(times, shares, color=COLOURS[0])
        part = row["core_seconds"] / report["time"]["useful_core_seconds"]
        axes.set(ylim=(0, 108), yticks=[0, 100], yticklabels=["0", "100%"])
        axes.set_ylabel(f"{row['stage']}\n{part:.1%} of the work", rotation=0, ha="right", va="center")
    since = datetime.fromtimestamp(start, timezone.utc)
    strips[-1].set(xlabel=f"{unit} since {since:%Y-%m-%d %H:%M} UTC", xlim=(0, 1.01 * (end - start) / scale))
    return (
        "Each strip shows how much of one stage was done, from its first task to its last. Gaps in the cores held are "
        "waits in the queue. Lost work counts when it was done again." + marked
    )


def draw_stages(picture: Any, reports: Sequence[Report]) -> str | None:
    series: list[tuple[str, dict[str, float], dict[str, Any]]] = []
    whiskers = {}
    shades = iter(colours(sum(2 if report["forecast"] else 1 for report in reports)))
    for report in reports:
        name, style = label_of(report, reports), {"color": next(shades)}
        # Beside a forecast, the leaves' tasks count as it has them.
        rows = (len(report["repeats"]) == 1 and report["forecast"]) or report["stages"]
        measured = {row["stage"]: row["elapsed_seconds"] for row in rows}
        series.append((name, measured | {"total": report["time"]["elapsed_seconds"]}, style))
        if len(report["repeats"]) > 1:
            whiskers[name] = [extremes(report, stage) for stage in series[-1][1]]
        if report["forecast"]:
            forecast = {row["stage"]: row["forecast_seconds"] for row in report["forecast"]}
            hollow = {"edgecolor": next(shades), "fill": False, "hatch": "////"}
            series.append((f"Forecast: {name}" if len(reports) > 1 else "Its forecast", forecast, hollow))
    if len(series) < 2 and not whiskers:
        return None
    stages = [
        *dict.fromkeys(stage for _, values, _ in series for stage in values if stage != "total"),
        "total",
    ]
    scale, unit = time_unit(max(max(values.values()) for _, values, _ in series))
    places: dict[tuple[str, int], float] = {}
    ticks, end = [], 0.0
    for stage in stages:  # A stage has a bar only for each series that has it.
        having = [index for index, (_, values, _) in enumerate(series) if stage in values]
        places |= {(stage, index): end + offset for offset, index in enumerate(having)}
        ticks.append(end + (len(having) - 1) / 2)
        end += len(having) + 0.6
    picture.set_figheight(1.0 + 0.17 * end)
    axes = picture.subplots()
    for index, (name, values, style) in enumerate(series):
        lengths = [seconds / scale for seconds in values.values()]
        if name in whiskers:
            ends = zip(*whiskers[name], strict=True)
            errors = [
                [abs(x / scale - length) for x, length in zip(side, lengths, strict=True)] for side in ends
            ]
            style |= {"xerr": errors, "error_kw": {"lw": 0.8}}
        drawn = axes.barh([places[stage, index] for stage in values], lengths, 1, label=name, **style)
        axes.bar_label(
            drawn, [f"{length:.3g}" if length else "" for length in lengths], padding=3, fontsize=8
        )
    axes.set(yticks=ticks, yticklabels=stages, xlabel=f"{unit} elapsed")
    axes.invert_yaxis()
    axes.margins(x=0.08, y=0.02)
    add_legend(picture)
    unfinished = not all(report["finished"] for report in reports)
    return (
        "Time on the clock, without waits in the queue. The total also has the time in which jobs did no useful work."
        + " Hatched bars are forecasts, made at submission." * (len(series) > len(reports))
        + " Not all of the work is finished." * unfinished
        + about_repeats(reports)
    )


def draw_scaling(picture: Any, reports: Sequence[Report]) -> str | None:
    runs = sorted(
        (each for each in reports if "speed_up" in each["time"]), key=lambda each: each["time"]["mean_cores"]
    )
    if len(runs) < 2:
        return None
    base, cores = reports[0]["time"]["mean_cores"], [run["time"]["mean_cores"] for run in runs]
    rows = {"The whole run": [run["time"] for run in runs]}
    for stage in reports[0]["stages"]:
        if stage["elapsed_seconds"] >= 0.05 * reports[0]["time"]["elapsed_seconds"]:
            rows[stage["stage"]] = [
                next((row for row in run["stages"] if row["stage"] == stage["stage"]), {}) for run in runs
            ]
    speed, efficiency = picture.subplots(1, 2)
    for axes, field, ideal in (
        (speed, "speed_up", [each / base for each in cores]),
        (efficiency, "efficiency", [1.0] * len(runs)),
    ):
        axes.plot(cores, ideal, ":", color=THEIRS, label="Ideal")
        for (name, values), shade in zip(rows.items(), ["black", *colours(len(rows) - 1)], strict=True):
            style = {"zorder": 3} if shade == "black" else {"lw": 1, "ms": 3}
            points = [row.get(field, math.nan) for row in values]
            axes.plot(cores, points, "o-", color=shade, label=name, **style)
        for run, at in zip(runs, cores, strict=True):
            product = run["time"][field] * run["time"]["elapsed_seconds"]
            axes.vlines(at, *(product / seconds for seconds in extremes(run)), color="black", lw=1)
        axes.set_xscale("log", base=2)
        axes.set_xticks(cores, [f"{each:,.1f}".removesuffix(".0") for each in cores])
        axes.minorticks_off()
        axes.set(xlabel="Cores held, on average", ylim=(0, 1.05 * axes.get_ylim()[1]))
    speed.set_title("Speed-up")
    efficiency.set_title("Efficiency")
    efficiency.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    add_legend(picture)
    return (
        f"The baseline is the run {label_of(reports[0], reports)}. Speed-up is the ratio of elapsed times, and efficiency that of "
        "core-seconds held. Stages that took under 5% of that run are left out." + about_repeats(runs)
    )


FIGURES: dict[str, tuple[str, Callable[[Any, Sequence[Report]], str | None]]] = {
    "sizes": ("Cost by key size", draw_sizes),
    "scaling": ("Scaling", draw_scaling),
    "stages": ("Time by stage", draw_stages),
    "levels": ("Time per tree level", draw_levels),
    "primes": ("Prime search by class of nodes", draw_primes),
    "progress": ("Progress", draw_progress),
}


def add_words(picture: Any, title: str, caption: str) -> None:
    """A PDF travels alone, so it grows to hold its title and what it compares."""
    titles = [title] if len(title) <= 72 else textwrap.wrap(title, min(72, len(title) // 2 + 10))
    lines = textwrap.wrap(caption, 130)
    height, above, below = picture.get_figheight(), 0.16 + 0.19 * len(titles), 0.1 + 0.15 * len(lines)
    whole = height + above + below
    drawn = picture.get_layout_engine().get()["rect"][3]
    picture.set_figheight(whole)
    picture.get_layout_engine().set(rect=(0, below / whole, 1, drawn * height / whole))
    for legend in picture.legends:
        legend.set_bbox_to_anchor((0.5, 1 - above / whole))
    title = plain("\n".join(titles))
    picture.text(0.5, 1 - 0.08 / whole, title, ha="center", va="top", fontsize=11, fontweight="bold")
    picture.text(0.01, 0.05 / whole, "\n".join(lines), va="bottom", fontsize=8, color="#444")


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
            f"{row['elapsed_seconds']:,.2f}",
            f"{row['core_seconds']:,.1f}",
            f"{(row['read_bytes'] + row['written_bytes']) / 2**20:,.1f}",
            f"{row['network_bytes'] / 2**20:,.1f}",
        ]
        for row in report["stages"]
    ]
    classes = [[name, f"{primes:,}", f"{spent:,.3f}"] for name, (primes, spent) in by_class(report).items()]
    amounts = ("elapsed_seconds", "cpu_seconds", "io_seconds", "network_seconds")
    levels = [
        [row["stage"], str(row["level"]), *(f"{row[field]:,.3f}" for field in amounts)]
        + [f"{row[field] / 2**20:,.1f}" for field in ("network_bytes", "local_bytes")]
        for row in report["levels"]
    ]
    settings = [job["settings"] | {"filesystem": job["filesystem"]} for job in report["jobs"]]
    seconds = ["Elapsed (s)", "CPU (s)", "I/O (s)", "Network (s)"]
    return "<br>".join(
        [
            f"<h2>{html.escape(report['run'])}: {html.escape(report['description'])}</h2>"
            f"<p>Jobs: {len(report['jobs']):,}. Elapsed: {time['elapsed_seconds']:,.1f} s. Core-hours: {hours}.</p>"
            + "".join(f"<p><strong>Warning:</strong> {html.escape(line)}</p>" for line in report["warnings"])
            + table(
                ["Setting", "Value"], sorted({pair for job in settings for pair in job.items() if pair[1]})
            )
            + table(["Stage", "Elapsed (s)", "Core-seconds", "Files (MiB)", "Network (MiB)"], stages),
            table(["Nodes", "Primes", "Core-hours"], classes),
            table(["Stage", "Level", *seconds, "Network (MiB)", "Local disk (MiB)"], levels),
        ]
    )


def write_figures(reports: Sequence[Report], out: Path) -> None:
    matplotlib.rcParams.update({"axes.spines.right": False, "axes.spines.top": False, "pdf.fonttype": 42})
    subjects = {report["description"] for report in reports}
    subject = subjects.pop() if len(subjects) == 1 else f"{len(reports)} runs"
    title = html.escape(subject)
    page = f'<!DOCTYPE html>\n<html lang="en"><meta charset="utf-8"><title>{title}</title><style>{STYLE}</style>\n<h1>{title}</h1>\n'
    out.mkdir(parents=True, exist_ok=True)
    merged = merge_repeats(reports)
    for name, (heading, draw) in FIGURES.items():
        picture = figure.Figure(figsize=(8, 3.4), layout="constrained")
        shown = of_largest_key(merged) if draw in (draw_stages, draw_levels) else merged
        if (caption := draw(picture, shown)) is None:
            (out / f"{name}.pdf").unlink(missing_ok=True)  # It would be of another run.
            continue
        caption += " Only the runs with the largest key are shown." * (len(shown) < len(merged))
        add_words(picture, textwrap.shorten(f"{heading}: {subject}", 140), caption)
        picture.savefig(out / f"{name}.pdf")
        picture.savefig(svg := io.BytesIO(), format="svg")
        source = "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
        page += f'<p><img alt="{heading}" src="{source}"></p>\n'
    (out / "report.html").write_text(page + "\n".join(map(summary, reports)) + "</html>\n", encoding="utf-8")
    print(out / "report.html")


def main() -> None:
    beside = Path(__file__).resolve().with_name("pqrsa")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", nargs="+", help="the run directory; later ones are compared with the first")
    parser.add_argument("out", type=Path, help="the directory for the figures")
    parser.add_argument("--force", action="store_true", help="replace figures that are there")
    parser.add_argument("--pqrsa", default=beside if beside.exists() else "pqrsa", help="the program")
    arguments = parser.parse_args()
    names = ["report.html", *(f"{name}.pdf" for name in FIGURES)]
    if any((arguments.out / name).exists() for name in ("run.json", "manifest.json")):
        parser.error(f"{arguments.out} is a run; name a directory for the figures last")
    if not arguments.force and any((arguments.out / name).exists() for name in names):
        parser.error(f"{arguments.out} already holds figures; add --force to replace them")
    try:
        text = subprocess.check_output([arguments.pqrsa, "report", "--format", "json", "--", *arguments.run])
        found = json.loads(text)
        write_figures(found.get("runs", [found]), arguments.out)
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)
    except OSError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()

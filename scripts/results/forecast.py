"""For results/forecast.md: `pqrsa plan` beside measured runs, and its forecasts for 1 TiB."""

import json
import re
import shutil
from dataclasses import astuple, dataclass
from pathlib import Path
from statistics import median
from typing import Any

from .cells import duration, size
from .measuring import MIB, SCRIPTS, SEED, bench, json_output, measure, output, real_key, report
from .pages import Column, Table, Tables

PAPER_COSTS = {
    "keygen": "1,975,000 core-hours for the primes, in four months; then about four days for the tree",
    "encrypt": "3,584 core-hours, in 4 hours on 896 cores (the slides)",
    "decrypt": "not done beyond 16 GB, which took 132 hours",
}
COMMANDS = {
    "keygen": "keygen run {key} " + SEED,
    "encrypt": "encap --key big/key.pub --out out --secret other --run run --dummy",
    "decrypt": "decap --key key/key.sec --in kem --secret got --run run",
}


ROUNDS = 3


@dataclass
class Case:
    job: str
    key: str
    memory: str


@dataclass
class Trial:
    """Both have the fields of a plan's total."""

    forecast: dict[str, float]
    measured: dict[str, float]

    def against(self, field: str, unit: int = 1) -> str:
        forecast, measured = self.forecast[field], self.measured[field]
        error = f" ({forecast / measured - 1:+.0%})" if measured else ""
        return f"{forecast / unit:.1f} against {measured / unit:.1f}{error}"


def nodes(name: str, count: int, cores: int, memory: str, rest: str = "") -> str:
    shape = f'count = {count}\ncores = {cores}\nmemory = "{memory}"'
    return f'[nodes.{name}]\n{shape}\ntime_limit = "1d"\nbench = "rates.json"\n{rest}\n'


def trial(case: Case) -> Trial:
    """Calibrates, forecasts and then runs, in that order."""
    job, key, memory = astuple(case)
    if job == "encrypt":
        output(f"pqrsa keygen big {key} {SEED}")

    bits, flags = (
        key.partition("--prime-bits ")[2] or "4096",
        f"--threads 1 --memory {memory} --exchange files",
    )
    rates = output(f"pqrsa bench rates --prime-bits {bits} --threads 1 --json")
    Path("rates.json").write_text(rates)
    here = nodes("here", 1, 1, "16GB")
    Path("here.toml").write_text(f'visibility_delay = "0s"\n{here}')
    forecast = json_output(f"pqrsa plan --config here.toml --job {job} {key} {flags} --json")["total"]
    usage = measure(f"pqrsa {COMMANDS[job].format(key=key)} {flags}")
    stages = report("run")["stages"]
    shutil.rmtree("run")
    if job == "decrypt":
        output("cmp sent got")
    output("rm -rf big out other got")
    measured = {
        "seconds": usage.wall,
        "written_bytes": sum(row["written_bytes"] for row in stages),
        "moved_bytes": sum(row["read_bytes"] + row["written_bytes"] for row in stages),
        "scratch_bytes": usage.disk_bytes,
    }
    return Trial({field: forecast[field] for field in measured}, measured)


def medians(figures: list[dict[str, float]]) -> dict[str, float]:
    return {field: median(each[field] for each in figures) for field in figures[0]}


def median_trials(cases: list[Case]) -> list[Trial]:
    """The cases take turns, so that a slow spell of the machine does not fall on all runs of one."""
    rounds = [[trial(case) for case in cases] for _ in range(ROUNDS)]
    return [
        Trial(medians([run.forecast for run in runs]), medians([run.measured for run in runs]))
        for runs in zip(*rounds, strict=True)
    ]


def ciphertext(mib: int, bits: int) -> str:
    """Makes what `decap` needs, and returns the flags that describe its key."""
    real_key(mib, bits)
    output("pqrsa encap --key key/key.pub --out kem --secret sent")
    return f"--key-size {mib}MiB --prime-bits {bits}"


def check() -> Tables:
    small, rows = ciphertext(2, 256), []
    cases = {
        "keygen, in memory": Case("keygen", "--key-size 64MiB --dummy", "1GiB"),
        "keygen, with tiles": Case("keygen", "--key-size 32MiB --dummy", "72MiB"),
        "keygen, with a search": Case("keygen", "--primes 4096 --prime-bits 1024", "1GiB"),
        "encap, in memory": Case("encrypt", "--key-size 32MiB --dummy", "2GiB"),
        "encap, with tiles": Case("encrypt", "--key-size 8MiB --dummy", "16MiB"),
        "decap, in memory": Case("decrypt", small, "1GiB"),
        "decap, with tiles": Case("decrypt", small, "8MiB"),
    }
    for name, run in zip(cases, median_trials(list(cases.values())), strict=True):
        rows += [
            [name, "Seconds", run.against("seconds")],
            [name, "MiB written", run.against("written_bytes", MIB)],
            [name, "MiB moved", run.against("moved_bytes", MIB)],
            [name, "Peak disk (MiB)", run.against("scratch_bytes", MIB)],
        ]
    return {"errors": Column(["Job", "Figure"], rows)}


def plan_tables(name: str, plan: Any) -> Tables:
    stages = [
        [row["stage"], f"{row['core_hours']:,.0f}", duration(row["seconds"])]
        + [size(row[each]) if row[each] else "" for each in ("memory_bytes", "scratch_bytes", "moved_bytes")]
        + [f"{row['files']:,}"]
        for row in [*plan["stages"], plan["total"]]
    ]
    top = [
        [row["level"], row["products"], size(row["memory_bytes"])]
        + [duration(row[way]) if row[way] else "no room" for way in ("big_node_seconds", "tiles_seconds")]
        for row in plan["top_levels"]
    ]
    costs = ["Forecast core-hours", "Time", "Task memory", "Scratch", "Moved", "Files"]
    ways = ["Forecast on the large-memory node", "Forecast as tiles"]
    return {
        f"{name}-stages": Table(["Stage", *costs], stages),
        f"{name}-top": Table(["Level", "Products", "Memory for one", *ways], top),
    }


def by_ranks_per_node() -> Table:
    rows = []
    for ranks in (1, 2, 4, 8):
        described = re.sub(r"(?m)^ranks_per_node.*", "", Path("current.toml").read_text())
        Path("ranks.toml").write_text(f"{described}\nranks_per_node = {ranks}\n")
        plans = [json_output(f"pqrsa plan --config ranks.toml --job {job} --json") for job in PAPER_COSTS]
        rows.append([str(ranks), *(duration(plan["total"]["seconds"]) for plan in plans)])
    return Table(["Ranks on a node", *(f"Forecast: {job}" for job in PAPER_COSTS)], rows)


def describe_shipped(prime_bits: int = 4096) -> str:
    """Copies the shipped clusters, with this machine's rates. Returns the speed of the paper's cores."""
    rates = json_output(f"pqrsa bench rates --prime-bits {prime_bits} --seconds 20 --threads 1 --json")
    # This machine's disk says nothing of those clusters' disks and filesystems.
    rates["rates"] |= {"disk_per_byte": 1e-12, "local_per_byte": 0}
    Path("rates.json").write_text(json.dumps(rates))
    # The paper's cores found 1,087 primes an hour by its method, which sets their speed against this one.
    baseline = bench("primes", "--kernel portable --seconds 3")["baseline"]["primes_per_core_hour"]["median"]
    speed = f"speed = {2**31 / 1_975_000 / baseline:.2f}"
    for name, rest in (("paper", speed), ("current", ""), ("cluster", "")):
        shipped = (SCRIPTS.parent / f"config/{name}.toml").read_text()
        measured = re.sub(r"(?m)^\[nodes.*", f'\\g<0>\nbench = "rates.json"\n{rest}', shipped)
        Path(f"{name}.toml").write_text(measured)
    return speed


def terabyte() -> Tables:
    speed = describe_shipped()
    rows, plans = [], {}
    for job, theirs in PAPER_COSTS.items():
        plans[job] = [
            json_output(f"pqrsa plan --config {c}.toml --job {job} --json") for c in ("paper", "current")
        ]
        totals = [plan["total"] for plan in plans[job]]
        cells = [
            f"{row['core_hours']:,.0f} core-hours, {duration(row['seconds'])}, {size(row['scratch_bytes'])}"
            for row in totals
        ]
        rows.append([job, *cells, theirs])
    clusters = [f"Forecast: the paper's cluster, {speed}", "Forecast: 32 current nodes"]
    life = json_output("pqrsa plan --config current.toml --json")["life"]
    budgets = [
        [
            size(each["scratch"]) if each["scratch"] else "none",
            size(each["scratch_bytes"]),
            duration(each["seconds"]),
        ]
        for each in life[-1]["budgets"]
    ]
    return {
        "ranks": by_ranks_per_node(),
        "totals": Table(["Job", *clusters, "The paper"], rows),
        "budgets": Table(["Budget", "Forecast scratch", "Forecast time"], budgets),
        **plan_tables("keygen", plans["keygen"][0]),
        **plan_tables("decrypt", plans["decrypt"][1]),
    }

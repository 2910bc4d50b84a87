"""For results/forecast.md: `pqrsa plan --simulate` at full size, and beside real runs on four ranks."""

import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

from .cells import duration, size
from .forecast import ROUNDS, describe_shipped, nodes
from .measuring import json_output, output, real_key, report
from .pages import Column, Table, Tables

JOBS = ("keygen", "encrypt", "decrypt", "sign")
KEYS = {4096: {"1 TiB": "2^31", "2 TiB": "2^32"}, 1024: {"2^33 primes": "2^33"}}  # Their counts of primes.
CLUSTERS = ("current", "cluster", "paper")
ROOM = {
    ("current", "2 TiB"): " --scratch 10TiB --quota 20TiB",
    ("cluster", "2 TiB"): " --scratch 20TiB --quota 30TiB",
}
WAITS = ("arithmetic", "network", "local_disk", "filesystem", "idle")
COMMANDS = {
    "encrypt": "encap --key key/key.pub --out kem --secret sent --force",
    "decrypt": "decap --key key/key.sec --in kem --secret got --force",
}


def simulated(words: str) -> Any:
    """The reason, if `plan` refuses the run up front. A simulation that fails is an error."""
    command = f"pqrsa plan --simulate --json {words}"
    result = subprocess.run(command.split(), capture_output=True, text=True, check=False)
    if result.returncode == 2 and "in the simulation" not in result.stderr:
        return re.findall(r"(?m)^pqrsa: (?:the run cannot fit: )?(.*)", result.stderr)[-1]
    if result.returncode != 0:
        raise RuntimeError(f"{command}: {result.stderr}")
    return json.loads(result.stdout)


def all_simulated(cases: list[str]) -> list[Any]:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(simulated, cases))


def variant(name: str, **changes: object) -> str:
    """The flag for current.toml with other settings. One that is None is left out."""
    text = Path("current.toml").read_text()
    for key, value in changes.items():
        text = re.sub(rf"(?m)^{key} = .*", "" if value is None else f"{key} = {json.dumps(value)}", text)
    Path(f"{name}.toml").write_text(text)
    return f"--config {name}.toml"


def stages(run: Any) -> Table:
    rows = [
        [row["stage"], duration(row["seconds"]), *(duration(max(0, row["waits"][kind])) for kind in WAITS)]
        for row in [*run["stages"], run["total"]]
    ]
    return Table(["Stage", "Simulated time", *(kind.replace("_", " ").capitalize() for kind in WAITS)], rows)


def cell(run: Any) -> str:
    if isinstance(run, str):
        return f"refused: {run}"
    seconds, forecast = run["total"]["seconds"], run["forecast_seconds"]
    beside = f"forecast {duration(forecast)} ({forecast / seconds - 1:+.0%})"
    if run.get("preempt_seconds"):
        beside = f"{run['jobs']} jobs"
    return f"{duration(seconds)}; {beside}; {size(run['scratch_bytes'])}"


def targets() -> Tables:
    describe_shipped()
    usual, single = "--config current.toml", variant("single", ranks_per_node=1)
    cases = {
        "Encrypt": f"{usual} --job encrypt",
        "Decrypt": f"{usual} --job decrypt",
        "Decrypt on a filesystem of 5 GB/s": f"{variant('slow', bandwidth='5GB/s')} --job decrypt",
        "Decrypt, preempted every 30 minutes": f"{usual} --job decrypt --preempt-every 30m",
        "Decrypt on 4 nodes, with no budget": variant(
            "few", count=4, nodes_per_job=4, scratch=None, quota=None
        )
        + " --job decrypt",
        "Encrypt, one rank a node": f"{single} --job encrypt",
        "Decrypt, one rank a node": f"{single} --job decrypt",
    }
    runs = dict(zip(cases, all_simulated(list(cases.values())), strict=True))
    return {
        "totals": Column(["1 TiB, simulated"], [[name, cell(run)] for name, run in runs.items()]),
        "encrypt": stages(runs["Encrypt"]),
        "decrypt": stages(runs["Decrypt"]),
    }


def sizes_with(prime_bits: int) -> list[list[str]]:
    describe_shipped(prime_bits)
    for name in CLUSTERS:
        path = Path(f"{name}.toml")
        path.write_text(re.sub(r"(?m)^(key_size|primes) = .*", "", path.read_text()))
    keys = KEYS[prime_bits]
    rows = [(cluster, key) for cluster in CLUSTERS for key in keys]
    shapes = [f"--config {name}.toml --primes {keys[key]} --prime-bits {prime_bits}" for name, key in rows]
    shapes = [shape + ROOM.get(row, "") for shape, row in zip(shapes, rows, strict=True)]
    runs = iter(all_simulated([f"{shape} --job {job}" for shape in shapes for job in JOBS]))
    return [[*row, *(cell(next(runs)) for _ in JOBS)] for row in rows]


def sizes() -> Tables:
    return {"totals": Table(["Cluster", "Key", *JOBS], [row for bits in KEYS for row in sizes_with(bits)])}


def describe_this_host(ranks: int) -> None:
    """As that many nodes, which share its cores and its disk."""
    cpus = min(ranks, len(os.sched_getaffinity(0)))
    timing = f"mpirun -n {cpus} --bind-to none pqrsa bench rates --prime-bits 256 --threads 1 --local local"
    rates = json_output(f"{timing} --json")
    links = ("network_per_byte", "local_per_byte", "wire_cpu_per_byte", "wire_cpu_per_parcel")
    for name in ("disk_per_byte", "empty_shard", *links):
        rates["rates"][name] *= ranks / cpus
    Path("rates.json").write_text(json.dumps(rates))
    rest = f'nodes_per_job = {ranks}\nspeed = {cpus / ranks}\nlocal_size = "10GB"'
    Path("here.toml").write_text('visibility_delay = "0s"\n' + nodes("here", ranks, 1, "16GB", rest))


def compared(mib: int, memories: tuple[int, ...], rounds: int) -> list[list[str]]:
    ranks = 4
    real_key(mib, 256)
    os.mkdir("local")
    trials: dict[tuple[int, str], list[tuple[float, float]]] = {}
    for _ in range(rounds):
        describe_this_host(ranks)
        for memory in memories:
            flags = f"--threads 1 --memory {memory}MiB"
            for job, command in COMMANDS.items():
                run = simulated(
                    f"--config here.toml --job {job} --key-size {mib}MiB --prime-bits 256 {flags}"
                )
                output(f"mpirun -n {ranks} --bind-to none pqrsa {command} {flags} --run run --local local")
                elapsed = report("run")["time"]["elapsed_seconds"]
                output("rm -r run")
                trials.setdefault((memory, job), []).append((run["total"]["seconds"], elapsed))
            output("cmp sent got")
    output("rm -r key local")
    rows = []
    for (memory, job), pairs in trials.items():
        ours, real = map(median, zip(*pairs, strict=True))
        rows.append(
            [f"{mib} MiB", f"{memory} MiB", job, f"{ours:.1f} against {real:.1f} ({ours / real - 1:+.0%})"]
        )
    return rows


def check() -> Tables:
    rows = compared(32, (240, 128), ROUNDS) + compared(128, (960, 512), 1)
    return {"errors": Column(["Key", "A rank's memory", "Job"], rows)}

"""The page of results/ on `pqrsa plan`."""

import shutil
from pathlib import Path

from measuring import (
    MIB,
    SEED,
    json_output,
    measure,
    output,
    shown,
    table,
)
from pages_key_use import real_key

# The paper's Table A.2: each class's count, cores and memory. lattice0 is the large-memory node.
PAPER_NODES = {
    "raminator": (1, 48, "1TB"),
    "siv-1": (8, 24, "512GB"),
    "lattice": (6, 36, "256GB"),
    "siv-2-3": (16, 44, "512GB"),
    "utah": (4, 44, "512GB"),
}


def nodes(name: str, count: int, cores: int, memory: str, rest: str = "") -> str:
    return f'[nodes.{name}]\ncount = {count}\ncores = {cores}\nmemory = "{memory}"\ntime_limit = "1d"\nbench = "rates.json"\n{rest}\n'


def trial(key: str, flags: str, job: str, command: str, ranks: int = 1) -> list[object]:
    """Calibrates, forecasts and then runs, in that order."""
    bits = key.partition("--prime-bits ")[2] or "4096"
    threads = ranks * int(flags.split()[1])
    Path("rates.json").write_text(output(f"pqrsa bench rates --prime-bits {bits} --threads {threads} --json"))
    Path("here.toml").write_text(nodes("here", ranks, threads // ranks, "16GB"))
    forecast = json_output(f"pqrsa plan --config here.toml --job {job} {key} {flags} --json")["total"]
    launcher = f"mpirun -n {ranks} --bind-to none " if ranks > 1 else ""
    usage = measure(f"{launcher}pqrsa {command} {flags}")
    shutil.rmtree("run")
    shape = f"{job}, {ranks} rank{'s' * (ranks > 1)}: `{key} {flags}`"
    seconds = [
        f"{forecast['seconds']:.1f}",
        f"{usage.wall:.1f}",
        f"{100 * (forecast['seconds'] / usage.wall - 1):+.0f}%",
    ]
    return [shape, *seconds, f"{forecast['scratch_bytes'] / MIB:.0f}", f"{usage.disk_bytes / MIB:.0f}"]


def trials() -> list[list[object]]:
    shapes = [
        ("--primes 320 --prime-bits 4096", "--threads 1 --memory 1GiB", 1),
        ("--primes 16384 --prime-bits 1024", "--threads 1 --memory 1GiB", 2),
        ("--key-size 256MiB --dummy", "--threads 2 --memory 4GiB", 1),
        ("--key-size 256MiB --dummy", "--threads 1 --memory 128MiB", 2),
    ]
    rows = [trial(key, flags, "keygen", f"keygen run {key} {SEED}", ranks) for key, flags, ranks in shapes]
    real_key(4, 512)
    output("pqrsa encap --key key/key.pub --out kem --secret sent")
    decap = "decap --key key/key.sec --in kem --secret got --run run"
    return [*rows, trial("--key-size 4MiB --prime-bits 512", "--threads 1 --memory 1GiB", "decrypt", decap)]


def forecast() -> str:
    rows = trials()
    Path("rates.json").write_text(output("pqrsa bench rates --seconds 20 --threads 1 --json"))
    # The paper's cores found 1,087 primes an hour by its method, which sets their speed against this one.
    baseline = json_output("pqrsa bench primes --kernel portable --seconds 3 --json")["primes"]["baseline"]
    speed = 2**31 / 1_975_000 / baseline["primes_per_core_hour"]["median"]
    top = 'key_size = "1TiB"\nmax_jobs = 200\n'
    slower = f"speed = {speed:.2f}"
    Path("paper.toml").write_text(
        f'{top}bandwidth = "10GB/s"\nnode_bandwidth = "1GB/s"\n'
        + "".join(nodes(name, *shape, slower) for name, shape in PAPER_NODES.items())
        + nodes("lattice0", 1, 24, "3TB", f'{slower}\nstages = ["big"]')
    )
    Path("current.toml").write_text(
        f'{top}bandwidth = "50GB/s"\nnode_bandwidth = "3GB/s"\n' + nodes("current", 32, 128, "512GB")
    )
    theirs = {
        "keygen": "1,975,000 core-hours for the primes, in four months; then about four days for the tree",
        "encrypt": "3,584 core-hours, in 4 hours on 896 cores (the slides)",
        "decrypt": "not done beyond 16 GB, which took 132 hours",
    }
    forecasts = []
    for job, figure in theirs.items():
        totals = [
            json_output(f"pqrsa plan --config {name}.toml --job {job} --json")["total"]
            for name in ("paper", "current")
        ]
        cells = [f"{total['core_hours']:,.0f} core-hours, {total['days']:.2f} days" for total in totals]
        forecasts.append([job, *cells, f"{totals[0]['scratch_bytes'] / 2**40:.0f} TiB", figure])
    return f"""# How near `plan` comes, and what it forecasts

## Beside measured runs

For each, `pqrsa bench rates` ran first, then `plan`, then the job, once. Disk is sampled every 100 ms.

{table(["Run", "Forecast (s)", "Measured (s)", "Error", "Forecast disk (MiB)", "Measured disk (MiB)"], rows)}

## At 1 TiB: forecasts, not measurements

They extrapolate one core of this machine by a factor of thousands in size, with no wait in a queue and perfect scaling over threads. The paper's
cluster is its Table A.2, with cores at {speed:.2f} of this one's speed: the ratio of the paper's primes per core-hour to its method's here. The paper gives
no filesystem, so 10 GB/s is assumed, and 1 GB/s a node. The current nodes are 32 with 128 cores like this one and 512 GB, on 50 GB/s, and 3 GB/s a node.
Core-hours count the cores that wait for the disk.

{table(["Job", "The paper's cluster", "32 current nodes", "Scratch", "The paper"], forecasts)}

{shown("pqrsa plan --config paper.toml")}

{shown("pqrsa plan --config current.toml --job decrypt")}"""

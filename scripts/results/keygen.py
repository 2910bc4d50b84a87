"""For results/keygen.md: whole keys, and the start of a 1 TiB one."""

import os
import shutil
from pathlib import Path

from . import cells, measuring
from .measuring import (
    MIB,
    MPIRUN,
    SCRIPTS,
    SEED,
    found,
    json_output,
    kill_when,
    measure,
    output,
    recorded,
    report,
)
from .pages import Table, Tables, figures


def run_tables() -> Tables:
    timings = report("run")
    totals = figures(cells.jobs(timings) | cells.core_seconds(timings))
    return {"totals": totals, "stages": cells.stages(timings), "levels": cells.levels(timings)}


def slurm_key() -> Tables:
    shutil.copy(SCRIPTS.parent / "slurm/keygen.sbatch", ".")
    with measuring.test_cluster():
        output(f"sbatch --nodes=3 keygen.sbatch run --key-size 1MiB --big-levels 2 {SEED}")
        measuring.wait_for(lambda: not output("squeue --noheader"))
    output("pqrsa check run --full")
    hosts = [
        [row["host"], row["primes"], f"{row['search_core_seconds']:.3f}"]
        + [
            f"{row['primes_per_core_hour']:,.0f}",
            row["kernel"],
            cells.powers_of_two(row["sieve_bounds_log2"]),
        ]
        for row in report("run")["hosts"]
        if row["primes"]
    ]
    headings = ["Host", "Primes", "Core-seconds", "Primes per core-hour", "Kernel", "Sieve bounds"]
    return {"hosts": Table(headings, hosts), **run_tables()}


def dummy_tree() -> Tables:
    usage = measure(f"pqrsa keygen run --key-size 256MiB --dummy --threads 1 --memory 2GiB {SEED}")
    totals = {"Wall (s)": f"{usage.wall:.1f}", "Resident (MiB)": f"{usage.resident_bytes / MIB:.0f}"}
    return {"totals": figures(totals), "levels": cells.levels(report("run"))}


def tiled_key() -> Tables:
    command = f"{MPIRUN} pqrsa keygen run --key-size 2GiB --dummy --threads 1 --memory 256MiB {SEED}"
    kill_when(command, "run", recorded("run", "work/tree/19/0003.h5.tiles/"))
    kill_when(command, "run", found("run", "work/tree/22/*.d/*"))
    output(command)
    output("pqrsa check run")
    return run_tables()


def terabyte_start() -> Tables:
    command = f"pqrsa keygen run --key-size 1TiB --threads 1 --memory 3GiB --max-time 60s {SEED}"
    usage = measure(f"{MPIRUN} {command}", status=75)
    sizes = [path.stat().st_size for path in Path("run").rglob("*") if path.is_file()]
    state = {
        "Primes found": f"{json_output('pqrsa status run --json')['stages'][0]['done']:,}",
        "Resident in the largest rank (MiB)": f"{usage.resident_bytes / MIB:.0f}",
        "Files in the run": f"{len(sizes)}, of {sum(sizes) / MIB:.1f} MiB in all",
    }
    return {"state": figures(state)}


def many_workers() -> Tables:
    run = measuring.simulated("Scale")
    master = run["master_seconds"]
    totals = {
        "Use of the workers, from start to end": f"{run['use']:.1%}",
        "Simulated time": f"{run['seconds'] / 3600:.1f} h",
        "Tasks": f"{run['tasks']:,}",
        "The master's time, measured": f"{master:.0f} s, or {master / run['seconds']:.2%} of a core",
        "Peak memory, with the simulation's own": f"{run['peak_bytes'] / MIB:.0f} MiB",
        "Largest frontier": f"{run['frontier']:,} nodes",
        "Most shards at once": f"{run['shards']:,}",
    }
    return {"totals": figures(totals)}


def arm() -> Tables:
    """PQRSA_ARM is the command that runs an aarch64 build, such as `qemu-aarch64 -L ROOT build-arm/pqrsa`."""
    rows, emulated = [], os.environ["PQRSA_ARM"]
    kind = output(f"file --brief {emulated.split()[-1]}").split(", ")[1]
    for count, bits in ((256, 256), (16, 1024), (2, 4096)):
        keys = []
        for program in ("pqrsa", emulated):
            output(f"{program} keygen run --primes {count} --prime-bits {bits} {SEED}")
            timings = report("run")
            output("pqrsa check run --full")
            keys.append((Path("run/key.pub").read_bytes(), Path("run/key.sec").read_bytes()))
            fingerprint = json_output("pqrsa info run/key.pub --json")["fingerprint"]
            shutil.rmtree("run")
        if keys[0] != keys[1]:
            raise RuntimeError("the keys differ")
        build = f"{kind}, commit {timings['jobs'][0]['provenance']['commit']}"
        rows.append([count, bits, build, timings["hosts"][0]["kernel"], f"`{fingerprint[:16]}`"])
    return {"keys": Table(["Primes", "Bits", "Emulated build", "Its kernel", "Fingerprint"], rows)}

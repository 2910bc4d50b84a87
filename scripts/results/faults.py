"""For results/faults.md: jobs that are killed, that share a run, or that meet simulated faults."""

import json
import subprocess
from pathlib import Path

from .cells import core_seconds, jobs, levels, stages
from .measuring import (
    MIB,
    MPIRUN,
    SEED,
    kill_when,
    output,
    random_file,
    real_key,
    recorded,
    report,
    simulated,
)
from .pages import Tables, figures

# The first task with each text in its name shows that a step has begun.
ENCRYPTION_KILLS = "cube.h5.1.h5.steps reciprocal.h5 cube.h5.steps/lazy.h5.tiles"
DECRYPTION_KILLS = (
    "cofactors/18 blinded.h5.1.h5.steps reciprocal.h5 fractions/18 interpolated/17 value.h5.steps"
)


def round_trip() -> Tables:
    real_key(32, 256)
    random_file("message", 10 * MIB)
    for run, job, kills in (
        ("e", "encrypt --key key/key.pub --in message --out sealed", ENCRYPTION_KILLS),
        ("d", "decrypt --key key/key.sec --in sealed --out opened", DECRYPTION_KILLS),
    ):
        command = f"{MPIRUN} pqrsa {job} --run {run} --threads 1 --memory 128MiB --checkpoint-interval 2s"
        for pattern in kills.split():
            kill_when(command, run, recorded(run, pattern))
        output(command)
    output("cmp message opened")
    opening = report("d")
    return {
        "encryption": stages(report("e")),
        "decryption": stages(opening),
        "totals": figures(jobs(opening) | core_seconds(opening)),
        "levels": levels(opening),
    }


def four_jobs() -> Tables:
    command = "pqrsa keygen run --primes 4096 --prime-bits 1024 --batch-primes 32 --stored-level 6"
    words = f"{command} --threads 1 {SEED}".split()
    started = [subprocess.Popen(words, stdout=subprocess.DEVNULL) for _ in range(4)]
    if any([job.wait() for job in started]):
        raise RuntimeError("a job failed")
    records = [map(json.loads, path.read_text().splitlines()) for path in Path("run/timings").iterdir()]
    tasks = [[record["task"] for record in job if record["type"] == "task"] for job in records]
    spent = report("run")["time"]
    cells = {
        "Tasks of each job": ", ".join(str(len(job)) for job in tasks),
        "Tasks done twice": sum(map(len, tasks)) - len(set().union(*tasks)),
        "Time lost to repeated work": f"{spent['lost_core_seconds'] / spent['total_core_seconds']:.1%}",
        "Time idle": f"{spent['idle_core_seconds'] / spent['total_core_seconds']:.1%}",
    }
    return {"waste": figures(cells)}


def fault_schedules() -> Tables:
    counts = simulated("FaultSchedules")
    totals = {name: counts.pop(name) for name in ("schedules", "jobs")}
    return {"counts": figures({name.capitalize(): f"{n:,}" for name, n in (totals | counts).items()})}


def campaigns() -> Tables:
    counts: dict[str, int] = simulated("Campaigns", "0-99999")
    totals = {name: counts.pop(name) for name in ("campaigns", "days", "jobs")}
    endings = {name: counts.pop(name) for name in list(counts) if name.startswith("end")}
    return {
        table: figures({name[0].upper() + name[1:]: f"{n:,}" for name, n in cells.items()})
        for table, cells in (("faults", totals | counts), ("endings", endings))
    }

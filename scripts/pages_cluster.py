"""The pages of results/ on unattended runs."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from measuring import (
    BUILD,
    MIB,
    SCRIPTS,
    SEED,
    found,
    json_output,
    output,
    shown,
    table,
    test_cluster,
    wait_for,
)

DESCRIPTION = """primes = 6000
prime_bits = 1024
batch_primes = 50
checkpoint_interval = "2s"
big_levels = 1
threads = 1
durable = "kept"
seed_file = "key.seed"
retry_delay = "3s"

[nodes.standard]
count = 2
nodes_per_job = 2
cores = 2
memory = "1GB"
time_limit = "1m"

[nodes.large]
partition = "bigmem"
memory = "8GB"
stages = ["big"]
"""


def jobs_of(run: str) -> list[Any]:
    return [json.loads(path.read_text()) for path in sorted(Path(run).glob("jobs/*.json"))]


def at_work(after: int) -> None:
    """Waits until a later job than that many has saved some work."""
    wait_for(lambda: any(job["records"] and job["running"] for job in jobs_of("kept")[after:]))


def kill_node(cluster: Path) -> str:
    """Kills the daemon, steps and ranks of the running job's last node, which then comes back."""
    node = output("squeue --noheader --states=running --format=%N").splitlines()[0]
    node = output(f"scontrol show hostnames {node}").split()[-1]
    os.kill(int((cluster / f"run/{node}.pid").read_text()), signal.SIGKILL)
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            variables = (process / "environ").read_bytes().decode(errors="replace").split("\0")
            if f"SLURMD_NODENAME={node}" in variables and f"SLURM_CONF={cluster}/slurm.conf" in variables:
                os.kill(int(process.name), signal.SIGKILL)
    output(f"scontrol update nodename={node} state=down reason=killed")
    output(f"{SCRIPTS}/test-cluster up {cluster}")
    return node


def fill_disk(jobs: int) -> None:
    with contextlib.suppress(OSError), open("scratch/filler", "wb", buffering=0) as filler:
        while True:
            filler.write(bytes(4096))
    wait_for(lambda: any("No space" in job["error"] for job in jobs_of("kept")[jobs - 1 :]))
    os.remove("scratch/filler")


def survival() -> str:
    """It needs root, to mount a small filesystem."""
    Path("cluster.toml").write_text(DESCRIPTION)
    Path("scratch").mkdir()
    output("mount -t tmpfs -o size=32m tmpfs scratch")
    try:
        with test_cluster() as cluster:
            output("pqrsa submit scratch/run --config cluster.toml")
            at_work(1)  # The first job has met its time limit.
            blows: list[Callable[[int], object]] = [
                lambda _: output(
                    "sbatch --partition=urgent --nodes=3 --exclusive --output=/dev/null --wrap='sleep 3'"
                ),
                lambda _: kill_node(cluster),
                fill_disk,
            ]
            for blow in blows:
                jobs = len(jobs_of("kept"))
                blow(jobs)
                at_work(jobs)
            wait_for(
                lambda: output("squeue --noheader --partition=bigmem")
                or found("scratch/run", "work/tree/*/*")()
            )
            hints = len(list(Path("kept").glob("hints/*.h5")))
            output("mv scratch/run scratch/purged")
            shutil.rmtree("scratch/purged", ignore_errors=True)
            wait_for(lambda: not output("squeue --noheader"))
        output("pqrsa keygen calm --primes 6000 --prime-bits 1024 --seed-file key.seed")
        for name in ("key.pub", "key.sec"):
            output(f"cmp calm/{name} scratch/run/{name}")
        report = json_output("pqrsa report scratch/run --format json")
        shown_time = shown("pqrsa report scratch/run --table time")
        if folder := os.environ.get("PQRSA_FIGURES"):
            output(f"{sys.executable} {SCRIPTS}/figures.py scratch/run {folder} --force")
    finally:
        output("umount scratch")
    rows = [
        [
            job["slurm_attempt"],
            job["ranks"],
            f"{job['seconds']:.0f}",
            row["ending"],
            job["error"].rpartition(": ")[2],
        ]
        for job, row in zip(jobs_of("kept"), report["jobs"], strict=True)
    ]
    mpi = report["jobs"][0]["provenance"]["mpi"]
    return f"""# A key that survives everything, on {mpi}

One `pqrsa submit` on `scripts/test-cluster`: 6,000 primes of 1024 bits, by jobs of two nodes with a limit of one minute, and the top level on
the large-memory node. In turn, a job met its time limit; one was preempted by an urgent job; one lost a node, whose daemon and ranks got
SIGKILL; the scratch filesystem, a 32 MiB tmpfs, was filled until a job failed; and, with {hints} of 120 batches confirmed and the tree begun, the
whole run directory was deleted. Nobody submitted again. Both key files equalled those of an undisturbed run, byte for byte.

{table(["Slurm job and restart", "Ranks", "Seconds", "Ending", "Error"], rows)}

{shown_time}"""


def simulated(test: str) -> Any:
    command = [str(BUILD / "unit-tests"), f"--gtest_filter={test}.*"]
    result = subprocess.run(
        command, env=os.environ | {"PQRSA_SIMULATE": "full"}, capture_output=True, text=True, check=True
    )
    return next(json.loads(line) for line in result.stdout.splitlines() if line.startswith("{"))


def fault_schedules() -> str:
    counts = simulated("FaultSchedules")
    schedules, jobs = counts.pop("schedules"), counts.pop("jobs")
    return f"""# {schedules:,} fault schedules, in simulation

`PQRSA_SIMULATE=full build/unit-tests --gtest_filter='FaultSchedules.*'`; `make test` runs the first 24. The masters, leases, tasks and shards are the
real ones, on keys of 9 to 319 primes of 256 bits, one in eight with tiles. The clock, the order of events and what each job can see are simulated.
Every schedule ended in the key that a plain search and GMP give, after {jobs:,} jobs in all.

{table(["Fault", "Times"], [[fault, f"{count:,}"] for fault, count in counts.items()])}

A torn write cuts a published shard short. A stale lookup misses a new file, or finds a deleted one, for up to a minute. Clocks are off by up to
28 hours either way, and a job freezes for up to five leases."""


def many_workers() -> str:
    run = simulated("Scale")
    rows = [
        ["Use of the workers, from start to end", f"{100 * run['use']:.1f}%"],
        ["Simulated time", f"{run['seconds'] / 3600:.1f} h"],
        ["Tasks", f"{run['tasks']:,}"],
        [
            "The master's time, measured",
            f"{run['master_seconds']:.0f} s, or {100 * run['master_seconds'] / run['seconds']:.2f}% of a core",
        ],
        ["Peak memory, with the simulation's own", f"{run['peak_bytes'] / MIB:.0f} MiB"],
        ["Largest frontier", f"{run['frontier']:,} nodes"],
        ["Most shards at once", f"{run['shards']:,}"],
    ]
    return f"""# The scheduler on {run["workers"]:,} workers, in simulation

`PQRSA_SIMULATE=full build/unit-tests --gtest_filter='Scale.*'`. The real master and scheduler take keygen's real graph for 1 TiB, tiles included,
through simulated one-core workers of 4 GiB whose speeds differ threefold, with `batch_parts = 32`. The master's time passes on the simulated
clock too. A duplicated task counts once. Messages, leases and the filesystem cost nothing here, which on a cluster they do.

{table(["Figure", "Value"], rows)}"""


def four_jobs() -> str:
    command = f"pqrsa keygen run --primes 4096 --prime-bits 1024 --batch-primes 32 --stored-level 6 --threads 1 {SEED}"
    jobs = [subprocess.Popen(command.split(), stdout=subprocess.DEVNULL) for _ in range(4)]
    if any(job.wait() for job in jobs):
        raise RuntimeError("a job failed")
    lines = [
        [json.loads(line) for line in path.read_text().splitlines()] for path in Path("run/timings").iterdir()
    ]
    tasks = [[record["task"] for record in job if record["type"] == "task"] for job in lines]
    repeats = sum(map(len, tasks)) - len(set().union(*tasks))
    spent = json_output("pqrsa report run --format json --table time")
    share = {
        kind: 100 * spent[f"{kind}_core_seconds"] / spent["total_core_seconds"] for kind in ("lost", "idle")
    }
    return f"""# Four jobs on one run

`{command}`, started four times at once.

The jobs did {", ".join(str(len(job)) for job in tasks)} tasks, of which {repeats} were done twice. Of their time, {share["lost"]:.1f}% was lost to repeated work, and {share["idle"]:.1f}% was idle,
in starting up and in waiting for each other at the end."""

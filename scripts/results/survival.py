"""For results/faults.md: one submission to a private Slurm, through five kinds of trouble."""

import contextlib
import json
import os
import shutil
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .cells import core_seconds
from .measuring import SCRIPTS, found, output, report, test_cluster, wait_for
from .pages import Table, Tables, figures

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


def kill_node(cluster: Path) -> None:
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


def fill_disk(jobs: int) -> None:
    with contextlib.suppress(OSError), open("scratch/filler", "wb", buffering=0) as filler:
        while True:
            filler.write(bytes(4096))
    wait_for(lambda: any("No space" in job["error"] for job in jobs_of("kept")[jobs - 1 :]))
    os.remove("scratch/filler")


def survival() -> Tables:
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
        timings = report("scratch/run")
        if folder := os.environ.get("PQRSA_FIGURES"):
            output(f"{sys.executable} {SCRIPTS}/figures.py scratch/run {folder} --force")
    finally:
        output("umount scratch")
    rows = []
    for job, row in zip(jobs_of("kept"), timings["jobs"], strict=True):
        error = job["error"].rpartition(": ")[2]
        rows.append([job["slurm_attempt"], job["ranks"], f"{job['seconds']:.0f}", row["ending"], error])
    mpi = timings["jobs"][0]["provenance"]["mpi"]
    totals = {"MPI": mpi, "Batches confirmed before the purge": f"{hints} of 120"}
    return {
        "jobs": Table(["Slurm job and restart", "Ranks", "Seconds", "Ending", "Error"], rows),
        "totals": figures(totals | core_seconds(timings)),
    }

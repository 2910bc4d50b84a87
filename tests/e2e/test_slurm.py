"""The installed templates, under sbatch."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from .program import SLOW, expected_modulus, master_pid, modulus, report, status, wait_for


def searching(jobs):
    """Whether that many jobs have begun, and the last has saved some work."""
    timings = sorted(Path("run").glob("timings/*"))
    return len(timings) >= jobs and '"type":"task"' in timings[-1].read_text()


def test_three_nodes_hand_the_top_to_the_big_node(cluster):
    run = "my run; $HOME"
    cluster.submit("keygen.sbatch", "--nodes=3", run, "--primes", 64, "--prime-bits", 256, "--big-levels", 2)
    cluster.drain()
    assert status(run)["next"] == "done", cluster.logs()
    assert modulus(run) == expected_modulus(64, 256)
    timings = report(run)
    assert [job["ranks"] for job in timings["jobs"]] == [3, 1]
    assert [level["hosts"] for level in timings["levels"][-2:]] == [["big1"], ["big1"]]
    assert {host["host"] for host in timings["hosts"] if host["primes"]} == {"n1", "n2", "n3"}


def test_ordinary_nodes_go_on_if_the_big_node_never_comes(cluster):
    key = ["--primes", 512, "--dummy", "--memory", "1MiB", "--big-memory", "1GiB", "--big-node-wait", "1h"]
    cluster.submit("keygen.sbatch", "--nodes=2", "run", *key, env={"PQRSA_BIGMEM_OPTIONS": "--hold"})
    wait_for(lambda: "fallback" in cluster.run("squeue", "--noheader", "--format=%j"))
    queued = dict(
        line.split("-")[1::2] for line in cluster.run("squeue", "-h", "-t", "PD", "-o", "%j-%i").splitlines()
    )
    assert set(queued) == {"bigmem", "fallback"}
    assert 3500 < status("run")["big_node_wait_seconds"] <= 3600
    Path("run/work/big-node-wait").write_text("1")  # The hour has passed.
    cluster.run("scontrol", "update", f"jobid={queued['fallback']}", "starttime=now")
    cluster.drain()
    assert modulus("run") == expected_modulus(512, 4096, dummy=True)
    assert report("run")["levels"][-1]["tile_tasks"] > 0


def test_the_big_node_hands_back_a_run_that_is_not_ready(cluster):
    cluster.submit("bigmem.sbatch", "", "run", "--primes", 16, "--prime-bits", 256, "--big-levels", 1)
    cluster.drain()
    assert [job["ending"] for job in report("run")["jobs"]] == ["stopped", "stopped", "done"], cluster.logs()


@pytest.mark.cluster_failure(2, 3)
@pytest.mark.parametrize(
    ("launcher", "shape"), [("srun", "--nodes=2"), ("mpirun", "--nodes=1 --ntasks-per-node=2")]
)
def test_the_warning_stops_and_requeues_again_after_a_restart(cluster, launcher, shape):
    job = cluster.submit("keygen.sbatch", shape, "run", *SLOW, env={"PQRSA_LAUNCHER": launcher})
    for jobs in (1, 2):
        wait_for(lambda jobs=jobs: searching(jobs))
        cluster.run("scancel", "--batch", "--signal=USR1", job)
        wait_for(lambda jobs=jobs: cluster.logs().count("requeueing") == jobs)
    assert cluster.logs().count("stopped by SIGUSR1") == 2
    assert [(job["ranks"], job["cause"]) for job in report("run")["jobs"][:2]] == [(2, "handover")] * 2


def test_it_stops_before_the_time_limit_without_any_warning(cluster):
    """This squeue says that only eight seconds are left."""
    Path("bin").mkdir()
    Path("bin/squeue").write_text(
        f'#!/bin/bash\n[[ $* == *%L* ]] && echo 0:08 || exec {shutil.which("squeue")} "$@"\n'
    )
    Path("bin/squeue").chmod(0o755)
    cluster.submit("keygen.sbatch", "", "run", *SLOW, env={"PATH": f"{Path.cwd()}/bin:{cluster.env['PATH']}"})
    wait_for(lambda: "requeueing" in cluster.logs())
    assert "stopped by --max-time" in cluster.logs()


def test_a_cancelled_job_stays_cancelled(cluster):
    job = cluster.submit("keygen.sbatch", "--nodes=2", "run", *SLOW)
    wait_for(lambda: searching(1))
    cluster.run("scancel", job)
    cluster.drain()
    assert "requeueing" not in cluster.logs()
    assert status("run")["jobs"] == 1


def test_a_mistake_ends_the_job_with_its_message(cluster):
    job = cluster.submit("keygen.sbatch", "--nodes=2", "run", "--key-size", "1MiBB")
    cluster.drain()
    assert cluster.logs().count("unknown unit") == 1
    assert "ExitCode=2:0" in cluster.run("scontrol", "show", "job", job)


@pytest.mark.cluster_failure(4)
def test_a_rank_that_is_killed_ends_its_job_at_once(cluster):
    cluster.submit("keygen.sbatch", "--nodes=2", "run", *SLOW)
    wait_for(lambda: searching(1))
    os.kill(master_pid("run"), signal.SIGKILL)
    cluster.drain()
    assert "failed with status 137" in cluster.logs()


def test_stop_ends_a_template_job_and_a_new_sbatch_goes_on(cluster):
    for jobs in (1, 2):
        cluster.submit("keygen.sbatch", "", "run", *SLOW)
        wait_for(lambda jobs=jobs: searching(jobs))
        assert "stopped 1 running" in cluster.run("pqrsa", "stop", "run")
        cluster.drain()
    assert "requeueing" not in cluster.logs()
    assert status("run")["next"] == "stopped"
    assert [job["cause"] for job in report("run")["jobs"]] == ["request"] * 2


def test_the_sweep_doubles_threads_and_then_nodes(cluster):
    shape = ["--nodes=2", "--cpus-per-task=2"]
    cluster.run("sbatch", *shape, cluster.templates / "sweep.sbatch", "my sweep", 4, "64KiB", 256, 2)
    cluster.drain()
    rows = [line.split(",") for line in Path("my sweep/sweep.csv").read_text().splitlines()[1:]]
    assert [row[1:3] for row in rows[::2]] == [["1", "1"], ["1", "2"], ["2", "2"]], cluster.logs()
    assert all(float(row[3]) > 0 for row in rows) and "paper's" in Path("my sweep/bench.txt").read_text()
    trees = sorted(Path("my sweep").glob("tree-*"))
    runs = json.loads(cluster.run("pqrsa", "report", *trees, "--format", "json"))["runs"]
    assert [run["time"]["repeats"] for run in runs] == [2] * 6 and not list(Path("my sweep").glob("*/key.*"))
    medians = [run["time"]["median_elapsed_seconds"] for run in runs[::2]]
    assert [float(row[3]) for row in rows[1::2]] == pytest.approx(medians, abs=1e-5)

"""`pqrsa submit`, on the private Slurm."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from .program import (
    BUILD,
    RATES,
    faults,
    has_key,
    master_pid,
    pqrsa,
    refused,
    report,
    seeded,
    status,
    wait_for,
)

SMALL = "primes = 64\nprime_bits = 256\nbatch_primes = 4\n"
SLOW = 'primes = 2000\ncheckpoint_interval = "200ms"\n'
NODES = '[nodes.cpu]\ncount = 2\nmemory = "500MB"\ntime_limit = "10m"\n'
BIG = '[nodes.large]\npartition = "bigmem"\nmemory = "8GB"\nstages = ["big"]\n'


def describe(text):
    Path("cluster.toml").write_text('durable = "kept"\nthreads = 1\nretry_delay = "1s"\n' + text)


def submit(cluster, *args, **options):
    return cluster.run("pqrsa", "submit", *seeded(*args, "--config", "cluster.toml"), **options)


def queue(cluster, state="all"):
    states = [] if state == "all" else [f"--states={state}"]
    return cluster.run("squeue", "--noheader", "--array", "--format=%i", *states).split()


def working(jobs):
    return sum('"type":"task"' in path.read_text() for path in Path("kept").glob("timings/*")) >= jobs


def test_an_array_for_the_primes_then_the_tree_then_the_big_node(cluster):
    small = '[nodes.spare]\ncount = 3\narray = true\npreemptible = true\nstages = ["primes"]\n'
    describe(
        SMALL
        + 'big_levels = 1\nmax_jobs = 8\nmail = "happy@localhost"\n'
        + small
        + NODES
        + 'nodes_per_job = 2\nstages = ["tree"]\n'
        + BIG
    )
    run = "my run; $HOME 'x' 100%"
    assert "submitted 3 jobs" in submit(cluster, run)
    cluster.drain()
    assert status(run)["next"] == "done", cluster.logs()
    assert has_key(run, 64)
    timings = report(run)
    assert {host["node_class"] for host in timings["hosts"] if host["primes"]} == {"spare"}
    assert timings["levels"][-1]["hosts"] == ["big1"] and "big1" not in timings["levels"][-2]["hosts"]
    assert 2 in [job["ranks"] for job in timings["jobs"]]
    assert "needs no job" in submit(cluster, run)
    assert Path("kept/key.sec").read_bytes() == Path(run, "key.sec").read_bytes()
    assert "pqrsa resume" not in cluster.logs() and "shows the job that goes on" in cluster.logs()
    wait_for(lambda: any("happy@" in line for line in cluster.mail()))
    (mail,) = [line for line in cluster.mail() if "happy@" in line]
    assert "keygen-is-done" in mail and "Ended" in mail


def test_jobs_go_on_after_a_cancelling_preemption_a_kill_and_a_purge_until_stopped(cluster):
    shutil.copy(BUILD / "pqrsa", "own-pqrsa")
    describe(SLOW + "max_jobs = 2\n" + NODES + 'binary = "own-pqrsa"\n')
    assert "submitted 1 job;" in submit(cluster, "run")
    Path("own-pqrsa").write_text("a rebuild that went wrong")

    def purge():
        pid = master_pid("kept")
        os.kill(pid, signal.SIGSTOP)
        shutil.rmtree("run")
        os.kill(pid, signal.SIGKILL)

    for jobs, blow in enumerate([lambda: cluster.run("scancel", *queue(cluster, "running")), purge, None], 1):
        wait_for(lambda jobs=jobs: working(jobs))
        assert len(queue(cluster, "running,pending")) == 2
        waiting = {
            job["id"]: job["state"]
            for job in json.loads(cluster.run("pqrsa", "status", "run", "--json"))["slurm_jobs"]
        }
        assert waiting == {queue(cluster, state)[0]: state for state in ("running", "pending")}
        if blow:
            blow()
    assert "stopped 1 running and 1 queued" in cluster.run("pqrsa", "stop", "run")
    cluster.drain()
    assert (status("run")["next"], status("run")["jobs"]) == ("stopped", 3)


def test_any_job_can_be_submitted_and_a_rejection_is_final(cluster):
    pqrsa(*seeded("keygen", "key", "--primes", 16, "--prime-bits", 256))
    Path("m").write_text("message")
    describe(NODES)
    submit(cluster, "sign", "--key", "key/key.sec", "--in", "m", "--out", "sig", "--run", "signing")
    cluster.drain()
    pqrsa("verify", "--key", "key/key.pub", "--in", "m", "--signature", "sig")
    assert "add --config" in refused("submit", "signing", "--dry-run")
    os.rename("sig", "moved")
    assert "is gone" in refused("submit", "signing", "--config", "cluster.toml", env=cluster.env)
    os.rename("moved", "sig")
    submit(
        cluster,
        "verify",
        "--key",
        "key/key.pub",
        "--in",
        "cluster.toml",
        "--signature",
        "sig",
        "--run",
        "run",
        "--durable",
        "other",
    )
    cluster.drain()
    assert "not this key's signature" in status("run")["stop_reason"]


def test_a_submitted_audit_ends_with_its_verdict(cluster):
    Path("n.bin").write_bytes(((2**31 - 1) * (2**521 - 1) * (2**607 - 1)).to_bytes(145, "little"))
    describe(NODES)
    audit = ["audit", "--modulus", "n.bin", "--factor-bits", 32, "--run", "run"]
    cluster.run("pqrsa", "submit", *audit, "--config", "cluster.toml")
    cluster.drain()
    assert "found 1 factor" in status("run")["stop_reason"], cluster.logs()
    assert json.loads(Path("run/audit.json").read_text())["factors"][0]["factor"] == str(2**31 - 1)


def test_submitted_safe_primes_are_those_of_one_process(cluster):
    describe(NODES)
    order = ["primes", "--kind", "safe", "--primes", 4, "--prime-bits", 256]
    submit(cluster, *order, "--out", "list", "--run", "run")
    cluster.drain()
    assert Path("list").read_text() == pqrsa(*seeded(*order)).stdout


def test_jobs_that_make_no_progress_give_up_with_the_reason_and_a_new_submission_goes_on(cluster):
    describe(SMALL + "give_up_after = 2\nmax_jobs = 2\n" + NODES)
    Path("full").touch()
    submit(cluster, "run", env=faults(full_while=Path("full").resolve()))
    cluster.drain()
    now = status("run")
    assert (now["next"], now["jobs"]) == ("stopped", 4), cluster.logs()  # Two in each place.
    assert "gave up after 2 jobs" in now["stop_reason"] and "No space left" in now["stop_reason"]
    submit(cluster, "run")
    cluster.drain()
    assert has_key("run", 64)


def test_the_core_hour_cap_holds(cluster):
    describe(SLOW + "max_core_hours = 1\n" + NODES + f'cores = 2\nbench = "{RATES}"\n')
    Path("kept/slurm/places").mkdir(parents=True)
    Path("kept/slurm/places/cpu.1").write_text(json.dumps({"core_seconds": 3600 - 14}))
    submit(cluster, "run")
    cluster.drain()
    assert "cap of 1 core-hours is spent" in status("run")["stop_reason"], cluster.logs()
    assert [job["seconds"] < 7 + 20 for job in report("run")["jobs"]] == [True]


def test_no_job_is_sent_to_a_barred_node(cluster):
    describe(SMALL + NODES)
    pqrsa(*seeded("keygen", "run", "--config", "cluster.toml", "--init-only"))
    Path("run/jobs/barred").mkdir()
    for host in ("n1", "n2", "someones-laptop"):
        Path("run/jobs/barred", host).write_text("it was wrong\n")
    submit(cluster, "run")
    cluster.drain()
    assert [host["host"] for host in report("run")["hosts"]] == ["n3"] and has_key("run", 64)


def test_the_users_text_stays_text(cluster):
    text = "a \"b\" \\ $(touch pwned) `touch pwned` #@SETTINGS 'c'"
    words = f"account = {json.dumps(text)}\nmail = {json.dumps(text)}\n"
    words += "modules = ['gcc/12', '$(touch', 'pwned);']\n"
    describe(SMALL + words + "max_jobs = 2\n" + NODES)
    module = f'() {{ cd {Path.cwd()}; echo "$@" >loaded; scontrol show job "$SLURM_JOB_ID" >job; }}'
    submit(cluster, "run", env={"BASH_FUNC_module%%": module})
    cluster.drain()
    assert Path("loaded").read_text().split() == ["load", "gcc/12", "$(touch", "pwned);"]
    assert f"MailUser={text} " in Path("job").read_text()
    assert has_key("run", 64) and not Path("pwned").exists() and not Path("/pwned").exists()


def test_status_says_when_a_job_cannot_load_its_modules(cluster):
    describe(SMALL + 'modules = "none"\n' + NODES)
    submit(cluster, "run", env={"BASH_FUNC_module%%": "() { false; }"})
    wait_for(lambda: json.loads(cluster.run("pqrsa", "status", "run", "--json"))["next"] == "stopped")
    assert "[nodes.cpu] cannot load its modules" in status("run")["last_error"]
    assert "0 running and 1 queued" in cluster.run(
        "pqrsa", "stop", "run"
    )  # No job could withdraw the reserve.


@pytest.mark.parametrize(
    ("limit", "meant"), [("2-12", "2-12:00:00"), ("5:00", "0-00:05:00"), ("1-2:30", "1-02:30:00")]
)
def test_a_class_takes_slurms_own_notation(limit, meant):
    describe(SMALL + f'[nodes.cpu]\nmemory = "4G"\ntime_limit = "{limit}"\n')
    text = pqrsa("submit", "run", "--config", "cluster.toml", "--dry-run").stdout
    assert "--mem=4096M" in text and f"--time={meant}" in text


def test_a_class_that_slurm_refuses_is_reported_at_once(cluster):
    describe(SMALL + NODES + BIG.replace("bigmem", "himem"))
    result = subprocess.run(
        ["pqrsa", "submit", "run", "--config", "cluster.toml"],
        env=cluster.env,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 2 and "[nodes.large]" in result.stderr and "partition" in result.stderr
    assert queue(cluster) == []


def test_a_dry_run_prints_the_scripts_and_changes_nothing():
    describe(
        SMALL + 'qos = "low"\nconstraint = "zen3|zen4"\n' + NODES + "preemptible = true\narray = true\n" + BIG
    )
    text = pqrsa("submit", "--dry-run", "run", "--config", "cluster.toml").stdout
    for part in (
        "#SBATCH --qos=low",
        '--constraint="zen3|zen4"',
        "--time=0-00:10:00",
        "--task-time=5m",
        "--as-big-node",
        "--array=0-1",
    ):
        assert part in text
    assert os.listdir() == ["cluster.toml"]


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        (SMALL, ["--seed-file", "run/key.seed"], "seed run/key.seed is inside the run"),
        (SMALL, ["--durable", "run/kept"], "is inside the run"),
        (SMALL + 'account = "a\\n#SBATCH --x"\n', [], "line break"),
        (SMALL + BIG, [], "no class of nodes works on the primes"),
        (SMALL + NODES + "max_jobs = 4\n", [], "move it above the first section"),
        (SMALL + NODES + "core = 4\n", [], "did you mean 'cores'"),
        (SMALL + "[nodes]\ncount = 4\n", [], "has no name"),
        (SMALL + '[nodes."a b"]\n', [], "cannot name a class"),
        (SMALL + NODES + 'binary = "gone"\n', [], "cannot read gone"),
        (SMALL + "max_jobs = 2\n" + NODES + BIG, [], "allow at least 4"),
        ('key_size = "1TiB"\nquota = "2TB"\n' + NODES.replace("500MB", "64GB"), [], "the quota is"),
    ],
)
def test_a_bad_description_creates_nothing(text, flags, cause):
    describe(text)
    assert cause in refused("submit", "run", "--config", "cluster.toml", *flags, "--dry-run")
    assert os.listdir() == ["cluster.toml"]


def test_submit_needs_a_durable_directory_and_a_run():
    assert "needs a durable directory" in refused("submit", "run", "--primes", 4, "--dry-run")
    assert "--run DIR" in refused(
        "submit", "multiply", "a", "b", "--out", "c", "--durable", "kept", "--dry-run"
    )


def forbidding(cluster, **commands):
    """The environment of a site whose nodes fail these commands, if their arguments match a pattern."""
    Path("bin").mkdir()
    for name, pattern in commands.items():
        refusal = (
            f"[[ $* == {pattern} ]] && grep -qzx tend /proc/$PPID/cmdline && echo not on this node && exit 1"
        )
        Path("bin", name).write_text(
            f'#!/bin/bash\n{refusal}\necho Welcome\nexec {shutil.which(name)} "$@"\n'
        )
        Path("bin", name).chmod(0o755)
    return {"PATH": f"{Path.cwd()}/bin:{cluster.env['PATH']}"}


@contextmanager
def updated(cluster, what, change, back):
    cluster.run("scontrol", "update", what, *change.split())
    try:
        yield
    finally:
        cluster.run("scontrol", "update", what, back)


def test_a_site_that_forbids_sbatch_on_nodes_gets_every_stage(cluster):
    small = '[nodes.spare]\ncount = 2\narray = true\nstages = ["primes"]\n'
    tree = NODES + 'array = true\nstages = ["tree"]\n'
    describe(SMALL + "big_levels = 1\n" + small + tree + BIG)
    submit(cluster, "run", env=forbidding(cluster, sbatch="*"))
    cluster.drain()
    assert has_key("run", 64), cluster.logs()
    assert report("run")["levels"][-1]["hosts"] == ["big1"]


def test_with_no_successor_a_job_requeues_itself_until_it_is_cancelled(cluster):
    describe(SLOW + "[nodes.cpu]\n")
    submit(cluster, "run", env=forbidding(cluster, sbatch="*"))
    wait_for(lambda: working(1))
    (job,) = queue(cluster)
    cluster.run("scancel", "--batch", "--signal=USR1", job)
    wait_for(lambda: working(2))
    assert queue(cluster) == [job]
    cluster.run("scancel", job)
    cluster.drain()
    assert f"job {job} was cancelled" in status("run")["stop_reason"], cluster.logs()


def test_with_no_successor_a_job_comes_back_from_a_preemption_that_cancels(cluster):
    describe(SLOW + "[nodes.cpu]\n")
    with updated(cluster, "PartitionName=batch", "PreemptMode=CANCEL", "PreemptMode=REQUEUE"):
        submit(cluster, "run", env=forbidding(cluster, sbatch="*"))
        wait_for(lambda: working(1))
        cluster.run("sbatch", "--partition=urgent", "--nodes=3", "--cpus-per-task=2", "--wrap=true")
        wait_for(lambda: working(2) or status("run")["next"] == "stopped")
    assert status("run")["next"] == "work", cluster.logs()


def test_a_run_that_nothing_can_follow_is_stopped_and_mail_goes_out(cluster):
    describe(SLOW + 'mail = "stranded@localhost"\nmax_time = "1s"\n[nodes.cpu]\n')
    submit(cluster, "run", env=forbidding(cluster, sbatch="*", scontrol="requeue*"))
    cluster.drain()
    assert "not on this node" in status("run")["stop_reason"], cluster.logs()
    wait_for(lambda: any("Failed" in line and "stranded@" in line for line in cluster.mail()))


def test_a_time_limit_above_the_partitions_is_refused(cluster):
    describe(SMALL + NODES)
    with updated(cluster, "PartitionName=batch", "MaxTime=5", "MaxTime=UNLIMITED"):
        for dry in ([], ["--dry-run"]):
            assert 'time_limit = "5m"' in refused(
                "submit", "run", "--config", "cluster.toml", *dry, env=cluster.env
            )
    assert os.listdir() == ["cluster.toml"]


def test_a_drained_node_does_not_block_submit_and_one_that_is_too_small_does(cluster):
    with updated(cluster, "NodeName=big1", "State=DRAIN Reason=repairs", "State=RESUME"):
        describe(SMALL + NODES + BIG.replace("8GB", "80GB"))
        assert "[nodes.large]" in refused("submit", "run", "--config", "cluster.toml", env=cluster.env)
        describe(SMALL + NODES + BIG)
        submit(cluster, "run")
        cluster.drain()
    assert has_key("run", 64)


@pytest.mark.parametrize(("limit", "ranks"), [("MaxNodes=UNLIMITED", 6), ("MaxNodes=2", 4)])
def test_the_tops_job_uses_all_the_nodes_that_it_can_get(cluster, limit, ranks):
    describe(SMALL + "dummy = true\n[nodes.cpu]\ncount = 32\ncores = 2\nranks_per_node = 2\n")
    with updated(cluster, "PartitionName=batch", limit, "MaxNodes=UNLIMITED"):
        assert f"--nodes=1-{ranks // 2}\n" in submit(cluster, "run", "--dry-run")
        submit(cluster, "run")
        cluster.drain()
    assert [job["ranks"] for job in report("run")["jobs"]] == [ranks], cluster.logs()


def test_a_class_can_have_several_ranks_on_a_node(cluster):
    Path("c.toml").write_text('durable = "kept"\n[nodes.a]\ncores = 2\nranks_per_node = 2\n')
    cluster.run("pqrsa", *seeded("submit", "run", "--primes", 64, "--prime-bits", 256, "--config", "c.toml"))
    cluster.drain()
    assert [job["ranks"] for job in report("run")["jobs"]] == [2], cluster.logs()
    assert has_key("run", 64)

"""The one job that `submit` queues for the top, and the jobs beside it, on the stand-in Slurm."""

import json
import re
from pathlib import Path

import pytest

from .program import RATES, ROOT, pqrsa, refused, seeded, status
from .stand_in_site import KEY, Site

CPU = "[nodes.cpu]\ncount = 4\n"
BIG = '[nodes.large]\npartition = "bigmem"\nmemory = "8GB"\nstages = ["big"]\n'
ENCAP = ["encap", "--key", "key/key.pub", "--out", "kem2", "--secret", "sent2"]
DECAP = ["decap", "--key", "key/key.sec", "--in", "kem", "--secret", "got"]


@pytest.fixture
def site():
    site = Site()
    site.set(nodes=8)
    # It runs one rank, whatever it is asked for.
    Path("bin/mpirun").write_text('#!/bin/bash\necho "mpirun $*" >&2\nexec "${@:5}"\n')
    Path("bin/mpirun").chmod(0o755)
    return site


def submit_use(site, command, text, *flags):
    if not Path("key").exists():
        pqrsa(*seeded("keygen", "key", "--primes", 16, "--prime-bits", 256))
        pqrsa("encap", "--key", "key/key.pub", "--out", "kem", "--secret", "sent")
    Path("c.toml").write_text('durable = "kept"\nthreads = 1\n' + text)
    return pqrsa("submit", *command, "--run", "run", "--config", "c.toml", *flags, env=site.env)


def shapes(site):
    """The place and the nodes of each job that is not held."""
    jobs = [job for job in site.jobs() if job["reason"] == "None"]
    return [(job["name"].split("-")[1], job["options"]["nodes"]) for job in jobs]


def ledger(place):
    return json.loads(Path("kept/slurm/places", place).read_text())


def begin(site, job_id, place, **env):
    """Has a job begin, without its ranks. Returns their flags."""
    site.change(job_id, state="RUNNING")
    job = next(job for job in site.jobs() if job["id"] == job_id)
    return pqrsa("tend", "kept/slurm", place, "begin", env=site.job_env(job) | env).stdout.split()


def test_small_jobs_search_and_one_large_job_makes_the_tree(site):
    site.submit('launcher = "mpirun"\n' + CPU)
    assert shapes(site) == [(f"cpu.{i}", "1") for i in range(4)]
    site.run_next()
    assert status("run")["next"] == "work" and "--primes-only" in site.log
    assert shapes(site) == [("cpu+top.0", "1-4")]
    site.change(site.jobs()[0]["id"], nodes="3")
    assert site.finishes() and "mpirun --bind-to none -n 3 " in site.log, site.log


def test_the_top_waits_for_the_nodes_of_the_search(site):
    site.submit(CPU)
    for job_id, place in (("1", "cpu.0"), ("2", "cpu.1")):
        assert "--primes-only" in begin(site, job_id, place)
    pqrsa("resume", "run", "--primes-only", status=75)
    pqrsa("tend", "kept/slurm", "cpu.0", "end", "--status=75", env=site.job_env(site.jobs()[0]))
    assert [job["after"] for job in site.jobs() if job["state"] == "PENDING"] == ["1:2"]


def test_a_search_of_the_tops_size_goes_on_and_only_later_jobs_ask_for_a_range(site):
    site.submit(CPU + "nodes_per_job = 4\n")
    assert shapes(site) == [("cpu.0", "4")]
    pqrsa("resume", "run", "--primes-only", status=75)
    assert "--primes-only" not in begin(site, "1", "cpu.0")
    assert shapes(site)[-1] == ("cpu.0", "1-4")


@pytest.mark.parametrize(
    ("text", "state", "nodes"),
    [
        (CPU, {}, "1-4"),
        (CPU + "nodes_per_job = 2\n", {}, "1-2"),
        (CPU + "nodes_per_job = 1\n", {}, "1"),
        (CPU + "min_nodes = 3\n", {}, "3-4"),
        (CPU + 'launcher = "none"\n', {}, "1"),
        (CPU, {"nodes": 3}, "1-3"),
        (CPU, {"job_size": "2-3"}, "2-3"),
        (CPU, {"job_size": "2"}, "2"),
        ("[nodes.small]\ncount = 2\n" + CPU, {}, "1-4"),
    ],
)
def test_a_run_that_is_all_top_gets_one_job(site, text, state, nodes):
    site.set(**state)
    submit_use(site, ENCAP, text)
    assert shapes(site) == [("cpu.0", nodes)]


def test_a_multiplication_gets_one_job_and_a_list_of_primes_many(site):
    Path("a").write_bytes(b"\3")
    submit_use(site, ["multiply", "a", "a", "--out", "b"], CPU + BIG)
    assert shapes(site) == [("cpu.0", "1-4")] and len(site.jobs()) == 1
    site.set(jobs=[])
    primes = ["primes", "--kind", "safe", "--primes", 4, "--prime-bits", 256, "--out", "list"]
    pqrsa("submit", *seeded(*primes, "--run", "other", "--durable", "k", "--config", "c.toml"), env=site.env)
    assert shapes(site) == [(f"cpu.{i}", "1") for i in range(4)]


def test_more_nodes_than_a_job_can_have_are_refused(site):
    site.set(job_size="1-2")
    Path("c.toml").write_text(KEY + CPU + "min_nodes = 3\n")
    assert "can have only 2" in refused("submit", "run", "--config", "c.toml", env=site.env)


def test_the_range_begins_at_the_fewest_nodes_that_fit():
    def describe(nodes):
        text = 'key_size = "1TiB"\nscratch = "9TiB"\nexchange = "mpi"\ndurable = "kept"\n[nodes.a]\n'
        Path("c.toml").write_text(text + f'count = {nodes}\nmemory = "512GB"\ncores = 64\n')
        return ["submit", "run", "--config", "c.toml", "--dry-run"]

    least = int(re.search(r"--nodes=(\d+)-32\n", pqrsa(*describe(32)).stdout)[1])
    assert least > 1 and f"--nodes={least}\n" in pqrsa(*describe(least)).stdout
    assert "do not fit" in refused(*describe(least - 1))


def test_helpers_take_the_other_nodes_and_never_the_top(site):
    submit_use(site, DECAP, "max_jobs = 4\n[nodes.cpu]\ncount = 6\nnodes_per_job = 2\n")
    assert shapes(site) == [("cpu+top.0", "1-2"), ("cpu.0", "2")]
    assert "--primes-only" not in begin(site, "1", "cpu+top.0")
    assert "--primes-only" in begin(site, "2", "cpu.0")
    assert len(site.jobs()) == 4


@pytest.mark.parametrize("first", ["1", "2"], ids=["the top's job", "a helper"])
def test_a_decapsulation_with_helpers_is_done_whichever_job_comes_first(site, first):
    submit_use(site, DECAP, 'idle_time = "1s"\nlease_time = "1s"\n' + CPU + "nodes_per_job = 2\n")
    site.set(jobs=sorted(site.jobs(), key=lambda job: job["id"] != first))
    assert set(site.run_all()) == {0} and site.jobs() == [], site.log
    assert Path("got").read_bytes() == Path("sent").read_bytes()


def test_an_idle_helper_is_no_failure_and_comes_back_ever_later(site):
    submit_use(site, DECAP, "give_up_after = 1\n" + CPU + "nodes_per_job = 2\n")
    begin(site, "1", "cpu+top.0")
    for delay in (600, 1200, 2400):
        (job,) = [job for job in site.jobs() if "-cpu.0-" in job["name"]]
        begin(site, job["id"], "cpu.0")
        idle = {"id": job["id"], "slurm_attempt": f"{job['id']}.0", "running": False, "idle": True}
        idle["meters"] = [{"stage": "roots", "total": 16}]
        Path("run/jobs").mkdir(exist_ok=True)
        Path(f"run/jobs/{job['id']}.json").write_text(json.dumps(idle))
        pqrsa("tend", "kept/slurm", "cpu.0", "end", "--status=75", env=site.job_env(job))
        site.set(jobs=[other for other in site.jobs() if other["id"] != job["id"]])
        assert site.jobs()[-1]["start"] == f"now+{delay}" and ledger("cpu.0")["strikes"] == 0


def test_helpers_do_not_keep_a_run_going_whose_top_has_given_up(site):
    submit_use(site, DECAP, "give_up_after = 1\n" + CPU + "nodes_per_job = 2\n")
    begin(site, "1", "cpu+top.0")
    pqrsa("tend", "kept/slurm", "cpu+top.0", "end", "--status=2", env=site.job_env(site.jobs()[0]), status=1)
    assert "gave up" in status("run")["stop_reason"]


def test_the_cap_counts_the_nodes_that_the_job_got(site):
    submit_use(site, ENCAP, "max_core_hours = 1\n" + CPU + "cores = 5\n")
    assert begin(site, "1", "cpu.0", SLURM_JOB_NUM_NODES="3") == ["--max-time=240.000s"]
    assert ledger("cpu.0")["cores"] == 15


@pytest.mark.parametrize(("left", "seconds"), [("9:00", 480), ("INVALID", 3540)])
def test_a_submitted_job_knows_its_time_limit(site, left, seconds):
    site.set(left=left)
    site.submit('[nodes.cpu]\ntime_limit = "1h"\n')
    assert begin(site, "1", "cpu.0") == [f"--max-time={seconds}.000s"]


@pytest.mark.parametrize(
    ("own", "last"), [([], "480s"), (["--max-time", "1h"], "480s"), (["--max-time=1m"], "1m")]
)
def test_a_template_passes_the_shorter_time(site, own, last):
    site.env["PQRSA_LAUNCHER"] = "mpirun"
    site.sbatch("keygen.sbatch", "run", "--primes", 16, "--prime-bits", 256, *own)
    assert site.finishes() and re.findall(r"--max-time[= ](\w+)", site.log)[-1] == last


def test_plan_gives_both_times_and_forecasts_the_faster_way_to_use_a_key():
    shipped = (ROOT / "config/cluster.toml").read_text()
    Path("c.toml").write_text(re.sub(r"(?m)^\[nodes.*", f'\\g<0>\nbench = "{RATES}"', shipped))
    plan = ["plan", "--config", "c.toml", "--max-core-hours", 10**9]
    assert "With the large-memory node, decrypt does not fit" in pqrsa(*plan, "--job", "decrypt").stdout
    plan += ["--scratch", "30TiB", "--quota", "40TiB"]
    keygen, _, decrypt = json.loads(pqrsa(*plan, "--json").stdout)["life"]
    assert keygen["big_node"]["used"] and keygen["big_node"]["seconds_with"] == keygen["total"]["seconds"]
    choice = decrypt["big_node"]
    assert not choice["used"] and choice["seconds_with"] > choice["seconds_without"]
    assert decrypt["total"]["seconds"] == choice["seconds_without"]
    assert "So submit leaves the node out" in pqrsa(*plan, "--job", "decrypt").stdout


@pytest.mark.parametrize(("speed", "used"), [(0.001, False), (1000, True)])
def test_a_key_is_used_on_the_large_memory_node_only_if_that_is_faster(site, speed, used):
    pqrsa(*seeded("keygen", "key", "--primes", 8192, "--prime-bits", 256))
    text = 'memory = "512KiB"\n[nodes.cpu]\n' + BIG + f"speed = {speed}\n"
    submit_use(site, ENCAP, text)
    assert len(site.jobs()) == 1 + used
    assert ("--big-node-wait=0" in Path("kept/slurm/cpu.sbatch").read_text()) != used
    assert json.loads(Path("kept/forecast.json").read_text())["big_node"]["used"] == used

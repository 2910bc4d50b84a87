"""Several runs under one config and one cap, on the stand-in Slurm."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from .program import finish, flip, has_key, pqrsa, refused, seeded, start, status, wait_for
from .stand_in_site import KEY, Site

CPU = "[nodes.cpu]\n"
CONFIG = ["--config", "c.toml"]
SEALED = "a $(touch pwned) 'b'"
ENCRYPT = ["encrypt", "--key", "run/key.pub", "--in", "letter", "--out", SEALED, "--run", "e"]
DECRYPT = ["decrypt", "--key", "run/key.sec", "--in", SEALED, "--out", "opened", "--run", "d"]


@pytest.fixture
def site():
    Path("letter").write_text("for the colleague")
    return Site()


def submit(site, *words):
    return pqrsa("submit", *words, *CONFIG, env=site.env)


def test_a_key_is_made_and_used_by_three_commands_that_go_in_at_once(site):
    site.submit("max_core_hours = 100\n" + CPU)
    Path("kept/slurm/places/gone.0").write_text(json.dumps({"core_seconds": 30.5 * 3600}))
    assert "#SBATCH" in submit(site, *ENCRYPT, "--after", "run", "--dry-run").stdout
    assert not Path("e").exists()
    submit(site, *ENCRYPT, "--after", "run")
    submit(site, *DECRYPT, "--after", "e")
    assert len(site.jobs()) == 1 and status("d")["after"] == str(Path("e").resolve())
    assert f"wait for {Path('run').resolve()}" in pqrsa("status", "e").stdout
    assert set(site.run_all()) == {0} and site.jobs() == [], site.log
    assert Path("opened").read_text() == "for the colleague" and not Path("pwned").exists()
    everything = json.loads(pqrsa("status", "run", "e", "d", "run", "--json").stdout)
    runs = everything["runs"][:3]
    assert [(run["next"], run["max_core_hours"]) for run in runs] == [("done", cap) for cap in (100, 69, 69)]
    assert everything["core_hours"] == pytest.approx(sum(run["core_hours"] for run in runs))
    assert {Path(run["durable"]).parent for run in runs[1:]} == {Path("kept/runs").resolve()}
    assert re.search(r"\ntotal: +30.5 core-hours\n$", pqrsa("status", "run", "e", "d").stdout)
    assert not [*Path("kept").rglob("deferred/*"), *Path().rglob("deferred.json")]
    shutil.rmtree("e")
    assert json.loads(pqrsa("status", "e", *CONFIG, "--json").stdout)["purged"]
    assert "needs no job" in submit(site, *ENCRYPT, "--after", "run").stdout


def test_what_could_not_run_afterwards_is_refused_at_once(site):
    def refusal(*words):
        return refused("submit", *words, *CONFIG, env=site.env)

    Path("c.toml").write_text(KEY + CPU)
    pqrsa(*seeded("keygen", "run", *CONFIG, "--init-only"))
    assert "neither done nor submitted" in refusal(*ENCRYPT, "--after", "run")
    site.submit(CPU)
    assert "is not a run" in refusal(*ENCRYPT, "--after", "none")
    assert "is no result of run" in refusal(*DECRYPT, "--after", "run")
    assert "wait for itself" in refusal("run", "--after", "run")
    assert "another run" in refusal("second", "--after", "run")
    Path(SEALED).touch()
    assert "already exists" in refusal(*ENCRYPT, "--after", "run")
    assert not Path("e").exists() and not Path("kept/runs").exists()


def test_a_command_that_waits_can_be_stopped_and_one_that_fails_says_why(site):
    site.submit("give_up_after = 1\n" + CPU)
    submit(site, *ENCRYPT, "--after", "run")
    submit(
        site, "sign", "--key", "run/key.sec", "--in", "letter", "--out", "sig", "--run", "s", "--after", "run"
    )
    assert "no longer waits" in pqrsa("stop", "s", env=site.env).stdout
    Path("letter").rename("moved")
    assert site.run_all() == [0, 1], site.log
    assert status("run")["next"] == "done" and not Path("s/run.json").exists()
    assert status("e")["next"] == "stopped" and "letter" in status("e")["stop_reason"]
    Path("moved").rename("letter")
    submit(site, *ENCRYPT, "--after", "run")
    assert site.run_all() == [0] and status("e")["next"] == "done"


def test_a_submitted_check_keeps_its_verdict_and_a_repair_makes_the_key_again(site):
    site.submit(CPU + "count = 2\n")
    submit(site, "check", "run", "--full", "--after", "run")
    assert site.finishes(), site.log
    assert status("run/check-1")["verdict"].startswith("ok: 16 of 16 primes tested again")
    whole = Path("run/key.pub").read_bytes()
    flip("run/key.pub", -40)
    submit(site, "check", "run")
    assert "run/check-2" in submit(site, "check", "run").stdout
    assert site.run_all() == [1], site.log
    assert "failed its check" in status("run/check-2")["stop_reason"]
    assert re.search(r"verdict: .*key\.pub", pqrsa("status", "run/check-2").stdout)
    submit(site, "repair", "run")
    assert site.finishes() and Path("run/key.pub").read_bytes() == whole, site.log


def test_a_search_at_the_cap_names_a_smaller_key_that_can_be_submitted(site):
    site.submit("max_core_hours = 10\nbatch_primes = 4\n" + CPU)
    campaign = json.loads(Path("kept/slurm/campaign.json").read_text())
    forecast = json.loads(Path("kept/forecast.json").read_text())["total"]["core_hours"]
    assert 0 < campaign["tree_core_hours"] == pytest.approx(forecast - campaign["search_core_hours"])
    campaign |= {"search_core_hours": 5, "tree_core_hours": 4}
    Path("kept/slurm/campaign.json").write_text(json.dumps(campaign))
    Path("kept/slurm/places/cpu.0").write_text(json.dumps({"core_seconds": 5 * 3600}))
    pqrsa("resume", "run", "--primes-only", status=75)
    shutil.rmtree("run/work")
    sorted(Path("kept/hints").glob("*.h5"))[2].unlink()
    assert site.run_all() == [1] and site.jobs() == []
    command = shlex.split(status("run")["stop_reason"].split("`")[1])
    assert command[5:9] == ["--primes", "8", "--max-core-hours", "5"]
    pqrsa(*command[1:], env=site.env)
    site.run_all()
    assert has_key("NEW", 8, primes=16), site.log


def test_jobs_that_share_a_search_finish_its_first_batches_first():
    pqrsa(*seeded("keygen", "run", "--primes", 4096, "--prime-bits", 256, "--batch-primes", 1, "--init-only"))
    jobs = [start("resume", "run", "--primes-only", "--threads", 1) for _ in range(2)]
    wait_for(lambda: len(list(Path("run").glob("hints/*.h5"))) >= 200)
    for job in jobs:
        job.terminate()
    assert [finish(job)[0] for job in jobs] == [75, 75]
    found = [int(path.stem) for path in Path("run").glob("hints/*.h5")]
    assert max(found) < len(found) + 256


@pytest.mark.parametrize(("cap", "warning"), [(50, "; that passes the cap at 62% of the work"), (90, "")])
def test_status_projects_the_total(site, cap, warning):
    site.submit(f"max_core_hours = {cap}\n" + CPU)
    assert status("run")["projected_core_hours"] is None
    job = {"id": "1", "running": False, "seconds": 3600, "cores": 20, "share_done": 0.25}
    Path("run/jobs/1.json").write_text(json.dumps(job | {"meters": [{"stage": "primes", "total": 16}]}))
    assert status("run")["projected_core_hours"] == 80
    assert f"core-hours, projected from the speed so far{warning}\n" in pqrsa("status", "run").stdout


def test_status_says_stopped_when_no_job_can_run(site):
    def now():
        fields = json.loads(pqrsa("status", "run", "--json", env=site.env).stdout)
        return fields["next"], fields["stop_reason"]

    site.submit(CPU)
    assert now() == ("work", None)
    site.change("1", reason="launch failed requeued held")
    assert now()[0] == "stopped" and "scontrol release 1" in now()[1]
    site.set(jobs=[])
    assert now() == ("stopped", "its last job ended, and none follows it")


def test_plan_prices_testing_every_prime_again():
    rates = json.loads(
        pqrsa("bench", "rates", "--prime-bits", 256, "--threads", 1, "--seconds", 0.01, "--json").stdout
    )
    assert rates["rates"]["independent_test"] > 0
    rates["rates"] |= {"independent_test": 0.036, "regeneration": 0, "residue_per_limb": 1e-15}
    Path("rates.json").write_text(json.dumps(rates))
    nodes = 'count = 4\ncores = 8\nmemory = "64GB"\nbench = "rates.json"\n'
    Path("c.toml").write_text("primes = 4_000_000\nprime_bits = 256\nbatch_primes = 1000\n" + CPU + nodes)
    testing, reading = json.loads(pqrsa("plan", *CONFIG, "--job", "check", "--json").stdout)["stages"]
    assert (testing["core_hours"], testing["seconds"]) == pytest.approx((40, 4500))
    assert reading["moved_bytes"] == 128_000_000
    assert "core-hours" in pqrsa("plan", *CONFIG, "--job", "check", "--max-core-hours", 39, status=2).stderr

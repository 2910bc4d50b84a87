"""Runs and durable directories that were moved, copied or purged."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from .program import faults, pqrsa, refused, report, status, tasks_done

KEY = ["--primes", 8, "--prime-bits", 256, "--batch-primes", 4, "--threads", 1]


@pytest.fixture(autouse=True)
def primes_found(in_own_folder):
    pqrsa("keygen", "run", *KEY, "--durable", "kept", "--primes-only", status=75)


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def ends_without_search(run, *flags):
    pqrsa("resume", run, *flags)
    Path("m").write_text("message")
    pqrsa("sign", "--key", f"{run}/key.sec", "--in", "m", "--out", "sig", "--force")
    return sum("found" in task for task in tasks_done(run)) == 2


def test_a_moved_durable_directory_keeps_its_seed():
    assert ends_without_search("run")
    os.rename("kept", "moved")
    assert ends_without_search("run", "--durable", "moved")
    assert status("run")["durable"] == os.path.abspath("moved")


def test_dangling_links_are_named():
    os.rename("kept", "moved")
    for words in (
        "status",
        "report",
        "stop",
        "check",
        "resume",
        "resume --durable kept",
        "keygen --durable typo",
    ):
        assert f"no longer at {os.path.abspath('kept')}" in refused(*words.split(), "run")
    assert sorted(os.listdir()) == ["moved", "run"]
    assert json.loads(pqrsa("status", "run", "--durable", "moved", "--json").stdout)["stage"] == "tree"
    for name in ("durable", "hints", "jobs", "timings"):
        os.remove(f"run/{name}")
    pqrsa("resume", "run", "--seed-file", "moved/key.seed")


def test_a_moved_run_is_restored_in_its_new_place():
    os.rename("run", "moved")
    pqrsa("resume", "moved", "--init-only")
    shutil.rmtree("moved")
    assert "of another run" in refused("resume", "run", "--durable", "kept")
    assert ends_without_search("moved", "--durable", "kept")


@pytest.mark.parametrize("copied_too", [False, True])
def test_a_copy_leaves_the_original_alone(copied_too):
    subprocess.run(["cp", "-a", "run", "copy"], check=True)
    if copied_too:
        subprocess.run(["cp", "-a", "kept", "own"], check=True)
    before = contents("kept")
    for words in ("resume", "resume --durable kept", "stop", "status", "submit --dry-run"):
        assert "is a copy of" in refused(*words.split(), "copy")
    assert ends_without_search("copy", "--durable", "own")
    assert contents("kept") == before and status("run")["next"] == "work"
    shutil.rmtree("kept")
    assert ends_without_search("copy")


def test_a_purged_run_is_read_and_keeps_its_timings():
    pqrsa("resume", "run")
    tables = {name: report("run")[name] for name in ("levels", "stages", "hosts", "timeline")}
    assert status("kept")["next"] == "done"
    shutil.rmtree("run")
    assert status("kept")["purged"] and status("kept")["next"] == "work"
    assert "pqrsa resume run --durable" in pqrsa("status", "run", "--durable", "kept").stdout
    assert "durable directory of one" in refused("resume", "kept")
    assert "primes = 8, not 9" in refused("keygen", "run", "--primes", 9, "--durable", "kept")
    assert tables.items() <= report("kept").items() and not Path("run").exists()
    assert ends_without_search("run", "--durable", "kept")
    assert tables.items() <= report("run").items()


def test_a_kill_at_any_step_of_moving_in_loses_nothing():
    Path("a").write_bytes(b"\x01\xff")
    for step in range(1, 100):
        run, flags = f"run{step}", ["--durable", f"kept{step}", "--init-only"]
        pqrsa("multiply", "a", "a", "--out", "c", "--run", run, "--init-only")
        survived = pqrsa("resume", run, *flags, env=faults(kill_at=step), status=None).returncode == 0
        pqrsa("resume", run, *flags)
        assert Path(run, "hints").is_symlink()
        seed = Path(f"kept{step}/run.seed").read_bytes()
        assert [
            path.name
            for folder in (run, f"kept{step}")
            for path, data in contents(folder).items()
            if data == seed
        ] == ["run.seed"]
        if survived:
            break
    assert 5 < step < 99


def test_a_key_outlasts_the_run_that_led_to_its_moved_seed():
    os.rename("kept", "moved")
    pqrsa("resume", "run", "--durable", "moved")
    shutil.copy("run/key.sec", "copy.sec")
    shutil.rmtree("run")
    assert pqrsa("export", "--key", "copy.sec", "--format", "hex", "--out", "-").stdout

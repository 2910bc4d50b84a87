"""What a finished run keeps, what `status` says of it, and `pqrsa restore`."""

import json
import shutil
from pathlib import Path

import pytest

from .program import faults, flip, has_key, pqrsa, refused, report, seeded, status, tasks_done

KEY = ["--primes", 5, "--prime-bits", 256, "--threads", 1]


@pytest.fixture
def public():
    """The bytes of the key.pub of a finished run, whose durable directory holds the seed."""
    pqrsa("keygen", "run", *KEY, "--durable", "kept")
    return Path("run/key.pub").read_bytes()


def paths(now, flag):
    return sorted(
        str(Path(file["path"]).resolve().relative_to(Path.cwd())) for file in now["files"] if file[flag]
    )


def test_the_secret_key_is_kept_and_status_says_what_to_back_up(public):
    fingerprint = json.loads(pqrsa("info", "run/key.pub", "--json").stdout)["fingerprint"]
    assert Path("kept/key.sec").read_bytes() == Path("run/key.sec").read_bytes()
    assert Path("kept/key.sec").stat().st_mode & 0o077 == 0
    assert Path("kept/key.fingerprint").read_text() == fingerprint + "\n"
    now = status("run")
    assert now["fingerprint"] == fingerprint and fingerprint in pqrsa("status", "run").stdout
    assert paths(now, "back_up") == ["kept/key.sec", "kept/key.seed"]
    assert paths(now, "in_run") == ["run/key.pub", "run/key.sec"]
    shutil.rmtree("run")
    assert status("kept")["fingerprint"] == fingerprint and paths(status("kept"), "in_run") == []


def test_without_a_durable_directory_status_says_that_a_purge_takes_the_backup():
    pqrsa("keygen", "run", *KEY)
    now = status("run")
    assert paths(now, "back_up") == ["run/key.sec", "run/key.seed"]
    assert paths(now, "in_run") == ["run/key.pub", "run/key.sec", "run/key.seed"]


def test_a_run_is_not_done_before_its_copy_is_kept():
    args = seeded("keygen", "run", *KEY, "--durable", "kept")
    pqrsa(*args, env=faults(kill_before="kept/key.sec"), status=-9)
    assert status("run")["next"] == "work"
    pqrsa(*args)
    assert has_key("run") and sorted(Path("kept").glob("*key.sec*")) == [Path("kept/key.sec")]
    assert not list(Path("kept").glob(".pqrsa-*"))


def test_resume_mends_the_copy_and_never_replaces_another_key(public):
    flip("kept/key.sec", -1)
    pqrsa("resume", "run")
    assert Path("kept/key.sec").read_bytes() == Path("run/key.sec").read_bytes()
    pqrsa("keygen", "other", *KEY)
    shutil.copy("other/key.sec", "kept")
    assert "is another key" in pqrsa("resume", "run").stderr
    assert Path("kept/key.sec").read_bytes() == Path("other/key.sec").read_bytes()
    assert "run/key.sec" in paths(status("run"), "back_up")


@pytest.mark.parametrize("left", ["all", "a damaged key.sec", "only key.sec and the seed"])
def test_one_command_makes_the_public_key_again_elsewhere(public, left):
    elapsed = report("run")["time"]["elapsed_seconds"]
    shutil.rmtree("run")
    Path("kept").rename("moved")
    if left == "a damaged key.sec":
        flip("moved/key.sec", -1)
    if left == "only key.sec and the seed":
        for path in Path("moved").iterdir():
            if path.name not in ("key.sec", "key.seed"):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
    for _ in range(2):
        pqrsa("restore", "moved", "new", "--threads", 1)
        assert Path("new/key.pub").read_bytes() == public
    assert Path("moved/key.sec").read_bytes() == Path("new/key.sec").read_bytes()
    searches = [task for task in tasks_done("new") if "found" in task]
    assert len(searches) == len(set(searches)) and bool(searches) == ("only" not in left)
    assert (report("new")["time"]["elapsed_seconds"] == elapsed) == ("only" not in left)


def test_restore_refuses_what_would_lose_or_mix_keys(public):
    assert "is still at" in refused("restore", "kept", "new")
    assert "has no key.sec" in refused("restore", ".", "new")
    Path("bare").mkdir()
    shutil.copy("run/key.sec", "bare")
    pqrsa("keygen", "other", *KEY)
    assert "another key" in refused("restore", "bare", "other")
    flip("bare/key.sec", -1)
    assert "damaged" in refused("restore", "bare", "new")
    shutil.rmtree("run")
    before = Path("kept/run-path").read_text()
    refused("restore", "kept", "kept")
    assert Path("kept/run-path").read_text() == before and not Path("new").exists()

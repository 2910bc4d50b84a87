"""Whoever can write in a run, and has no seed, can neither steer it nor learn from it."""

import json
import os
import shutil
import stat
from pathlib import Path

import pytest

from . import forge, reader
from .program import (
    SEED,
    expected_modulus,
    faults,
    flip,
    has_key,
    pqrsa,
    refused,
    seeded,
    status,
    streams,
    tasks_done,
)

KEY = ["--primes", 5, "--prime-bits", 256, "--threads", 1]
SIGN = ["sign", "--key", "key/key.sec", "--in", "message", "--out", "sig", "--run", "run"]
STRANGER = 54321


@pytest.fixture
def key():
    pqrsa(*seeded("keygen", "key", *KEY))
    Path("message").write_text("pay 10")


def killed_before(name, *args, **options):
    pqrsa(*args, env=faults(kill_before=name), status=-9, **options)


def without_mac(fields):
    del fields["mac"], fields["mark_mac"]
    fields["format"] = 1


@pytest.mark.parametrize(
    "edit",
    [
        lambda fields: fields["params"].update(primes=2, stream_primes=5),
        lambda fields: fields["settings"].update(seal="false"),
        lambda fields: fields["settings"].update({"from": "/elsewhere"}),
        lambda fields: fields["layout"].update(batch_primes=2),
        lambda fields: fields.update(seed_file="/elsewhere"),
        lambda fields: fields.update(id="0" * 40),
        lambda fields: fields.pop("mac"),
        without_mac,
    ],
)
def test_an_edited_manifest_steers_no_command(edit):
    pqrsa(*seeded("keygen", "run", *KEY, "--init-only"))
    forge.manifest("run/run.json", edit)
    for words in (
        "resume run",
        "resume run --adopt",
        "keygen run",
        "repair run",
        "check run",
        "keygen new --from run",
    ):
        assert "was edited" in refused(*seeded(*words.split()))
    assert os.listdir("run") == ["run.json"] and not Path("new").exists()


def test_another_message_is_not_signed(key):
    pqrsa(*SIGN, "--init-only")
    forge.manifest("run/run.json", lambda fields: fields["params"].update(digest="ab" * 32))
    assert "fails authentication" in refused("resume", "run")
    assert not Path("sig").exists()


def test_the_seed_of_the_run_does_not_sign_for_that_of_the_key(key):
    pqrsa(*SIGN, "--init-only")
    own = bytes.fromhex(Path("run/run.seed").read_text())
    reader.manifest("run", streams.derive(SEED, f"pqrsa private run 1\nsecret={own.hex()}\n"))
    Path("run/run.seed").write_text("11" * 32)
    check = streams.derive(b"\x11" * 32, "pqrsa seed check 1\n").hex()
    forge.manifest("run/run.json", lambda fields: fields.update(seed_check=check))
    assert "fails authentication" in refused("resume", "run")


@pytest.mark.parametrize(("name", "mode"), [("run.seed", 0o640), ("run.seed", 0o602), ("run.json", 0o666)])
def test_a_run_with_only_its_own_seed_rests_on_modes(name, mode):
    Path("a").write_bytes(b"\x01\xff")
    pqrsa("multiply", "a", "a", "--out", "c", "--run", "run", "--init-only")
    os.chmod(f"run/{name}", mode)
    assert f"run/{name}, whose mode is {mode:o}" in refused("resume", "run")
    os.chmod(f"run/{name}", 0o600)
    pqrsa("resume", "run")


def test_nothing_of_another_users_is_taken(require):
    require(os.geteuid() == 0, "only root can give files away")
    killed_before("key.pub", "keygen", "run", *KEY, "--durable", "kept")
    Path("kept/slurm").mkdir()
    Path("kept/slurm/launch.sh").touch()
    part = next(Path("run/work/key").glob("*.part"))
    names = (
        "run run/run.json run/durable run/hints run/work kept kept/key.seed kept/jobs kept/slurm/launch.sh"
    )
    for path in [*names.split(), part]:
        os.lchown(path, STRANGER, -1)
        assert "belongs to another user" in refused("resume", "run"), path
        os.lchown(path, 0, -1)
    pqrsa("resume", "run")
    Path("new").mkdir()
    os.chown(shutil.copy("kept/key.seed", "new"), STRANGER, -1)
    assert "belongs to another user" in refused("keygen", "new", *KEY)


@pytest.mark.parametrize("name", ["work", "work/tmp", "hints", "jobs/x.json.new", "work/key/x.part"])
def test_a_link_leads_no_write_astray(name):
    pqrsa(*seeded("keygen", "run", *KEY, "--init-only"))
    Path("precious").mkdir()
    Path("run", name).parent.mkdir(parents=True, exist_ok=True)
    Path("run", name).symlink_to(Path("precious").resolve())
    assert f"run/{name} is a link" in refused("resume", "run")
    assert os.listdir("precious") == []


def test_nobody_else_can_write_under_any_umask():
    killed_before("key.pub", "keygen", "key", *KEY, "--durable", "kept", umask=0)
    Path("a").write_bytes(b"\x01\xff")
    killed_before("product", "multiply", "a", "a", "--out", "c", "--run", "run", umask=0)
    made = [path for path in Path().rglob("*") if not path.is_symlink() and path.name != "a"]
    assert len(made) > 20 and [path for path in made if path.stat().st_mode & 0o022] == []


def test_an_open_folder_is_closed_unless_all_share_it():
    for name, mode in (("run", 0o777), ("all", 0o1777)):
        Path(name).mkdir()
        Path(name).chmod(mode)
    assert "now only you can" in pqrsa(*seeded("keygen", "run", *KEY, "--init-only")).stderr
    assert "other users share" in refused(*seeded("keygen", "all", *KEY))
    assert [stat.S_IMODE(os.stat(name).st_mode) for name in ("run", "all")] == [0o755, 0o1777]


def plant_other_key():
    pqrsa("keygen", "other", *KEY)
    shutil.copy("other/key.pub", "run")


def plant_damaged_key():
    pqrsa(*seeded("keygen", "same", *KEY))
    flip(shutil.copy("same/key.pub", "run"), -1)


@pytest.mark.parametrize(
    "plant", [plant_other_key, plant_damaged_key, lambda: Path("run/key.pub").write_text("")]
)
def test_a_planted_public_key_is_set_aside(plant):
    pqrsa(*seeded("keygen", "run", *KEY, "--init-only"))
    plant()
    planted = Path("run/key.pub").read_bytes()
    assert "key.pub is" in pqrsa("resume", "run").stderr
    assert has_key("run") and Path("run/key.pub.damaged").read_bytes() == planted
    pqrsa("check", "run")


@pytest.mark.parametrize("flags", [KEY, ["--modulus-bits", 1024, "--rebalanced"]])
def test_its_own_public_key_is_known_without_a_mark(flags):
    killed_before("key.sec", *seeded("keygen", "run", *flags))
    shutil.rmtree("run/work")
    before = len(tasks_done("run"))
    assert pqrsa("resume", "run").stderr == ""
    assert tasks_done("run")[before:] == ["key.sec"]


@pytest.mark.parametrize("names", [["key.pub"], ["key.sec"], ["key.pub", "key.sec"]])
def test_a_finished_run_does_not_report_another_key(names):
    pqrsa(*seeded("keygen", "run", *KEY))
    pqrsa("keygen", "other", *KEY)
    for name in names:
        shutil.copy(f"other/{name}", "run")
    assert status("run")["next"] == "work"
    assert "is not this run's key" in refused("resume", "run")
    pqrsa("repair", "run")
    assert reader.public_key("run/key.pub").modulus == expected_modulus(5, 256)
    pqrsa("check", "run")


@pytest.mark.parametrize("name", ["key.pub", "key.sec"])
def test_a_finished_run_does_not_report_a_damaged_key(name):
    pqrsa(*seeded("keygen", "run", *KEY))
    flip(f"run/{name}", -1)
    assert f"{name} is damaged" in refused(*seeded("keygen", "run", *KEY))


def test_a_planted_end_does_not_verify_a_signature(key):
    pqrsa(*SIGN[:-2])
    verify = ["verify", "--key", "key/key.pub", "--signature", "sig", "--in"]
    pqrsa(*verify, "message", "--run", "good")
    Path("forged").write_text("pay 9999")
    pqrsa(*verify, "forged", "--run", "run", status=1)
    for text in ("", Path("good/jobs/finished").read_text()):
        Path("run/jobs/finished").write_text(text)
        Path("run/jobs/finished").chmod(0o600)
        assert "jobs/finished" in refused("resume", "run")
    forge.manifest("good/run.json", lambda fields: fields["params"].update(digest="ab" * 32))
    assert "fails authentication" in refused("resume", "good")


def test_a_planted_mark_replaces_no_file(key):
    pqrsa(*SIGN, "--init-only")
    Path("run/work").mkdir()
    Path("run/work/delivering").touch()
    Path("sig").write_text("precious")
    assert "already exists" in refused("resume", "run")


def test_an_edited_verdict_is_not_repeated():
    Path("n").write_bytes((1009 * (2**127 - 1)).to_bytes(18, "little"))
    pqrsa("audit", "--modulus", "n", "--factor-bits", 20, "--run", "run", status=1)
    verdict = json.loads(Path("run/audit.json").read_text())
    Path("run/audit.json").write_text(json.dumps(verdict | {"factors": []}))
    assert "was edited" in refused("resume", "run")


def test_status_report_and_stop_need_no_seed():
    killed_before("tree/", *seeded("keygen", "run", *KEY))
    os.remove("test.seed")
    for command in ("report", "stop"):
        pqrsa(command, "run")
    assert status("run")["next"] == "stopped"

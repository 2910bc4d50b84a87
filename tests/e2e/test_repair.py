"""Repairs, purges, and a smaller key from a run that cannot finish."""

import math
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from . import forge, reader
from .program import (
    SEED,
    damage_shard,
    expected_primes,
    faults,
    finish,
    flip,
    has_key,
    modulus,
    pqrsa,
    refused,
    report,
    seeded,
    start,
    status,
    tasks_done,
    wait_for,
)

KEY = [
    "--primes",
    16,
    "--prime-bits",
    256,
    "--batch-primes",
    4,
    "--stored-level",
    2,
    "--segment-size",
    "128B",
    "--threads",
    1,
]


def done_by(*args, **options):
    before = len(tasks_done("run"))
    pqrsa(*args, **options)
    return tasks_done("run")[before:]


@pytest.mark.cluster_failure(13)
@pytest.mark.parametrize("ranks", [None, 2])
def test_repair_of_an_unfinished_run_redoes_only_what_is_lost(ranks):
    pqrsa(*seeded("keygen", "run", *KEY), env=faults(kill_before="tree/04/0000.h5.d"), status=-9)
    damage_shard("run/hints/00000.h5")
    os.remove("run/work/tree/03/0001.h5.d/plain-00001.h5")
    assert len(pqrsa("check", "run", status=1).stdout.splitlines()) == 2
    assert sorted(done_by("repair", "run", ranks=ranks)) == [
        "hints/00000.h5",
        "work/found/00000.h5",
        "work/tree/02/0002.h5",
        "work/tree/02/0003.h5",
        "work/tree/03/0001.h5",
    ]
    assert "2 stored products are whole" in pqrsa("check", "run").stdout
    assert done_by("repair", "run") == []
    assert [task for task in done_by("resume", "run") if "tree" in task] == ["work/tree/04/0000.h5"]
    assert has_key("run", 16)


@pytest.mark.parametrize(
    ("harm", "searches", "multiplies"),
    [
        (lambda: damage_shard("run/hints/00001.h5"), False, False),
        (lambda: flip("run/key.sec", -1), False, False),
        (lambda: os.remove("run/key.sec"), False, False),
        (lambda: flip("run/key.pub", -1), False, True),
        (lambda: (shutil.rmtree("run/hints"), os.remove("run/key.pub")), False, True),
        (lambda: (damage_shard("run/hints/00001.h5"), flip("run/key.sec", -1)), True, False),
    ],
)
def test_repair_of_a_finished_run(harm, searches, multiplies):
    pqrsa(*seeded("keygen", "run", *KEY))
    good = [Path(f"run/key.{x}").read_bytes() for x in ("pub", "sec")]
    harm()
    assert "pqrsa repair" in pqrsa("check", "run", status=1).stderr
    tasks = " ".join(done_by("repair", "run"))
    assert ("found/" in tasks, "tree/" in tasks) == (searches, multiplies)
    assert [Path(f"run/key.{x}").read_bytes() for x in ("pub", "sec")] == good
    pqrsa("check", "run")


def test_a_full_repair_replaces_a_composite():
    pqrsa(*seeded("keygen", "run", *KEY), env=faults(kill_before="tree/"), status=-9)
    limbs, _ = reader.shard("run", "hints/00001.h5", SEED)
    forge.shard("run", "hints/00001.h5", bytes([limbs[0] ^ 1]) + limbs[1:])
    pqrsa("resume", "run")
    assert not has_key("run", 16)
    pqrsa("repair", "run", "--full")
    assert has_key("run", 16)


def test_check_and_repair_of_a_decryption():
    pqrsa(*seeded("keygen", "key", *KEY))
    pqrsa("encap", "--key", "key/key.pub", "--out", "kem", "--secret", "sent")
    pqrsa(
        "decap",
        "--key",
        "key/key.sec",
        "--in",
        "kem",
        "--secret",
        "got",
        "--run",
        "run",
        "--exchange",
        "files",
        env=faults(kill_before="roots/value"),
        status=-9,
    )
    assert "shards are whole" in pqrsa("check", "run").stdout
    damage_shard("run/work/tree/04/0000.h5")
    assert "work/tree/04/0000.h5 is damaged" in pqrsa("check", "run", status=1).stdout
    pqrsa("repair", "run")
    assert pqrsa("resume", "run").stderr == ""
    assert Path("got").read_bytes() == Path("sent").read_bytes()
    assert "keeps no shards" in refused("check", "run")


@pytest.fixture
def durable():
    """On another filesystem than the run, where there is one."""
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None) as folder:
        yield Path(folder, "kept")


def test_after_the_whole_run_is_deleted_only_the_tree_is_redone(durable):
    result = pqrsa("keygen", "run", *KEY, "--durable", durable)
    assert "warning" not in result.stderr and (durable / "key.seed").exists()
    public = Path("run/key.pub").read_bytes()
    before = len(tasks_done("run"))
    shutil.rmtree("run")
    assert "--durable" in refused("resume", "run")
    pqrsa("resume", "run", "--durable", durable)
    assert Path("run/key.pub").read_bytes() == public
    assert not [task for task in tasks_done("run")[before:] if "hints" in task or "found" in task]
    assert report("run")["hosts"][0]["primes"] == 16


def test_a_running_job_survives_the_deletion(durable):
    job = start(
        *seeded(
            "keygen",
            "run",
            "--primes",
            600,
            "--prime-bits",
            512,
            "--batch-primes",
            4,
            "--threads",
            1,
            "--durable",
            durable,
        )
    )
    wait_for(lambda: len(list(durable.glob("hints/*.h5"))) > 5, job)
    os.rename("run", "purged")
    code, errors = finish(job)
    assert code == 0 and "was purged" in errors, errors
    assert len(list(durable.glob("hints/*.h5"))) == 150
    pqrsa("check", "run")


def test_a_run_moves_into_its_durable_directory_which_serves_no_other(durable):
    pqrsa(*seeded("keygen", "run", *KEY), env=faults(kill_before="tree/"), status=-9)
    assert not [task for task in done_by("resume", "run", "--durable", durable) if "found" in task]
    assert Path("run/hints").resolve() == durable / "hints" and status("run")["jobs"] == 2
    pqrsa(*seeded("keygen", "other", *KEY))
    assert "of another run" in refused("resume", "other", "--durable", durable)
    assert "of another run" in refused("keygen", "new", *KEY, "--durable", durable)
    assert "inside the run" in refused("keygen", "new", *KEY, "--durable", "new/kept")
    assert not Path("new").exists()


def test_a_purged_encryption_keeps_its_secret_until_it_ends(durable):
    pqrsa(*seeded("keygen", "key", *KEY))
    args = [
        "encap",
        "--key",
        "key/key.pub",
        "--out",
        "kem",
        "--secret",
        "sent",
        "--run",
        "run",
        "--durable",
        durable,
    ]
    pqrsa(*args, env=faults(kill_before="output.h5"), status=-9)
    assert (durable / "run.seed").stat().st_mode & 0o077 == 0
    shutil.rmtree("run")
    pqrsa("resume", "run", "--durable", durable)
    assert (
        reader.decap("kem", reader.public_key("key/key.pub"), reader.primes("key/key.sec", SEED))
        == Path("sent").read_bytes()
    )
    assert not (durable / "run.seed").exists()


@pytest.mark.parametrize(
    ("flags", "count", "searches"), [([], 12, 0), (["--key-size", "200B"], 6, 0), (["--primes", 14], 14, 1)]
)
def test_a_smaller_key_from_the_primes_found_so_far(flags, count, searches):
    pqrsa(*seeded("keygen", "large", *KEY), env=faults(kill_before="found/00003"), status=-9)
    Path("large.toml").write_text("primes = 16\nprime_bits = 256\n")
    args = ["keygen", "run", "--from", "large", "--config", "large.toml", *flags]
    assert "keys that share primes factor each other" in pqrsa(*args).stderr
    assert modulus("run") == math.prod(expected_primes(16, 256)[:count])
    assert sum("found" in task for task in tasks_done("run")) == searches
    pqrsa(*args)
    shutil.rmtree("large")
    pqrsa("check", "run", "--full")
    Path("m").write_text("message")
    pqrsa("sign", "--key", "run/key.sec", "--in", "m", "--out", "sig")
    assert reader.verify("sig", reader.public_key("run/key.pub"), b"message")
    assert reader.primes("run/key.sec", SEED) == expected_primes(16, 256)[:count]


def test_from_refuses_what_makes_no_smaller_key():
    pqrsa(*seeded("keygen", "large", *KEY, "--init-only"))
    assert "first batch" in refused("keygen", "run", "--from", "large")
    assert "not smaller" in refused("keygen", "run", "--from", "large", "--primes", 16)
    assert "prime_bits = 256" in refused(
        "keygen", "run", "--from", "large", "--primes", 4, "--prime-bits", 512
    )
    assert not Path("run").exists()

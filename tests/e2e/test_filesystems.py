"""One host on filesystems that lack something or fail for a moment. test_hosts.py has several hosts."""

import fcntl
import random
from pathlib import Path

import pytest

from .program import faults, has_key, pqrsa, seeded

KEYGEN = ["keygen", "run", "--primes", 5, "--prime-bits", 256, "--stored-level", 1, "--threads", 1]


def test_hard_links_need_not_cross_folders():
    env = faults(near_links=1)
    pqrsa("doctor", env=env)
    pqrsa(*seeded(*KEYGEN, "--durable", "kept"), env=env)
    assert has_key("run")
    pqrsa("encap", "--key", "run/key.pub", "--out", "c", "--secret", "s", "--run", "use", env=env)
    pqrsa("decap", "--key", "run/key.sec", "--in", "c", "--secret", "again", env=env)
    assert Path("s").read_bytes() == Path("again").read_bytes()
    assert not list(Path().glob("**/.pqrsa-*"))


def test_hdf5_takes_no_lock_even_when_told_to():
    env = {"HDF5_USE_FILE_LOCKING": "TRUE"}
    pqrsa(*seeded(*KEYGEN), env=env)
    with open("run/hints/00000.h5", "r+b") as shard:
        fcntl.flock(shard, fcntl.LOCK_EX)
        pqrsa("check", "run", env=env)


@pytest.mark.parametrize("first", range(1, 8))
def test_a_passing_fault_anywhere_in_keygen_is_no_damage(first):
    for call in range(first, 200, 35):
        run = f"run{call}"
        result = pqrsa(*seeded("keygen", run, *KEYGEN[2:]), env=faults(eio_at=call))
        assert "damaged" not in result.stderr and has_key(run)


def test_a_passing_fault_anywhere_in_a_keys_use_is_borne():
    pqrsa(*seeded(*KEYGEN))
    message = random.Random(1).randbytes(1000)
    Path("m").write_bytes(message)
    for call in range(1, 150, 7):
        env = faults(eio_at=call)
        pqrsa("encrypt", "--key", "run/key.pub", "--in", "m", "--out", f"c{call}", "--threads", 1, env=env)
        pqrsa(
            "decrypt",
            "--key",
            "run/key.sec",
            "--in",
            f"c{call}",
            "--out",
            f"m{call}",
            "--threads",
            1,
            env=env,
        )
        assert Path(f"m{call}").read_bytes() == message

"""A dry run refuses what `submit` would, and leaves every file as it was."""

import os
import shutil
from pathlib import Path

import pytest

from .program import pqrsa, seeded
from .stand_in_site import Site

KEY = ["--primes", 4, "--prime-bits", 256]
KEPT = ["--durable", "kept"]


def everything():
    paths = [path for path in Path().rglob("*") if path.name != "slurm.json"]
    return {path: (path.lstat().st_mode, path.lstat().st_mtime_ns) for path in paths}


def begun():
    pqrsa("keygen", "run", *KEY, *KEPT, "--init-only")


def purged():
    begun()
    shutil.rmtree("run")


def moved():
    begun()
    os.rename("kept", "elsewhere")


def open_to_all():
    begun()
    os.chmod("run", 0o775)


def key():
    pqrsa("keygen", "key", *KEY, "--seed-file", "own.seed")
    Path("m").write_text("message")


SIGN = ["sign", "--key", "key/key.sec", "--run", "run", *KEPT]


@pytest.mark.parametrize(
    ("before", "words", "cause"),
    [
        (None, ["run", *KEPT], "size is not given"),
        (None, ["run", *KEY, *KEPT, "--seed-file", "slurm.json"], "slurm.json"),
        (None, ["slurm.json/run", *KEY, *KEPT], "slurm.json"),
        (None, ["run", *KEY, *KEPT, "--seed-file", "slurm.json/seed"], "slurm.json"),
        (lambda: os.makedirs("run/work"), ["run", *KEY, *KEPT], "already holds"),
        (begun, ["run", "--primes", 5, *KEPT], "was created with"),
        (begun, ["run", *KEPT, "--seed-file", "test.seed"], "test.seed"),
        (begun, ["second", *KEY, *KEPT], "another run"),
        (purged, ["run", "--primes", 5, *KEPT], "was created with"),
        (purged, ["run", *KEPT, "--seed-file", "test.seed"], "test.seed"),
        (moved, ["run"], "no longer at"),
        (key, [*SIGN, "--in", "none", "--out", "sig"], "none"),
        (key, [*SIGN, "--in", "m", "--out", "own.seed"], "own.seed"),
        (key, [*SIGN, "--in", "m", "--out", "sig", "--seed-file", "test.seed"], "test.seed"),
        (None, ["multiply", "a", "b", "--out", "c", "--run", "run", *KEPT], "cannot"),
        (
            lambda: Path("n").write_bytes(b"\xff" * 100_000),
            ["multiply", "n", "n", "--out", "c", "--run", "run", *KEPT, "--scratch", "64KiB"],
            "--scratch",
        ),
    ],
)
def test_it_refuses_as_submit_does(before, words, cause):
    site = Site()
    seeded()
    os.chmod("test.seed", 0o600)
    if before:
        before()
    files = everything()
    dry = pqrsa("submit", *words, "--dry-run", env=site.env, status=None)
    assert everything() == files
    real = pqrsa("submit", *words, env=site.env, status=None)
    assert cause in dry.stderr and dry.returncode == real.returncode != 0, (dry.stderr, real.stderr)


@pytest.mark.parametrize(
    ("before", "words"),
    [
        (None, ["deep/run", *KEY, *KEPT, "--seed-file", "kept/new.seed"]),
        (open_to_all, ["run"]),
        (purged, ["run", *KEPT]),
        (moved, ["run", "--durable", "elsewhere"]),
        (key, [*SIGN, "--in", "m", "--out", "sig"]),
    ],
)
def test_it_accepts_as_submit_does(before, words):
    site = Site()
    if before:
        before()
    files = everything()
    assert "#SBATCH" in pqrsa("submit", *words, "--dry-run", env=site.env).stdout
    assert everything() == files and site.jobs() == []
    assert "submitted 1 job" in pqrsa("submit", *words, env=site.env).stdout

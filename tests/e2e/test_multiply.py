"""`pqrsa multiply`: in memory, in chunks and as tiles, it writes the same integer."""

import itertools
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from .products import PLAIN, TILED, operands, write_operands
from .program import (
    ROOT,
    damage_shard,
    faults,
    finish,
    flip,
    pqrsa,
    refused,
    report,
    start,
    status,
    tasks_done,
)

SHAPES = {"matrix": (7000, 6001), "chunks": (20_000, 300)}


def result():
    assert not list(Path().glob(".pqrsa-*"))
    return Path("c.bin").read_bytes()


def clear():
    shutil.rmtree("run", ignore_errors=True)
    Path("c.bin").unlink(missing_ok=True)


ODD_OPERANDS = {
    "empty": (b"", 100_000),
    "zero": (5, bytes(70_000)),
    "one": (b"\x01", 200_001),
    "bytes": (b"\xff", b"\xff"),
    "padded": (b"\x07" * 30_003 + bytes(100_000), b"\x05" * 29_999 + bytes(9)),
    "ones": (b"\xff" * 60_000, b"\xff" * 50_001),
    "unequal ones": (b"\xff" * 300_000, b"\xff" * 777),
    "long carry": (b"\x55" * 90_000 + b"\x01", b"\x03" + bytes(20_000) + b"\x03"),
    "power of two": (bytes(40_000) + b"\x80", bytes(45_000) + b"\x02"),
    "unequal": (300_000, 9),
    "in between": (150_000, 9000),
}


@pytest.mark.parametrize("flags", ["", "--memory 64KiB", "--memory 300KiB --threads 3 --block-size 100B"])
@pytest.mark.parametrize("case", ODD_OPERANDS)
def test_odd_operands(case, flags):
    expected = operands(*ODD_OPERANDS[case])
    Path("tmp").mkdir()
    pqrsa(*PLAIN, *flags.split(), env={"TMPDIR": "tmp", **faults()})
    assert result() == expected
    assert os.listdir("tmp") == []


@pytest.mark.parametrize("ranks", [None, 3])
def test_long_rows_on_threads_and_ranks(ranks):
    write_operands(6_000_000, 5_500_000)
    pqrsa(*PLAIN, "--run", "run", "--memory", "24MiB", "--threads", 2, ranks=ranks)
    verify = [sys.executable, ROOT / "scripts/results/verify_product.py", "a.bin", "b.bin"]
    assert subprocess.run([*verify, "c.bin"]).returncode == 0
    assert subprocess.run([*verify, "a.bin"]).returncode == 1
    (level,) = report("run")["levels"]
    assert level["tile_tasks"] > 6 and level["products"] == 1
    assert level["peak_bytes"] < (24 + 100) * 2**20


@pytest.mark.parametrize("shape", SHAPES)
def test_a_kill_at_every_step(shape):
    expected = operands(*SHAPES[shape])
    for step in itertools.count(1):
        clear()
        if pqrsa(*TILED, env=faults(kill_at=step), status=None).returncode == 0:
            break
        assert not Path("c.bin").exists() or Path("c.bin").read_bytes() == expected, step
        had_begun = Path("run/jobs").exists()
        pqrsa(*TILED, env=faults())

        assert result() == expected, step
        # A kill while the run is created may leave a draft of its manifest. No secret or shard may stay.
        drafts = {path.name: path.read_text() for path in Path("run").glob(".pqrsa-*")}
        assert set(os.listdir("run")) - set(drafts) == {"jobs", "run.json", "timings"}, step
        assert len(drafts) <= (0 if had_begun else 1), step
        assert all(not text or json.loads(text)["job"] == "multiply" for text in drafts.values()), step

    assert step > 40 and report("run")["levels"][0]["tile_tasks"] > 1


def test_kernels_share_tiles_and_spent_tiles_are_freed():
    expected = operands(40_000, 30_000)
    stated = pqrsa(*TILED, "--kernel", "portable", env=faults(kill_before="rows/00002"), status=-9).stderr
    assert "of scratch space" in stated
    assert list(Path("run/work").glob("*.tiles/*-columns"))
    pqrsa(*TILED, env=faults(kill_before="-00002.h5"), status=-9)
    assert not list(Path("run/work").glob("*.tiles/*-columns"))
    assert pqrsa("resume", "run", "--kernel", "portable", "--memory", "80KiB").stderr == ""
    assert result() == expected


def test_a_job_that_cannot_follow_the_plan_publishes_another():
    expected = operands(90_000, 80_000)
    pqrsa(*TILED, "--memory", "512KiB", env=faults(kill_before="-00001.h5"), status=-9)
    assert "of scratch space" in pqrsa(*TILED).stderr
    assert result() == expected


@pytest.mark.parametrize(
    ("kill", "pattern"),
    [
        ("rows/00001", "*.tiles/*-columns/00001.h5"),
        ("-00001.h5", "*.tiles/*-rows/00000.h5"),
        ("-00001.h5", "*.d/*-00000.h5"),
    ],
)
def test_a_damaged_tile_is_computed_again(kill, pattern):
    expected = operands(40_000, 30_000)
    pqrsa(*TILED, env=faults(kill_before=kill), status=-9)
    (tile,) = Path("run/work").glob(pattern)
    os.truncate(tile, 50) if "tiles" in pattern else damage_shard(tile)
    assert "computing it again" in pqrsa(*TILED).stderr
    assert result() == expected


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.cluster_failure(14)
def test_a_product_that_fails_its_check_is_done_again(shape):
    expected = operands(*SHAPES[shape])
    assert "failed its residue check" in pqrsa(*TILED, env=faults(read_at=4)).stderr
    assert result() == expected


def test_a_lost_part_file_is_made_again():
    expected = operands(40_000, 30_000)
    for kill in ("-00002.h5", "c.bin"):
        clear()
        pqrsa(*TILED, env=faults(kill_before=kill), status=-9)
        next(Path().glob(".pqrsa-*.part")).unlink()
        if pqrsa(*TILED, status=None).returncode == 74:
            pqrsa(*TILED)
        assert result() == expected


def test_two_jobs_on_one_product_do_no_harm():
    expected = operands(100_000, 90_000)
    pqrsa(*TILED, "--init-only")
    for code, errors in [finish(process) for process in [start(*TILED), start(*TILED)]]:
        assert code == 0, errors
    assert result() == expected


def test_a_run_knows_its_operands_by_content():
    expected = operands(9000, 8000)
    pqrsa(*TILED, env=faults(kill_before="rows/"), status=-9)
    assert "other operands" in refused("multiply", "b.bin", "b.bin", "--out", "c.bin", "--run", "run")
    assert "not of keygen" in refused("keygen", "run", "--primes", 4)
    good = Path("a.bin").read_bytes()
    Path("a.bin").write_bytes(good[::-1])
    assert "a.bin has changed" in refused("resume", "run")
    Path("a.bin").write_bytes(good)
    pqrsa("resume", "run")
    pqrsa(*TILED)
    assert result() == expected and status("run")["next"] == "done"
    os.remove("c.bin")
    assert "is gone" in refused(*TILED)


def test_files_are_not_replaced_unasked():
    expected = operands(100, 100)
    assert "--force" in refused("multiply", "a.bin", "b.bin", "--out", "b.bin")
    assert "not a regular file" in refused("multiply", "a.bin", ".", "--out", "c.bin")
    assert "No such file" in refused("multiply", "a.bin", "b.bin", "--out", "no/c.bin")
    pqrsa("multiply", "a.bin", "b.bin", "--out", "b.bin", "--force")
    assert Path("b.bin").read_bytes() == expected


def test_too_little_memory_says_how_much_would_do():
    write_operands(3_000_000, 3_000_000)
    assert "--memory" in refused(*TILED) and not Path("run").exists()
    pqrsa(*TILED, "--init-only")
    assert "--memory" in refused(*TILED, status=74) and not Path("c.bin").exists()


def test_the_ranks_hash_a_long_input_and_a_touched_one_is_then_accepted():
    expected = operands(3 * 2**20 + 5, 1000)
    flags = ["--segment-size", "1MiB", "--threads", 1]
    digests = []
    for run, own in (("short", []), ("run", flags)):
        pqrsa(*PLAIN, "--run", run, *own, "--init-only")
        digests.append(json.loads(Path(run, "run.json").read_text())["params"]["operands"][0]["digest"])
    assert digests[1] == ""
    pqrsa("resume", "run", ranks=2)
    assert Path("c.bin").read_bytes() == expected and digests[0] in Path("run/run.json").read_text()
    assert sum(task.startswith("work/inputs/") and ".ranges/" in task for task in tasks_done("run")) == 4
    os.utime("a.bin", (0, 0))
    pqrsa("resume", "run")
    flip("a.bin", 2**21)
    assert "has changed" in refused("resume", "run")

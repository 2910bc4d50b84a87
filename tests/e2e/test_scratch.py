"""--scratch bounds the disk that a run holds, and changes no result."""

import random
import re
from pathlib import Path

import pytest

from .products import TILED, operands
from .program import faults, finish, pqrsa, refused, report, seeded, start

KIB = 1024


def peak_bytes(*args, **options):
    """The most that the shards' limbs came to. The fixed cost of a file is left out, since these are tiny."""
    pqrsa(*args, env=faults(peak_of="run/work", peak_to=Path("peak").resolve()), **options)
    return int(Path("peak").read_text())


def least_scratch(*args):
    value, unit = re.search(
        r"--scratch ([\d.]+) (\w+) or more", refused(*args, "--scratch", "64KiB")
    ).groups()
    return int(float(value) * {"KiB": KIB, "MiB": KIB * KIB}[unit])


@pytest.mark.parametrize("delay", ["0", "100ms"])
def test_a_key_in_less_space_is_the_same(delay):
    key = ["--key-size", "1MiB", "--dummy", "--memory", "1MiB", "--threads", 1, "--visibility-delay", delay]
    free = peak_bytes(*seeded("keygen", "run", *key))
    Path("run").rename("free")
    budget = 6 * KIB * KIB
    assert peak_bytes(*seeded("keygen", "run", *key, "--scratch", budget)) <= budget < free
    assert Path("run/key.pub").read_bytes() == Path("free/key.pub").read_bytes()
    assert report("run")["levels"][-1]["products"] > 1


@pytest.mark.parametrize("sizes", [(60_000, 60_001), (100_000, 27_000)])
def test_a_product_in_pieces_survives_a_kill_and_a_fault(sizes):
    expected = operands(b"\xff" * sizes[0], random.Random(1).randbytes(sizes[1]))
    args = [*TILED, "--scratch", 2 * least_scratch(*TILED)]
    pqrsa(*args, env=faults(kill_before="-digit-2", read_at=30), status=-9)
    pqrsa(*args, env=faults())
    assert Path("c.bin").read_bytes() == expected


def test_decryption_computes_its_tree_again_instead_of_keeping_it():
    pqrsa(*seeded("keygen", "key", "--key-size", "24KiB", "--prime-bits", 256))
    small = ["--run", "run", "--memory", "160KiB", "--threads", 1]
    encap = ["encap", "--key", "key/key.pub", "--out", "kem", "--secret", "sent", *small]
    decap = ["decap", "--key", "key/key.sec", "--in", "kem", "--secret", "got", *small]
    for args in (encap, decap):
        budget = least_scratch(*args) + 4 * 24 * KIB
        assert peak_bytes(*args, "--scratch", budget) <= budget
        Path("run").rename(args[0])
    assert Path("got").read_bytes() == Path("sent").read_bytes()
    assert sum(level["products"] for level in report("decap")["levels"] if level["stage"] == "tree") > 2 * 768


def share(args, budget, memories):
    """Runs a job for each memory at once, and returns the run's peak."""
    args = [*args, "--scratch", budget, "--threads", 1]
    pqrsa(*args, "--init-only")
    peaks = [Path(f"peak{i}").resolve() for i in range(len(memories))]
    jobs = [
        start(*args, "--memory", memory, env=faults(peak_of="run/work", peak_to=peak))
        for memory, peak in zip(memories, peaks, strict=True)
    ]
    endings = [finish(job) for job in jobs]
    assert {status for status, _ in endings} in ({0}, {0, 75}), endings
    return max(int(peak.read_text()) for peak in peaks if peak.exists())


@pytest.mark.parametrize("budget", [3500 * KIB, 6000 * KIB])
def test_jobs_with_other_memories_keep_to_one_budget(budget):
    key = seeded("--key-size", "1MiB", "--dummy")
    assert share(["keygen", "run", *key], budget, ["1MiB", "1536KiB", "3MiB"]) <= budget
    pqrsa("keygen", "free", *key)
    assert Path("run/key.pub").read_bytes() == Path("free/key.pub").read_bytes()


def test_a_later_job_keeps_to_its_smaller_budget():
    args = seeded("keygen", "run", "--key-size", "1MiB", "--dummy", "--memory", "1MiB", "--threads", 1)
    pqrsa(*args, "--scratch", "12MiB", env=faults(kill_before="-rows/00001"), status=-9)
    assert peak_bytes(*args, "--scratch", 3500 * KIB) <= 3500 * KIB
    pqrsa("check", "run")


def test_jobs_with_other_memories_decrypt_within_one_budget():
    pqrsa(*seeded("keygen", "key", "--key-size", "16KiB", "--prime-bits", 256))
    pqrsa("encap", "--key", "key/key.pub", "--out", "kem", "--secret", "sent")
    decap = ["decap", "--key", "key/key.sec", "--in", "kem", "--secret", "got", "--run", "run"]
    budget = least_scratch(*decap, "--memory", "160KiB") + 6 * 16 * KIB
    assert share(decap, budget, ["160KiB", "256KiB", "512KiB"]) <= budget
    assert Path("got").read_bytes() == Path("sent").read_bytes()


def test_a_budget_that_is_refused_leaves_nothing():
    Path("n").write_bytes(random.Random(1).randbytes(100_000))
    pqrsa(*seeded("keygen", "key", "--key-size", "256KiB", "--dummy"))
    before = set(Path().rglob("*"))
    for words in (
        "multiply n n --out square --run run",
        "encap --key key/key.pub --out kem --secret secret --run run --dummy",
        "resume key",
    ):
        assert "--scratch" in refused(*words.split(), "--durable", "kept", "--scratch", "64KiB")
        assert set(Path().rglob("*")) == before, words

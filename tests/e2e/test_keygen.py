"""A key is a function of its seed and parameters, however it is computed."""

import math
import os
import re
from pathlib import Path

import h5py
import pytest

from . import reader
from .program import (
    ROOT,
    SEED,
    expected_modulus,
    expected_primes,
    faults,
    finish,
    fixture,
    modulus,
    pqrsa,
    primes,
    refused,
    report,
    seeded,
    start,
    status,
    streams,
    wait_for,
)


@pytest.mark.parametrize(("count", "bits"), [(2, 256), (3, 257), (37, 320), (5, 1000), (64, 384)])
def test_key_matches_the_python_reference(count, bits):
    pqrsa(*seeded("keygen", "run", "--primes", count, "--prime-bits", bits))
    expected = expected_primes(count, bits)
    assert primes("run", bits) == expected
    assert modulus("run") == reader.public_key("run/key.pub").modulus == math.prod(expected)
    assert reader.primes("run/key.sec", SEED) == expected
    assert sorted(os.listdir("run")) == ["hints", "jobs", "key.pub", "key.sec", "run.json", "timings"]
    assert os.stat("run/key.sec").st_mode & 0o077 == 0
    assert "tested again" in pqrsa("check", "run", "--full").stdout


def documented_vectors():
    rows = re.findall(
        r"^\| (\d+) \| (\d+) \| (\w+) \| `(\w+)` \| ([\d, ]+) \| `(\w+)` \|$",
        (ROOT / "docs/streams.md").read_text(),
        re.M,
    )
    assert len(rows) >= 4
    return rows


@pytest.mark.parametrize("kernel", ["ifma", "avx512", "avx2", "portable"])
def test_every_kernel_gives_the_documented_vectors(kernel):
    for count, bits, usage, key, hints, low_bits in documented_vectors():
        run = f"run-{bits}-{usage}"
        args = seeded(
            "keygen", run, "--primes", count, "--prime-bits", bits, "--usage", usage, "--kernel", kernel
        )
        result = pqrsa(*args, status=None)
        if "cannot run the kernel" in result.stderr:
            pytest.skip("this CPU lacks the kernel")
        secret = reader.secret_key(f"{run}/key.sec", SEED)
        assert streams.stream_key(SEED, secret.params).hex().startswith(key)
        assert secret.hints == [int(hint) for hint in hints.split(",")]
        assert modulus(run) % 2**64 == int(low_bits, 16)


@pytest.mark.parametrize(
    ("ranks", "settings"),
    [
        (None, "--threads 3 --batch-primes 7 --stored-level 1 --segment-size 200B --block-size 64B"),
        (1, "--threads 1 --batch-primes 1 --stored-level 9 --recheck-every 1"),
        (3, "--threads 2 --seal false --visibility-delay 1s --straggler-time 0"),
    ],
)
def test_settings_and_ranks_do_not_change_the_key(ranks, settings):
    pqrsa(*seeded("keygen", "run", "--primes", 45, "--prime-bits", 256, *settings.split()), ranks=ranks)
    assert modulus("run") == expected_modulus(45, 256)


def test_key_size_rounds_down_to_whole_primes():
    pqrsa(*seeded("keygen", "run", "--key-size", "1kB", "--prime-bits", 512))
    assert modulus("run") == expected_modulus(15, 512)


def test_a_dummy_key_of_several_ranges_within_its_memory():
    pqrsa(
        *seeded(
            "keygen", "run", "--key-size", "2.5MiB", "--dummy", "--segment-size", "1MiB", "--memory", "80MiB"
        )
    )
    prime = 2**127 - 1
    factors = expected_primes(5120, 4096, dummy=True)
    assert reader.public_key("run/key.pub").modulus % prime == math.prod(x % prime for x in factors) % prime
    assert max(level["peak_bytes"] for level in report("run")["levels"]) <= 80 * 2**20
    pqrsa("check", "run", "--full", ranks=2)
    assert not Path("run/.check-full").exists()


def test_unsealed_shards_open_in_h5py():
    args = seeded("keygen", "run", "--primes", 8, "--prime-bits", 256, "--seal", "false")
    pqrsa(*args, env=faults(kill_before="key.pub"), status=-9)
    with h5py.File("run/work/tree/03/0000.h5") as shard:
        assert shard["limbs"].dtype == "uint64"
        assert int.from_bytes(shard["limbs"][:].tobytes(), "little") == expected_modulus(8, 256)


def test_the_big_node_takes_the_top_levels_and_another_host_confirms():
    args = seeded(
        "keygen", "run", "--primes", 64, "--prime-bits", 256, "--big-node", "big.example", "--big-levels", 2
    )
    pqrsa(*args, "--threads", 1, hosts=["n1", "n2", "big"])
    assert [level["hosts"] for level in report("run")["levels"][-2:]] == [["big"], ["big"]]
    assert modulus("run") == expected_modulus(64, 256)
    notes = [reader.shard("run", f"hints/{name}", SEED)[1] for name in os.listdir("run/hints")]
    assert len(notes) == 8
    assert all(note["found_by"] != note["confirmed_by"] for note in notes)


def test_products_too_large_for_a_worker_wait_for_the_big_node():
    args = seeded("keygen", "run", "--primes", 512, "--dummy", "--memory", "1MiB", "--big-memory", "1GiB")
    assert "large-memory node" in refused(*args, status=75)
    assert status("run")["next"] == "big-node"
    pqrsa("resume", "run", "--as-big-node", env={"PQRSA_HOST": "big"})
    levels = report("run")["levels"]
    assert levels[-1]["hosts"] == ["big"] != levels[0]["hosts"]
    assert modulus("run") == expected_modulus(512, 4096, dummy=True)


def test_the_big_node_hands_back_what_it_cannot_hold():
    args = seeded("keygen", "run", "--primes", 512, "--dummy", "--memory", "512KiB", "--big-levels", 1)
    assert "large-memory node" in pqrsa(*args, status=75).stderr
    assert "ordinary nodes" in refused(*args, "--as-big-node", status=75)
    pqrsa(*args)
    assert modulus("run") == expected_modulus(512, 4096, dummy=True)


@pytest.mark.parametrize(
    "flags", ["--memory 64KiB", "--task-time 1ms", "--memory 256KiB --big-node absent --big-node-wait 2s"]
)
def test_products_that_fit_no_worker_become_tiles(flags):
    pqrsa(*seeded("keygen", "run", "--primes", 300, "--dummy", *flags.split()), ranks=2)
    levels = report("run")["levels"]
    assert levels[-1]["tile_tasks"] > 0 and sum(level["products"] for level in levels) == 299
    assert modulus("run") == expected_modulus(300, 4096, dummy=True)


@pytest.mark.cluster_failure(12)
def test_a_terabyte_key_starts_small():
    process = start(
        *seeded("keygen", "run", "--config", ROOT / "config/1TiB.toml", "--checkpoint-interval", "1s")
    )
    wait_for(lambda: list(Path("run").glob("work/checkpoints/*/*")), process)
    peak_kib = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])
    process.terminate()
    assert finish(process)[0] == 75
    assert peak_kib < 200 * 1024
    assert len([path for path in Path("run").rglob("*") if path.is_file()]) < 10
    assert status("run")["stages"][0]["total"] == 2**31


def test_what_format_1_stored_still_opens():
    fixture("format1", "old")
    seed = ["--seed-file", "old/test.seed"]
    pqrsa("export", "--key", "old/key.sec", "--format", "primes", "--out", "primes", *seed)
    assert Path("primes").read_bytes() == b"".join(p.to_bytes(32, "little") for p in expected_primes(6, 256))
    assert modulus("old") == expected_modulus(6, 256)
    assert "2 stored products are whole" in pqrsa("check", "old/run", *seed).stdout
    assert pqrsa("resume", "old/run", "--adopt", *seed).stderr == ""
    assert Path("old/run/key.pub").read_bytes() == Path("old/key.pub").read_bytes()
    assert sum(level["products"] for level in report("old/run")["levels"]) == 5
    pqrsa("keygen", "smaller", "--from", "old/run", "--primes", 4, *seed)
    assert Path("smaller/key.pub").read_bytes() == Path("old/smaller.pub").read_bytes()
    assert "shared with a key of 6" in pqrsa("info", "old/smaller.pub", "--verify").stdout

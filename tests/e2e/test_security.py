"""estimate and audit."""

import hashlib
import json
import math
import random
import shutil
from pathlib import Path

import pytest

from .program import FIXTURES, damage_shard, faults, pqrsa, refused, seeded, status, tasks_done

# Two primes that no method can reach.
CLEAN = (2**521 - 1) * (2**607 - 1)
SMOOTH = math.prod([4, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59, 61, 67, 71, 73, 79, 83])


def is_prime(n):
    return all(pow(base, n - 1, n) == 1 for base in (2, 3, 5, 7))


def prime_from(start, step=2):
    return next(n for n in range(start, start + 10**6 * step, step) if is_prime(n))


def estimate(*flags):
    return json.loads(pqrsa("estimate", *flags, "--json").stdout)


def saved(n):
    Path("n.bin").write_bytes(n.to_bytes(n.bit_length() // 8 + 3, "little"))
    return ["audit", "--modulus", "n.bin"]


def audited(n, bits, *flags, status=1):
    return json.loads(pqrsa(*saved(n), "--factor-bits", bits, "--json", *flags, status=status).stdout)


def found(n, bits, *flags):
    return {int(factor["factor"]): factor["method"] for factor in audited(n, bits, *flags)["factors"]}


@pytest.mark.parametrize("shape", ["--powers 2,1", "--rebalanced", "--dummy"])
def test_no_figure_is_given_for_a_key_that_the_model_does_not_cover(shape):
    key = ["--modulus-bits", 1536, *shape.split()]
    assert "2^" not in pqrsa("keygen", "run", *key).stdout + pqrsa("estimate", "--key", "run/key.pub").stdout
    costs = estimate("--key", "run/key.sec")
    assert costs["security_log2"] is costs["shor_log2"] is None and "no estimate, since" in costs["summary"]
    if shape != "--dummy":
        assert "no estimate, since" in pqrsa("keygen", "class", "--users", 1, *key).stdout


def test_repeated_primes_get_no_figure_at_any_size_and_figures_are_rounded_down():
    assert estimate("--key-size", "1TiB", "--powers", "8,1")["security_log2"] is None
    assert "repeated primes" in refused("estimate", "--security", 100, "--powers", "8,1")
    costs = estimate("--key-size", "1023GiB")
    assert 99.99 < costs["security_log2"] < 100 and "2^99 " in costs["summary"]
    assert "2^99.9 " in pqrsa("estimate", "--key-size", "1023GiB").stdout


def test_the_papers_key_costs_shor_2_to_the_100():
    costs = estimate("--key-size", "1TiB", "--prime-bits", 4096)
    assert costs["shor_log2"] == 100 and costs["cheapest"] == "shor"
    assert 140 < costs["geecm_log2"] < costs["ecm_log2"] < costs["nfs_log2"]
    assert set(costs["assumptions"]) == {"shor", "geecm", "ecm", "nfs"}
    assert (
        "Cheapest: an estimated 2^100 qubit operations by Shor"
        in pqrsa("estimate", "--key-size", "1TiB").stdout
    )


def test_short_primes_fall_to_geecm_and_a_short_key_to_the_sieve():
    assert estimate("--key-size", "1TiB", "--prime-bits", 256)["cheapest"] == "geecm"
    costs = estimate("--modulus-bits", 2048)
    assert 108 < costs["nfs_log2"] < 114 < costs["ecm_log2"]


@pytest.mark.parametrize("bits", [1, 100, 128, 256])
def test_a_security_level_gets_the_least_key_that_reaches_it(bits):
    least = estimate("--security", bits)
    assert least["security_log2"] >= bits and least["within_limits"] == (bits <= 102)
    if bits == 100:
        for primes, size in (
            (least["primes"] - 1, least["prime_bits"]),
            (math.ceil(8 * least["key_bytes"] / (least["prime_bits"] - 64)), least["prime_bits"] - 64),
        ):
            assert estimate("--primes", primes, "--prime-bits", size)["security_log2"] < bits


def test_a_security_level_keeps_the_primes_that_are_given():
    assert estimate("--security", 100, "--prime-bits", 4096)["primes"] == 2**31
    assert "cannot make this key" in pqrsa("estimate", "--security", 100, "--prime-bits", 256).stdout


def test_keygen_plan_and_estimate_say_the_same_of_a_key():
    shape = ["--primes", 6, "--prime-bits", 512]
    summary = estimate(*shape)["summary"]
    assert summary in pqrsa(*seeded("keygen", "run", *shape)).stdout
    assert summary in pqrsa("plan", *shape, "--seconds", 0.01).stdout
    assert estimate("--key", "run/key.pub") == estimate(*shape)
    Path("site.toml").write_text('key_size = "1TiB"\n')
    assert estimate("--config", "site.toml", "--key", "run/key.sec") == estimate(*shape)
    assert (
        "ruled out with probability 99.9"
        in pqrsa("audit", "--key", "run/key.pub", "--factor-bits", 30).stdout
    )


@pytest.mark.parametrize(
    "flags",
    ["", "--security 80 --key-size 1MiB", "--security 0", "--security nan", "--key-size 100B", "--key none"],
)
def test_bad_estimates_are_refused(flags):
    refused("estimate", *flags.split())


def test_planted_factors_are_printed_in_decimal():
    planted = [
        2,
        3,
        1048573,
        *(prime_from(random.Random(bits).getrandbits(bits) | 1) for bits in (24, 33, 40)),
    ]
    result = pqrsa(*saved(CLEAN * math.prod(planted) * 2**70 * planted[4]), "--factor-bits", 40, status=1)
    assert result.stdout.split() == [str(p) for p in sorted(planted)]
    assert (
        result.stderr.startswith("pqrsa: forecast") and "a composite of 1,128 bits is left" in result.stderr
    )


def test_smooth_neighbours_give_away_large_primes():
    last = [q for q in range(1001, 9000, 2) if is_prime(q)]
    minus = [SMOOTH * q + 1 for q in last if is_prime(SMOOTH * q + 1)][:2]
    plus = next(3 * SMOOTH * q - 1 for q in last if is_prime(3 * SMOOTH * q - 1))
    assert found(CLEAN * math.prod(minus) * plus, 40) == {minus[0]: "p - 1", minus[1]: "p - 1", plus: "p + 1"}


def test_a_number_of_nothing_but_small_factors_comes_apart():
    primes = [prime_from(2**21 + 2**15 * i + 1) for i in range(12)]
    assert list(found(math.prod(primes) * primes[0], 32)) == primes
    assert list(found(primes[0] ** 2, 32)) == primes[:1]
    assert found(3 * primes[0], 1) == {3: "trial division", primes[0]: "division"}
    assert "the modulus is prime" in pqrsa(*saved(2**521 - 1), status=1).stderr


def test_an_audit_is_shared_killed_and_resumed_with_no_work_lost():
    p = prime_from(2**35 + 12345)
    args = [*saved(CLEAN * p), "--factor-bits", 36, "--run", "run", "--threads", 1]
    pqrsa(*args, env=faults(kill_before="attempts/00002"), status=-9)
    assert status("run")["next"] == "work"
    damage_shard("run/work/trial.h5")
    assert pqrsa("resume", "run", ranks=2, status=1).stdout == f"{p}\n"
    assert tasks_done("run").count("work/attempts/00000.h5") == 1
    assert json.loads(pqrsa(*args, "--json", status=1).stdout) == json.loads(
        Path("run/audit.json").read_text()
    )
    assert "other --factor-bits: 36" in refused(*saved(CLEAN * p), "--factor-bits", 50, "--run", "run")
    assert "has changed" in refused(*saved(CLEAN), "--run", "run")


def test_an_audit_that_format_1_stored_goes_on():
    shutil.copytree(FIXTURES / "format1/audit", "old")
    manifest = json.loads(Path("old/run.json").read_text())
    # A run names its input by an absolute path, which its digest covers.
    manifest["params"]["modulus"]["path"] = str(Path("old/n.bin").resolve())
    covered = [manifest[field] for field in ("job", "params", "layout", "id", "seed_check")]
    text = "pqrsa run 1\n" + json.dumps(covered, separators=(",", ":"))
    manifest["digest"] = hashlib.sha256(text.encode()).hexdigest()
    Path("old/run.json").write_text(json.dumps(manifest))
    assert pqrsa("resume", "old", "--adopt", status=1).stdout.split() == ["1009", str(2**31 - 1)]
    assert tasks_done("old") == [f"work/attempts/0000{i}.h5" for i in (1, 2, 3, 4)]


def test_a_clean_verdict_is_given_again():
    args = [*saved(CLEAN), "--factor-bits", 32, "--run", "run"]
    assert pqrsa(*args).stdout == pqrsa(*args).stdout == pqrsa("resume", "run").stdout != ""
    assert status("run")["next"] == "done"


def test_an_audit_can_stop_at_the_first_factor():
    p = prime_from(2**35 + 1)
    verdict = audited(CLEAN * p, 56, "--stop-at-first")
    assert [factor["factor"] for factor in verdict["factors"]] == [str(p)] and verdict["curves"] < 50


def test_an_audit_that_stops_at_the_first_factor_begins_with_curves_and_skips_nothing():
    flags = ["--threads", 1, "--stop-at-first"]
    large, small = prime_from(SMOOTH + 1, SMOOTH), prime_from(2**21 + 1)
    curves = audited(CLEAN * small, 40, "--threads", 1)["curves"]
    assert audited(CLEAN * small, 40, *flags)["factors"][0]["method"] == "ECM"
    late = audited(CLEAN * large, 40, *flags)
    assert (late["factors"][0]["method"], late["curves"]) == ("p - 1", curves // 4)
    assert audited(CLEAN * 3, 40, *flags)["curves"] == 0
    assert audited(CLEAN, 40, *flags, status=0)["curves"] == curves


def test_a_fault_on_a_curve_is_not_taken_for_a_miss():
    args = [*saved(CLEAN), "--factor-bits", 30, "--threads", 1, "--kernel", "portable"]
    assert "left its curve" in pqrsa(*args, env=faults(multiply_from=2), status=None).stderr


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"", "no number above 1"),
        (b"\1\0\0", "no number above 1"),
        (f"{CLEAN}\r\n".encode(), "is text"),
        (f"{CLEAN:#x}".encode("utf-16"), "is text"),
        (f"{CLEAN}".encode("utf-8-sig"), "is text"),
        (b"pqrsa public key 1\n{" + b" " * 500, "--key"),
    ],
)
def test_a_file_that_is_no_raw_number_is_refused(content, cause):
    Path("n.bin").write_bytes(content)
    assert cause in refused("audit", "--modulus", "n.bin")


def test_an_audit_that_cannot_be_done_is_refused_at_once():
    assert "--key and --modulus" in refused("audit")
    assert "128" in refused(*saved(CLEAN), "--factor-bits", 129)
    assert "--task-time" in refused(*saved(CLEAN), "--factor-bits", 128, "--task-time", "1s")
    assert "of memory" in refused(*saved(2**2**23 + 1), "--factor-bits", 40, "--memory", "64MiB")
    with open("n.bin", "wb") as file:
        file.seek(2**33)
        file.write(b"\1")
    assert "at most 1 GiB" in refused("audit", "--modulus", "n.bin")


def test_the_simulated_search_takes_about_the_root_of_the_classical_calls():
    rows = json.loads(pqrsa("bench", "geecm", "--seconds", 0.5, "--json").stdout)["geecm"]
    assert len(rows) >= 4 and all(row["simulation"] for row in rows)
    for row in rows:
        assert abs(row["grover_calls"] - math.pi / 4 * math.sqrt(row["classical_calls"])) < 1.2


def test_the_model_is_near_the_published_counts_of_curves():
    rows = json.loads(pqrsa("bench", "curves", "--seconds", 0.001, "--json").stdout)["curves"]
    ratios = [row["model"] / row["curves"] for row in rows if row["source"] == "published"]
    assert len(ratios) == 10 and min(ratios) > 0.7 and max(ratios) < 1.3

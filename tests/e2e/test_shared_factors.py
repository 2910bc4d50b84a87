"""An integer that shares a factor with N gets no root that its check could not prove right."""

from pathlib import Path

import pytest

from . import forge, reader
from .program import pqrsa, primes, refused
from .test_variants import LARGE, keygen


def made(flags):
    keygen(flags)
    return reader.public_key("run/key.pub"), primes("run", 256)


@pytest.mark.parametrize("flags", ["--primes 5", "--primes 4 --powers 2,1", "--primes 3 --exponent 5"])
def test_blind_requests(flags):
    key, factors = made(f"{flags} --prime-bits 256 --usage blind")
    p, q = factors[:2]
    causes = {0: "is zero", key.modulus: "not below N", p: "shares a factor", 7 * p * q: "shares a factor"}
    for request, cause in (causes | {key.modulus // q: "shares a factor"}).items():
        forge.carrier("request", "blind request", key, request)
        assert cause in refused(
            "blind-sign", "--key", "run/key.sec", "--in", "request", "--out", "r", status=1
        )
        assert not Path("r").exists()


@pytest.mark.parametrize("size", ["--primes 2 --prime-bits 256", LARGE])
def test_a_ciphertext_under_repeated_primes_is_not_blamed_on_the_node(size):
    key, factors = made(f"{size} --powers 2,1")
    for c in (0, factors[0]):
        forge.carrier("kem", "encapsulation", key, c, bytes(32))
        assert "shares a factor" in refused(
            "decap", "--key", "run/key.sec", "--in", "kem", "--secret", "s", status=1
        )


@pytest.mark.parametrize("size", ["--primes 2 --prime-bits 256", LARGE])
def test_a_member_of_a_batch(size):
    key, factors = made(f"{size} --exponents 3,5")
    for e in (3, 5):
        pqrsa("encap", "--key", "run/key.pub", "--exponent", e, "--out", f"kem{e}", "--secret", f"sent{e}")
    with open("kem5", "r+b") as file:
        file.seek(512)
        file.write(factors[1].to_bytes(-(-key.modulus_bits // 8), "little"))
    batch = "--in kem3 --secret s3 --in kem5 --secret s5".split()
    assert "shares a factor" in refused("decap", "--key", "run/key.sec", *batch, status=1)

"""A dummy key does a real key's work, and says that the result means nothing."""

from pathlib import Path

import pytest

from .program import pqrsa, report


def use(name, *shape):
    """Returns what decrypt and sign said."""
    pqrsa("keygen", name, *shape)
    pqrsa("encrypt", "--key", f"{name}/key.pub", "--in", "m", "--out", f"{name}.enc")
    secret = ["--key", f"{name}/key.sec", "--threads", 1]
    return [
        pqrsa(
            command, *secret, "--in", source, "--out", f"{name}.{command}", "--run", f"{name}-{command}"
        ).stderr
        for command, source in (("decrypt", f"{name}.enc"), ("sign", "m"))
    ]


def test_a_dummy_key_rehearses_decrypt_and_sign_with_the_real_traffic():
    Path("m").write_text("message")
    shape = ["--primes", 600, "--prime-bits", 512]
    assert not any("means nothing" in said for said in use("real", *shape))
    assert all("means nothing" in said.splitlines()[-1] for said in use("dummy", *shape, "--dummy"))
    for command in ("decrypt", "sign"):
        real, dummy = (report(f"{name}-{command}")["stages"] for name in ("real", "dummy"))
        for field in ("read_bytes", "written_bytes"):
            expected = {row["stage"]: row[field] for row in real}
            assert {row["stage"]: row[field] for row in dummy} == pytest.approx(expected, rel=0.02, abs=4096)
    assert Path("dummy.decrypt").read_text() == "" and Path("real.decrypt").read_text() == "message"
    pqrsa("verify", "--key", "dummy/key.pub", "--in", "m", "--signature", "dummy.sign", status=1)


@pytest.mark.parametrize("shape", ["--modulus-bits 2048 --exponent 65537", "--primes 8 --powers 2,1"])
def test_so_does_a_dummy_key_of_any_shape(shape):
    Path("m").write_text("message")
    assert all("means nothing" in said for said in use("dummy", *shape.split(), "--dummy"))

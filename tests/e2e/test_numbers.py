"""Numbers as people publish and save them, in audit, multiply and export; and perfect powers."""

import json
import math
import random
import textwrap
from pathlib import Path

import pytest

from .products import TILED
from .program import expected_primes, faults, pqrsa, refused, seeded
from .test_security import CLEAN, saved

P = 2**521 - 1
PAIRS = CLEAN.to_bytes(142, "big").hex(":")
TIMES_ONE = ["multiply", "n", "one", "--out", "out"]


def wrapped(text, width=68, between="\n"):
    return between.join(textwrap.wrap(text, width))


FORMS = {
    "bare": ("decimal", f"{CLEAN}"),
    "wrapped": ("decimal", "RSA-340 = " + wrapped(f"{CLEAN}", between="\r\n          ") + "\r\n\r\n"),
    "bc": ("decimal", wrapped(f"{CLEAN}", between="\\\n") + "\n"),
    "thousands": ("decimal", f"# the modulus\nn: {CLEAN:,}\n"),
    "typeset": ("decimal", "+00" + wrapped(f"{CLEAN}", 5, "\u202f")),
    "prefix": ("hex", f"  {CLEAN:#_x}\n"),
    "openssl -modulus": ("hex", f"Modulus={CLEAN:X}\n"),
    "openssl -text": ("hex", "Modulus:\n    " + wrapped(PAIRS, 45, "\n    ") + "\n"),
    "colons": ("hex", PAIRS[3:]),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_number_is_read_as_published_and_never_as_bytes(form):
    base, text = FORMS[form]
    Path("one").write_text("1")
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        Path("n").write_bytes(text.encode(encoding))
        pqrsa(*TIMES_ONE, "--format", base, "--force")
        assert Path("out").read_text() == (f"{CLEAN}\n" if base == "decimal" else f"{CLEAN:x}\n")
        assert "n is text" in refused(*TIMES_ONE, "--force")
        assert "n is text" in refused("audit", "--modulus", "n")


@pytest.mark.parametrize(
    ("base", "data", "cause"),
    [
        ("decimal", b"\r\n", "holds no digits"),
        ("decimal", b"12\n34\n2^67-1", "n:3: '^' is not a decimal digit"),
        ("decimal", b"-15", "'-' is not"),
        ("decimal", b"1.5e10", "'.' is not"),
        ("decimal", b"0x7ff", "--format hex"),
        ("decimal", b"1,234,56", "a group has 2 digits"),
        ("decimal", b"1009,1013", "a group has 4 digits"),
        ("decimal", b"n = 77\ne = 3", "n:2: 'e' is not"),
        ("decimal", "2047".encode("utf-16-le"), "UTF-8"),
        ("hex", b"c3:5:7f", "a group has 1 digits"),
        ("hex", b"c3:57:", "a group has 0 digits"),
        ("hex", b"0xff\n0x11", "n:2: 'x' is not"),
        ("hex", b"-----BEGIN PUBLIC KEY-----", "pqrsa import"),
    ],
)
def test_text_that_is_not_one_number_is_named(base, data, cause):
    Path("n").write_bytes(data)
    assert cause in refused("audit", "--modulus", "n", "--format", base)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"7", "is text"),
        (b"ff\n", "is text"),
        ("2047".encode("utf-16-be"), "is text"),
        (b"\xfe\xff" + "2047".encode("utf-16-be"), "is text"),
        ("2047".encode("utf-32"), "is text"),
        (f"modulo \xe9: {CLEAN}\x1a".encode("latin-1"), "is text"),
        (b"\x30\x82\x01\x00" + bytes(range(256)), "is DER"),
    ],
)
def test_only_format_raw_takes_text_for_bytes(data, cause):
    Path("n").write_bytes(data)
    Path("one").write_bytes(b"\1")
    assert cause in refused("multiply", "one", "n", "--out", "out")
    pqrsa(*TIMES_ONE, "--format", "raw")
    assert Path("out").read_bytes() == data.rstrip(b"\0")


@pytest.mark.parametrize("data", [b"\xff\xfe" + b"\xff" * 99, b"5\0\0\0\0\0\0\0", b"\n", b"[", b"\xff\x07"])
def test_raw_numbers_that_resemble_text_need_no_flag(data):
    Path("n").write_bytes(data)
    Path("one").write_bytes(b"\1")
    pqrsa(*TIMES_ONE)
    assert Path("out").read_bytes() == data.rstrip(b"\0")


def test_a_product_of_text_is_tiled_and_resumed():
    a, b = (random.Random(bits).getrandbits(bits) for bits in (90_000, 70_001))
    Path("a.bin").write_text(f"{a:x}")
    Path("b.bin").write_text(f"{b:#x}")
    pqrsa(*TILED, "--format", "hex", env=faults(kill_before="rows/"), status=-9)
    assert "another --format" in refused(*TILED, "--format", "decimal")
    pqrsa("resume", "run", ranks=2)
    assert Path("c.bin").read_text() == f"{a * b:x}\n"


@pytest.mark.parametrize(
    ("a", "b", "product"),
    [("000", "12", "0"), ("9" * 10**5, "11", f"10{'9' * (10**5 - 2)}89")],
    ids=["zero", "long"],
)
def test_decimal_products(a, b, product):
    Path("a").write_text(a)
    Path("b").write_text(b)
    pqrsa("multiply", "a", "b", "--out", "c", "--format", "decimal")
    assert Path("c").read_text() == product + "\n"


def test_text_past_its_limits_is_refused_unread():
    audit = ["audit", "--modulus", "n", "--format", "hex"]
    with open("n", "wb") as file:
        file.truncate(2**28 + 1)
        assert "at most 256 MiB" in refused(*audit)
        file.truncate(2**24)
        assert "needs 176 MiB" in refused(*audit, "--memory", "64MiB", "--threads", 1)


@pytest.mark.parametrize(("base", "spec"), [("decimal", "d"), ("hex", "x")])
def test_export_writes_what_audit_reads(base, spec):
    pqrsa(*seeded("keygen", "run", "--primes", 3, "--prime-bits", 256))
    primes = expected_primes(3, 256)
    for key, numbers in (("sec", primes), ("pub", [math.prod(primes)])):
        pqrsa("export", "--key", f"run/key.{key}", "--format", base, "--out", key)
        assert Path(key).read_text() == "".join(f"{x:{spec}}\n" for x in numbers)
    assert Path("sec").stat().st_mode & 0o077 == 0
    flags = ["--format", base, "--factor-bits", 20, "--json"]
    verdict = json.loads(pqrsa("audit", "--modulus", "pub", *flags).stdout)
    assert verdict["modulus_bits"] == math.prod(primes).bit_length()
    assert "--format is for --modulus" in refused("audit", "--key", "run/key.pub", *flags)
    Path("n").write_text(f"{4294967297:{spec}}\n")
    assert pqrsa("audit", "--modulus", "n", *flags[:4], status=1).stdout == "641\n6700417\n"


@pytest.mark.parametrize(
    ("root", "power", "other"),
    [
        (P, 2, 1),
        (P, 3, 1),
        (CLEAN, 12, 1),
        (P, 2, 9),
        (P, 101, 1),
        (2**61 - 1, 1009, 1),
        (2**31 - 1, 65537, 1),
    ],
    ids=lambda x: x.bit_length(),
)
def test_a_perfect_power_gives_its_least_root(root, power, other):
    result = pqrsa(*saved(root**power * other), "--factor-bits", 20, "--json", status=1)
    found = json.loads(result.stdout)["factors"][-1]
    assert (found["factor"], found["power"], found["prime"]) == (str(root), power, root != CLEAN)
    assert "perfect power" in result.stderr


def test_the_root_of_a_power_is_audited_too():
    small = 2**31 - 1
    assert pqrsa(*saved((small * P) ** 2), "--factor-bits", 32, status=1).stdout == f"{small}\n{P}\n"


def test_bytes_of_other_formats_are_not_read_from_text():
    Path("key").write_text("ab" * 2**14)
    assert "it is text" in refused("import", "--format", "nist", "--in", "key", "--out", "k")
    flags = ["--in", "key", "--out", "k", "--modulus-bits", 1024]
    assert "is text" in refused("import", "--format", "compressed", *flags)

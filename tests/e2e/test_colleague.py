"""What passes between a key's owner and a colleague: digests, fingerprints, and the colleague's page."""

import hashlib
import json
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from .program import BUILD, ENV, ROOT, flip, pqrsa, refused, seeded, tasks_done

OTHER = "0" * 64


def digest_of(path):
    """As docs/formats.md defines it."""
    data, label = Path(path).read_bytes(), b"pqrsa input 1"
    leaves = b"".join(
        hashlib.sha256(label + b" leaf\n" + (at >> 20).to_bytes(8, "little") + data[at : at + 2**20]).digest()
        for at in range(0, len(data), 2**20)
    )
    return hashlib.sha256(
        label + b" root\n" + bytes(8) + len(data).to_bytes(8, "little") + leaves
    ).hexdigest()


@pytest.fixture
def fingerprint():
    Path("letter").write_bytes(random.Random(1).randbytes(100_000))
    made = pqrsa(*seeded("keygen", "key", "--primes", 8, "--prime-bits", 256)).stdout
    return re.search(r"fingerprint: (\w+)", made)[1]


def test_a_changed_byte_shows_without_the_secret_key(fingerprint):
    for command, key, out in (("sign", "key.sec", "sig"), ("encrypt", "key.pub", "enc")):
        printed = pqrsa(command, "--key", f"key/{key}", "--in", "letter", "--out", out).stdout
        digest = digest_of(out)
        assert printed == f"digest: {digest}\n"
        assert json.loads(pqrsa("info", out, "--verify", "--json").stdout)["digest"] == digest
    assert "ok" in pqrsa("info", "enc", "--digest", digest.upper(), "--fingerprint", fingerprint).stdout
    for offset in (0, 30, 600, -1):
        flip("enc", offset)
        assert "differs" in refused("info", "enc", "--verify", "--digest", digest, status=1)
        flip("enc", offset)
    assert "64 hex digits" in refused("info", "enc", "--digest", digest[:8])
    assert pqrsa("decrypt", "--key", "key/key.sec", "--in", "enc", "--out", "again").stdout == ""

    piped = pqrsa("encap", "--key", "key/key.pub", "--out", "kem", "--secret", "-", text=False)
    assert len(piped.stdout) == 32 and digest_of("kem").encode() in piped.stderr
    printed = pqrsa("export", "--key", "key/key.pub", "--format", "modulus", "--out", "n").stdout
    assert printed == f"digest: {digest_of('n')}\n" and digest_of("n") in refused(
        "info", "n", "--verify", status=1
    )
    pqrsa("info", "n", "--digest", digest_of("n"))


def test_all_ranks_hash_an_output_that_is_longer_than_a_segment():
    """The product of these ends in a block that the ranks have hashed at its full length."""
    Path("a").write_bytes(random.Random(2).randbytes(3 * 2**19 - 1) + b"\1")
    Path("letter").write_bytes(bytes(2**20))
    pqrsa("keygen", "key", "--key-size", "2.5MiB", "--dummy")
    for out, words in (
        ("c", ["multiply", "a", "a"]),
        ("enc", ["encrypt", "--key", "key/key.pub", "--in", "letter", "--dummy"]),
    ):
        flags = ["--out", out, "--run", f"{out}-run", "--segment-size", "1MiB", "--threads", 1]
        assert pqrsa(*words, *flags, ranks=2).stdout == f"digest: {digest_of(out)}\n"
        assert sum("output-leaves.h5.ranges" in task for task in tasks_done(f"{out}-run")) >= 2
    assert Path("c").stat().st_size == 3 * 2**20 - 1


def test_a_fingerprint_makes_any_command_refuse_another_key(fingerprint):
    commands = [
        "encrypt --key key/key.pub --in letter --out enc --run use",
        "decrypt --key key/key.sec --in enc --out again",
        "export --key key/key.pub --format modulus --out n",
        "estimate --key key/key.pub",
        "info key/key.sec",
        "info enc",
        "resume use",
        "check key",
        "restore key restored",
    ]
    for words in map(str.split, commands):
        before = sorted(Path().iterdir())
        assert fingerprint in refused(*words, "--fingerprint", OTHER) and sorted(Path().iterdir()) == before
        pqrsa(*words, "--fingerprint", fingerprint)
    for command in ("audit", "plan", "bench paper"):
        assert fingerprint in refused(*command.split(), "--key", "key/key.pub", "--fingerprint", OTHER)
    assert "no key" in refused("estimate", "--key-size", "1GiB", "--fingerprint", OTHER)


def test_the_commands_of_the_colleagues_page_work(fingerprint, require):
    require(shutil.which("openssl") is not None, "the example needs the openssl program")
    for name in ("key.pub", "key.sec"):
        shutil.copy(f"key/{name}", name)
    blocks = re.findall(r"(?ms)^```sh\n(.*?)^```", (ROOT / "docs/colleague.md").read_text())
    script = "".join(block for block in blocks if not re.search("make |srun ", block)).replace(
        "FINGERPRINT", fingerprint
    )
    assert "openssl cms -decrypt" in script
    owner = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=owner -keyout owner.key -out owner.crt\n"
    owner += "pqrsa sign --key key.sec --in letter --out letter.sig\n"
    script = script.replace("DIGEST", "$(pqrsa info letter.enc --verify | sed -n 's/^digest: *//p')")
    env = ENV | {"PATH": f"{BUILD}:{ENV['PATH']}"}
    subprocess.run(["bash", "-euc", owner + script], env=env, check=True, capture_output=True)
    assert Path("letter.again").read_bytes() == Path("letter").read_bytes()
    pqrsa("decrypt", "--key", "key.sec", "--in", "nested.enc", "--out", "inner")
    assert Path("letter").read_bytes()[:32] not in Path("inner").read_bytes()

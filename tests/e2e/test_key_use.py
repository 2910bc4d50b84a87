"""Encrypting, decrypting and signing, checked against the Python reader."""

import itertools
import json
import os
import random
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from . import forge, reader
from .program import FIXTURES, SEED, faults, flip, pqrsa, refused, report, tasks_done

MESSAGE = random.Random(1).randbytes(200_000)
SMALL = ["--memory", "64KiB", "--segment-size", "1KiB"]  # Nothing fits one task.
FAST = faults()


def make_key(folder, *flags):
    (folder / "test.seed").write_text(SEED.hex())
    (folder / "test.seed").chmod(0o600)
    pqrsa("keygen", folder, *flags, "--seed-file", folder / "test.seed", env=FAST)
    pub, sec = folder / "key.pub", folder / "key.sec"
    return SimpleNamespace(pub=pub, sec=sec, info=reader.public_key(pub), factors=reader.primes(sec, SEED))


@pytest.fixture(scope="module")
def key(tmp_path_factory):
    return make_key(tmp_path_factory.mktemp("key"), "--primes", 150, "--prime-bits", 300)


@pytest.fixture(scope="module")
def blind_key(tmp_path_factory):
    return make_key(tmp_path_factory.mktemp("blind"), "--primes", 50, "--prime-bits", 256, "--usage", "blind")


@pytest.fixture(autouse=True)
def message(in_own_folder):
    Path("m").write_bytes(MESSAGE)


def run(*args, **options):
    return pqrsa(*args, **{"env": FAST, **options})


def only_files(*names):
    return sorted(os.listdir()) == sorted(["m", *names])


@pytest.mark.parametrize(("flags", "ranks"), [([], None), (SMALL, None), (["--threads", 2], 3)])
def test_every_operation_agrees_with_the_reader(key, flags, ranks):
    def go(*args):
        return run(*args, *flags, ranks=ranks)

    go("encap", "--key", key.pub, "--out", "kem", "--secret", "s1")
    go("decap", "--key", key.sec, "--in", "kem", "--secret", "s2")
    assert Path("s1").read_bytes() == Path("s2").read_bytes() == reader.decap("kem", key.info, key.factors)
    go("encrypt", "--key", key.pub, "--in", "m", "--out", "c")
    go("decrypt", "--key", key.sec, "--in", "c", "--out", "back")
    assert Path("back").read_bytes() == reader.decrypt("c", key.info, key.factors) == MESSAGE
    go("sign", "--key", key.sec, "--in", "m", "--out", "sig")
    assert "valid" in go("verify", "--key", key.pub, "--in", "m", "--signature", "sig").stdout
    assert reader.verify("sig", key.info, MESSAGE)
    assert all(os.stat(name).st_mode & 0o077 == 0 for name in ("s1", "s2", "back"))
    assert only_files("kem", "s1", "s2", "c", "back", "sig")


@pytest.mark.parametrize(("count", "bits"), [(2, 256), (9, 1600), (2, 4096), (600, 257)])
def test_other_shapes_of_key(tmp_path, count, bits):
    Path("k").mkdir()
    other = make_key(tmp_path / "k", "--primes", count, "--prime-bits", bits)
    run("sign", "--key", other.sec, "--in", "m", "--out", "sig", "--memory", "128KiB")
    assert reader.verify("sig", other.info, MESSAGE)


@pytest.mark.parametrize("size", [0, 2**16 - 1, 2**16, 2**17 + 1])
def test_pipes_at_the_edges_of_a_chunk(key, size):
    sealed = run(
        "encrypt", "--key", key.pub, "--in", "-", "--out", "-", input=MESSAGE[:size], text=False
    ).stdout
    opened = run("decrypt", "--key", key.sec, "--in", "-", "--out", "-", input=sealed, text=False).stdout
    assert opened == MESSAGE[:size]
    for cut in (16, 1, len(sealed) - 600):
        run(
            "decrypt",
            "--key",
            key.sec,
            "--in",
            "-",
            "--out",
            "out",
            input=sealed[:-cut],
            text=False,
            status=1,
        )
    assert only_files()


@pytest.mark.parametrize("flags", [[], SMALL])
def test_special_inputs_give_the_right_root(key, blind_key, flags):
    n = key.info.modulus
    for x in (0, 1, n - 1, key.factors[3] * 12345, n // key.factors[0]):
        shared = reader.shared_value(x, "encapsulation", key.info)
        forge.carrier("kem", "encapsulation", key.info, pow(x, 3, n), reader.confirmation(shared))
        run("decap", "--key", key.sec, "--in", "kem", "--secret", "s", "--force", *flags)
    n = blind_key.info.modulus
    for b in (1, n - 1, 99):
        forge.carrier("request", "blind request", blind_key.info, b)
        run("blind-sign", "--key", blind_key.sec, "--in", "request", "--out", "reply", "--force", *flags)
        s = reader.carrier("reply", "blind reply", blind_key.info)[1]
        assert s < n and s**3 * b % n == 1


@pytest.mark.parametrize("flags", [[], SMALL])
def test_blind_signatures(blind_key, flags):
    pub, sec = ["--key", blind_key.pub, *flags], ["--key", blind_key.sec, *flags]
    for i in (1, 2):
        run("blind", *pub, "--in", "m", "--out", f"request{i}", "--state", f"state{i}")
    assert Path("request1").read_bytes() != Path("request2").read_bytes()
    assert os.stat("state1").st_mode & 0o077 == 0
    run("blind-sign", *sec, "--in", "request1", "--out", "reply")
    wrong = run("unblind", *pub, "--in", "reply", "--state", "state2", "--out", "sig", status=1)
    assert "not the reply" in wrong.stderr and not Path("sig").exists()
    run("unblind", *pub, "--in", "reply", "--state", "state1", "--out", "sig")
    run("verify", *pub, "--in", "m", "--signature", "sig")
    assert reader.verify("sig", blind_key.info, MESSAGE)


def test_a_key_serves_only_its_own_usage(key, blind_key):
    for command, which in (("encrypt", "pub"), ("decrypt", "sec"), ("sign", "sec")):
        assert "--usage standard" in refused(
            command, "--key", vars(blind_key)[which], "--in", "m", "--out", "x"
        )
    assert "--usage blind" in refused("blind-sign", "--key", key.sec, "--in", "m", "--out", "x")
    assert "no other format" in refused("export", "--key", blind_key.sec, "--format", "nist", "--out", "x")
    assert "a secret key is needed" in refused("sign", "--key", key.pub, "--in", "m", "--out", "x")


def test_faulty_ciphertexts_are_rejected_alike_and_leave_nothing(key):
    run("encrypt", "--key", key.pub, "--in", "m", "--out", "good")
    good, start = Path("good").read_bytes(), 512 + -(-key.info.modulus_bits // 8)
    decrypt = ["decrypt", "--key", key.sec, "--in", "c", "--out", "back"]
    late = set()
    for at in (600, start, start + 40, start + 70, len(good) - 1):
        shutil.copy("good", "c")
        flip("c", at)
        late.add(refused(*decrypt, status=1))
    for changed in (good + b"x", good[:-100], good[: start + 64 + 2**16 + 32]):
        Path("c").write_bytes(changed)
        late.add(refused(*decrypt, status=1))
    assert len(late) == 1
    early = {
        "truncated": good[: start + 64 + 2**16 + 16],
        "damaged header": good[:100],
        "not a pqrsa file": b"",
        "another key": good.replace(key.info.fingerprint.encode(), b"0" * 64),
        "not below N": good[:512] + key.info.modulus.to_bytes(start - 512, "little") + good[start:],
    }
    for cause, changed in early.items():
        Path("c").write_bytes(changed)
        assert cause in refused(*decrypt, status=1)
    assert "kind is 'ciphertext'" in refused(
        "decap", "--key", key.sec, "--in", "good", "--secret", "s", status=1
    )
    assert only_files("good", "c")


def test_faulty_signatures_are_rejected(key):
    run("sign", "--key", key.sec, "--in", "-", "--out", "good", input=MESSAGE, text=False)
    good = Path("good").read_bytes()
    verify = ["verify", "--key", key.pub, "--in", "m", "--signature", "sig"]
    salt = reader.split("good", "signature")[0]["salt"].encode()
    for changed in (
        good + b"\0",
        good[:-1],
        good.replace(salt, salt[::-1]),
        good[:512] + bytes(len(good) - 512),
    ):
        Path("sig").write_bytes(changed)
        refused(*verify, status=1)
    shutil.copy("good", "sig")
    run(*verify)
    flip("m", 5)
    assert "not this key's signature" in refused(*verify, status=1)


def test_outputs_are_not_replaced_unasked(key):
    Path("taken").write_text("precious")
    assert "--force" in refused("encrypt", "--key", key.pub, "--in", "m", "--out", "taken")
    assert "--force" in refused("encap", "--key", key.pub, "--out", "kem", "--secret", "taken")
    assert "named twice" in refused("encap", "--key", key.pub, "--out", "kem", "--secret", "./kem")
    assert "named twice" in refused("sign", "--key", key.sec, "--in", "m", "--out", "m", "--force")
    assert only_files("taken") and Path("taken").read_text() == "precious"


def test_not_even_force_replaces_the_key_or_its_seed(key):
    for precious in (key.sec, key.sec.parent / "test.seed"):
        assert "its seed" in refused("sign", "--key", key.sec, "--in", "m", "--out", precious, "--force")
        assert "its seed" in refused(
            "export", "--key", key.sec, "--format", "primes", "--out", precious, "--force"
        )


def test_a_finished_run_does_not_vouch_for_other_input(key):
    run("sign", "--key", key.sec, "--in", "m", "--out", "sig")
    verify = ["verify", "--key", key.pub, "--in", "m", "--signature", "sig", "--run", "v"]
    encrypt = ["encrypt", "--key", key.pub, "--in", "m", "--out", "c", "--run", "e"]
    for args, changed in ((verify, "sig"), (encrypt, "m")):
        run(*args)
        run(*args)
        flip(changed, -9)
        assert "has changed" in refused(*args)


def test_a_piped_run_is_not_resumed_from_another_stdin(key):
    args = ["encrypt", "--key", key.pub, "--in", "-", "--out", "c", "--run", "run"]
    run(*args, env=faults(kill_before="output.h5"), input="lost", status=-9)
    assert "with the pipe" in refused("resume", "run", input="")
    run(*args, input="again")
    assert reader.decrypt("c", key.info, key.factors) == b"again"


def remake_the_root_wrongly(args, kill_before):
    """The fault falls in the interpolation, which has no check of its own."""
    args = [*args, "--run", "run", "--threads", 1, "--kernel", "portable"]
    run(*args, env=faults(kill_before=kill_before), status=-9)
    os.remove("run/work/roots/value.h5")
    return run(*args, env=faults(multiply_at=1200)).stderr


def test_a_root_that_is_made_again_is_checked_again(key):
    args = ["sign", "--key", key.sec, "--in", "m", "--out", "sig"]
    assert "is not the root" in remake_the_root_wrongly(args, "output.h5")
    assert reader.verify("sig", key.info, MESSAGE)


def test_a_root_is_cubed_unless_a_confirmation_shows_it_right(key):
    def cubes(*args, **options):
        shutil.rmtree("run", ignore_errors=True)
        run(*args, "--key", key.sec, "--run", "run", "--force", **options)
        return any("check/again" in task for task in tasks_done("run"))

    run("encap", "--key", key.pub, "--out", "kem", "--secret", "sent")
    assert not cubes("decap", "--in", "kem", "--secret", "got")
    assert Path("got").read_bytes() == Path("sent").read_bytes()
    assert cubes("sign", "--in", "m", "--out", "sig")
    flip("kem", -1)
    assert cubes("decap", "--in", "kem", "--secret", "got", status=1)


def test_a_wrong_root_is_not_taken_for_a_bad_ciphertext(key):
    run("encap", "--key", key.pub, "--out", "kem", "--secret", "sent")
    args = ["decap", "--key", key.sec, "--in", "kem", "--secret", "got"]
    assert "is not the root" in remake_the_root_wrongly(args, "shared-0")
    assert Path("got").read_bytes() == Path("sent").read_bytes()


@pytest.mark.parametrize("command", ["encap", "decrypt"])
def test_a_kill_at_every_step(key, command):
    run("encrypt", "--key", key.pub, "--in", "m", "--out", "c")
    args = {
        "encap": [key.pub, "--out", "out", "--secret", "s"],
        "decrypt": [key.sec, "--in", "c", "--out", "out"],
    }
    for step in itertools.count(1):
        shutil.rmtree("run", ignore_errors=True)
        for name in ("out", "s"):
            Path(name).unlink(missing_ok=True)
        words = [command, "--key", *args[command], "--run", "run", "--threads", 1]
        if run(*words, env=faults(kill_at=step), status=None).returncode == 0:
            break
        run(*words)
        if command == "decrypt":
            assert Path("out").read_bytes() == MESSAGE, step
        else:
            run("decap", "--key", key.sec, "--in", "out", "--secret", "again", "--force")
            assert Path("again").read_bytes() == Path("s").read_bytes(), step
        assert not list(Path().glob(".pqrsa-*")) and not Path("run/run.seed").exists(), step
    assert step > 30


def test_a_run_survives_a_kill_in_each_stage_and_reports_them(key):
    args = ["sign", "--key", key.sec, "--in", "m", "--out", "sig", "--run", "run", *SMALL]
    for name in (
        "cofactors/07",
        "tree/08",
        "reciprocal.h5",
        "blinded.h5",
        "fractions/06",
        "interpolated/07",
        "again",
    ):
        run(*args, env=faults(kill_before=name), status=-9)
    flip("m", 0)
    assert "another input" in refused(*args)
    flip("m", 0)
    run("resume", "run", ranks=2)
    assert reader.verify("sig", key.info, MESSAGE)
    timings = report("run")
    stages = {
        "tree",
        "cofactors",
        "blinding",
        "remainders",
        "roots",
        "interpolation",
        "unblinding",
        "check",
        "write",
    }
    assert {stage["stage"] for stage in timings["stages"]} >= stages
    top = {level["stage"] for level in timings["levels"] if level["level"] == 8}
    assert top == {"tree", "cofactors", "remainders", "interpolation"}


@pytest.mark.parametrize("product", [100, 200, 350, 500, 1200])
def test_a_faulty_product_never_reaches_a_signature(key, product):
    args = ["sign", "--key", key.sec, "--in", "m", "--out", "sig", "--threads", 1, "--kernel", "portable"]
    assert "computing it again" in run(*args, env=faults(multiply_at=product)).stderr
    assert reader.verify("sig", key.info, MESSAGE)


def test_a_colleague_checks_a_public_key_in_a_read_only_folder():
    pqrsa("keygen", "run", "--key-size", "2.5MiB", "--dummy")
    Path("given").mkdir()
    shutil.copy("run/key.pub", "given")
    os.chmod("given", 0o555)
    assert "ok: every block" in pqrsa("info", "given/key.pub", "--verify").stdout
    run(
        "encap",
        "--key",
        "given/key.pub",
        "--out",
        "kem",
        "--secret",
        "s",
        "--segment-size",
        "1MiB",
        "--dummy",
    )
    assert os.listdir("given") == ["key.pub"]
    info = json.loads(pqrsa("info", "given/key.pub", "--json").stdout)
    assert info["fingerprint"] in pqrsa("info", "kem").stdout
    flip("given/key.pub", 1_500_000)
    assert "block 1," in pqrsa("info", "given/key.pub", "--verify", status=1).stdout
    assert "block 1 does not match" in refused(
        "encap", "--key", "given/key.pub", "--out", "x", "--secret", "y", "--dummy"
    )


def test_what_format_1_stored_still_opens():
    old = FIXTURES / "format1"
    secret = ["--key", old / "key.sec", "--seed-file", old / "test.seed"]
    run("decrypt", *secret, "--in", old / "message.enc", "--out", "back")
    assert Path("back").read_bytes() == (old / "message").read_bytes()
    run("decap", *secret, "--in", old / "kem.bin", "--secret", "s")
    assert Path("s").read_bytes() == (old / "kem.secret").read_bytes()
    run("verify", "--key", old / "key.pub", "--in", old / "message", "--signature", old / "message.sig")
    secret[1] = old / "blind.sec"
    run("blind-sign", *secret, "--in", old / "blind.request", "--out", "reply")
    assert Path("reply").read_bytes() == (old / "blind.reply").read_bytes()
    run(
        "unblind", "--key", old / "blind.pub", "--in", "reply", "--state", old / "blind.state", "--out", "sig"
    )
    secret[1] = old / "imported.sec"
    run("sign", *secret, "--in", "m", "--out", "imported.sig")

"""Paths that cannot be used are named before any work, and a closed stdout ends a command quietly."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from .program import ENV, TIMEOUT, command, pqrsa, refused, seeded

KEY = ["--primes", 4, "--prime-bits", 256]
LATIN = os.fsdecode(b"caf\xe9")


@pytest.fixture(autouse=True)
def places(in_own_folder):
    Path(LATIN).mkdir()
    Path("link").symlink_to(LATIN)
    Path("loop").symlink_to("loop")
    Path("file").write_bytes(b"\7")


def refused_unchanged(*args, **options):
    before = sorted(Path().rglob("*"))
    message = refused(*args, **options)
    assert sorted(Path().rglob("*")) == before
    return message


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["run", "--seed-file", f"{LATIN}/s"], "caf\\xe9/s is not valid UTF-8"),
        (["run", "--seed-file", "link/s"], "caf\\xe9/s is not valid UTF-8"),
        (["run", "--durable", LATIN], "--durable: "),
        ([LATIN], "not valid UTF-8"),
        ([""], "empty"),
        (["run", "--seed-file", ""], "empty"),
        (["new/" + "x" * 256], "is too long"),
        (["x/" * 1900], "is too long"),
        (["file"], "RUN: file is a file"),
        (["file/run"], "Not a directory"),
        (["loop/run"], "symbolic links"),
        (["~/run"], "nothing has expanded"),
        (["run", "--seed-file", "."], "--seed-file: . is not a regular file"),
        (["run", "--seed-file", "new/"], "but a folder"),
        (["run", "--config", "."], "--config: . is not a regular file"),
    ],
    ids=range(15),
)
def test_a_flags_path(words, cause):
    assert cause in refused_unchanged("keygen", *words, *KEY)


def test_a_configs_path_and_home():
    keygen = ["keygen", "run", *KEY, "--config", "c.toml"]
    Path("c.toml").write_text('seed_file = "a\\u0000b"')
    assert "c.toml:1: seed_file: a\\x00b has a zero byte" in refused_unchanged(*keygen)
    Path("c.toml").write_text('seed_file = "~/s"')
    assert "HOME" in refused_unchanged(*keygen, env={"HOME": ""})
    assert "not valid UTF-8" in refused_unchanged(*keygen, env={"HOME": os.path.abspath(LATIN)})


def test_the_working_directory():
    assert "not valid UTF-8" in refused_unchanged("keygen", "run", *KEY, cwd=LATIN)


@pytest.mark.parametrize(
    ("name", "value"),
    [("TMPDIR", "absent"), ("TMPDIR", "file"), ("TMPDIR", LATIN), ("PQRSA_HOST", "a/b")],
    ids=range(4),
)
def test_the_environment(name, value):
    assert name in refused_unchanged("multiply", "file", "file", "--out", "c", env={name: value})


def test_what_is_not_needed_or_not_recorded_may_be_odd():
    pqrsa("multiply", "file", "file", "--out", "c", env={"TMPDIR": ""})
    pqrsa(*seeded("keygen", "run", *KEY), env={"TMPDIR": "absent"})
    pqrsa("export", "--key", "run/key.pub", "--format", "hex", "--out", f"{LATIN}/n")
    Path("c.toml").write_text('seed_file = "file/seed"')
    pqrsa("encrypt", "--key", "run/key.pub", "--in", "file", "--out", "enc", "--config", "c.toml")
    pqrsa("sign", "--key", "run/key.sec", "--in", f"{LATIN}/n", "--out", "sig")
    assert "--out: " in refused_unchanged("import", "--format", "pem", "--in", "file", "--out", LATIN)


def test_a_closed_pipe_ends_a_command_quietly_and_tidily():
    pqrsa(*seeded("keygen", "run", *KEY))
    pqrsa("encrypt", "--key", "run/key.pub", "--in", "file", "--out", "enc")
    Path("tmp").mkdir()
    reading, writing = os.pipe()
    os.close(reading)
    for words in (
        "--help",
        "status run",
        "report run --format json",
        "decrypt --key run/key.sec --in enc --out -",
        "primes --prime-bits 256",
    ):
        options = {"env": ENV | {"TMPDIR": "tmp"}, "stdout": writing, "stderr": subprocess.PIPE}
        result = subprocess.run(command(words.split()), timeout=TIMEOUT, **options)
        assert (result.returncode, result.stderr, os.listdir("tmp")) == (-signal.SIGPIPE, b"", []), words
    os.close(writing)


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
def test_any_other_failure_of_stdout_is_reported(redirection):
    script = ["bash", "-c", f'"$@" {redirection}', "-", *command(["estimate", *KEY])]
    result = subprocess.run(script, env=ENV, capture_output=True, text=True)
    assert result.returncode == 74 and "standard output" in result.stderr

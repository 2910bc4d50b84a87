"""Running the program as a user does, and what its results should be."""

import json
import math
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PQRSA_BUILD", ROOT / "build"))
PQRSA = str(BUILD / "pqrsa")
FIXTURES = ROOT / "tests" / "fixtures"
# The output of `bench rates`, so that a forecast does not depend on this machine and its load.
RATES = FIXTURES / "rates.json"
SEED = bytes(range(32))
SLOW = ["--primes", 2000, "--checkpoint-interval", "200ms", "--threads", 1]
TIMEOUT = int(os.environ.get("PQRSA_TEST_TIMEOUT", 240))

sys.path.insert(0, str(ROOT / "scripts"))
import samplers  # noqa: E402, F401
import streams  # noqa: E402


def _environment():
    """Without any trace of a site's Slurm, and with MPI kept to this machine."""
    script = 'source "$0" && env -0'
    text = subprocess.check_output(["bash", "-c", script, ROOT / "scripts/mpi-on-one-machine.sh"], text=True)
    pairs = (entry.split("=", 1) for entry in text.split("\0") if entry)
    return {name: value for name, value in pairs if not name.startswith(("SBATCH_", "SRUN_", "PQRSA_"))}


# Slurm's commands fail at once on an empty configuration. With none, they would look for a site's.
ENV = _environment() | {"SLURM_CONF": os.devnull}


def command(args, ranks=None, hosts=None):
    words = [PQRSA, *map(str, args)]
    if hosts:
        apps = [[":", "-n", "1", "env", f"PQRSA_HOST={host}", *words] for host in hosts]
        return ["mpirun", "--bind-to", "none", *sum(apps, [])[1:]]
    return ["mpirun", "--bind-to", "none", "-n", str(ranks), *words] if ranks else words


def faults(**settings):
    """The environment that makes faults.cpp inject these."""
    named = {f"FAULT_{name.upper()}": str(value) for name, value in settings.items()}
    return {"LD_PRELOAD": str(BUILD / "faults.so"), **named}


def pqrsa(*args, status=0, env=None, ranks=None, hosts=None, **options):
    result = subprocess.run(
        command(args, ranks, hosts),
        env=ENV | (env or {}),
        capture_output=True,
        timeout=TIMEOUT,
        **{"text": True, **options},
    )
    assert status is None or result.returncode == status, (result.returncode, result.stdout, result.stderr)
    return result


def complaints(errors):
    """Without what keygen says of the seed that `seeded` gives it, or the remark on a rehearsal."""
    return re.sub(r"pqrsa: (using the existing seed|the rehearsal is done,) .*\n", "", errors)


def fixture(name, folder):
    """Copies a fixture, with the modes that git does not keep."""
    shutil.copytree(FIXTURES / name, folder)
    for path in [Path(folder), *Path(folder).rglob("*")]:
        private = path.suffix == ".seed" or path.name == "finished"
        path.chmod(0o755 if path.is_dir() else 0o600 if private else 0o644)


def refused(*args, status=2, **options):
    """The one message and the one hint that a bad command gets."""
    lines = complaints(pqrsa(*args, status=status, **options).stderr).splitlines()
    assert [line.split(":")[0] for line in lines] == ["pqrsa", "hint"], lines
    return "\n".join(lines)


def start(*args, env=None, ranks=None, hosts=None):
    return subprocess.Popen(
        command(args, ranks, hosts),
        env=ENV | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    _, errors = process.communicate(timeout=TIMEOUT)
    return process.returncode, errors


def wait_for(condition, process=None):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        assert process is None or process.poll() is None, process.communicate()
        time.sleep(0.01)


def seeded(*args):
    seed = Path("test.seed")
    if not seed.exists() or seed.read_bytes() != SEED.hex().encode():  # A job may be reading it.
        seed.write_text(SEED.hex())
    seed.chmod(0o600)
    return [*args, "--seed-file", "test.seed"]


def status(run):
    return json.loads(pqrsa("status", run, "--json").stdout)


def report(run):
    return json.loads(pqrsa("report", run, "--format", "json").stdout)


def master_pid(run):
    return json.loads(max(Path(run).glob("jobs/*.json")).read_text())["pid"]


def exported(run, what):
    key = Path(run, "key.pub" if what == "modulus" else "key.sec")
    pqrsa("export", "--key", key, "--format", what, "--out", "exported", "--force")
    return Path("exported").read_bytes()


def modulus(run):
    return int.from_bytes(exported(run, "modulus"), "little")


def primes(run, bits):
    data, width = exported(run, "primes"), -(-bits // 8)
    return [int.from_bytes(data[i : i + width], "little") for i in range(0, len(data), width)]


def expected_primes(count, bits, **others):
    key = streams.stream_key(SEED, {"primes": count, "prime_bits": bits, **others})
    if others.get("dummy"):
        return [streams.candidate(key, bits, i, 0) for i in range(count)]
    return [streams.first_prime(key, bits, i)[1] for i in range(count)]


def expected_modulus(count, bits, **others):
    return math.prod(expected_primes(count, bits, **others))


def has_key(run, count=5, bits=256, **others):
    return modulus(run) == expected_modulus(count, bits, **others)


def tasks_done(run):
    """The name of every task that any job recorded, repeats included."""
    lines = (line for path in sorted(Path(run).glob("timings/*")) for line in path.read_text().splitlines())
    return [record["task"] for record in map(json.loads, lines) if record["type"] == "task"]


def flip(path, offset):
    with open(path, "r+b") as file:
        file.seek(offset, os.SEEK_END if offset < 0 else os.SEEK_SET)
        byte = file.read(1)[0]
        file.seek(-1, os.SEEK_CUR)
        file.write(bytes([byte ^ 4]))


def damage_shard(path):
    import h5py

    with h5py.File(path, "r") as shard:
        offset = shard["limbs" if shard["limbs"].size else "note"].id.get_offset()
    flip(path, offset)

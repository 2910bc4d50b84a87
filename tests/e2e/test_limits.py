"""--memory bounds a rank on any number of threads, and a stop signal ends a command whatever it waits on."""

import fcntl
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import termios
from pathlib import Path

import pytest

from .program import (
    ENV,
    PQRSA,
    TIMEOUT,
    command,
    faults,
    finish,
    has_key,
    master_pid,
    pqrsa,
    refused,
    seeded,
    start,
    wait_for,
)

MIB = 2**20
# A child's peak starts at its parent's, so the parent must be small.
MEASURE = """import resource, subprocess, sys
assert subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL) == (75 if "--max-time" in sys.argv else 0)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
NEVER = ["--stop-grace", "1d"]  # The watchdog plays no part.
SOON = ["--stop-grace", "1s"]


def peak_bytes(*args):
    """With a malloc arena for each thread, as on a node that has the cores."""
    words = [sys.executable, "-S", "-c", MEASURE, *command(args)]
    return 1024 * int(subprocess.check_output(words, env=ENV | {"MALLOC_ARENA_MAX": "1024"}))


def small_key():
    pqrsa(*seeded("keygen", "key", "--primes", 16, "--prime-bits", 256))


def leftovers():
    return [*Path().glob(".*"), *Path("tmp").iterdir()]


def catches(process, number):
    text = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"SigCgt:\s*(\w+)", text)[1], 16) >> (number - 1) & 1


def is_full(pipe):
    waiting = int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), sys.byteorder)
    return waiting > fcntl.fcntl(pipe, fcntl.F_GETPIPE_SZ) - 8192


def assert_stops(process, number=signal.SIGTERM):
    process.send_signal(number)
    status, errors = finish(process)
    assert status == 75 and f"stopped by {number.name}" in errors, errors
    assert leftovers() == []


@pytest.fixture(autouse=True)
def own_temporary_folder(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir(exist_ok=True)
    monkeypatch.setitem(ENV, "TMPDIR", str(tmp_path / "tmp"))


@pytest.fixture
def pipe():
    """A FIFO whose other end is open, and does nothing."""
    os.mkfifo("pipe")
    descriptor = os.open("pipe", os.O_RDWR)
    yield descriptor
    os.close(descriptor)


@pytest.mark.parametrize(
    "job, memory",
    [("keygen run --dummy --key-size 8MiB", 120), ("keygen run --dummy --key-size 4MiB", 56)]
    + [("keygen run --primes 512 --prime-bits 512", 100), ("multiply a.bin a.bin --out c.bin", 100)],
)
def test_many_threads_stay_within_the_memory(job, memory):
    Path("a.bin").write_bytes(random.Random(1).randbytes(4 * MIB))
    args = seeded(*job.split()) if job.startswith("keygen") else job.split()
    assert peak_bytes(*args, "--threads", 256, "--memory", memory * MIB) <= memory * MIB


def test_a_job_says_what_memory_its_threads_need():
    args = seeded("--primes", 5, "--prime-bits", 256, "--threads", 8)
    said = pqrsa("keygen", "run", *args, "--memory", "100MiB").stderr
    enough = int(re.search(r"using 3 of 8 threads.* --memory (\d+)MiB", said)[1])
    assert "threads" not in pqrsa("keygen", "all", *args, "--memory", enough * MIB).stderr
    assert "7 of 8" in pqrsa("keygen", "fewer", *args, "--memory", (enough - 1) * MIB).stderr
    assert has_key("run") and has_key("all")


@pytest.mark.parametrize("memory, threads", [("55MiB", 1), ("1MiB", 64)])
def test_a_budget_that_cannot_hold_is_refused(memory, threads):
    args = seeded("keygen", "run", "--primes", 5, "--memory", memory, "--threads", threads)
    assert "--memory 56MiB or more" in refused(*args)
    assert not Path("run").exists()


@pytest.mark.parametrize("job", ["encrypt --key key/key.pub", "sign --key key/key.sec"])
def test_a_stop_ends_the_wait_for_an_idle_pipe(job, pipe):
    small_key()
    os.write(pipe, bytes(60_000))
    process = start(*job.split(), "--in", "pipe", "--out", "out", *NEVER)
    wait_for(lambda: fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)) == bytes(4), process)
    assert_stops(process)
    assert not Path("out").exists()


def test_a_stop_leaves_no_plaintext_of_half_a_ciphertext(pipe):
    small_key()
    Path("text").write_bytes(bytes(300_000))
    pqrsa("encrypt", "--key", "key/key.pub", "--in", "text", "--out", "sealed")
    process = start("decrypt", "--key", "key/key.sec", "--in", "pipe", "--out", "out", *NEVER)
    os.write(pipe, Path("sealed").read_bytes()[:200_000])
    assert_stops(process, signal.SIGINT)
    assert not Path("out").exists()


def test_a_stop_ends_the_wait_for_a_full_pipe(pipe):
    small_key()
    Path("text").write_bytes(bytes(MIB))
    fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 16384)
    process = start("encrypt", "--key", "key/key.pub", "--in", "text", "--out", "pipe", *NEVER)
    wait_for(lambda: is_full(pipe), process)
    assert_stops(process, signal.SIGUSR1)


@pytest.mark.parametrize("flag", ["--seed-file", "--config"])
def test_a_stop_ends_the_wait_for_a_fifo_that_nobody_opens(flag):
    os.mkfifo("fifo")
    process = start("keygen", "run", "--primes", 5, flag, "fifo", *NEVER)
    wait_for(lambda: catches(process, signal.SIGTERM), process)
    assert_stops(process)


@pytest.mark.parametrize(
    "job",
    ["decrypt --key key/key.sec --in sealed --stop-grace 4s", "export --key key/key.sec --format primes"],
)
def test_the_watchdog_removes_secrets_when_the_filesystem_hangs(job):
    small_key()
    Path("text").write_text("secret")
    pqrsa("encrypt", "--key", "key/key.pub", "--in", "text", "--out", "sealed")
    process = start(*job.split(), "--out", "never-named", env=faults(hang_before="never-named"))
    wait_for(lambda: any(path.stat().st_size for path in Path().glob(".*")), process)
    assert_stops(process)


def test_a_job_leaves_in_order_without_a_task_that_hangs():
    args = seeded("keygen", "run", "--primes", 5, "--prime-bits", 256)
    process = start(*args, "--stop-grace", "3s", env=faults(hang_before="work/found"))
    wait_for(lambda: list(Path("run").glob("work/tmp/*/*")), process)
    assert_stops(process)
    assert not list(Path("run").glob("work/leases/*"))
    pqrsa(*args)
    assert has_key("run")


@pytest.mark.parametrize("frozen_rank", [0, 1])
def test_a_stop_ends_a_job_with_a_rank_that_does_not_answer(frozen_rank):
    process = start(*seeded("keygen", "run", "--primes", 100_000, "--threads", 1, *SOON), ranks=2)
    wait_for(lambda: list(Path("run").glob("work/leases/*")), process)
    children = (path.read_text().split() for path in Path(f"/proc/{process.pid}/task").glob("*/children"))
    ranks = sorted((int(pid) for some in children for pid in some), key=master_pid("run").__ne__)
    os.kill(ranks[frozen_rank], signal.SIGSTOP)
    os.kill(ranks[1 - frozen_rank], signal.SIGUSR1)
    assert finish(process)[0] == 75


def signed_message():
    pqrsa(*seeded("keygen", "key", "--primes", 5, "--prime-bits", 256))
    Path("m").write_text("message")
    pqrsa("sign", "--key", "key/key.sec", "--in", "m", "--out", "sig")
    return ["verify", "--key", "key/key.pub", "--in", "m", "--signature", "sig"]


def under(limit, args, **options):
    words = ["prlimit", limit, *command(args)]
    return subprocess.run(words, env=ENV, capture_output=True, text=True, timeout=TIMEOUT, **options)


@pytest.mark.parametrize("kind", ["as", "data"])
def test_a_limit_on_address_space_gives_the_verdict_or_is_named(kind):
    verify = [*signed_message(), "--threads", 16]
    results = [under(f"--{kind}={mib * MIB}", verify) for mib in (*range(8, 140, 3), 300, 1000)]
    results = [result for result in results if "error while loading shared" not in result.stderr]
    assert {result.returncode for result in results} == {0, 74}
    assert all("(ulimit -" in result.stderr for result in results if result.returncode == 74)


def test_so_does_a_limit_on_threads(require):
    require(os.geteuid() == 0, "changing to an unused user needs root")
    verify = [*signed_message(), "--threads", 48, "--memory", "2GiB"]
    user = random.SystemRandom().randrange(100_000, 200_000)
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(".", folder, dirs_exist_ok=True)
        subprocess.run(["chown", "-R", str(user), folder], check=True)
        program = shutil.copy(PQRSA, folder)
        results = [
            subprocess.run(
                ["prlimit", f"--nproc={most}", program, *map(str, verify)],
                env=ENV | {"TMPDIR": folder},
                cwd=folder,
                user=user,
                capture_output=True,
                text=True,
            )
            for most in (1, 2, 3, 4, 6, 12, 40)
        ]
    assert [result.returncode for result in results] == [74, 74, 0, 0, 0, 0, 0]
    assert all("(ulimit -u)" in result.stderr for result in results)


@pytest.mark.parametrize(
    "fault", [{"end_by": "exit"}, {"end_by": "_exit"}, {"end_by": "abort"}, {"multiply_from": 1}]
)
def test_no_library_and_no_faulty_node_gives_a_verdict(fault):
    assert "pqrsa: " in pqrsa(*signed_message(), env=faults(**fault), status=74).stderr


def test_what_mpi_takes_counts_against_the_memory():
    args = [*seeded("keygen", "run", "--primes", 4, "--prime-bits", 256), "--threads", 1, "--memory"]
    least = re.search(
        r"--memory (\d+)MiB", pqrsa(*args, "100MiB", ranks=2, env=faults(mpi_mib=100), status=2).stderr
    )
    assert int(least[1]) > 140 and not Path("run").exists()
    pqrsa(*args, "200MiB", ranks=2, env=faults(mpi_mib=100))


def test_the_buffers_for_many_peers_count_against_the_memory():
    args = [*seeded("keygen", "run", "--primes", 4, "--prime-bits", 256), "--threads", 1]
    assert "give --memory" in pqrsa(*args, "--memory", "56MiB", ranks=34, status=2).stderr


@pytest.mark.parametrize(
    "shape",
    [
        "keygen run --key-size 2TiB --prime-bits 256 --primes-only --max-time 4s --checkpoint-interval 1s",
        "keygen run --key-size 16MiB --dummy --block-size 8MiB --threads 2",
    ],
)
def test_the_least_memory_that_a_refusal_names_bounds_a_rank_whatever_its_batches_and_blocks(shape):
    args = seeded(*shape.split())
    least = int(re.search(r"--memory (\d+)MiB", refused(*args, "--memory", "56MiB"))[1])
    assert not Path("run").exists()
    assert peak_bytes(*args, "--memory", f"{least}MiB") <= least * MIB


def test_the_memory_that_a_refusal_names_will_do_for_the_whole_tree():
    words = seeded("keygen", "run", "--key-size", "1TiB", "--threads", 1, "--max-time", "0.1s")
    (enough,) = re.findall(r"--memory (\d+MiB)", refused(*words, "--memory", "256MiB"))
    pqrsa(*words, "--memory", enough, status=75)


def test_too_little_memory_for_tiles_is_refused_before_a_run_exists():
    pqrsa(*seeded("keygen", "key", "--key-size", "4MiB", "--dummy"))
    for words in (
        "keygen run --key-size 16MiB --dummy",
        "restore key run",
        "encap --key key/key.pub --out c --secret s --dummy --run run",
        "sign --key key/key.sec --in test.seed --out c --dummy --run run",
        "multiply key/key.pub key/key.pub --format raw --out c --run run",
    ):
        assert "--memory" in refused(*words.split(), "--memory", "64KiB", "--threads", 1)
        assert not Path("run").exists()

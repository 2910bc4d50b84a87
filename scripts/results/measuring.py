"""Runs pqrsa, and measures it from outside."""

import contextlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from streams import keystream

MIB = 1 << 20
GIB = 1 << 30
MPIRUN = "mpirun -n 3 --bind-to none"
SEED = "--seed-file key.seed"
KERNEL_FLAGS = {"ifma": "avx512ifma", "avx512": "avx512dq", "avx2": "avx2"}
CPU_INFO = Path("/proc/cpuinfo").read_text()
CPU_KERNELS = [kernel for kernel, flag in KERNEL_FLAGS.items() if flag in CPU_INFO]  # Fastest first.
SCRIPTS = Path(__file__).resolve().parents[1]
RESULTS = SCRIPTS.parent / "results"
BUILD = Path(shutil.which("pqrsa") or ".").parent


@dataclass
class Usage:
    wall: float
    user: float
    system: float
    resident_bytes: int
    disk_bytes: int


def output(command: str) -> str:
    return subprocess.check_output(shlex.split(command), text=True).rstrip()


def json_output(command: str) -> Any:
    return json.loads(output(command))


def seconds_of(command: str) -> float:
    start = time.monotonic()
    output(command)
    return time.monotonic() - start


def bench(suite: str, flags: str = "") -> Any:
    return json_output(f"pqrsa bench {suite} {flags} --json")[suite]


def report(run: str) -> Any:
    return json_output(f"pqrsa report {run} --format json")


def simulated(test: str, seeds: str = "full") -> Any:
    """The figures that a suite of unit tests prints at its full size, or for these seeds."""
    command = f"env PQRSA_SIMULATE={seeds} {shlex.quote(str(BUILD))}/unit-tests --gtest_filter={test}.*"
    result = subprocess.run(shlex.split(command), stdout=subprocess.PIPE, text=True, check=False)
    if result.returncode != 0:
        raise RuntimeError(result.stdout)  # It names the seed that failed.
    return next(json.loads(line) for line in result.stdout.splitlines() if line.startswith("{"))


def second_release() -> str:
    return shlex.quote(os.environ["PQRSA_SECOND"])


def real_key(mib: int, bits: int, powers: str = "") -> None:
    """Fills `key` with a key of that shape. PQRSA_KEYS may name a folder that keeps such keys."""
    keys = Path(os.environ.get("PQRSA_KEYS", ".")).resolve()
    run = keys / f"{mib}-{bits}-{powers}".rstrip("-")
    shape = f"--key-size {mib}MiB --prime-bits {bits}" + (f" --powers {powers}" if powers else "")
    if not (run / "key.sec").exists():
        output(f"pqrsa keygen {run} {shape} --seed-file {keys}/key.seed")
    Path("key").mkdir()
    for path in (run / "key.pub", run / "key.sec", keys / "key.seed"):
        Path("key", path.name).symlink_to(path)


def random_file(name: str, size: int) -> None:
    key = os.urandom(32)
    with open(name, "wb") as file:
        for at in range(0, size, MIB):
            file.write(keystream(key, at // 16, min(MIB, size - at)))
        os.fsync(file.fileno())


def disk_bytes() -> int:
    """Of the files below the working directory."""
    total = 0
    for folder, _, names in os.walk("."):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                total += os.lstat(os.path.join(folder, name)).st_blocks * 512
    return total


def measure(command: str, status: int = 0) -> Usage:
    """Resident memory is the kernel's peak for the largest process. Disk is sampled every 100 ms."""
    before = peak = disk_bytes()
    start = time.monotonic()
    with subprocess.Popen(shlex.split(command), stdout=subprocess.DEVNULL) as process:
        while (result := os.wait4(process.pid, os.WNOHANG))[0] == 0:
            peak = max(peak, disk_bytes())
            time.sleep(0.1)
        process.returncode = os.waitstatus_to_exitcode(result[1])
    if process.returncode != status:
        raise subprocess.CalledProcessError(process.returncode, command)
    usage = result[2]
    return Usage(
        time.monotonic() - start, usage.ru_utime, usage.ru_stime, usage.ru_maxrss * 1024, peak - before
    )


def cpu_seconds_side_by_side(commands: list[str]) -> list[float]:
    """Each two share one CPU, so that its changes of speed fall on both alike."""
    cpus, pairs = sorted(os.sched_getaffinity(0)), len(commands) // 2
    seconds = []
    for first in range(0, pairs, len(cpus)):
        with contextlib.ExitStack() as stack:
            processes = [
                stack.enter_context(
                    subprocess.Popen(
                        shlex.split(f"taskset -c {cpus[i // 2]} {command}"), stdout=subprocess.DEVNULL
                    )
                )
                for i, command in enumerate(commands[2 * first : 2 * (first + len(cpus))])
            ]
            for process in processes:
                _, status, usage = os.wait4(process.pid, 0)
                if status != 0:
                    raise subprocess.CalledProcessError(status, process.args)
                seconds.append(usage.ru_utime + usage.ru_stime)
    return seconds


def kill_when(command: str, run: str, condition: Callable[[], object]) -> None:
    """Starts a job, and sends its master SIGKILL once the condition holds."""
    with subprocess.Popen(
        shlex.split(command), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        earlier = set(Path(run).glob("jobs/*.json"))
        while not ((own := set(Path(run).glob("jobs/*.json")) - earlier) and condition()):
            if process.poll() is not None:
                raise RuntimeError(f"it ended before it could be killed: {command}")
            time.sleep(0.05)
        os.kill(json.loads(own.pop().read_text())["pid"], signal.SIGKILL)


def found(run: str, pattern: str) -> Callable[[], bool]:
    def condition() -> bool:
        with contextlib.suppress(FileNotFoundError):  # The job deletes folders as it goes.
            return any(Path(run).glob(pattern))
        return False

    return condition


def recorded(run: str, name: str) -> Callable[[], bool]:
    """Whether a task has been timed whose name holds this text."""
    return lambda: any(name in path.read_text() for path in Path(run).glob("timings/*"))


def moved_bytes(run: str) -> int:
    return sum(stage["read_bytes"] + stage["written_bytes"] for stage in report(run)["stages"])


def wait_for(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 1800
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("waited in vain")
        time.sleep(0.1)


@contextlib.contextmanager
def test_cluster() -> Iterator[Path]:
    """A private Slurm on loopback, which Slurm's commands then reach."""
    with tempfile.TemporaryDirectory(prefix="pqrsa-slurm-") as name:
        cluster = Path(name)
        cluster.chmod(0o755)
        os.environ["SLURM_CONF"] = str(cluster / "slurm.conf")
        try:
            subprocess.run([SCRIPTS / "test-cluster", "up", cluster], check=True)
            yield cluster
        finally:
            subprocess.run([SCRIPTS / "test-cluster", "down", cluster], check=True)


@contextlib.contextmanager
def test_hosts(count: int) -> Iterator[str]:
    """The folder of that many separate hosts."""
    with tempfile.TemporaryDirectory(prefix="pqrsa-hosts-") as folder:
        try:
            output(f"{SCRIPTS}/test-hosts up {folder} {count}")
            yield folder
        finally:
            output(f"{SCRIPTS}/test-hosts down {folder}")

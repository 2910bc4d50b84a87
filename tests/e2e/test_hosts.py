"""Jobs on separate hosts that share a real distributed filesystem, whose clients cache names."""

import contextlib
import json
import os
import random
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from .program import ENV, PQRSA, ROOT, SEED, TIMEOUT, expected_modulus, faults, finish, wait_for

RIG = ROOT / "scripts/test-hosts"
HOSTS = ["h1", "h2", "h3", "h4"]
CACHE_SECONDS = 1
SEEDED = ["--seed-file", "test.seed", "--threads", 1]
PRIMES = 256
SMALL_TASKS = ["--primes", PRIMES, "--prime-bits", 256, "--batch-primes", 8, "--stored-level", 3, *SEEDED]


class Hosts:
    def __init__(self, folder):
        self.folder = folder
        self.env = {name: value for name, value in ENV.items() if "_MCA_" not in name}

    def rig(self, verb, *args):
        return subprocess.Popen(
            [RIG, verb, self.folder, *map(str, args)],
            env=self.env | {"CACHE_SECONDS": str(CACHE_SECONDS)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def call(self, verb, *args, status=0):
        process = self.rig(verb, *args)
        output, errors = process.communicate(timeout=TIMEOUT)
        assert process.returncode == status, (output, errors)
        return output

    def on_all(self, *args, status=0):
        return self.call("mpirun", ",".join(HOSTS), PQRSA, *args, status=status)

    def start(self, hosts, *args, env=None):
        settings = [f"{name}={value}" for name, value in (env or {}).items()]
        return self.rig("mpirun", ",".join(hosts), "env", *settings, PQRSA, *args)

    def path(self, name, host="h1"):
        """A shared file, as that host sees it."""
        pid = (self.folder / f"{host}.pid").read_text().strip()
        return Path(f"/proc/{pid}/root{self.folder}/shared", name)

    def records(self, run):
        """The tasks that were done, each with its host."""
        time.sleep(CACHE_SECONDS)
        tasks = []
        for path in self.path(run).glob("timings/*"):
            records = list(map(json.loads, path.read_text().splitlines()))
            names = {each["rank"]: each["worker"]["host"] for each in records if each["type"] == "worker"}
            tasks += [each | {"host": names[each["rank"]]} for each in records if each["type"] == "task"]
        return tasks

    def has_key(self, run, primes):
        key, out = f"{run}/key.pub", f"{run}.modulus"
        self.call("on", "h3", PQRSA, "export", "--key", key, "--format", "modulus", "--out", out)
        return int.from_bytes(self.path(out, "h3").read_bytes(), "little") == expected_modulus(primes, 256)

    def rank_on(self, host):
        space = os.readlink(f"/proc/{(self.folder / f'{host}.pid').read_text().strip()}/ns/net")
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if os.readlink(process / "ns/net") == space and (process / "exe").samefile(PQRSA):
                    return int(process.name)
        raise AssertionError(f"no rank on {host}")


@pytest.fixture(scope="module")
def hosts(require):
    tools = ("ip", "nsenter", "mfsmaster", "mfschunkserver", "mfsmount", "mkfs.ext4")
    present = all(shutil.which(tool, path=ENV["PATH"] + ":/usr/sbin") for tool in tools)
    require(present and os.geteuid() == 0, "separate hosts need root, iproute2, fuse3, e2fsprogs and MooseFS")
    with tempfile.TemporaryDirectory(prefix="pqrsa-hosts-") as name:
        rig = Hosts(Path(name))
        try:
            assert finish(rig.rig("up", len(HOSTS)))[0] == 0, (rig.folder / "log").read_text()
            rig.path("test.seed").touch(0o600)
            rig.path("test.seed").write_text(SEED.hex())
            yield rig
        finally:
            rig.call("down")


def wait_for_tasks(hosts, run, count, job):
    wait_for(
        lambda: sum(path.read_text().count("\n") for path in hosts.path(run).glob("timings/*")) > count, job
    )


@pytest.mark.cluster_failure(8)
def test_a_key_is_made_and_used_on_all_hosts(hosts):
    primes, memory = 4096, ["--memory", "512KiB"]
    shape = ["--primes", primes, "--prime-bits", 256, "--batch-primes", 128, "--stored-level", 7]
    keygen = ["-n", 1, PQRSA, "keygen", "key", *shape, *SEEDED, "--big-node", "h4", "--memory"]
    hosts.call("mpirun", *3 * [*keygen, "128KiB", ":"], *keygen, "512KiB")
    assert hosts.has_key("key", primes)
    records = hosts.records("key")
    assert {record["host"] for record in records} == set(HOSTS)
    # Level 10 fits the large-memory node alone, and level 12 fits no node.
    assert {record["host"] for record in records if record["task"].startswith("work/tree/10/")} == {"h4"}
    assert len({record["host"] for record in records if "12/0000.h5.tiles/" in record["task"]}) > 1

    message = random.Random(1).randbytes(100_000)
    hosts.path("letter", "h2").write_bytes(message)
    public, secret = ["--key", "key/key.pub", "--threads", 1], ["--key", "key/key.sec", *SEEDED]
    hosts.on_all("encrypt", *public, "--in", "letter", "--out", "letter.enc", "--run", "encrypt", *memory)
    assert any(".tiles/" in record["task"] for record in hosts.records("encrypt"))
    hosts.on_all("decrypt", *secret, "--in", "letter.enc", "--out", "letter.again", "--run", "decrypt")
    assert hosts.path("letter.again").read_bytes() == message
    hosts.call("on", "h3", PQRSA, "resume", "decrypt")  # Another host finds the files unchanged.
    hosts.on_all("sign", *secret, "--in", "letter", "--out", "letter.sig", "--run", "sign")
    hosts.on_all("verify", *public, "--in", "letter", "--signature", "letter.sig", "--run", "verify")
    hosts.on_all(
        "verify", *public, "--in", "letter.enc", "--signature", "letter.sig", "--run", "no", status=1
    )
    for run in ("encrypt", "decrypt", "sign"):
        assert len({record["host"] for record in hosts.records(run)}) > 1
        assert not hosts.path(f"{run}/work").exists()


def test_each_host_has_a_disk_of_its_own(hosts):
    local = hosts.folder / "local"
    disks = {hosts.call("on", host, "findmnt", "-no", "FSTYPE,SOURCE", local) for host in HOSTS}
    assert len(disks) == len(HOSTS) and all(disk.startswith("ext4 ") for disk in disks)


def test_two_jobs_share_a_run_from_different_hosts(hosts):
    jobs = [hosts.start(pair, "keygen", "two", *SMALL_TASKS) for pair in (HOSTS[:2], HOSTS[2:])]
    for code, errors in map(finish, jobs):
        assert code == 0, errors
    assert hosts.has_key("two", PRIMES)
    workers = {record["host"] for record in hosts.records("two")}
    assert workers & set(HOSTS[:2]) and workers & set(HOSTS[2:])


def test_a_durable_run_is_shared_purged_and_restored_from_different_hosts(hosts):
    args = ["keygen", "lasting", "--primes", 16, "--prime-bits", 256, *SEEDED, "--durable", "kept"]
    for code, errors in map(finish, [hosts.start([host], *args) for host in HOSTS[:2]]):
        assert code == 0, errors
    hosts.call("on", "h3", PQRSA, "check", "lasting")
    hosts.call("on", "h1", "sh", "-c", "rm -r lasting && mv kept moved")
    hosts.call("on", "h3", PQRSA, "resume", "lasting", "--durable", "moved")
    assert hosts.has_key("lasting", 16)


@pytest.mark.cluster_failure(4)
def test_a_killed_rank_costs_nothing_but_its_job(hosts):
    args = ["keygen", "killed", *SMALL_TASKS, "--lease-time", "3s"]
    job = hosts.start(HOSTS, *args, env=faults(hang_before="key.pub"))
    wait_for_tasks(hosts, "killed", 30, job)
    os.kill(hosts.rank_on("h3"), signal.SIGKILL)
    assert finish(job)[0] != 0
    code, errors = finish(hosts.start(HOSTS[:0:-1], *args))
    assert code == 0, errors
    assert hosts.has_key("killed", PRIMES)


@pytest.mark.parametrize("host", ["h1", "h2"], ids=["the master's", "a worker's"])
def test_a_host_loses_the_filesystem_for_a_while(hosts, host):
    run = f"cut-{host}"
    job = hosts.start(HOSTS, "keygen", run, *SMALL_TASKS)
    wait_for_tasks(hosts, run, 10, job)
    hosts.call("link", host, "fs", "down")
    try:
        time.sleep(4 * CACHE_SECONDS)
        assert job.poll() is None
    finally:
        hosts.call("link", host, "fs", "up")
    code, errors = finish(job)
    assert code == 0 and "damaged" not in errors, errors
    assert hosts.has_key(run, PRIMES)


def exchange_until_its_last_pass(hosts, run):
    """Starts a product whose tiles go over MPI. It publishes nothing while the file `pause` exists."""
    a, b = (random.Random(size).randbytes(size) for size in (400_000, 350_001))
    hosts.path(f"{run}.a").write_bytes(a)
    hosts.path(f"{run}.b").write_bytes(b)
    args = ["multiply", f"{run}.a", f"{run}.b", "--out", f"{run}.c", "--run", run, "--lease-time", "3s"]
    args += ["--memory", "3MiB", "--threads", 1]
    pause = Path("pause").resolve()
    pause.touch()
    job = hosts.start(HOSTS, *args, env=faults(pause_while=pause, pause_only=".h5.d/"))
    wait_for(lambda: any("-rows/" in each.read_text() for each in hosts.path(run).glob("timings/*")), job)
    return job, args, int.from_bytes(a, "little") * int.from_bytes(b, "little")


def test_an_exchange_outlasts_a_cut_link(hosts):
    before = json.loads(hosts.call("traffic"))["mpi"]
    job, _, product = exchange_until_its_last_pass(hosts, "link")
    hosts.call("link", "h3", "mpi", "down")
    try:
        os.remove("pause")
        time.sleep(2)
        assert job.poll() is None
    finally:
        hosts.call("link", "h3", "mpi", "up")
    code, errors = finish(job)
    assert code == 0 and "over MPI" in errors, errors
    assert int.from_bytes(hosts.path("link.c").read_bytes(), "little") == product
    assert json.loads(hosts.call("traffic"))["mpi"] - before > 2_000_000


@pytest.mark.parametrize(("survivors", "way"), [(HOSTS[::-1], "over MPI"), (["h2"], "of scratch space")])
def test_an_exchange_dies_with_a_rank_and_is_done_again(hosts, survivors, way):
    run = f"lost{len(survivors)}"
    job, args, product = exchange_until_its_last_pass(hosts, run)
    os.kill(hosts.rank_on("h3"), signal.SIGKILL)
    assert finish(job)[0] != 0
    code, errors = finish(hosts.start(survivors, *args))
    assert code == 0 and way in errors, errors
    assert int.from_bytes(hosts.path(f"{run}.c", survivors[0]).read_bytes(), "little") == product


def test_doctor_compares_stale_names_with_the_delay(hosts):
    def stale_names(*flags, status):
        findings = json.loads(hosts.on_all("doctor", "new", "--json", *flags, status=status))
        return next(finding for finding in findings if finding["check"] == "stale names")

    assert "a change took" in stale_names(status=0)["message"]
    assert "set visibility_delay to" in stale_names("--visibility-delay", "10ms", status=1)["hint"]

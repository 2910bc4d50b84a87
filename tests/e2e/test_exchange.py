"""Ranks that pass tiles over MPI: the same results as through files, and little on the shared disk."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from .products import PLAIN, operands
from .program import faults, finish, pqrsa, refused, report, seeded, start, tasks_done, wait_for

KEY_BYTES = 2**20
HOSTS = ["a", "b", "c"]
SIZES = (400_000, 350_001)
ROOMY = [*PLAIN, "--run", "run", "--threads", 1, "--memory", "3MiB"]
SPILLING = [*PLAIN, "--run", "run", "--threads", 1, "--memory", "768KiB", "--local", "local"]


@pytest.fixture(autouse=True)
def local(in_own_folder):
    os.mkdir("local")
    yield
    assert os.listdir("local") == []


def total(run, field):
    return sum(level[field] for level in report(run)["levels"])


def written(run):
    return sum(stage["written_bytes"] for stage in report(run)["stages"])


@pytest.mark.parametrize(
    ("flags", "ranks", "reason", "fetches", "spills"),
    [
        (ROOMY, 4, "over MPI, since they fit the ranks' memory\n", True, False),
        (SPILLING, 3, "over MPI, since they fit the ranks' memory and local disks", True, True),
        ([*SPILLING, "--local-size", "30KiB"], 3, "through files, since they do not fit", False, False),
        ([*SPILLING, "--exchange", "mpi"], None, "over MPI, since --exchange says so", False, True),
        ([*ROOMY, "--exchange", "files"], 3, "of scratch space", False, False),
    ],
)
def test_each_way_gives_the_product_and_says_why(flags, ranks, reason, fetches, spills):
    expected = operands(*SIZES)
    assert reason in pqrsa(*flags, ranks=ranks, env=faults()).stderr
    assert Path("c.bin").read_bytes() == expected
    assert (total("run", "network_bytes") > sum(SIZES)) == (total("run", "network_seconds") > 0) == fetches
    assert (total("run", "local_bytes") > 0) == spills
    assert (written("run") < 3 * sum(SIZES)) == ("over MPI" in reason)


@pytest.mark.parametrize(("flags", "threads"), [(ROOMY, 1), (SPILLING, 3)])
def test_tiles_pass_over_ucx(flags, threads, require):
    require("pml: ucx" in subprocess.getoutput("ompi_info"), "it needs an Open MPI that was built with UCX")
    expected = operands(*SIZES)
    ucx = {
        "OMPI_MCA_pml": "ucx",
        "OMPI_MCA_pml_ucx_tls": "any",
        "OMPI_MCA_pml_ucx_devices": "any",
        "UCX_TLS": "sm,self",
    }
    flags = [
        threads if before == "--threads" else flag
        for before, flag in zip([None, *flags], flags, strict=False)
    ]
    assert "over MPI" in pqrsa(*flags, ranks=3, env=ucx).stderr
    assert Path("c.bin").read_bytes() == expected and total("run", "network_bytes") > 0


def test_the_wire_is_timed_beside_plain_mpi():
    wire = json.loads(pqrsa("bench", "wire", "--seconds", 0.1, "--json", ranks=2).stdout)["wire"]
    assert wire["parcels_per_gib"]["cpu_seconds"] > 0 and wire["plain_per_gib"]["cpu_seconds"] > 0
    assert "at least two" in refused("bench", "wire")


def test_an_exchange_that_cannot_fit_is_refused_before_any_work():
    operands(*SIZES)
    assert "--local" in refused(*SPILLING, "--exchange", "mpi", "--local-size", "30KiB")
    assert "own disk" in refused(*ROOMY, "--local", "absent")
    assert not list(Path().rglob("*.h5"))


def test_a_folder_in_memory_adds_nothing_to_the_ranks_memory(require):
    require(os.access("/dev/shm", os.W_OK), "this needs /dev/shm")
    operands(*SIZES)
    assert "since they do not fit" in pqrsa(*SPILLING[:-2], ranks=3, env={"TMPDIR": "/dev/shm"}).stderr


@pytest.mark.parametrize(
    ("fault", "problem"),
    [
        ({"local_full_at": 3}, r"[abc] \(rank \d\): .* has no room on the local disk"),
        ({"local_read_at": 2}, r"came damaged from [abc] \(rank \d\)"),
    ],
)
def test_a_fault_of_a_hosts_disk_is_named_and_sends_the_product_through_files(fault, problem):
    expected = operands(*SIZES)
    errors = pqrsa(*SPILLING, hosts=HOSTS, env=faults(**fault)).stderr
    assert re.search(problem, errors) and "through files, since an exchange of them has failed" in errors
    assert Path("c.bin").read_bytes() == expected


def test_an_exchange_that_has_no_other_way_gives_up_on_a_lasting_fault():
    operands(*SIZES)
    full = faults(local_full_at=3)
    errors = pqrsa(*SPILLING, "--exchange", "mpi", hosts=HOSTS, env=full, status=74).stderr
    assert errors.count("has no room on the local disk") == 4
    (job,) = Path("run/jobs").glob("*.json")
    kept = [task for task in tasks_done("run") if ".tiles/" not in task]
    assert json.loads(job.read_text())["records"] == len(kept) < len(tasks_done("run"))


def hanging_rank(job):
    wait_for(lambda: Path("hanging").exists() and Path("hanging").read_text(), job)
    pid = int(Path("hanging").read_text())
    os.remove("hanging")
    return pid


def kill_in_the_exchange(ranks):
    job = start(*SPILLING, ranks=ranks, env=faults(local_hang_at=5))
    os.kill(hanging_rank(job), signal.SIGKILL)
    assert finish(job)[0] != 0 and os.listdir("local") == []
    Path("hanging").unlink(missing_ok=True)


@pytest.mark.parametrize(
    ("killed", "ranks", "reason"),
    [
        ([3], 2, "over MPI"),
        ([2], None, "of scratch space"),
        ([2, 3], 2, "through files, since 2 jobs have ended in the middle of their exchange"),
    ],
)
def test_after_a_kill_other_ranks_go_on(killed, ranks, reason):
    expected = operands(*SIZES)
    for count in killed:
        kill_in_the_exchange(count)
    assert reason in pqrsa(*SPILLING, ranks=ranks, env=faults()).stderr
    assert Path("c.bin").read_bytes() == expected


def test_what_lies_on_a_local_disk_is_sealed():
    """The transform of a power of two is nearly all zeros."""
    operands(*(bytes(size) + b"\x01" for size in SIZES))
    job = start(*SPILLING, "--exchange", "mpi", env=faults(local_hang_at=40))
    try:
        links = Path(f"/proc/{hanging_rank(job)}/fd").iterdir()
        (tiles,) = (link.read_bytes() for link in links if "/local/" in os.readlink(link))
    finally:
        job.kill()
    assert len(tiles) > 10_000 and bytes(8) not in tiles


def test_two_jobs_exchange_different_products_of_one_run():
    key = seeded("--key-size", "1MiB", "--dummy", "--threads", 1)
    args = ["keygen", "run", *key, "--memory", "1MiB", "--local", "local"]
    pqrsa(*args, "--init-only")
    for code, errors in map(finish, [start(*args, ranks=2, env=faults()) for _ in range(2)]):
        assert code == 0, errors
    pqrsa("keygen", "alone", *key)
    assert Path("run/key.pub").read_bytes() == Path("alone/key.pub").read_bytes()
    assert total("run", "network_bytes") > KEY_BYTES


@pytest.fixture(scope="module")
def key(tmp_path_factory):
    folder = tmp_path_factory.mktemp("key")
    pqrsa("keygen", folder, "--key-size", KEY_BYTES, "--prime-bits", 256, "--seed-file", folder / "seed")
    return folder


def use_key(key, *flags, scratch=(None, None)):
    """With the proportions of the runs in results/key-use.md. Returns the bytes written for a byte of key."""
    commands = {
        "encap": ["--key", key / "key.pub", "--out", "kem", "--secret", "sent"],
        "decap": ["--key", key / "key.sec", "--in", "kem", "--secret", "got"],
    }
    for (command, files), lengths in zip(commands.items(), scratch, strict=True):
        budget = ["--scratch", lengths * KEY_BYTES] if lengths else []
        watch = (
            faults(other_disk="local", peak_of=f"{command}/work", peak_to=Path(f"{command}.peak").resolve())
            if lengths
            else faults()
        )
        limits = ["--memory", 4 * KEY_BYTES, "--threads", 1, "--local", "local", *budget]
        pqrsa(command, *files, "--run", command, *limits, *flags, ranks=4, env=watch)
    assert Path("got").read_bytes() == Path("sent").read_bytes()
    return [written(command) / KEY_BYTES for command in commands]


def test_the_bytes_that_a_keys_use_writes_through_files(key):
    encap, decap = use_key(key, "--exchange", "files")
    assert 45 < encap <= 90 and 165 < decap <= 330


def test_a_key_is_used_within_a_few_lengths_of_scratch(key):
    encap, decap = use_key(key, scratch=(2, 3))
    assert encap < 2 and decap < 5
    assert int(Path("decap.peak").read_text()) <= 3 * KEY_BYTES
    decap = ["decap", "--key", key / "key.sec", "--in", "kem", "--secret", "again", "--memory", "4MiB"]
    assert "ranks that exchange tiles need only" in refused(*decap, "--scratch", 8 * KEY_BYTES)


def test_rates_of_the_network_and_the_local_disk_are_measured_and_compared():
    quick = ["bench", "rates", "--seconds", 0.01, "--memory", "8MiB", "--threads", 1, "--prime-bits", 256]
    rates = json.loads(pqrsa(*quick, "--local", "local", "--json", ranks=2).stdout)["rates"]
    assert rates["network_per_byte"] > 0 and rates["local_per_byte"] > 0

    def problems(described):
        Path("c.toml").write_text(f'[nodes.a]\nlocal = "{os.getcwd()}/local"\n{described}\n')
        findings = json.loads(pqrsa("doctor", "--config", "c.toml", "--json", ranks=2, status=None).stdout)
        return [(each["check"], each["hint"]) for each in findings if not each["ok"]]

    assert problems('network = "1Mbit/s"\nlocal_size = "1MB"\nlocal_bandwidth = "1MB/s"') == []
    for key, value in (("network", "900Tbit/s"), ("local_size", "900TB"), ("local_bandwidth", "900TB/s")):
        ((check, hint),) = problems(f'{key} = "{value}"')
        assert f"lower its {key}" in hint and check.startswith(key.split("_")[0])

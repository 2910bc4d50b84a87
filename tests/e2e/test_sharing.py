"""Many jobs on one run, and nodes that freeze, hang, lag or compute wrongly."""

import json
import os
import random
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from . import reader
from .products import TILED, operands
from .program import (
    ENV,
    PQRSA,
    SEED,
    SLOW,
    faults,
    finish,
    has_key,
    pqrsa,
    refused,
    report,
    seeded,
    start,
    status,
    tasks_done,
    wait_for,
)

MANY = ["--primes", 200, "--prime-bits", 256, "--batch-primes", 4, "--stored-level", 1, "--threads", 1]


def test_four_jobs_share_the_work():
    args = seeded("keygen", "run", *MANY)
    for code, errors in [finish(process) for process in [start(*args) for _ in range(4)]]:
        assert code == 0, errors
    assert has_key("run", 200)
    tasks = tasks_done("run")
    assert len(tasks) < 1.05 * len(set(tasks))
    assert sum('"type":"task"' in path.read_text() for path in Path("run/timings").iterdir()) > 1


@pytest.mark.cluster_failure(5, 6)
@pytest.mark.parametrize("wakes", ["before the end", "after it"])
def test_a_job_that_freezes_past_its_lease_does_no_harm(wakes):
    args = seeded("keygen", "run", *MANY, "--lease-time", "1s")
    frozen = start(*args)
    wait_for(lambda: list(Path("run").glob("work/tree/*/*")), frozen)
    frozen.send_signal(signal.SIGSTOP)
    try:
        successor = start(*args, env=faults(kill_before="key.pub") if wakes == "before the end" else {})
        assert finish(successor)[0] == (-9 if wakes == "before the end" else 0)
    finally:
        frozen.send_signal(signal.SIGCONT)
    assert finish(frozen)[0] == 0
    assert has_key("run", 200) and not Path("run/work").exists()


def test_a_second_job_leaves_the_top_alone_and_takes_it_when_the_first_dies():
    args = seeded("keygen", "run", "--key-size", "256KiB", "--dummy", "--threads", 1, "--memory", "256KiB")
    first = start(*args, "--hang-time", "1h", env=faults(hang_before="-rows/00001"))
    wait_for(lambda: list(Path("run").glob("work/tree/*/*.tiles/*-rows/00000.h5")), first)
    hasty = ["--idle-time", 0, "--lease-time", "1s"]
    assert "other jobs hold all" in pqrsa(*args, "--memory", "64KiB", *hasty, status=75).stderr
    assert list(Path("run").glob("work/tree/*/*.tiles/*-rows/00000.h5"))
    first.kill()
    finish(first)
    assert [finish(job)[0] for job in [start(*args, env=faults()) for _ in range(3)]] == [0, 0, 0]
    assert has_key("run", 512, 4096, dummy=True)


def test_an_encryption_that_wakes_cannot_spoil_its_successors_output():
    pqrsa(*seeded("keygen", "key", "--primes", 8, "--prime-bits", 256))
    message = random.Random(1).randbytes(300_000)
    Path("m").write_bytes(message)
    args = [
        "encrypt",
        "--key",
        "key/key.pub",
        "--in",
        "m",
        "--out",
        "c",
        "--run",
        "run",
        "--lease-time",
        "1s",
    ]
    pqrsa(*args, env=faults(kill_before="delivering"), status=-9)
    (part,) = Path().glob(".pqrsa-*.part")
    with open(part, "r+b") as still_open:
        pqrsa(*args)
        still_open.seek(2000)
        still_open.write(b"the rest of the first attempt")
    assert (
        reader.decrypt("c", reader.public_key("key/key.pub"), reader.primes("key/key.sec", SEED)) == message
    )


def test_a_hung_worker_loses_its_task():
    args = seeded("keygen", "run", *MANY, "--hang-time", "2s", "--stop-grace", "1s")
    result = pqrsa(*args, hosts=["a", "b"], env=faults(host="b", hang_before="work/found"))
    assert "b (rank 1) has hung" in result.stderr
    assert has_key("run", 200)


def test_a_job_whose_only_worker_hangs_makes_way():
    args = seeded("keygen", "run", *MANY, "--hang-time", "1s", "--stop-grace", "1s")
    assert "are hung" in pqrsa(*args, env=faults(hang_before="work/found"), status=75).stderr
    assert not list(Path("run").glob("work/leases/*"))


def test_a_job_with_nothing_to_do_leaves_and_the_big_node_does_not_wait():
    args = seeded("keygen", "run", *SLOW, "--batch-primes", 2000, "--lease-time", "2s")
    first = start(*args)
    wait_for(lambda: list(Path("run").glob("work/leases/*")), first)
    assert "other jobs hold all the work" in pqrsa(*args, "--idle-time", "0", status=75).stderr
    assert "for ordinary nodes" in pqrsa(*args, "--as-big-node", "--idle-time", "1d", status=75).stderr
    pqrsa("stop", "run")
    assert finish(first)[0] == 75


def test_stop_ends_every_job_and_only_a_person_starts_the_run_again():
    args = seeded("keygen", "run", *SLOW)
    jobs = [start(*args), start(*args)]
    wait_for(lambda: len(list(Path("run").glob("work/checkpoints/*"))) == 2)
    now = status("run")
    assert now["live_jobs"] == 2 and now["disk_bytes"] > 0
    assert "stopped 2 running" in pqrsa("stop", "run").stdout
    assert [finish(job)[0] for job in jobs] == [75, 75]
    assert (status("run")["next"], status("run")["live_jobs"]) == ("stopped", 0)
    assert "pqrsa stop" in pqrsa(*args, "--unattended", status=75).stderr
    assert "--max-time" in pqrsa(*args, "--max-time", "1s", status=75).stderr
    assert status("run")["next"] == "work"


def test_the_files_of_old_jobs_are_put_out_of_the_way_of_status():
    args = seeded("keygen", "run", "--primes", 4, "--prime-bits", 256)
    pqrsa(*args)
    (path,) = Path("run/jobs").glob("*.json")
    job = json.loads(path.read_text())
    for i in range(500):
        Path(f"run/jobs/0{i}.json").write_text(json.dumps(job | {"id": f"0{i}", "updated": i}))
    pqrsa(*args)
    assert len(list(Path("run/jobs").glob("*.json"))) < 40
    assert status("run")["jobs"] == len(report("run")["jobs"]) == 502


def with_a_bad_multiplier(*args):
    """The fault is in GMP, which only the portable kernel calls for every short product."""
    return pqrsa(
        *args, "--kernel", "portable", hosts=["good", "bad"], env=faults(host="bad", multiply_from=1)
    )


def test_a_node_that_multiplies_wrongly_is_named_and_barred():
    args = seeded("keygen", "run", "--primes", 300, "--dummy", "--stored-level", 1, "--threads", 1)
    result = with_a_bad_multiplier(*args)
    assert result.stderr.count("failed its residue check") == 1 and "bad gave a wrong result" in result.stderr
    assert has_key("run", 300, 4096, dummy=True)
    assert list(status("run")["barred_hosts"]) == ["bad"]
    os.remove("run/key.pub")
    assert "every node of this job is barred" in pqrsa(*args, env={"PQRSA_HOST": "bad"}, status=74).stderr


def test_a_node_that_spoils_tiles_is_found_out():
    expected = operands(random.Random(1).randbytes(200_000), random.Random(2).randbytes(300))
    result = with_a_bad_multiplier(*TILED)
    assert "came out two ways" in result.stderr
    assert Path("c.bin").read_bytes() == expected
    assert list(status("run")["barred_hosts"]) == ["bad"]


def test_the_node_that_accepted_a_composite_is_barred_and_not_the_one_that_caught_it():
    args = seeded(
        "keygen",
        "run",
        "--primes",
        5,
        "--prime-bits",
        256,
        "--batch-primes",
        3,
        "--threads",
        1,
        "--kernel",
        "portable",
    )
    pqrsa(*args, env=faults(accept_at=15, kill_before="damaged") | {"PQRSA_HOST": "bad"}, status=-9)
    pqrsa(*args, env={"PQRSA_HOST": "good"})
    assert has_key("run") and list(status("run")["barred_hosts"]) == ["bad"]


@pytest.mark.cluster_failure(8)
def test_a_file_that_shows_late_is_waited_for_and_nothing_is_redone():
    args = seeded("keygen", "run", "--primes", 8, "--dummy", "--stored-level", 1, "--visibility-delay", "30s")
    assert pqrsa(*args, env=faults(hide="tree/02/0000.h5", hide_times=6)).stderr == ""
    assert has_key("run", 8, 4096, dummy=True)
    assert len(tasks_done("run")) == len(set(tasks_done("run")))


@pytest.mark.cluster_failure(7)
def test_a_threaded_rank_on_one_core_is_warned_of(require):
    require(len(os.sched_getaffinity(0)) > 1, "this needs two CPUs")
    args = seeded("keygen", "run", "--primes", 4, "--prime-bits", 256, "--threads", 2)
    one = {min(os.sched_getaffinity(0))}
    assert "is bound to 1 CPU" in pqrsa(*args, preexec_fn=lambda: os.sched_setaffinity(0, one)).stderr


@pytest.mark.cluster_failure(10)
def test_a_cpu_without_avx_makes_the_same_key(require):
    emulator = shutil.which("qemu-x86_64")
    require(emulator and os.uname().machine == "x86_64", "this needs qemu-user, on x86-64")
    args = [
        emulator,
        "-cpu",
        "Nehalem",
        PQRSA,
        *seeded("keygen", "run", "--primes", "3", "--prime-bits", "512"),
    ]
    subprocess.run(args, env=ENV, check=True)
    assert has_key("run", 3, 512)
    assert report("run")["hosts"][0]["kernel"] == "portable"


@pytest.mark.cluster_failure(11)
def test_a_restart_repeats_no_random_numbers():
    import h5py

    salts = set()
    for _ in range(2):
        pqrsa(*seeded("keygen", "key", "--primes", 40, "--prime-bits", 256))
        with h5py.File("key/hints/00000.h5") as shard:
            salts.add(bytes(shard["salt"][:]))
        for name in ("key/hints/00000.h5", "key/key.sec"):
            os.remove(name)
    pqrsa("resume", "key")
    assert len(salts) == 2 and len(set(reader.primes("key/key.sec", SEED))) == 40
    secrets = set()
    for name in ("a", "b"):
        pqrsa("encap", "--key", "key/key.pub", "--out", name, "--secret", "s", "--force", "--run", "run")
        secrets.add(Path("s").read_bytes())
        shutil.rmtree("run")
    assert len(secrets) == 2


def test_batches_in_parts_give_the_same_key_and_lose_nothing_to_a_job_without():
    args = seeded("keygen", "run", "--primes", 30, "--prime-bits", 256, "--batch-primes", 15, "--threads", 1)
    pqrsa(*args, "--batch-parts", 4, env=faults(kill_before="00000/12-3"), status=-9)
    pqrsa(*args, "--batch-parts", 1)
    assert has_key("run", 30)
    records = map(json.loads, max(Path("run/timings").iterdir()).read_text().splitlines())
    assert [record["work"] for record in records if record.get("stage") == "primes"] == [3, 15]


def test_a_job_for_the_primes_alone_stops_there():
    args = seeded("keygen", "run", "--primes", 30, "--prime-bits", 256)
    assert "all the primes are found" in refused(*args, "--primes-only", status=75)
    assert status("run")["stage"] == "tree" and not Path("run/work/tree").exists()

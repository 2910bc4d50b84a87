"""Integers stay on the ranks between checkpoints, and one job does the top."""

import json
import os
import re
import signal
from collections import Counter
from pathlib import Path

import pytest

from .program import faults, finish, pqrsa, refused, report, start, status, tasks_done, wait_for

KEY_BYTES = 2**18
HEADER_BYTES = 2**15  # The budget leaves out what files add to their numbers.
LOCAL = ["--threads", 1, "--memory", 6 * KEY_BYTES, "--local", "local"]
ROOMY = ["--threads", 1, "--memory", 100 * KEY_BYTES]


@pytest.fixture(scope="module")
def key(tmp_path_factory):
    folder = tmp_path_factory.mktemp("key")
    pqrsa("keygen", folder, "--key-size", KEY_BYTES, "--prime-bits", 256, "--seed-file", folder / "seed")
    pqrsa("encap", "--key", folder / "key.pub", "--out", folder / "kem", "--secret", folder / "sent")
    return folder


@pytest.fixture
def decap(key, in_own_folder):
    """The command. Each test must leave the right secret."""
    os.mkdir("local")
    yield ["decap", "--key", key / "key.sec", "--in", key / "kem", "--secret", "got", "--run", "run"]
    assert Path("got").read_bytes() == (key / "sent").read_bytes()
    assert os.listdir("local") == []


def disks(**more):
    return faults(other_disk="local", **more)


def within(lengths, **more):
    """The environment that watches the work folder, and the check of what it came to."""

    def check():
        assert int(Path("peak").read_text()) <= lengths * KEY_BYTES + HEADER_BYTES

    return disks(peak_of="run/work", peak_to=Path("peak").resolve(), **more), check


def written(run):
    return sum(stage["written_bytes"] for stage in report(run)["stages"])


@pytest.mark.parametrize(("flags", "ranks"), [(ROOMY, None), (ROOMY, 3), (LOCAL, 3)])
def test_little_but_the_root_is_written(decap, flags, ranks):
    pqrsa(*decap, *flags, ranks=ranks, env=disks())
    assert written("run") < 3 * KEY_BYTES


def test_exchange_files_writes_every_integer(decap):
    pqrsa(*decap, *ROOMY, "--exchange", "files", ranks=3)
    assert written("run") > 10 * KEY_BYTES


def test_a_key_is_used_within_the_least_scratch(key, decap):
    often = [*LOCAL, "--checkpoint-interval", "10ms"]
    encap = ["encap", "--key", key / "key.pub", "--out", "kem", "--secret", "sent", "--run", "run"]
    for command, lengths in ((encap, 2), (decap, 3)):
        assert f"{lengths * KEY_BYTES * 1.01 / 1024:.0f} KiB" in refused(
            *command, "--scratch", lengths * KEY_BYTES - 1
        )
        env, check = within(lengths)
        pqrsa(*command, *often, "--scratch", lengths * KEY_BYTES, ranks=3, env=env)
        check()
        assert "checkpoint" in [stage["stage"] for stage in report("run")["stages"]]
        Path("run").rename(command[0])


def test_a_local_disk_that_is_the_runs_own_counts_against_scratch(decap):
    args = [*decap, *LOCAL, "--scratch", 3 * KEY_BYTES]
    assert "local disks" in pqrsa(*args, ranks=3, status=2).stderr
    pqrsa(*args, ranks=3, env=disks())


@pytest.mark.parametrize("lengths", [3, 5])
def test_killed_jobs_go_on_from_checkpoints_with_other_ranks(decap, lengths):
    args = [*decap, *LOCAL, "--scratch", lengths * KEY_BYTES, "--checkpoint-interval", "1ms"]
    pqrsa(*args, "--init-only")
    for ranks, place in ((3, "blinded.h5"), (None, "fractions/"), (2, "interpolated/12"), (3, "value.h5")):
        env, check = within(lengths, kill_before=place)
        Path("run/work").mkdir(exist_ok=True)
        Path("run/work/deaths").write_text('{"count": 2}')  # So that it saves whenever the budget allows.
        assert pqrsa(*args, ranks=ranks, env=env, status=None).returncode not in (0, 2, 74)
        check()
    env, check = within(lengths)
    pqrsa(*args, ranks=2, env=env)
    check()
    leaves = Counter(
        task for task in tasks_done("run") if re.fullmatch(r"work/roots/cofactors/0\d/\d+.h5", task)
    )
    assert leaves and max(leaves.values()) <= 2


def test_a_job_that_is_stopped_saves_its_work_first(decap):
    Path("pause").touch()
    job = start(*decap, *LOCAL, ranks=3, env=disks(pause_while="pause", pause_only="reduced.h5"))
    wait_for(
        lambda: Path("run/timings").exists() and any("cofactors/13" in task for task in safely(tasks_done)),
        job,
    )
    job.send_signal(signal.SIGUSR1)
    os.remove("pause")
    assert finish(job)[0] == 75
    assert list(Path("run/work/roots/cofactors").rglob("*.h5"))
    pqrsa(*decap, *ROOMY)
    assert max(count for task, count in Counter(tasks_done("run")).items() if "cofactors/09" in task) == 1


def safely(read):
    try:
        return read("run")
    except json.JSONDecodeError:  # A line is being written.
        return []


def test_jobs_that_keep_dying_save_every_product_and_lost_work_is_no_progress(decap):
    for _ in range(2):
        pqrsa(*decap, *ROOMY, env=faults(kill_before="roots/value.h5"), status=-9)
        assert not list(Path("run/work/roots").rglob("*.h5"))
    assert "blinding" not in [stage["stage"] for stage in report("run")["stages"]]
    assert status("run")["stage"] == "tree"
    pqrsa(*decap, *ROOMY, env=faults(kill_before="roots/value.h5"), status=-9)
    assert Path("run/work/roots/unblinded.h5").exists()
    pqrsa(*decap, *ROOMY)


@pytest.mark.parametrize("fault", [{"local_read_at": 150}, {"local_full_at": 150}])
def test_what_a_local_disk_loses_is_made_again(decap, fault):
    errors = pqrsa(*decap, *LOCAL, hosts=["a", "b", "c"], env=disks(**fault)).stderr
    assert "computing it again" in errors


def test_the_others_go_on_when_a_rank_that_holds_integers_hangs(decap):
    flags = [*LOCAL, "--hang-time", "2s", "--stop-grace", "1s"]
    result = pqrsa(*decap, *flags, hosts=["a", "b", "c"], env=disks(host="b", local_hang_at=30))
    assert "b (rank 1) has hung" in result.stderr


def test_a_second_job_takes_only_leaves_and_the_top_when_the_first_dies(decap):
    flags = ["--threads", 1, "--memory", "1MiB"]
    first = start(*decap, *flags, env=faults(hang_before="input.h5"))
    wait_for(lambda: list(Path("run/work/leases").glob("*")), first)
    second = start(*decap, *flags)
    wait_for(lambda: len(list(Path("run/work/roots/cofactors").glob("*/*.h5"))) >= 4, second)
    assert len(list(Path("run/work/roots/cofactors").iterdir())) == 1
    first.kill()
    finish(first)
    assert finish(second)[0] == 0


def test_the_big_node_does_only_the_products_that_are_reserved_for_it(decap):
    small = ["--threads", 1, "--memory", "2MiB", "--big-memory", "1GiB"]
    big = ["--threads", 1, "--memory", "1GiB", "--as-big-node"]
    for turn in range(30):
        if pqrsa(*decap, *(big if turn % 2 else small), status=None).returncode == 0:
            break
    jobs = [
        list(map(json.loads, path.read_text().splitlines())) for path in sorted(Path("run/timings").iterdir())
    ]
    on_big = {record.get("stage") for job in jobs[1::2] for record in job}
    assert "blinding" in on_big and "roots" not in on_big

"""What a user sees of a run."""

import csv
import io
import json
import os
import pty
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from .program import (
    ENV,
    PQRSA,
    ROOT,
    SLOW,
    command,
    faults,
    finish,
    pqrsa,
    report,
    seeded,
    start,
    status,
    tasks_done,
    wait_for,
)

HOST = '=n_1,"&%'


def children_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@pytest.fixture
def run():
    """Returns the CPU seconds that the operating system counted for it."""
    before = children_cpu_seconds()
    pqrsa(
        *seeded("keygen", "run", "--primes", 37, "--prime-bits", 512, "--threads", 2),
        env={"PQRSA_HOST": HOST},
    )
    return children_cpu_seconds() - before


def test_levels_and_times_add_up(run):
    timings = report("run")
    levels, time = timings["levels"], timings["time"]
    assert [(level["level"], level["products"]) for level in levels] == list(
        enumerate([18, 9, 5, 2, 1, 1], 1)
    )
    assert [level["fused"] for level in levels] == [True] * 2 + [False] * 4
    stages = {stage["stage"]: stage for stage in timings["stages"]}
    assert all(level["hosts"] == [HOST] for level in levels)
    for row in [*levels, *stages.values()]:
        assert 2**20 < row["peak_bytes"] < 2**30 and row["cpu_seconds"] > 0 and row["wall_seconds"] > 0, row
    assert sum(stage["cpu_seconds"] for stage in stages.values()) <= run
    assert sum(stage["wall_seconds"] for stage in stages.values()) <= time["job_seconds"]

    for field in ("wall_seconds", "elapsed_seconds", "held_core_seconds", "cpu_seconds", "io_seconds"):
        assert sum(level[field] for level in levels) == pytest.approx(stages["tree"][field])
    assert time["useful_core_seconds"] == pytest.approx(
        sum(stage["core_seconds"] for stage in stages.values())
    )
    assert time["total_core_seconds"] == pytest.approx(2 * time["job_seconds"])
    assert time["lost_core_seconds"] == pytest.approx(0, abs=1e-6)
    (host,) = timings["hosts"]
    assert host["primes"] == 37 and host["sieve_bounds_log2"] and host["cpu"] and host["kernel"]
    assert {"commit", "gmp", "flint", "hdf5", "mpi", "openssl"} <= set(timings["jobs"][0]["provenance"])
    assert status("run")["next"] == "done"


def rewrite_jobs(run, jobs):
    """Gives a run made-up jobs: for each its start, its ranks' threads, and its tasks' records."""
    for path in [*Path(run).glob("jobs/*.json"), *Path(run).glob("timings/*")]:
        path.unlink()
    for index, (started, threads, tasks) in enumerate(jobs):
        now = {"id": str(index), "started": started, "running": False, "meters": [{"stage": "tree"}]}
        now |= {"next": "done" if index == len(jobs) - 1 else "work"}
        Path(run, f"jobs/{index}.json").write_text(json.dumps(now))
        records = [
            {"type": "worker", "rank": i, "worker": {"host": f"n{i}", "threads": n}}
            for i, n in enumerate(threads)
        ]
        records += [
            {"type": "task", "task": f"{index}.{i}", "stage": "tree", **task} for i, task in enumerate(tasks)
        ]
        Path(run, f"timings/{index}.jsonl").write_text("".join(json.dumps(each) + "\n" for each in records))


def table(*args):
    return list(csv.DictReader(io.StringIO(pqrsa("report", *args, "--format", "csv").stdout)))


def test_elapsed_time_the_network_and_speed_up_in_every_format(run):
    shutil.copytree("run", "wide")
    half = {"level": 1, "wall_seconds": 40, "at": 40}
    top = {"level": 2, "wall_seconds": 20, "at": 20}
    rewrite_jobs("run", [(1000, [1], [half, half | {"at": 80}]), (9000, [1], [top])])
    sent = {"network_seconds": 7.5, "network_bytes": 3 << 20, "local_bytes": 5 << 20}
    rewrite_jobs("wide", [(1000, [1, 1], [half, half | {"rank": 1}]), (9000, [1, 1], [top | sent])])

    def column(rows, field):
        return [float(row[field]) for row in rows]

    for rows in (report("wide")["levels"], table("wide")):
        assert (column(rows, "wall_seconds"), column(rows, "elapsed_seconds")) == ([80, 20], [40, 20])
        assert {field: column(rows, field)[1] for field in sent} == sent
    for form in ("text", "latex"):
        text = pqrsa("report", "wide", "--format", form, "--table", "levels").stdout
        assert all(part in text for part in ("Elapsed (s)", "40.000", "7.500", "3 MiB", "5 MiB"))
        assert "1.67" in pqrsa("report", "run", "wide", "--format", form).stdout
    both = json.loads(pqrsa("report", "run", "wide", "--format", "json").stdout)["runs"]
    for rows in ([each["time"] for each in both], table("run", "wide")):
        assert column(rows, "elapsed_seconds") == [100, 60] and column(rows, "mean_cores") == [1, 2]
        assert column(rows, "speed_up") == pytest.approx([1, 100 / 60])
        assert column(rows, "efficiency") == pytest.approx([1, 100 / 120])
    rows = table("run", "wide", "--table", "levels")[2:]
    assert (column(rows, "speed_up"), column(rows, "efficiency")) == ([2, 1], [1, 0.5])

    pqrsa(*seeded("keygen", "other", "--primes", 3, "--prime-bits", 256))
    assert [row["speed_up"] for row in table("run", "other")] == ["1.000000", ""]
    assert "other work" in pqrsa("report", "run", "other").stdout
    assert figures("run", "wide") == ["levels.pdf", "report.html", "scaling.pdf", "stages.pdf"]


def figures(*runs):
    script = [sys.executable, "-Werror::UserWarning", ROOT / "scripts/figures.py", *runs, "out"]
    subprocess.run([*script, "--pqrsa", PQRSA], env=ENV, check=True)
    return sorted(os.listdir("out"))


def test_repeated_runs_give_a_median_and_a_spread(run):
    times = {"a": (1, 100), "b": (1, 150), "c": (1, 120), "d": (2, 70), "e": (2, 90)}
    for name, (threads, seconds) in times.items():
        shutil.copytree("run", name)
        rewrite_jobs(name, [(1000, [threads], [{"level": 1, "wall_seconds": seconds, "at": seconds}])])
    for name in ("time", "stages", "levels"):
        rows = table(*times, "--table", name)
        fields = ("elapsed_seconds", "median_elapsed_seconds", "spread", "speed_up", "efficiency")
        assert [[float(row[field]) for field in fields] for row in rows] == [
            pytest.approx(
                [seconds, *((120, 50 / 120, 1, 1) if threads == 1 else (80, 0.25, 1.5, 0.75))], abs=1e-6
            )
            for threads, seconds in times.values()
        ]
    assert [(row["group"], row["repeats"]) for row in table(*times)] == [("a", "3")] * 3 + [("d", "2")] * 2
    lines = pqrsa("report", *times, "--table", "time").stdout.splitlines()
    assert [line.split()[-6:] for line in lines[-2:]] == [
        ["120.000", "1.0", "1.00", "100%", "42%", "3"],
        ["80.000", "2.0", "1.50", "75%", "25%", "2"],
    ]


def test_runs_of_several_sizes_give_the_papers_table_even_without_their_keys():
    runs = []
    for primes in (64, 16):
        pqrsa(*seeded("keygen", f"k{primes}", "--primes", primes, "--prime-bits", 256, "--threads", 1))
        use = ["--secret", "/dev/null", "--threads", 1, "--run"]
        pqrsa("encap", "--key", f"k{primes}/key.pub", "--out", f"c{primes}", *use, f"e{primes}")
        pqrsa("decap", "--key", f"k{primes}/key.sec", "--in", f"c{primes}", *use, f"d{primes}")
        shutil.rmtree(f"k{primes}")
        runs += [f"e{primes}", f"d{primes}"]
    assert [row["key_bytes"] for row in table(*runs)] == ["2048", "2048", "512", "512"]
    small, large = table(*runs, "--table", "sizes")
    assert (small["key_bytes"], large["key_bytes"], large["keygen_seconds"]) == ("512", "2048", "")
    opening = report("d64")
    stages = {row["stage"]: row["elapsed_seconds"] for row in opening["stages"]}
    expected = {
        "encrypt_seconds": report("e64")["time"]["elapsed_seconds"],
        "decrypt_seconds": opening["time"]["elapsed_seconds"],
        "cube_root_seconds": stages["roots"],
        "crt_tree_seconds": stages["cofactors"] + stages["interpolation"],
    }
    assert {field: float(large[field]) for field in expected} == pytest.approx(expected, abs=1e-6)
    assert "Rem. tree" in pqrsa("report", *runs, "--format", "latex").stdout
    assert "Rem. tree" not in pqrsa("report", "e64", "d64").stdout
    assert not any(line.split()[1:2] == ["0"] for line in pqrsa("report", "d64").stdout.splitlines())
    assert "sizes.pdf" in figures(*runs)


def test_a_report_warns_of_shared_and_slow_nodes(run):
    def search(rank, primes, others=0, cpu=400):
        use = {"seconds": 100, "rank_cpu_seconds": cpu, "node_cpu_seconds": cpu + 100 * others}
        work = {"stage": "primes", "work": primes, "wall_seconds": 100, "cpu_seconds": cpu, "at": 100}
        return work | {"rank": rank, "cpu_use": use}

    tree = {"rank": 3, "level": 1, "wall_seconds": 1, "at": 101}
    rewrite_jobs("run", [(1000, [4] * 4, [search(0, 1000), search(1, 900, 0.2), search(2, 950), tree])])
    assert report("run")["warnings"] == []
    assert pqrsa("report", "run", "--table", "hosts").stdout.split()[-1] == "n3"  # It did not search.
    rewrite_jobs("run", [(1000, [4] * 3, [search(0, 1000), search(1, 1000, 3), search(2, 400, cpu=100)])])
    for form in ("text", "latex", "csv"):
        result = pqrsa("report", "run", "--format", form)
        said = result.stderr if form == "csv" else result.stdout
        assert all(part in said for part in ("3.0 on n1", "n2 had 40% of", "n2 ran 25% of")), said
    assert "n0" not in str(report("run")["warnings"])


def test_a_report_states_the_settings_and_why_each_job_stopped():
    args = seeded("keygen", "run", *SLOW, "--memory", "64MiB")
    slurm = {"SLURM_JOB_ID": "7"}
    pqrsa(*args, "--max-time", "100ms", env=slurm, status=75)
    for count, (number, env) in enumerate(
        [(signal.SIGUSR1, slurm), (signal.SIGTERM, slurm), (signal.SIGTERM, {})], 2
    ):
        process = start(*args, "--hang-time", "9m", env=env)
        wait_for(lambda count=count: status("run")["jobs"] == count, process)
        process.send_signal(number)
        assert finish(process)[0] == 75
    jobs = report("run")["jobs"]
    assert [job["cause"] for job in jobs] == ["handover", "handover", "preemption", "request"]
    assert [job["settings"].get("hang_time") for job in jobs] == [None, "9m", "9m", "9m"]
    mounts = subprocess.check_output(["df", "--output=fstype", "run"], text=True)
    assert (jobs[0]["memory_bytes"], jobs[0]["filesystem"]) == (64 << 20, mounts.split()[-1])
    lines = [line.split() for line in pqrsa("report", "run").stdout.splitlines()]
    assert ["checkpoint_interval", "200ms"] in lines and ["memory", "64", "MiB"] in lines


def test_csv_has_the_fields_of_json_and_only_a_search_has_a_table_of_primes(run):
    timings = report("run")
    for name in ("levels", "hosts", "stages", "time", "jobs"):
        fields = timings[name] if name == "time" else timings[name][0]
        assert set(table("run", "--table", name)[0]) == set(fields), name
    pqrsa("encap", "--key", "run/key.pub", "--out", "kem", "--secret", "s", "--run", "use")
    text = pqrsa("report", "use").stdout
    assert "Hosts" in text and "Prime" not in text and "Prime search" in pqrsa("report", "run").stdout


def test_host_names_stay_text(run):
    rows = list(csv.DictReader(io.StringIO(pqrsa("report", "run", "--format", "csv").stdout)))
    assert [row["level"] for row in rows] == list("123456")
    assert rows[0]["hosts"] == "'" + HOST
    assert r'=n\_1,"\&\%' in pqrsa("report", "run", "--format", "latex").stdout
    assert HOST in pqrsa("report", "run", "--table", "hosts").stdout


def test_a_run_that_has_not_started():
    pqrsa(*seeded("keygen", "run", "--primes", 4, "--init-only"))
    assert "not started" in pqrsa("status", "run").stdout
    assert report("run")["levels"] == []
    assert pqrsa("report", "run", "--format", "csv").stdout.startswith("level,products,wall_seconds")


def test_a_terminal_gets_a_bar_and_a_log_gets_none():
    args = seeded("keygen", "run", "--primes", 2000, "--max-time", "1s")
    screen, terminal = pty.openpty()
    assert subprocess.run(command(args), env=ENV, stderr=terminal).returncode == 75
    assert b"[----------------] primes" in os.read(screen, 65536)
    assert "\r" not in pqrsa(*args, status=75, text=False).stderr.decode()


@pytest.mark.parametrize("job", ["keygen", "encap", "decap", "multiply"])
def test_progress_is_the_share_of_the_work_that_all_jobs_have_done(job):
    """Tiles make the tasks alike, so their number tells the share. Three jobs each do a quarter of them."""
    key = ["--primes", 1024 if job == "encap" else 256, "--prime-bits", 512]
    if job.endswith("cap"):
        pqrsa(*seeded("keygen", "key", *key))
        pqrsa("encap", "--key", "key/key.pub", "--out", "kem", "--secret", "sent")
    Path("a").write_bytes(bytes(range(256)) * 800)
    args = {
        "keygen": seeded("keygen", "run", "--key-size", "256KiB", "--dummy"),
        "encap": ["encap", "--key", "key/key.pub", "--out", "out", "--secret", "s", "--run", "run"],
        "decap": ["decap", "--key", "key/key.sec", "--in", "kem", "--secret", "s", "--run", "run"],
        "multiply": ["multiply", "a", "a", "--out", "out", "--run", "run"],
    }[job] + ["--memory", "512KiB", "--threads", 1, "--exchange", "files"]
    pqrsa(*args)
    tasks = list(dict.fromkeys(tasks_done("run")))
    shutil.rmtree("run")
    for name in ("out", "s"):
        Path(name).unlink(missing_ok=True)
    shares = []
    for quarter in (1, 2, 3):
        later = tasks[quarter * len(tasks) // 4 :]
        stop = next(name for name in later if sum(name in other for other in tasks) == 1)
        process = start(*args, "--stop-grace", "200ms", env=faults(hang_before=stop))
        wait_for(lambda stop=stop: stop in tasks_done("run"), process)
        wait_for(lambda: status("run")["seconds_left"] is not None, process)
        process.terminate()
        finish(process)
        shares.append(status("run")["share_done"])
    assert shares == sorted(set(shares)) and shares == pytest.approx([0.25, 0.5, 0.75], abs=0.2)
    pqrsa(*args)
    assert status("run")["share_done"] == 1


def test_bench_times_every_kernel_beside_the_baseline():
    result = json.loads(pqrsa("bench", "primes", "--prime-bits", 256, "--seconds", 0.01, "--json").stdout)[
        "primes"
    ]
    assert set(result) >= {"baseline", "avx512", "avx2", "portable"}
    rates = [result[name]["primes_per_core_hour"]["median"] for name in ("portable", "baseline")]
    assert result["portable"]["speed_up"] == pytest.approx(rates[0] / rates[1])


def test_figures_are_pdfs_and_one_page_that_needs_nothing_else():
    host = {"PQRSA_HOST": "<script>$\\x"}
    args = seeded("keygen", "run", "--primes", 37, "--prime-bits", 512, "--node-class", "<b>$\\frac$")
    pqrsa(*args, env=host | faults(kill_before="tree/"), status=-9)
    pqrsa(*args, env=host)
    script = [
        sys.executable,
        "-Werror::UserWarning",
        ROOT / "scripts/figures.py",
        "run",
        "out",
        "--pqrsa",
        PQRSA,
    ]
    subprocess.run(script, env=ENV, check=True)
    assert sorted(os.listdir("out")) == ["levels.pdf", "primes.pdf", "progress.pdf", "report.html"]
    assert Path("out/levels.pdf").read_bytes().startswith(b"%PDF")
    page = Path("out/report.html").read_text()
    assert page.count('src="data:image/svg+xml;base64,') == page.count("src=") == 3
    assert "<script" not in page and "<b>" not in page and "&lt;b&gt;" in page
    assert subprocess.run(script, env=ENV, capture_output=True).returncode == 2


def test_bench_compares_results_with_its_peers():
    flags = ["--seconds", "0.001", "--prime-bits", 1024, "--size", "64KiB", "--json"]
    rows = [
        row for suite in ("peers", "tree") for row in json.loads(pqrsa("bench", suite, *flags).stdout)[suite]
    ]
    assert [row["peer"] for row in rows] == ["GMP", "OpenSSL"] * 3 + ["GMP"]
    assert (
        "cannot use fft_small" in pqrsa("bench", "peers", *flags, "--fft-small", "./none.so", status=2).stderr
    )


def test_bench_counts_a_kernels_operations_against_the_peak():
    flags = ["--prime-bits", 1024, "--size", "128KiB", "--seconds", 0.001, "--json"]
    rows = json.loads(pqrsa("bench", "peak", *flags).stdout)["peak"]
    if not rows:
        pytest.skip("this CPU has no vector kernel")
    assert all(row["share"] > 0 for row in rows)
    short, long = (row["multiplies"] for row in rows[:2])
    assert 1.5 * short < long < 4.5 * short  # Twice the digits, by a transform or by the schoolbook method.
    assert all(row["adds"] > 0 for row in rows if "in integers" not in row["work"])


def test_bench_races_the_chosen_lanes_with_the_others():
    flags = ["--prime-bits", 1024, "--seconds", 0.001, "--json"]
    rows = json.loads(pqrsa("bench", "lanes", *flags).stdout)["lanes"]
    if not rows:
        pytest.skip("this CPU has no vector kernel")
    assert {row["peer"] for row in rows} <= {"integer lanes", "fewest operations", "fewest multiplies"}
    assert len(rows) >= 4


def test_bench_accounts_for_a_primes_time_and_for_each_thread():
    def bench(suite, *flags):
        return json.loads(pqrsa("bench", suite, "--prime-bits", 512, *flags, "--json").stdout)[suite]

    *steps, whole = bench("profile", "--primes", 50)["steps"]
    assert sum(step["seconds"] for step in steps) == pytest.approx(whole["seconds"])
    node = bench("node", "--threads", 3)
    assert node["threads"] == 3 and node["batch_primes"] == 3 * 64 and 0 <= node["mean_gap"] < 1


def test_bench_gives_the_span_of_each_kind_of_task():
    tasks = json.loads(pqrsa("bench", "span", "--size", "1MiB", "--seconds", 0.01, "--json").stdout)["span"][
        "tasks"
    ]
    kinds = {"tile: columns", "tile: rows", "tile: runs", "sum", "hash", "multiply", "take_roots"}
    assert kinds <= {task["task"] for task in tasks}
    assert all(set(task["speedup"]) == {"16", "64", "128"} for task in tasks)

"""For results/key-use.md: a key's use by ranks that each hold too little of it."""

import json
import os
import shlex
import signal
import subprocess
from collections.abc import Callable

from .cells import size
from .measuring import (
    MIB,
    SCRIPTS,
    json_output,
    kill_when,
    measure,
    output,
    real_key,
    recorded,
    report,
    second_release,
    seconds_of,
    test_hosts,
)
from .pages import Table, Tables, figures
from .simulation import describe_this_host

JOBS = {
    "encap": "encap --key key/key.pub --out kem --secret sent --run run --threads 1 --force",
    "decap": "decap --key key/key.sec --in kem --secret got --run run --threads 1 --force",
}
PLANNED = {"encap": "encrypt", "decap": "decrypt"}


def total(rows: list[dict[str, float]], field: str) -> float:
    return sum(row.get(field, 0) for row in rows)


def hosts() -> Tables:
    key_bytes, rows = 32 * MIB, []
    real_key(32, 256)
    ways = {
        "Second release": (second_release(), 240, (0, 0)),
        "Default": ("pqrsa", 240, (0, 0)),
        "`--scratch` of 2 and 3 keys": ("pqrsa", 128, (2, 3)),
    }
    with test_hosts(4) as rig:

        def on_rig(verb: str, words: str = "") -> str:
            return f"{SCRIPTS}/test-hosts {verb} {rig} {words}"

        output(on_rig("on", f"h1 cp -rL {os.getcwd()}/key key"))
        for way, (program, memory, budgets) in ways.items():
            for (job, command), lengths in zip(JOBS.items(), budgets, strict=True):
                flags = f"--memory {memory}MiB" + (f" --scratch {lengths * key_bytes}" if lengths else "")
                before = json_output(on_rig("traffic"))
                wall = seconds_of(on_rig("mpirun", f"{program} {command} {flags}"))
                after = json_output(on_rig("traffic"))
                stages = json_output(on_rig("on", f"h1 {program} report run --format json"))["stages"]
                output(on_rig("on", "h1 rm -r run"))
                counts = [total(stages, "written_bytes"), *(after[net] - before[net] for net in before)]
                shares = (f"{each / key_bytes:.1f}" for each in counts)
                rows.append([way, f"{memory} MiB", job, f"{wall:.1f}", *shares])
                print(*rows[-1], flush=True)
            output(on_rig("on", "h1 cmp sent got"))
        output(on_rig("on", "h1 rm got"))
        decap = f"pqrsa {JOBS['decap']} --memory 128MiB --scratch {5 * key_bytes}"
        killed = killed_decap(on_rig, f"{decap} --checkpoint-interval {wall / 10:.2f}s", 0.4 * wall)
        output(on_rig("on", "h1 cmp sent got"))
    wires = ["Sent over MPI", "Sent to the filesystem", "Fetched from it"]
    return {
        "costs": Table(["Way", "Memory", "Job", "Wall (s)", "Written by tasks", *wires], rows),
        "kills": figures({"Each job was killed after": f"{0.4 * wall:.1f} s"} | killed),
    }


def killed_decap(on_rig: Callable[..., str], command: str, seconds: float) -> dict[str, str]:
    """Repeats the command until it is done, and sends each job's master SIGKILL after that time."""
    for _ in range(20):
        words = shlex.split(on_rig("mpirun", command))
        with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as job:
            try:
                if job.wait(seconds) == 0:
                    break
            except subprocess.TimeoutExpired:
                latest = output(on_rig("on", "h1 sh -c 'cat $(ls run/jobs/*.json | tail -1)'"))
                os.kill(json.loads(latest)["pid"], signal.SIGKILL)
    found = json_output(on_rig("on", "h1 pqrsa report run --format json"))
    saving = sum(stage["elapsed_seconds"] for stage in found["stages"] if stage["stage"] == "checkpoint")
    return {
        "Jobs": str(len(found["jobs"])),
        "Their time": f"{found['time']['elapsed_seconds']:.0f} s",
        "Of that, in checkpoints": f"{saving:.1f} s",
    }


def on_one_host(mib: int, ranks: int, memory: int) -> list[list[str]]:
    """The forecast is for as many cores as the ranks really share."""
    real_key(mib, 256)
    os.mkdir("local")
    flags = f"--threads 1 --memory {memory}MiB"
    describe_this_host(ranks)
    rows: list[list[str]] = []
    for job, command in JOBS.items():
        shape = f"--job {PLANNED[job]} --key-size {mib}MiB --prime-bits 256"
        forecast = json_output(f"pqrsa plan --config here.toml {shape} {flags} --json")["total"]
        launcher = f"mpirun -n {ranks} --bind-to none"
        usage = measure(f"{launcher} pqrsa {command.replace(' --threads 1', '')} {flags} --local local")
        stages = report("run")["stages"]
        output("rm -r run")
        counts = [total(stages, field) for field in ("written_bytes", "network_bytes", "local_bytes")]
        shares = [f"{each / (mib * MIB):.1f}" for each in [*counts, usage.disk_bytes]]
        rows.append(
            [f"{mib} MiB", f"{ranks} of {memory} MiB", job, f"{usage.wall:.0f} ({forecast['seconds']:.0f})"]
            + [size(usage.resident_bytes), f"{shares[0]} ({forecast['written_bytes'] / (mib * MIB):.1f})"]
            + shares[1:]
        )
        print(*rows[-1], flush=True)
    output("cmp sent got")
    output("rm -r key local kem sent got")
    return rows


def costs(rows: list[list[str]]) -> Tables:
    headings = [
        "Key",
        "Ranks",
        "Job",
        "Wall (s)",
        "Resident",
        "Written",
        "Network",
        "Local disk",
        "Peak disk",
    ]
    return {"costs": Table(headings, rows)}


def many_ranks() -> Tables:
    return costs(on_one_host(32, 4, 128) + on_one_host(32, 32, 84))


def large_key() -> Tables:
    """Repeated primes make the search for the key eight times as short."""
    key_bytes = 1024 * MIB
    real_key(1024, 256, "8,8,8,8,8,8,8,7")
    launch = "mpirun -n 4 --bind-to none pqrsa {} --memory 900MiB"
    output(launch.format(JOBS["encap"]))
    reports = {"encap": report("run")}
    output("rm -r run")
    decap = launch.format(JOBS["decap"]) + " --checkpoint-interval 2m"
    kill_when(decap, "run", recorded("run", "roots/interpolated/"))
    resident = measure(decap).resident_bytes
    output("cmp sent got")
    reports["decap"] = report("run")
    rows = [
        [job, len(found["jobs"]), f"{total(found['stages'], 'cpu_seconds'):.0f}"]
        + [
            f"{total(found['stages'], field) / key_bytes:.1f}"
            for field in ("written_bytes", "network_bytes", "local_bytes")
        ]
        for job, found in reports.items()
    ]
    spent = reports["decap"]["time"]
    return {
        "costs": Table(["Job", "Jobs", "Useful CPU time (s)", "Written", "Network", "Local disk"], rows),
        "kill": figures(
            {
                "Time lost to the kill": f"{spent['lost_core_seconds'] / spent['total_core_seconds']:.1%}",
                "Largest resident size in the second job": size(resident),
            }
        ),
    }

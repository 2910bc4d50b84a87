"""For results/key-use.md: a key's use by ranks that each hold too little of it."""

import json
import os
from pathlib import Path

from .cells import size
from .forecast import nodes
from .measuring import (
    MIB,
    SCRIPTS,
    first_release,
    json_output,
    measure,
    output,
    real_key,
    report,
    seconds_of,
    test_hosts,
)
from .pages import Table, Tables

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
        "First release": (first_release(), "", ""),
        "`--exchange files`": ("pqrsa", "--exchange files", "--exchange files"),
        "Default": ("pqrsa", "", ""),
        "`--scratch` of 6 and 8 keys": ("pqrsa", f"--scratch {6 * key_bytes}", f"--scratch {8 * key_bytes}"),
    }
    with test_hosts(4) as rig:

        def on_rig(verb: str, words: str = "") -> str:
            return f"{SCRIPTS}/test-hosts {verb} {rig} {words}"

        output(on_rig("on", f"h1 cp -rL {os.getcwd()}/key key"))
        for way, (program, *flags) in ways.items():
            for (job, command), own in zip(JOBS.items(), flags, strict=True):
                before = json_output(on_rig("traffic"))
                wall = seconds_of(on_rig("mpirun", f"{program} {command} --memory 128MiB {own}"))
                after = json_output(on_rig("traffic"))
                stages = json_output(on_rig("on", f"h1 {program} report run --format json"))["stages"]
                output(on_rig("on", "h1 rm -r run"))
                counts = [total(stages, "written_bytes"), *(after[net] - before[net] for net in before)]
                rows.append([way, job, f"{wall:.1f}", *(f"{each / key_bytes:.1f}" for each in counts)])
                print(*rows[-1], flush=True)
            output(on_rig("on", "h1 cmp sent got"))
    wires = ["Sent over MPI", "Sent to the filesystem", "Fetched from it"]
    return {"costs": Table(["Way", "Job", "Wall (s)", "Written by tasks", *wires], rows)}


def on_one_host(mib: int, ranks: int, memory: int) -> list[list[str]]:
    """The forecast is for as many cores as the ranks really share."""
    real_key(mib, 256)
    os.mkdir("local")
    flags = f"--threads 1 --memory {memory}MiB"
    cpus = len(os.sched_getaffinity(0))
    timing = f"mpirun -n {cpus} --bind-to none pqrsa bench rates --prime-bits 256 --threads 1 --local local"
    rates = json_output(f"{timing} --json")
    for name in ("disk_per_byte", "empty_shard", "network_per_byte", "local_per_byte"):
        rates["rates"][name] *= ranks / cpus
    Path("rates.json").write_text(json.dumps(rates))
    rest = f'nodes_per_job = {ranks}\nspeed = {cpus / ranks}\nlocal_size = "10GB"'
    Path("here.toml").write_text('visibility_delay = "0s"\n' + nodes("here", ranks, 1, "16GB", rest))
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
    return costs(on_one_host(32, 4, 128) + on_one_host(32, 32, 72))


def large_key() -> Tables:
    return costs(on_one_host(512, 4, 480))

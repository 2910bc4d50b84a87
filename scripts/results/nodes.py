"""For results/nodes.md: what a whole node would do, by instruments that need only two CPUs."""

import os
import resource
import shutil

from .forecast import ciphertext
from .measuring import bench, json_output, output, second_release, seconds_of, simulated
from .pages import Column, Table, Tables, figures

TRANSPORTS = {
    "Shared memory": "OMPI_MCA_btl=self,vader",
    "TCP on loopback": "OMPI_MCA_btl=self,tcp",
    "UCX, shared memory": "UCX_TLS=sm,self OMPI_MCA_pml=ucx "
    "OMPI_MCA_pml_ucx_tls=any OMPI_MCA_pml_ucx_devices=any",
}


def span() -> Tables:
    found = bench("span")
    rows = [
        [task["task"], task["shape"], f"{task['work_seconds']:.2f}", task["loops"]]
        + [f"{task['speedup'][cores]:.0f}×" for cores in ("16", "64", "128")]
        for task in found["tasks"]
    ]
    between = f"{found['between_tasks_seconds_per_gib']:.4f}"
    return {
        "tasks": Table(["Task", "Shape", "Work (s)", "Loops", "16 cores", "64 cores", "128 cores"], rows),
        "between": figures({"Serial seconds between tasks, for each GiB of tiles": between}),
    }


def wire() -> Tables:
    rows = []
    for name, variables in TRANSPORTS.items():
        found = json_output(f"env {variables} mpirun -n 2 --bind-to none pqrsa bench wire --json")["wire"]
        ours, plain = found["parcels_per_gib"], found["plain_per_gib"]
        for figure, field in (("CPU-seconds", "cpu_seconds"), ("Seconds", "seconds")):
            ratio = ours[field] / plain[field]
            rows.append(
                [name, figure, f"{ours[field]:.3f} against {plain[field]:.3f}, {ratio:.2f} times as many"]
            )
        cold = found["uncached_per_gib"]["cpu_seconds"]
        against = (
            f"{ours['cpu_seconds']:.3f} against {cold:.3f}, {ours['cpu_seconds'] / cold:.2f} times as many"
        )
        rows.append([name, "CPU-seconds, where plain MPI sends distinct buffers", against])
        rows.append([name, "Page faults", f"{ours['page_faults']:.0f} against {plain['page_faults']:.0f}"])
    return {"costs": Column(["Transport", "For each GiB"], rows)}


def page_faults() -> Tables:
    ciphertext(32, 256)
    cells = {}
    for name, program in (("Second release", second_release()), ("Now", "pqrsa")):
        decap = (
            f"{program} decap --key key/key.sec --in kem --secret got --run run --memory 128MiB --threads 1"
        )
        before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt
        seconds = seconds_of(f"mpirun -n 4 --bind-to none {decap}")
        cells[name] = (
            f"{resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt - before:,} faults, {seconds:.0f} s"
        )
        output("cmp sent got")
        os.remove("got")
        shutil.rmtree("run")
    return {"decap": figures(cells)}


def many_jobs() -> Tables:
    rows = [[jobs, f"{rate:.2f}"] for jobs, rate in simulated("ManyJobs").items()]
    rows.sort(key=lambda row: int(row[0]))
    return {"calls": Table(["Jobs", "Calls a second by one of them, simulated"], rows)}

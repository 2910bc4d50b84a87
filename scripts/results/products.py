"""For results/products.md: products in memory, and as tiles."""

import sys
from pathlib import Path
from statistics import median

from .cells import extent, races, spread
from .measuring import GIB, MIB, SCRIPTS, Usage, bench, measure, moved_bytes, output, random_file, report
from .pages import Column, Table, Tables, figures

KERNELS = ("avx512", "avx2", "portable")
MULTIPLY = "pqrsa multiply a.bin b.bin --out c.bin --run run --threads 1"


def multiply() -> Tables:
    times = []
    for row in bench("multiply"):
        for method in filter(row.get, ("mpz_mul", *KERNELS)):
            own, seconds = row[method], row[method]["seconds"]
            cell = f"{own['speed_up']:.2f}×, {1000 * seconds['median']:.1f} ms, {spread(seconds)}"
            times.append([f"2^{row['bits_log2']:g}", method, f"{cell}; memory {own['peak_per_product']:.1f}"])
    crossover = [
        [row["limbs"], ", ".join(f"{name} {row[name]['median']:.2f}×" for name in filter(row.get, KERNELS))]
        for row in bench("crossover")
    ]
    return {"times": Column(["Bits", "Method"], times), "crossover": Column(["Limbs"], crossover)}


def tree() -> Tables:
    return {"time": races(bench("tree", "--size 256MiB"), "GMP")}


def tiles() -> Tables:
    size = 256 * MIB
    random_file("a.bin", size // 2)
    random_file("b.bin", size // 2)
    ways = ["--memory 2GiB", "--memory 256MiB", "--memory 256MiB --seal true"]
    samples: dict[str, list[Usage]] = {way: [] for way in ways}
    moved, tasks, digests = {}, {}, set()
    for _ in range(3):
        for way in ways:
            samples[way].append(measure(f"{MULTIPLY} {way}"))
            moved[way], tasks[way] = moved_bytes("run"), report("run")["levels"][0]["tile_tasks"]
            digests.add(output("sha256sum c.bin"))
            output("rm -r run c.bin")
    if len(digests) != 1:
        raise RuntimeError("the products differ")
    rows = []
    for way, turns in samples.items():
        ratios = [own.user / first.user for own, first in zip(turns, samples[ways[0]], strict=True)]
        rows.append(
            [f"`{way}`", tasks[way] or "in RAM", f"{median(turn.user for turn in turns):.2f}"]
            + [f"{median(ratios):.2f} ({extent(ratios, 1)})", f"{median(turn.wall for turn in turns):.1f}"]
            + [f"{max(turn.resident_bytes for turn in turns) / MIB:.0f}", f"{moved[way] / size:.1f}"]
            + [f"{max(turn.disk_bytes for turn in turns) / size:.1f}"]
        )
    headings = ["Flags", "Tile tasks", "User CPU (s)", "Ratio", "Wall (s)", "Resident (MiB)"]
    return {"costs": Table([*headings, "Moved", "Peak disk"], rows)}


def long_product() -> Tables:
    random_file("a.bin", 16 * GIB)
    random_file("b.bin", MIB)
    usage = measure(f"{MULTIPLY} --memory 1GiB")
    size = Path("c.bin").stat().st_size
    output(f"{sys.executable} {SCRIPTS}/results/verify_product.py a.bin b.bin c.bin")
    cells = {
        "Product": f"{size:,} bytes, or 2^37 + {8 * size - 2**37:,} bits",
        "Wall (s)": f"{usage.wall:.0f}",
        "User CPU (s)": f"{usage.user:.0f}",
        "Resident (MiB)": f"{usage.resident_bytes / MIB:.0f}",
        "Moved": f"{moved_bytes('run') / size:.2f}",
        "Peak disk": f"{usage.disk_bytes / size:.2f}",
    }
    return {"costs": figures(cells)}

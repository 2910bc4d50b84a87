#!/usr/bin/env python3
"""Measures the figures in results/, and writes each page with its method.

usage: results.py [PAGE ...]

`make results` runs it with the program installed on PATH. It works in TMPDIR, and needs the machine to itself.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from measuring import (
    GIB,
    MIB,
    MPIRUN,
    Usage,
    found,
    json_output,
    kill_when,
    measure,
    moved_bytes,
    output,
    random_file,
    shown,
    table,
)

SCRIPTS = Path(__file__).resolve().parent
SEED = "--seed-file key.seed"
KERNEL_FLAGS = {"avx512": "avx512f", "avx2": "avx2"}


def primes() -> str:
    return f"""# Prime search

The baseline is the paper's method on stock GMP: batch smoothness detection to 2^10 and 2^20, then `mpz_powm`. Each
kernel searches and confirms one batch, as `keygen` does. Methods take turns, three times over. Each is timed by the
candidates that it settles, at the expected 946 to a prime, which takes luck out. The spread is the range over the
median. Primorials are built before the clock starts. These batches are small; a large key's sieve deeper.

{shown("pqrsa bench primes --seconds 20")}"""


def multiply() -> str:
    return f"""# Products in memory

Random operands, with every product compared with GMP's. Methods take turns, three times over, after one warm-up. Peak
memory counts the operands, the product and the growth in resident memory. On one thread the portable kernel calls GMP.

{shown("pqrsa bench multiply")}

Each kernel's crossover, in its source file, is where this table passes 1. Here the portable kernel runs its transform.

{shown("pqrsa bench crossover")}"""


def slurm_key() -> str:
    cluster = Path(tempfile.mkdtemp(prefix="pqrsa-slurm-"))
    cluster.chmod(0o755)
    os.environ["SLURM_CONF"] = str(cluster / "slurm.conf")
    arguments = f"run --key-size 1MiB --big-levels 2 {SEED}"
    shutil.copy(SCRIPTS.parent / "slurm/keygen.sbatch", ".")
    try:
        subprocess.run([SCRIPTS / "test-cluster", "up", cluster], check=True)
        output(f"sbatch --nodes=3 keygen.sbatch {arguments}")
        while output("squeue --noheader"):
            time.sleep(1)
    finally:
        subprocess.run([SCRIPTS / "test-cluster", "down", cluster], check=True)
        shutil.rmtree(cluster)
    return f"""# A 1 MiB key through Slurm

`sbatch --nodes=3 keygen.sbatch {arguments}`, on `scripts/test-cluster`. Its four nodes are
one machine with {os.cpu_count()} CPUs, so a rank's "core" is less than one, and the rates are below those of [primes.md](primes.md).

{shown("pqrsa report run")}

{shown("pqrsa check run --full")}"""


def terabyte_start() -> str:
    command = f"pqrsa keygen run --key-size 1TiB --threads 1 --memory 256MiB --max-time 60s {SEED}"
    usage = measure(f"{MPIRUN} {command}", status=75)
    files = [path for path in Path("run").rglob("*") if path.is_file()]
    return f"""# The first minute of a 1 TiB key

`{MPIRUN} {command}`

The largest rank peaked at {usage.resident_bytes / MIB:.0f} MiB, its worker's sieve included. The run then held {len(files)} files, of
{sum(path.stat().st_size for path in files) / MIB:.1f} MiB in all. A unit test takes the real scheduler through the whole graph of such a key with 64
simulated workers, and bounds its frontier at 600 nodes and its shards at 2^15 + 600.

{shown("pqrsa status run")}"""


def dummy_tree() -> str:
    command = f"pqrsa keygen run --key-size 256MiB --dummy --threads 1 --memory 2GiB {SEED}"
    usage = measure(command)
    return f"""# The product tree of a 256 MiB dummy key

`{command}`

It took {usage.wall:.1f} s. The kernel's peak for the process was {usage.resident_bytes / MIB:.0f} MiB, of the 2,048 MiB allowed.

{shown("pqrsa report run --table levels")}"""


def tiles() -> str:
    size = 256 * MIB
    random_file("a.bin", size // 2)
    random_file("b.bin", size // 2)
    command = "pqrsa multiply a.bin b.bin --out c.bin --run run --threads 1"
    ways = ["--memory 2GiB", "--memory 256MiB", "--memory 64MiB", "--memory 256MiB --seal true"]
    samples: dict[str, list[Usage]] = {way: [] for way in ways}
    moved, tasks, digests = {}, {}, set()
    for _ in range(5):
        for way in ways:
            samples[way].append(measure(f"{command} {way}"))
            moved[way] = moved_bytes("run")
            tasks[way] = json_output("pqrsa report run --format json --table levels")[0]["tile_tasks"]
            digests.add(output("sha256sum c.bin"))
            output("rm -r run c.bin")
    if len(digests) != 1:
        raise RuntimeError("the products differ")
    user = {way: statistics.median(usage.user for usage in samples[way]) for way in ways}
    ratios = {
        way: [a.user / b.user for a, b in zip(samples[way], samples[ways[0]], strict=True)] for way in ways
    }
    gmp = json_output("pqrsa bench multiply --size 128MiB --json")["multiply"][0]["mpz_mul"]
    rows = [
        [
            f"`{way}`",
            tasks[way] or "in RAM",
            f"{user[way]:.2f}",
            f"{statistics.median(ratios[way]):.2f} ({min(ratios[way]):.1f} to {max(ratios[way]):.1f})",
            f"{statistics.median(usage.wall for usage in samples[way]):.1f}",
            f"{max(usage.resident_bytes for usage in samples[way]) / MIB:.0f}",
            f"{moved[way] / size:.1f}",
            f"{max(usage.disk_bytes for usage in samples[way]) / size:.1f}",
        ]
        for way in ways
    ]
    headings = [
        "Flags",
        "Tile tasks",
        "User CPU (s)",
        "Ratio",
        "Wall (s)",
        "Resident (MiB)",
        "Moved",
        "Peak disk",
    ]
    return f"""# One product in RAM and as tiles

2^30 by 2^30 bits: `{command}`. Times are medians of five, taken in
turn, for the whole command, with its hashing and residue checks. The ratio is to the first row within each turn. All the products were equal. The last two columns are
bytes for each byte of product: what tasks read and wrote, and the disk in use beside the operands, sampled every 100 ms.

{table(headings, rows)}

Straight afterwards, `mpz_mul` alone took {gmp["seconds"]["median"]:.1f} s for operands of this size."""


def tiled_key() -> str:
    command = f"{MPIRUN} pqrsa keygen run --key-size 2GiB --dummy --threads 1 --memory 256MiB {SEED}"
    kill_when(command, "run", found("run", "work/tree/19/*.tiles/*-rows/*"))
    kill_when(command, "run", found("run", "work/tree/22/*.d/*"))
    output(command)
    return f"""# A 2 GiB dummy key on three ranks of 256 MiB

`{command}`

The master got SIGKILL twice: in the rows of a product at level 19, and in the last pass of the root. The three ranks shared
{os.cpu_count()} CPUs.

{shown("pqrsa report run")}

{shown("pqrsa check run")}"""


def long_product() -> str:
    random_file("a.bin", 16 * GIB)
    random_file("b.bin", MIB)
    command = "pqrsa multiply a.bin b.bin --out c.bin --run run --threads 1 --memory 1GiB"
    usage = measure(command)
    size = Path("c.bin").stat().st_size
    verdict = output(f"{sys.executable} {SCRIPTS}/verify_product.py a.bin b.bin c.bin")
    return f"""# A product past the end of GMP's `mpz`

16 GiB by 1 MiB: `{command}`

The product has {size:,} bytes, which is 2^37 + {8 * size - 2**37:,} bits, so `mpz_mul` cannot be timed beside it. It took
{usage.wall:.0f} s, with {usage.user:.0f} s of user CPU and {usage.resident_bytes / MIB:.0f} MiB resident. For each byte of product, tasks moved {moved_bytes("run") / size:.2f} bytes and
the disk held {usage.disk_bytes / size:.2f}; hashing the operands read them once more. `scripts/verify_product.py` then printed:

```text
{verdict}
```"""


def seconds_of_stages(run: str) -> dict[str, float]:
    stages = json_output(f"pqrsa report {run} --format json --table stages")
    return {stage["stage"]: stage["wall_seconds"] for stage in stages}


def real_key(mib: int, bits: int) -> None:
    """Fills `key` with a key of that shape. Making these takes longest, so PQRSA_KEYS may name a folder to keep them in."""
    keys = Path(os.environ.get("PQRSA_KEYS", ".")).resolve()
    run = keys / f"{mib}-{bits}"
    if not (run / "key.sec").exists():
        output(f"pqrsa keygen {run} --key-size {mib}MiB --prime-bits {bits} --seed-file {keys}/key.seed")
    Path("key").mkdir()
    for path in (run / "key.pub", run / "key.sec", keys / "key.seed"):
        Path("key", path.name).symlink_to(path)


def key_speed() -> str:
    output(f"pqrsa keygen big --key-size 32MiB --dummy {SEED}")
    real_key(1, 4096)
    output("pqrsa encap --key key/key.pub --out kem --secret secret")
    flags = Path("/proc/cpuinfo").read_text()
    contests = {
        "Encryption, 32 MiB dummy modulus": ("big/key.pub", "encap --out out --secret s"),
        "Decryption, 1 MiB key of 4096-bit primes": ("key/key.sec", "decap --in kem --secret s"),
    }
    rows: list[list[object]] = []
    for title, (key, command) in contests.items():
        ours: dict[str, list[float]] = {kernel: [] for kernel, flag in KERNEL_FLAGS.items() if flag in flags}
        theirs = 0.0
        for turn in range(3):
            for kernel, times in ours.items():
                times.append(
                    measure(f"pqrsa {command} --key {key} --kernel {kernel} --threads 1 --force").wall
                )
            if turn == 1:
                theirs = sum(json_output(f"pqrsa bench paper --key {key} --json")["paper"].values())
        rows.append([title, "paper's, on GMP", f"{theirs:.1f}", "", "1.0"])
        for kernel in KERNEL_FLAGS:
            if kernel not in ours:
                rows.append(["", kernel, "not measured", "", ""])
                continue
            median = statistics.median(ours[kernel])
            rows.append(
                [
                    "",
                    kernel,
                    f"{median:.2f}",
                    f"{min(ours[kernel]):.2f} to {max(ours[kernel]):.2f}",
                    f"{theirs / median:.1f}",
                ]
            )
    if Path("s").read_bytes() != Path("secret").read_bytes():
        raise RuntimeError("the secrets differ")
    return f"""# Encryption and decryption beside the paper's method

One thread. Ours is the wall time of the whole `encap` or `decap` command, with its start-up, files, hashing, blinding and checks:
the median of three. The baseline is `pqrsa bench paper`, timed once between our second and third turns, and is arithmetic
alone: `mpz_mul` and `mpz_mod`; or a product and remainder tree, `mpz_powm` and pairwise CRT.

{table(["Work", "Method", "Seconds", "Range", "Speed-up"], rows)}"""


def key_table() -> str:
    rows = []
    for mib, bits in ((1, 4096), (4, 512), (32, 512)):
        real_key(mib, bits)
        sending = measure("pqrsa encap --key key/key.pub --out kem --secret s1 --run e --threads 1")
        opening = measure("pqrsa decap --key key/key.sec --in kem --secret s2 --run d --threads 1")
        output("cmp s1 s2")
        stages, size = seconds_of_stages("d"), mib * MIB
        parts = [
            stages["tree"] + stages["remainders"],
            stages["roots"],
            stages["cofactors"] + stages["interpolation"],
        ]
        times = [sending.wall, *parts, opening.wall - sum(parts), opening.wall]
        shares = [moved_bytes("e"), sending.disk_bytes, moved_bytes("d"), opening.disk_bytes]
        rows.append([f"{mib} MiB", bits, *(f"{x:.1f}" for x in times), *(f"{x / size:.1f}" for x in shares)])
        output("rm -r key kem s1 s2 e d")
    headings = [
        "Key",
        "Prime bits",
        "Encryption",
        "Rem. tree",
        "Cube roots",
        "CRT tree",
        "Other",
        "Decryption",
    ]
    return f"""# The paper's Table 4.1 for this program

`encap` and `decap` on one thread, once each, in seconds. **Keys above 1 MiB have 512-bit primes**, so their roots cost far less
than the paper's, and run on GMP. The paper decrypted on 48 threads. As there, "Rem. tree" includes the product tree. "CRT tree"
is both interpolations, and "Other" is blinding, checking and hashing. The last four columns are bytes for each byte of key, moved
by tasks and held on disk, for encryption and then decryption. Disk is sampled every 100 ms, which can miss a short peak.

{table([*headings, "Moved", "Peak disk", "Moved", "Peak disk"], rows)}"""


def round_trip() -> str:
    real_key(64, 256)
    random_file("message", 10 * MIB)
    flags = "--threads 1 --memory 64MiB"
    encrypt = f"{MPIRUN} pqrsa encrypt --key key/key.pub --in message --out sealed --run e {flags}"
    decrypt = f"{MPIRUN} pqrsa decrypt --key key/key.sec --in sealed --out opened --run d {flags}"
    kills = {
        (encrypt, "e"): [
            "work/cube.h5.1.h5.steps/*.tiles",
            "work/reciprocal*.steps",
            "work/cube.h5.steps/quotient.h5",
            "work/output.h5.ranges",
        ],
        (decrypt, "d"): [
            f"work/{name}"
            for name in (
                "tree/19/*.h5",
                "root/cofactors/19/*.h5",
                "root/reciprocal*.steps",
                "root/blinded.h5.steps",
                "root/fractions/19/*.h5",
                "root/interpolated/18/*.h5",
                "root/interpolated/21/*.steps",
                "root/value.h5.steps",
                "root/check/again.h5.steps",
            )
        ],
    }
    for (command, run), patterns in kills.items():
        for pattern in patterns:
            kill_when(command, run, found(run, pattern))
        output(command)
    output("cmp message opened")
    return f"""# A round trip under a 64 MiB key, on three ranks of 64 MiB

A real key of 256-bit primes, and a 10 MiB message, which came back equal. The three ranks shared {os.cpu_count()} CPUs.

`{encrypt}`

The master got SIGKILL in the first product, the reciprocal, the last reduction and the writing.

{shown("pqrsa report e --table stages")}

`{decrypt}`

It got SIGKILL in the product tree, the cofactors, the reciprocal, the blinding, the remainders, the roots, the interpolation, the
unblinding and the check.

{shown("pqrsa report d")}"""


PAGES: dict[str, tuple[Callable[[], str], int]] = {  # With the GiB of disk that each needs.
    "primes": (primes, 0),
    "slurm-key": (slurm_key, 1),
    "terabyte-start": (terabyte_start, 1),
    "dummy-tree": (dummy_tree, 1),
    "multiply": (multiply, 0),
    "tiles": (tiles, 4),
    "tiled-key": (tiled_key, 22),
    "long-product": (long_product, 34),
    "key-speed": (key_speed, 1),
    "key-table": (key_table, 2),
    "round-trip": (round_trip, 6),
}


def main() -> None:
    names = sys.argv[1:] or list(PAGES)
    if not set(names) <= set(PAGES):
        sys.exit(f"{__doc__}\nThe pages are: {' '.join(PAGES)}")
    machine = json_output("pqrsa bench crossover --seconds 0.001 --json")
    for name in names:
        page, disk_gib = PAGES[name]
        with tempfile.TemporaryDirectory(prefix="pqrsa-results-") as folder:
            if shutil.disk_usage(folder).free < disk_gib * GIB:
                sys.exit(f"{name} needs {disk_gib} GiB free in TMPDIR")
            os.chdir(folder)
            text = page()
            os.chdir(SCRIPTS)
        virtual = ", a virtual machine" if "hypervisor" in Path("/proc/cpuinfo").read_text() else ""
        source = f"Measured by `make results PAGES={name}` on {machine['cpu']}{virtual}"
        commit = machine["provenance"]["commit"]
        (SCRIPTS.parent / f"results/{name}.md").write_text(f"{text}\n\n{source}, at commit {commit}.\n")
        print(f"wrote results/{name}.md", flush=True)


if __name__ == "__main__":
    main()

"""For results/primes.md: the prime search, and the modular powers that it rests on."""

import os
import shlex

from .cells import powers_of_two, races, spread
from .measuring import KERNEL_FLAGS, bench, json_output
from .pages import Column, Table, Tables

SHORT_BITS = (256, 512, 1024, 2048)


def rates(flags: str) -> Column:
    found = bench("primes", flags)
    rows = []
    for method in ("baseline", *KERNEL_FLAGS, "portable"):
        if row := found.get(method):
            rate = row["primes_per_core_hour"]
            cell = f"{int(rate['median']):,}, {spread(rate)}"
            if method != "baseline":
                bounds = powers_of_two(row["sieve_bounds_log2"])
                cell = f"{row['speed_up']:.2f}×, {cell}; batch {row['batch_primes']:,}, sieve {bounds}"
            rows.append([method, cell])
    return Column(["Method"], rows)


def search() -> Tables:
    short = [rates(f"--seconds 2 --prime-bits {bits}") for bits in SHORT_BITS]
    rows = [[bits, *row] for bits, found in zip(SHORT_BITS, short, strict=True) for row in found.rows]
    return {"rates": rates("--seconds 10"), "short": Column(["Prime bits", "Method"], rows)}


def profile() -> Tables:
    found = bench("profile", "--primes 256")
    rows = [
        [row["step"], f"{1000 * row['seconds']:.1f}", f"{row['share']:.1%}"]
        + [f"{1000 * row['least_seconds']:.1f}" if row["least_seconds"] else ""]
        for row in found["steps"]
    ]
    way = f"{found['kernel']}, {found['way']}, sieve {powers_of_two(found['sieve_bounds_log2'])}"
    step = f"Step ({way}, {found['tests_per_prime']:.0f} tests a prime)"
    return {"steps": Table([step, "Milliseconds", "Share", "At the peak"], rows)}


def node() -> Tables:
    rows = []
    pinned = f"taskset -c {min(os.sched_getaffinity(0))} pqrsa bench node --memory 16GiB --json"
    for threads, bits in ((256, 1024), (48, 4096)):
        found = json_output(f"{pinned} --threads {threads} --prime-bits {bits}")["node"]
        shares = [f"{found[field]:.1%}" for field in ("mean_gap", "empty_lanes")]
        rows.append(
            [
                found["threads"],
                bits,
                *shares,
                f"{found['alone_share']:.2%}",
                f"{found['locks_per_cpu_second']:.0f}",
            ]
        )
    return {"shares": Table(["Threads", "Prime bits", "Gap", "Empty lanes", "Alone", "Locks"], rows)}


def peers() -> Tables:
    print("peers: GMP and OpenSSL", flush=True)
    flags = ""
    for name, variable in (("fft-small", "PQRSA_FFT_SMALL"), ("crypto-mb", "PQRSA_CRYPTO_MB")):
        library = os.environ.get(variable)
        print(f"peers: {library}" if library else f"peers: no {name}: set {variable}", flush=True)
        flags += f" --{name} {shlex.quote(library)}" if library else ""
    found = bench("peers", flags)
    return {
        "powers": races(found, "GMP", "OpenSSL"),
        "crypto-mb": races(found, "crypto_mb"),
        "fft-small": races(found, "fft_small"),
    }


def lanes() -> Tables:
    found = [row for row in bench("lanes") if "Fermat" in row["work"]]
    return {"powers": races(found, "integer lanes", "fewest operations", "fewest multiplies")}


def peak() -> Tables:
    rows = []
    for row in bench("peak", "--seconds 15"):
        cell = f"{row['share']:.0%} of {row['peak_multiplies_per_second'] / 1e9:.2f}"
        if "mixed_share" in row:
            cell += f"; with adds {row['mixed_share']:.0%} of {row['peak_mixed_per_second'] / 1e9:.2f}"
        rows.append([row["kernel"], row["work"], cell])
    return {"shares": Column(["Kernel", "Work"], rows)}

"""For results/primes.md: the prime search, and the modular powers that it rests on."""

import os
import shlex

from .cells import powers_of_two, races, spread
from .measuring import CPU_KERNELS, KERNEL_FLAGS, bench
from .pages import Column, Tables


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
    return {"rates": rates("--seconds 10")}


def long_search() -> Tables:
    return {"rates": rates(f"--seconds 150 --kernel {[*CPU_KERNELS, 'portable'][0]}")}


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
    return {"powers": races(bench("lanes"), "floating point")}


def peak() -> Tables:
    rows = []
    for row in bench("peak", "--seconds 15"):
        cell = f"{row['share']:.0%} of {row['peak_multiplies_per_second'] / 1e9:.2f}"
        if "mixed_share" in row:
            cell += f"; with adds {row['mixed_share']:.0%} of {row['peak_mixed_per_second'] / 1e9:.2f}"
        rows.append([row["kernel"], row["work"], cell])
    return {"shares": Column(["Kernel", "Work"], rows)}

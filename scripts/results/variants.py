"""For results/variants.md: the fast variants and the samplers of the two companion papers."""

import statistics

from .measuring import SEED, bench, output, seconds_of
from .pages import Column, Tables
from .sampler_bias import bias_tables

# Boneh and Shacham's Tables 3 and 1.
SPEED_UPS = {"batch of 4": 2.64, "multi-prime": 1.73, "multi-power": 2.30, "rebalanced to 160": 3.06}
BATCH_MS = {768: (4.67, 3.09, 1.93, 1.55), 1024: (8.38, 5.27, 3.18, 2.42), 2048: (52.96, 29.43, 16.41, 10.81)}

# Hamburg, Tunstall and Xiao's Table 1, for moduli of 1024 to 4096 bits, in millions and thousands of cycles.
SEARCH_CYCLES = {"OpenSSL": (26, 143, 400, 950), "carmichael": (6, 60, 257, 802), "qr": (6, 58, 251, 731)}
SIGNING_CYCLES = {
    "standard": (305, 2077, 6161, 13992),
    "inverse-free": (412, 2248, 6420, 14376),
    "compressed": (532, 2403, 6622, 14644),
}
MODULI = (1024, 2048, 3072, 4096)


def fast_variants() -> Tables:
    variants = [
        [row["modulus_bits"], row["method"], SPEED_UPS[row["method"]] if row["modulus_bits"] == 1024 else ""]
        + [f"{row['speed_up']['median']:.2f}×, {1000 * row['seconds']:.3f} ms"]
        for row in bench("variants", "--seconds 10")
    ]
    found = {(row["modulus_bits"], row["method"]): row for row in bench("batches")}
    batches = []
    for bits in (768, 1024, 2048, 3072):
        for i, method in enumerate(["unbatched", "batch of 2", "batch of 4", "batch of 8"]):
            ours, free = found[bits, method], found.get((bits, method + ", inversion-free"))
            theirs = f"{ms[0] / ms[i]:.2f}×, {ms[i]} ms" if (ms := BATCH_MS.get(bits)) else ""
            cell = f"{ours['speed_up']['median']:.2f}×, {1000 * ours['seconds']:.3f} ms"
            cell += f"; inversion-free {free['speed_up']['median']:.2f}×" if free else ""
            batches.append([bits, 2**i, theirs, cell])
    return {
        "variants": Column(["Modulus bits", "Variant", "The paper's speed-up"], variants),
        "batches": Column(["Modulus bits", "Batch", "The paper"], batches),
    }


def samplers() -> Tables:
    roots = {(row["modulus_bits"], row["method"]): row for row in bench("compression")}
    rows = []
    for i, bits in enumerate(MODULI):
        searches = bench("samplers", f"--prime-bits {bits // 2} --primes {2**17 // bits} --seconds 1")
        seconds = {row["sampler"]: row["seconds"] for row in searches}
        for name in ("OpenSSL", "uniform", "crt", "carmichael", "qr"):
            theirs = f"{SEARCH_CYCLES[name][i] / 2.3:.1f}" if name in SEARCH_CYCLES else ""
            rows.append([bits, f"Prime, {name}", theirs, f"{1000 * seconds[name]:.1f}"])
        usual = SIGNING_CYCLES["standard"][i]
        ours = f"{1000 * roots[bits, 'standard']['seconds']:.2f}"
        rows.append([bits, "Root, standard", f"{usual / 2300:.2f}", ours])
        for name in ("inverse-free", "compressed"):
            ours = f"{1 / roots[bits, name]['speed_up']['median'] - 1:+.0%}"
            rows.append([bits, f"Root, {name}", f"{SIGNING_CYCLES[name][i] / usual - 1:+.0%}", ours])
    return {"times": Column(["Modulus bits", "Work", "The paper"], rows), **bias_tables()}


def variant_keys() -> Column:
    keys = {  # With their flags and exponents.
        "default": ("--primes 128", [3]),
        "`--exponent 65537`": ("--primes 128 --exponent 65537", [65537]),
        "`--powers 2,1`, 85 primes": ("--key-size 64KiB --powers 2,1", [3]),
        "`--exponents 3,5,7,11`, a batch of 4": ("--primes 128 --exponents 3,5,7,11", [3, 5, 7, 11]),
    }
    for i, (flags, _) in enumerate(keys.values()):
        output(f"pqrsa keygen {i} {flags} {SEED}")
    sending: list[list[float]] = [[] for _ in keys]
    opening: list[list[float]] = [[] for _ in keys]
    for _ in range(7):
        for i, (_, exponents) in enumerate(keys.values()):
            each, flags = 1000 / 128 / len(exponents), "--threads 1 --force"
            encap = f"pqrsa encap --key {i}/key.pub {flags}"
            sent = [seconds_of(f"{encap} --exponent {e} --out kem{e} --secret sent{e}") for e in exponents]
            sending[i].append(each * sum(sent))
            batch = " ".join(f"--in kem{e} --secret got{e}" for e in exponents)
            opening[i].append(each * seconds_of(f"pqrsa decap --key {i}/key.sec {batch} {flags}"))
            for e in exponents:
                output(f"cmp sent{e} got{e}")
    rows = []
    for name, out, back in zip(keys, sending, opening, strict=True):
        gain = statistics.median(usual / own for usual, own in zip(opening[0], back, strict=True))
        rows.append([name, "encrypt", f"{statistics.median(out):.2f} ms"])
        rows.append([name, "decrypt", f"{statistics.median(back):.2f} ms, {gain:.2f}×"])
    return Column(["Key", "Work"], rows)


def at_scale() -> Tables:
    searches = [
        [row["sampler"] + (", again" if i and row["sampler"] == "uniform" else ""), f"{row['expected']:.0f}"]
        + [
            f"{1000 * row['seconds']:.1f} ms, of which drawing {1000 * row['drawing_seconds']:.2f}; "
            f"{row['candidates']:.0f} candidates"
        ]
        for i, row in enumerate(bench("samplers"))
    ]
    fractions = []
    for row in bench("fractions"):
        out, back = 1000 * row["encryption_seconds"], 1000 * row["decryption_seconds"]
        fractions.append([row["primes"], row["exponent"], f"{out:.1f} + {back:.1f} = {out + back:.1f} ms"])
    return {
        "samplers": Column(["Sampler", "Expected candidates"], searches),
        "keys": variant_keys(),
        "fractions": Column(["Primes used", "e"], fractions),
    }

"""For results/attacks.md: the audit on planted factors, beside GMP-ECM, and on the digits of π."""

import json
import math
import random
import shlex
import shutil
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .cells import extent
from .measuring import output
from .pages import Column, Tables, figures

PLANTED_BITS, MODULUS_BITS, MODULI = 48, 8192, 20


def audit_of(n: int, name: str, flags: str) -> tuple[Any, float]:
    """The verdict on a number that has a small factor, and the seconds that it took."""
    Path(name).write_bytes(n.to_bytes((n.bit_length() + 7) // 8, "little"))
    command, start = f"pqrsa audit --modulus {name} --json {flags}", time.monotonic()
    result = subprocess.run(shlex.split(command), capture_output=True, text=True, check=False)
    if result.returncode != 1:
        raise RuntimeError(f"{command} ended with status {result.returncode}: {result.stderr}")
    return json.loads(result.stdout), time.monotonic() - start


@dataclass
class Hunt:
    found: bool
    curves: int
    seconds: float


def hunt(p: int, n: int, b1: int, b2: int) -> tuple[Any, Hunt, Hunt | None]:
    """The audit, and then GMP-ECM with these bounds."""
    verdict, seconds = audit_of(n, f"{p}.bin", f"--factor-bits {PLANTED_BITS} --stop-at-first --threads 1")
    ours = Hunt([int(each["factor"]) for each in verdict["factors"]] == [p], verdict["curves"], seconds)
    if not shutil.which("ecm"):
        return verdict, ours, None
    command, start = f"ecm -one -c 1000 {b1} {b2}", time.monotonic()
    log = subprocess.run(command.split(), input=f"{n}\n", capture_output=True, text=True, check=False).stdout
    return verdict, ours, Hunt(f": {p}\n" in log, log.count("Step 1 took"), time.monotonic() - start)


def planted_moduli() -> list[tuple[int, int]]:
    """Each is a small prime and eight of 1018 bits, with that prime."""
    bits = (MODULUS_BITS - PLANTED_BITS) // 8
    large = [int(p) for p in output(f"pqrsa primes --prime-bits {bits} --primes {8 * MODULI}").split()]
    small: list[int] = []
    while len(small) < MODULI:
        p = random.getrandbits(PLANTED_BITS) | 1 << (PLANTED_BITS - 1) | 1
        if all(pow(base, p - 1, p) == 1 for base in (2, 3, 5, 7)):
            small.append(p)
    return [(p, p * math.prod(large[8 * i : 8 * i + 8])) for i, p in enumerate(small)]


def hunt_rows(name: str, hunts: list[Hunt]) -> list[list[str]]:
    if not hunts:
        return []
    seconds, curves = [each.seconds for each in hunts], sum(each.curves for each in hunts)
    return [
        [name, "Found", f"{sum(each.found for each in hunts)} of {len(hunts)}"],
        [name, "Mean seconds", f"{statistics.mean(seconds):.1f} ({extent(seconds, 1)})"],
        [name, "Mean curves", f"{curves / len(hunts):.1f}"],
        [name, "Seconds for each curve", f"{sum(seconds) / curves:.2f}"],
    ]


def scaled_pi(digits: int) -> int:
    """floor(10^digits π), by Machin's formula with 20 guard digits."""
    one = 10 ** (digits + 20)
    total = sum(
        (-1) ** k * weight * (one // x ** (2 * k + 1) // (2 * k + 1))
        for weight, x in ((16, 5), (-4, 239))
        for k in range(digits + 20)
    )
    return int(total // 10**20)


def audit() -> Tables:
    print("peers:", shutil.which("ecm") or "no GMP-ECM: install gmp-ecm", flush=True)
    # An audit that stops before its first curve names no bounds, so they come from one that runs to its end.
    whole, _ = audit_of(3 * (2**89 - 1) * (2**107 - 1), "whole.bin", f"--factor-bits {PLANTED_BITS}")
    b1, b2 = whole["b1"], whole["b2"]
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda planted: hunt(planted[0], planted[1], b1, b2), planted_moduli()))
    methods = [each["method"] for verdict, _, _ in results for each in verdict["factors"]]
    ours = "`pqrsa audit`"
    rows: list[list[str]] = [
        ["Both", "Bounds", f"B1 = {b1:,}, B2 = {b2:,}"],
        *hunt_rows(ours, [own for _, own, _ in results]),
        [ours, "Found by", ", ".join(f"{name} ({methods.count(name)})" for name in sorted(set(methods)))],
        [ours, "Curves before the other methods", str(whole["curves"] // 4)],
        *hunt_rows("GMP-ECM", [theirs for _, _, theirs in results if theirs]),
    ]
    pi, seconds = audit_of(scaled_pi(3009), "pi.bin", "")
    exercise = {
        "Seconds": f"{seconds:.0f}",
        "Curves": f"{pi['curves']}, for factors of up to {pi['factor_bits']} bits",
        "Factors": ", ".join(
            f"{each['factor']}^{each['power']} by {each['method']}" for each in pi["factors"]
        ),
        "Left": f"a {'prime' if pi['cofactor_prime'] else 'composite'} of {pi['cofactor_bits']:,} bits",
    }
    return {"planted": Column(["Program", "Figure"], rows), "pi": figures(exercise)}

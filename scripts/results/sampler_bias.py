"""How far a product of k values r² + u is from uniform, for Hamburg, Tunstall and Xiao's Figure 1."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from samplers import least_without_root, odd_primes, primes_within

from .pages import Table, Tables, figures

# Their Figure 1: L1 and the loss for 200 primes, then for 1000. They leave one out.
FIGURE = {
    1: "2 197.3305 2 996.9990",
    2: "1.4362 29.1962 1.6889 65.6709",
    3: "2 4.6741 2 5.6428",
    4: "0.5510 0.7963 0.5659 0.8164",
    5: "0.1252 0.1806 0.1255 0.1810",
    6: "0.0453 0.0653 0.0453 0.0653",
    7: "0.0157 0.0226 0.0157 0.0226",
    8: "0.0058 0.0084 0.0058 0.0084",
    9: "0.0023 0.0033 0.0023 none",
    10: "0.0010 0.0015 0.0010 0.0015",
}
BEYOND = {6: "0.02989 0.04312", 8: "0.00022 0.00031", 10: "3.1e-06 4.5e-06"}


def shares(q: int, e: int, k: int) -> NDArray[np.float64]:
    """Each unit's probability modulo q^e over the uniform one. Products are sums of discrete logarithms."""
    m, order = q**e, q ** (e - 1) * (q - 1)
    divisors = [d for d in range(2, q + 1) if order % d == 0]
    g = next(g for g in range(2, m) if g % q and all(pow(g, order // d, m) != 1 for d in divisors))
    powers = np.ones(1, np.int64)
    while len(powers) < order:
        powers = np.concatenate([powers, powers * pow(g, len(powers), m) % m])
    counts = np.bincount((np.arange(m) ** 2 + least_without_root(q)) % m, minlength=m)
    return np.asarray(order * np.fft.ifft(np.fft.fft(counts[powers[:order]] / m) ** k).real, np.float64)


def entropy_loss(primes: Sequence[int], k: int) -> float:
    """Exact, in bits, modulo the primes' product."""
    return sum(math.log2(shares(q, 1, k).max()) for q in primes)


def square_bound(primes: Sequence[int], k: int) -> float:
    """Cauchy and Schwarz's bound on L1 modulo the primes' product."""
    return math.sqrt(math.expm1(min(700, sum(math.log((shares(q, 1, k) ** 2).mean()) for q in primes))))


def gap_bound(primes: Sequence[int], k: int) -> float:
    """The paper's bound on L1, with each prime at its highest power up to 10^5."""
    return sum(float(abs(shares(q, int(math.log(10**5, q)), k) - 1).max()) for q in primes)


def bound_beyond(last: int, k: int) -> float:
    """Theorem 1's sum over the primes past `last`: term by term to 10^6, and then over every integer."""
    end, s = 10**6, k // 2 / 2
    sieve = np.ones(end, bool)
    for n in range(2, math.isqrt(end) + 1):
        sieve[n * n :: n] = False
    primes = np.flatnonzero(sieve[last + 1 :]) + last + 1.0
    return float(4**s * ((primes**-s).sum() + end ** (1 - s) / (s - 1)))


def figure_cells(k: int, primes: Sequence[int]) -> list[str]:
    if k <= 2:
        return [f"{min(2, square_bound(primes, k)):.4f}", f"{entropy_loss(primes, k):.4f}"]
    bound = gap_bound(primes, k)
    return [f"{min(2, bound):.4f}", f"{bound / math.log(2):.4f}"]


def bias_tables() -> Tables:
    primes = list(itertools.islice(odd_primes(), 1000))
    rows = []
    for k, theirs in FIGURE.items():
        ours = figure_cells(k, primes[:200]) + figure_cells(k, primes)
        if k in BEYOND:
            bound = bound_beyond(primes[-1], k)
            ours += [f"{bound:.4g}", f"{bound / math.log(2):.4g}"]
        cells = [f"{a} ({b})" for a, b in zip(ours, f"{theirs} {BEYOND.get(k, '')}".split(), strict=True)]
        rows.append([k, *cells, *[""] * (6 - len(cells))])
    headings = ["k", "200 primes: L1", "Loss", "1000 primes: L1", "Loss", "All larger: L1", "Loss"]
    loss = {"Most bits that `qr` loses": f"{entropy_loss(primes_within(8192), 6):.4f}"}
    return {"bias": Table(headings, rows), "qr": figures(loss)}

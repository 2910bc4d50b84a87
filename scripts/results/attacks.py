"""For results/attacks.md: the attacks' estimated costs, and a simulation of GEECM."""

import math
import re
import statistics
from typing import Any

from matplotlib import figure, rc_context  # type: ignore

from .measuring import RESULTS, bench, json_output, output
from .pages import Table, Tables, figures

ATTACKS = {"shor": "Shor's algorithm", "geecm": "GEECM", "ecm": "ECM", "nfs": "Number-field sieve"}
QUANTUM = ("shor", "geecm")


def draw_costs(axes: Any, places: list[int], flags: list[str]) -> None:
    estimates = [json_output(f"pqrsa estimate {each} --json") for each in flags]
    for attack, name in ATTACKS.items():
        costs = [estimate[f"{attack}_log2"] for estimate in estimates]
        axes.plot(places, costs, "-" if attack in QUANTUM else "--", label=name)
    axes.set(xscale="log", yscale="log", ylim=(30, 1000))
    axes.minorticks_off()
    costs = [32, 50, 100, 200, 500, 1000]
    axes.set_yticks(costs, [f"$2^{{{cost}}}$" for cost in costs])
    axes.grid(alpha=0.3)


def draw() -> None:
    page = figure.Figure(figsize=(10, 4.2), layout="constrained")
    by_key, by_prime = page.subplots(1, 2, sharey=True)
    sizes = [2**n for n in range(10, 42)]
    draw_costs(by_key, sizes, [f"--key-size {size}B --prime-bits 4096" for size in sizes])
    by_key.set_xticks(sizes[::10], ["1 KiB", "1 MiB", "1 GiB", "1 TiB"])
    by_key.set(title="With 4096-bit primes", xlabel="Key size", ylabel="Estimated operations")
    lengths = [256, 384, 512, 768, 1024, 1536, 2048, 3072, 4096, 6144, 8192]
    draw_costs(by_prime, lengths, [f"--key-size 1TiB --prime-bits {bits}" for bits in lengths])
    by_prime.set_xticks(lengths[::2], map(str, lengths[::2]))
    by_prime.set(title="A 1 TiB key (the sieve is off the scale)", xlabel="Prime bits")
    by_prime.legend(loc="upper left")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "pqrsa"}):
        page.savefig(RESULTS / "attack-costs.svg", metadata={"Date": None, "Creator": None})


def costs() -> Tables:
    draw()
    estimate = json_output("pqrsa estimate --key-size 1TiB --prime-bits 4096 --json")
    rows = [
        [name, f"2^{estimate[f'{attack}_log2']:.1f}", "qubits" if attack in QUANTUM else "bits"]
        + [estimate["assumptions"][attack]]
        for attack, name in ATTACKS.items()
    ]
    # Only the printed table has the bounds.
    lines = output("pqrsa bench curves --seconds 20").splitlines()
    headings, *curves = (re.split(" {2,}", line.strip()) for line in lines if line.startswith("  "))
    return {
        "costs": Table(["Attack", "Estimated operations", "On", "Assumptions"], rows),
        "curves": Table(headings, curves),
    }


def geecm() -> Tables:
    found = bench("geecm", "--seconds 16")
    rows = [
        [row["prime_bits"], row["good_curves"], f"{row['classical_calls']:.1f}"]
        + [f"{math.sqrt(row['classical_calls']):.1f}", row["grover_calls"], f"{row['chance']:.3f}"]
        + [f"{row['blind_calls']:.1f}"]
        for row in found
    ]
    rare = [row for row in found if row["classical_calls"] >= 16]
    fit: dict[str, object] = {"Rows fitted": len(rare)}
    for name, calls in (("Grover", "grover_calls"), ("Grover, blind", "blind_calls")):
        x, y = ([math.log(row[field]) for row in rare] for field in ("classical_calls", calls))
        fit[f"Power for {name}"] = f"{statistics.linear_regression(x, y).slope:.2f}"
    headings = ["Prime bits", "Good curves", "Classical", "Its root", "Grover", "Chance", "Grover, blind"]
    return {"calls": Table(headings, rows), "fit": figures(fit)}

"""usage: make results [PAGES="NAME ..."]

Measures the figures in results/. A name is that of a page or of a section.
It works in TMPDIR, and needs the machine to itself.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable

from . import (
    attacks,
    audit,
    exchange,
    faults,
    forecast,
    key_use,
    keygen,
    nodes,
    primes,
    products,
    releases,
    simulation,
    survival,
    variants,
)
from .measuring import CPU_INFO, GIB, RESULTS, json_output
from .pages import Tables, sections_by_page, update

SECTIONS: dict[str, tuple[Callable[[], Tables], int]] = {  # With the GiB of disk that each needs.
    "search": (primes.search, 0),
    "profile": (primes.profile, 0),
    "node": (primes.node, 0),
    "peers": (primes.peers, 0),
    "lanes": (primes.lanes, 0),
    "peak": (primes.peak, 0),
    "multiply": (products.multiply, 0),
    "tree": (products.tree, 0),
    "tiles": (products.tiles, 4),
    "long-product": (products.long_product, 34),
    "slurm-key": (keygen.slurm_key, 1),
    "dummy-tree": (keygen.dummy_tree, 1),
    "tiled-key": (keygen.tiled_key, 22),
    "terabyte-start": (keygen.terabyte_start, 1),
    "many-workers": (keygen.many_workers, 0),
    "arm": (keygen.arm, 0),
    "key-speed": (key_use.key_speed, 1),
    "hosts": (exchange.hosts, 8),
    "many-ranks": (exchange.many_ranks, 2),
    "large-key": (exchange.large_key, 20),
    "key-table": (key_use.key_table, 2),
    "pqrsa20": (key_use.pqrsa20, 0),
    "second-search": (releases.search, 0),
    "second-products": (releases.products, 0),
    "second-keys": (releases.keys, 6),
    "span": (nodes.span, 4),
    "wire": (nodes.wire, 0),
    "page-faults": (nodes.page_faults, 2),
    "many-jobs": (nodes.many_jobs, 0),
    "survival": (survival.survival, 0),
    "survival-conda": (survival.survival, 0),
    "four-jobs": (faults.four_jobs, 0),
    "fault-schedules": (faults.fault_schedules, 0),
    "campaigns": (faults.campaigns, 0),
    "round-trip": (faults.round_trip, 6),
    "fast-variants": (variants.fast_variants, 0),
    "samplers": (variants.samplers, 0),
    "variants-at-scale": (variants.at_scale, 0),
    "attack-costs": (attacks.costs, 0),
    "geecm": (attacks.geecm, 0),
    "audit": (audit.audit, 0),
    "forecast-check": (forecast.check, 1),
    "forecast-terabyte": (forecast.terabyte, 0),
    "simulation-targets": (simulation.targets, 0),
    "simulation-sizes": (simulation.sizes, 0),
    "simulation-check": (simulation.check, 2),
}
# These need another build, so they are measured only when named.
OTHER_BUILDS = {
    "survival-conda",
    "arm",
    "hosts",
    "page-faults",
    "second-search",
    "second-products",
    "second-keys",
}
# The columns' headings, which results/README.md explains. Any other CPU goes by its full name.
SHORT_NAMES = {
    "Intel(R) Xeon(R) Processor @ 2.60GHz (family 6, model 106), a virtual machine": "Ice Lake",
    "AMD EPYC (family 25, model 1), a virtual machine": "Zen 3",
    "AMD EPYC (family 25, model 17), a virtual machine": "Zen 4",
    "AMD EPYC (family 26, model 2), a virtual machine": "Zen 5",
}


def chosen_sections(names: list[str]) -> list[str]:
    pages = sections_by_page(RESULTS)
    if not set(names) <= {*pages, *SECTIONS}:
        sys.exit("\n".join([__doc__, *(f"{page}: {' '.join(own)}" for page, own in pages.items())]))
    on_pages = {section for page in names or pages for section in pages.get(page, [])}
    return [section for section in SECTIONS if section in names or section in on_pages - OTHER_BUILDS]


def main() -> None:
    sections = chosen_sections(sys.argv[1:])
    for section in sections:
        if shutil.disk_usage(tempfile.gettempdir()).free < (gib := SECTIONS[section][1]) * GIB:
            sys.exit(f"{section} needs {gib} GiB free in TMPDIR")
    machine = json_output("pqrsa bench lanes --kernel portable --json")  # This measures nothing.
    cpu = machine["cpu"] + (", a virtual machine" if "hypervisor" in CPU_INFO else "")
    for section in sections:
        with tempfile.TemporaryDirectory(prefix="pqrsa-results-") as folder:
            os.chdir(folder)
            tables = SECTIONS[section][0]()
            os.chdir(RESULTS)
        pages = update(RESULTS, section, tables, SHORT_NAMES.get(cpu, cpu), machine["provenance"]["commit"])
        print(f"{section}: wrote {', '.join(pages) or 'nothing'}", flush=True)
    print("See that each page's summary still agrees with its tables.")


if __name__ == "__main__":
    main()

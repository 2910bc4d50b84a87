"""For results/releases.md: this program beside the second release, on one thread."""

from statistics import median

from .cells import extent
from .measuring import (
    CPU_KERNELS,
    SEED,
    cpu_seconds_side_by_side,
    json_output,
    output,
    real_key,
    second_release,
)
from .pages import Column, Tables

KERNELS = [kernel for kernel in CPU_KERNELS if kernel in (CPU_KERNELS[0], "avx2")]
RESOURCES = "--threads 1 --memory 4GiB"


def race(commands: dict[str, str]) -> list[list[str]]:
    """In a command, {i} stands for a name that differs with the kernel and the program."""
    rows = [[work, kernel] for work in commands for kernel in KERNELS]
    seconds = cpu_seconds_side_by_side(
        [
            f"{program} {commands[work].format(i=f'{kernel}-{i}')} {RESOURCES} --kernel {kernel}"
            for work, kernel in rows
            for i, program in enumerate((second_release(), "pqrsa"))
        ]
    )
    return [
        [*row, f"{before / now:.2f}×, {now:.1f} s against {before:.1f} s"]
        for row, before, now in zip(rows, seconds[::2], seconds[1::2], strict=True)
    ]


def require_equal(pattern: str) -> None:
    for kernel in KERNELS:
        output(f"cmp {pattern.format(i=f'{kernel}-0')} {pattern.format(i=f'{kernel}-1')}")


def search() -> Tables:
    counts = {256: 65536, 512: 16384, 768: 4096, 1024: 2048, 1536: 512, 2048: 256, 3072: 256, 4096: 256}
    output(f"pqrsa keygen seeding --primes 2 --prime-bits 256 {SEED}")
    rows = race(
        {
            f"{count:,} primes of {bits} bits": f"keygen {bits}-{{i}} --primes {count} --prime-bits {bits} "
            f"--batch-primes {count} {SEED}"
            for bits, count in counts.items()
        }
    )
    for bits in counts:
        require_equal(f"{bits}-{{i}}/key.pub")
    return {"times": Column(["Work", "Kernel"], rows)}


def products() -> Tables:
    rows = []
    for log2 in (16, 18, 19, 20, 20.5, 21, 22, 23, 24, 24.5, 25, 26, 27, 28):
        for kernel in ("avx512" if each == "ifma" else each for each in KERNELS):
            command = f"bench multiply --size {int(2**log2) // 8} --kernel {kernel} --seconds 1 --json"
            ratios = []
            for _ in range(5 if log2 < 25 else 1):
                before, now = (
                    min(json_output(f"{program} {command}")["multiply"][0][kernel]["seconds"]["samples"])
                    for program in (second_release(), "pqrsa")
                )
                ratios.append(before / now)
            turns = f" ({extent(ratios, 2)})" if len(ratios) > 1 else ""
            rows.append([f"2^{log2}", kernel, f"{median(ratios):.2f}×{turns}"])
    return {"times": Column(["Bits", "Kernel"], rows)}


def keys() -> Tables:
    for mib, bits in ((1, 512), (32, 256)):
        real_key(mib, bits)
        output(f"mv key key{mib}")
        output(f"pqrsa encap --key key{mib}/key.pub --out kem{mib} --secret sent{mib}")
    decap = "decap --key key{0}/key.sec --in kem{0} --secret got{0}-{{i}}"
    rows = race(
        {
            "Dummy key of 256 MiB": f"keygen tree-{{i}} --dummy --key-size 256MiB {SEED}",
            "Decap, 32 MiB of 256-bit primes": decap.format(32),
            "Encap, 32 MiB": "encap --key key32/key.pub --out out-{i} --secret other-{i}",
            "Decap, 1 MiB of 512-bit primes": decap.format(1),
        }
    )
    for pattern in ("tree-{i}/key.pub", "got1-{i}", "got32-{i}"):
        require_equal(pattern)
    return {"times": Column(["Work", "Kernel"], rows)}

"""For results/key-use.md: encrypting and decrypting."""

from statistics import median

from .cells import extent
from .measuring import (
    CPU_KERNELS,
    MIB,
    SEED,
    bench,
    measure,
    moved_bytes,
    output,
    real_key,
    report,
    seconds_of,
)
from .pages import Column, Table, Tables


def contest(key: str, command: str) -> Column:
    ours: dict[str, list[float]] = {kernel: [] for kernel in CPU_KERNELS}
    theirs = 0.0
    for turn in range(3):
        output("rm -f out other got")
        output(f"pqrsa {command} --key {key} --threads 1")  # After a pause, fresh pages may be slow.
        for kernel, times in ours.items():
            output("rm -f out other got")
            times.append(measure(f"pqrsa {command} --key {key} --kernel {kernel} --threads 1").wall)
        if turn == 1:
            theirs = sum(bench("paper", f"--key {key}").values())
    rows = [
        [kernel, f"{theirs / median(times):.1f}×, {median(times):.2f} s ({extent(times, 2)})"]
        for kernel, times in ours.items()
    ]
    return Column(["Method"], [["baseline", f"{theirs:.1f} s"], *rows])


def key_speed() -> Tables:
    output(f"pqrsa keygen big --key-size 32MiB --dummy {SEED}")
    tables = {"encryption": contest("big/key.pub", "encap --out out --secret other --dummy")}
    for name, bits in (("decryption", 4096), ("short-primes", 1024)):
        real_key(1, bits)
        output("pqrsa encap --key key/key.pub --out kem --secret sent")
        tables[name] = contest("key/key.sec", "decap --in kem --secret got")
        output("cmp sent got")
        output("rm -r key kem sent")
    return tables


def key_table() -> Tables:
    times, disk = [], []
    for mib, bits in ((1, 4096), (4, 512), (32, 256)):
        real_key(mib, bits)
        sending = measure("pqrsa encap --key key/key.pub --out kem --secret sent --run e --threads 1")
        opening = measure("pqrsa decap --key key/key.sec --in kem --secret got --run d --threads 1")
        output("cmp sent got")
        wall = {stage["stage"]: stage["wall_seconds"] for stage in report("d")["stages"]}
        tree = wall.get("tree", 0)  # A key that is one task's work has none.
        parts = [tree + wall["remainders"], wall["roots"], wall["cofactors"] + wall["interpolation"]]
        seconds = [sending.wall, *parts, opening.wall - sum(parts), opening.wall]
        times.append([f"{mib} MiB", bits, *(f"{each:.1f}" for each in seconds)])
        counts = [moved_bytes("e"), sending.disk_bytes, moved_bytes("d"), opening.disk_bytes]
        disk.append([f"{mib} MiB", *(f"{each / (mib * MIB):.1f}" for each in counts)])
        output("rm -r key kem sent got e d")
    steps = ["Encryption", "Rem. tree", "Cube roots", "CRT tree", "Other", "Decryption"]
    shares = [f"{job}: {what}" for job in ("Encryption", "Decryption") for what in ("moved", "peak disk")]
    return {"times": Table(["Key", "Prime bits", *steps], times), "disk": Table(["Key", *shares], disk)}


def pqrsa20() -> Tables:
    nist = "--format nist --threads 1 --force"
    times: dict[str, list[float]] = {"keygen": [], "encap": [], "decap": []}
    for turn in range(3):
        for name, flags in {
            "keygen": f"{turn} --primes 16384 --prime-bits 512 --threads 1",
            "encap": f"--key {turn}/key.pub --out kem --secret sent {nist}",
            "decap": f"--key {turn}/key.sec --in kem --secret got {nist}",
        }.items():
            times[name].append(seconds_of(f"pqrsa {name} {flags}"))
        output("cmp sent got")
    rows = [
        [f"`{name}`", theirs, f"{median(ours):.2f} ({extent(ours, 2)})"]
        for (name, ours), theirs in zip(times.items(), (35, 0.25, 1.4), strict=True)
    ]
    return {"times": Column(["Command", "Reference code, on a Zen 5"], rows)}

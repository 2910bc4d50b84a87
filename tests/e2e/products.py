"""The commands and operands of tests that run `pqrsa multiply`."""

import math
import random
from pathlib import Path

PLAIN = ["multiply", "a.bin", "b.bin", "--out", "c.bin"]
TILED = [*PLAIN, "--run", "run", "--memory", "64KiB", "--threads", 1]


def write_operands(a, b):
    """Each is its bytes, or a count of random ones."""
    for name, x in (("a.bin", a), ("b.bin", b)):
        Path(name).write_bytes(random.Random(x).randbytes(x) if isinstance(x, int) else x)


def operands(a, b):
    """Also returns the product, as pqrsa writes it."""
    write_operands(a, b)
    product = math.prod(int.from_bytes(Path(name).read_bytes(), "little") for name in ("a.bin", "b.bin"))
    return product.to_bytes(-(-product.bit_length() // 8), "little")

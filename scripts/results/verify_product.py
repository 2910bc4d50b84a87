#!/usr/bin/env python3
"""Checks that C = A * B for files of raw little-endian bytes, modulo fresh random numbers.

usage: verify_product.py A B C

It shares no code with pqrsa: it streams the files through GMP's mpn_mod_1.
"""

import ctypes
import secrets
import sys
from collections.abc import Callable

PIECE_BYTES = 1 << 22
MODULI = 3


def remainder_function() -> Callable[[bytes, int], int]:
    mod_1 = ctypes.CDLL("libgmp.so.10")["__gmpn_mod_1"]
    mod_1.restype, mod_1.argtypes = ctypes.c_uint64, [ctypes.c_char_p, ctypes.c_long, ctypes.c_uint64]
    return lambda piece, modulus: int(mod_1(piece + bytes(-len(piece) % 8), -(-len(piece) // 8), modulus))


def random_prime() -> int:
    while True:
        n = secrets.randbits(61) | 1 << 60 | 1
        if all(pow(base, n - 1, n) == 1 for base in (2, 3, 5, 7)):
            return n


def residues(path: str, moduli: list[int]) -> list[int]:
    remainder = remainder_function()
    sums, bits = [0] * len(moduli), 0
    with open(path, "rb") as file:
        while piece := file.read(PIECE_BYTES):
            sums = [
                (s + remainder(piece, m) * pow(2, bits, m)) % m for s, m in zip(sums, moduli, strict=True)
            ]
            bits += 8 * len(piece)
    return sums


def main() -> None:
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    moduli = [random_prime() for _ in range(MODULI)]
    a, b, c = (residues(path, moduli) for path in sys.argv[1:])
    if any(x * y % m != z for x, y, z, m in zip(a, b, c, moduli, strict=True)):
        sys.exit("wrong: C is not A * B")
    print(f"ok: C = A * B modulo {MODULI} random 61-bit primes")


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""The candidate streams of docs/streams.md, written from that page alone.

usage: streams.py SEED_HEX PRIMES PRIME_BITS [NAME=VALUE ...]

Prints the stream key, and each stream's hint and prime. It is slow, and meant for small keys.
"""

import itertools
import math
import sys
from collections.abc import Mapping

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

SMALL_PRIMORIAL = math.prod(p for p in range(5, 5000) if all(p % d for d in range(2, math.isqrt(p) + 1)))


def derive(secret: bytes, info: str) -> bytes:
    return HKDF(hashes.SHA256(), 32, None, info.encode()).derive(secret)


def keystream(key: bytes, counter: int, size: int) -> bytes:
    return Cipher(algorithms.AES(key), modes.CTR(counter.to_bytes(16, "big"))).encryptor().update(bytes(size))


def lines(params: Mapping[str, object]) -> str:
    return "".join(f"{name}={str(value).lower()}\n" for name, value in sorted(params.items()))


def stream_key(seed: bytes, params: Mapping[str, object]) -> bytes:
    owner = dict(params)
    owner["primes"] = owner.pop("stream_primes", owner["primes"])
    return derive(seed, "pqrsa stream 1\n" + lines(owner))


def candidate(key: bytes, bits: int, stream: int, position: int) -> int:
    blocks = -(-bits // 128)
    x = int.from_bytes(keystream(key, (stream << 64) + position * blocks, 16 * blocks), "little")
    x = x % (1 << bits) | 1 << (bits - 1)
    return x - x % 6 + 5


def is_probable_prime(n: int) -> bool:
    return math.gcd(n, SMALL_PRIMORIAL) == 1 and all(pow(base, n - 1, n) == 1 for base in (2, 7))


def first_prime(key: bytes, bits: int, stream: int) -> tuple[int, int]:
    """Returns the stream's hint and its prime."""
    candidates = ((h, candidate(key, bits, stream, h)) for h in itertools.count())
    return next((h, x) for h, x in candidates if x.bit_length() == bits and is_probable_prime(x))


def main() -> None:
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    count, bits = int(sys.argv[2]), int(sys.argv[3])
    others = dict(argument.split("=", 1) for argument in sys.argv[4:])
    key = stream_key(bytes.fromhex(sys.argv[1]), {"primes": count, "prime_bits": bits, **others})
    print("key", key.hex())
    for stream in range(count):
        hint, prime = first_prime(key, bits, stream)
        print(stream, hint, f"{prime:x}")


if __name__ == "__main__":
    main()

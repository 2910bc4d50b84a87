"""Reads pqrsa's files by docs/formats.md alone, to show that the page is enough."""

import hashlib
import json
import math
import struct
from pathlib import Path
from types import SimpleNamespace

import h5py
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from .program import streams

BLOCK = 2**20


def word(n):
    return n.to_bytes(8, "little")


def split(path, kind):
    first, second, rest = Path(path).read_bytes().split(b"\n", 2)
    assert first == f"pqrsa {kind} 1".encode()
    assert (len(first) + len(second) + 2) % 512 == 0
    return json.loads(second), rest


def leaves(label, body):
    return b"".join(
        hashlib.sha256(f"{label} leaf\n".encode() + word(i // BLOCK) + body[i : i + BLOCK]).digest()
        for i in range(0, len(body), BLOCK)
    )


def tree_hash(label, context, body):
    start = f"{label} root\n".encode() + word(len(context)) + context
    return hashlib.sha256(start + word(len(body)) + leaves(label, body)).digest()


def hashed_body(rest, size, label, context, root):
    table, body = rest[:-size], rest[-size:]
    assert table == leaves(label, body)
    assert tree_hash(label, context.encode(), body).hex() == root
    return body


def compact(fields):
    return json.dumps(fields, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def public_key(path):
    fields, rest = split(path, "public key")
    params = fields["params"]
    powers = [int(power) for power in params.get("powers", "1").split(",")]
    size = -(-sum(powers[i % len(powers)] for i in range(params["primes"])) * params["prime_bits"] // 8)
    context = streams.lines(
        {name: fields[name] for name in ("exponent", "modulus_bits") if name in fields}
    ) + streams.lines(params)
    modulus = int.from_bytes(
        hashed_body(rest, size, "pqrsa public key 1", context, fields["fingerprint"]), "little"
    )
    assert modulus.bit_length() == fields["modulus_bits"]
    return SimpleNamespace(modulus=modulus, **fields)


def secret_key(path, seed):
    fields, rest = split(path, "secret key")
    digest, mac = fields.pop("digest"), fields.pop("mac")
    assert streams.derive(seed, "pqrsa seed check 1\n").hex() == fields["seed_check"]
    assert streams.derive(seed, f"pqrsa secret key mac 1\ndigest={digest}\n").hex() == mac
    count = fields["params"]["primes"]
    body = hashed_body(rest, 2 * count, "pqrsa secret key 1", compact(fields), digest)
    return SimpleNamespace(hints=list(struct.unpack(f"<{count}H", body)), **fields)


def primes(path, seed):
    key = secret_key(path, seed)
    stream_key = streams.stream_key(seed, key.params)
    return [
        streams.candidate(stream_key, key.params["prime_bits"], i, hint) for i, hint in enumerate(key.hints)
    ]


def manifest(run, secret):
    """Its fields, if both its MACs hold."""
    fields = json.loads(Path(run, "run.json").read_text())
    covered = {name: value for name, value in fields.items() if name not in ("digest", "mac", "mark_mac")}
    info = f"pqrsa run mac 2\nmanifest={hashlib.sha256(compact(covered).encode()).hexdigest()}\n"
    mark_key = streams.derive(secret, f"pqrsa marks 1\nrun={fields['id']}\n")
    assert fields["format"] == 2
    assert [fields["mac"], fields["mark_mac"]] == [
        streams.derive(key, info).hex() for key in (secret, mark_key)
    ]
    return fields


def shard_cipher(run, name, seed, file):
    secret = streams.derive(
        seed, f"pqrsa store 1\nrun={json.loads(Path(run, 'run.json').read_text())['id']}\n"
    )
    salt = file["salt"][:].tobytes().hex()
    info = f"block_limbs={file.attrs['block_limbs']}\nlimbs={file['limbs'].size}\nname={name}\nsalt={salt}\n"
    return AESGCM(streams.derive(secret, f"pqrsa shard 1\n{info}sealed=true\n"))


def shard(run, name, seed):
    """The limbs of a sealed shard, as bytes, and its note."""
    with h5py.File(Path(run, name)) as file:
        limbs, tags, note = (file[part][:].tobytes() for part in ("limbs", "tags", "note"))
        block, cipher = 8 * int(file.attrs["block_limbs"]), shard_cipher(run, name, seed, file)

    def unseal(index, data, tag):
        return cipher.decrypt(word(index) + bytes(4), data + tag, None)

    blocks = (limbs[at : at + block] for at in range(0, len(limbs), block))
    plain = b"".join(unseal(i, data, tags[16 * i : 16 * i + 16]) for i, data in enumerate(blocks))
    return plain, json.loads(unseal(2**64 - 1, note, tags[-16:]))


def carrier(path, kind, key):
    """The header's fields, the integer, and what follows it."""
    fields, rest = split(path, kind)
    assert fields["key"] == key.fingerprint
    size = -(-key.modulus_bits // 8)
    return fields, int.from_bytes(rest[:size], "little"), rest[size:]


def cube_root(c, factors):
    n = math.prod(factors)
    return sum(pow(c, (2 * p - 1) // 3, p) * (n // p) * pow(n // p, -1, p) for p in factors) % n


def shared_value(x, kind, key):
    body = x.to_bytes(-(-key.modulus_bits // 8), "little")
    return tree_hash("pqrsa kem 1", streams.lines({"key": key.fingerprint, "kind": kind}).encode(), body)


def confirmation(shared):
    return streams.derive(shared, "pqrsa confirmation 1\n")


def open_kem(path, kind, key, factors):
    _, c, rest = carrier(path, kind, key)
    shared = shared_value(cube_root(c, factors), kind, key)
    assert rest[:32] == confirmation(shared)
    return shared, rest[32:]


def decap(path, key, factors):
    return streams.derive(open_kem(path, "encapsulation", key, factors)[0], "pqrsa secret 1\n")


def decrypt(path, key, factors):
    shared, rest = open_kem(path, "ciphertext", key, factors)
    cipher, size = AESGCM(streams.derive(shared, f"pqrsa file 1\nsalt={rest[:32].hex()}\n")), 2**16 + 16
    chunks = [rest[at : at + size] for at in range(32, len(rest), size)]
    assert len(chunks[-1]) < size
    return b"".join(cipher.decrypt(word(i) + bytes(4), chunk, None) for i, chunk in enumerate(chunks))


def full_domain_hash(fields, key, message):
    digest = tree_hash("pqrsa message 1", b"", message)
    hash_key = streams.derive(digest, "pqrsa signature 1\n" + streams.lines(fields))
    bits = key.modulus_bits - 1
    return int.from_bytes(streams.keystream(hash_key, 0, -(-bits // 8)), "little") % 2**bits


def verify(path, key, message, exponent=3):
    fields, s, rest = carrier(path, "signature", key)
    return (
        rest == b""
        and s < key.modulus
        and pow(s, exponent, key.modulus) == full_domain_hash(fields, key, message)
    )

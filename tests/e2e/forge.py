"""Files that are well formed and wrong, as a faulty node or a forger would leave them."""

import hashlib
import json
from pathlib import Path

import h5py
import numpy

from . import reader
from .program import SEED, streams


def shard(run, name, limbs):
    """Replaces the limbs of a shard of one block."""
    with h5py.File(Path(run, name), "r+") as file:
        sealed = reader.shard_cipher(run, name, SEED, file).encrypt(bytes(12), limbs, None)
        file["limbs"][:] = numpy.frombuffer(sealed[:-16], "<u8")
        file["tags"][:16] = numpy.frombuffer(sealed[-16:], "u1")


def manifest(path, edit):
    """Changes a manifest, and gives it the digest that anyone can compute."""
    fields = json.loads(Path(path).read_text())
    edit(fields)
    covered = [fields[name] for name in ("job", "params", "layout", "id", "seed_check")]
    fields["digest"] = hashlib.sha256(f"pqrsa run 1\n{reader.compact(covered)}".encode()).hexdigest()
    Path(path).write_text(json.dumps(fields))


def public_key(path, modulus):
    """Replaces N by a number of the same length."""
    fields, rest = reader.split(path, "public key")
    body = modulus.to_bytes(len(rest) - 32, "little")
    label = "pqrsa public key 1"
    context = streams.lines({"modulus_bits": fields["modulus_bits"], **fields["params"]})
    fields["fingerprint"] = reader.tree_hash(label, context.encode(), body).hex()
    header = f"{label}\n{reader.compact(fields)}".ljust(511) + "\n"
    Path(path).write_bytes(header.encode() + reader.leaves(label, body) + body)


def carrier(path, kind, key, integer, rest=b""):
    header = f"pqrsa {kind} 1\n{reader.compact({'key': key.fingerprint})}".ljust(511) + "\n"
    Path(path).write_bytes(header.encode() + integer.to_bytes(-(-key.modulus_bits // 8), "little") + rest)

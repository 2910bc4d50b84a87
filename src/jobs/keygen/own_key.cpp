#include "jobs/keygen/own_key.h"

#include <fmt/format.h>

#include "base/stop.h"
#include "base/threads.h"
#include "jobs/keygen/prime_source.h"
#include "math/primes/rebalancing.h"
#include "storage/files/marker_file.h"

namespace pqrsa {
namespace {

constexpr const char* kPublicKeyMark = "work/key/written";

Error foreign(const fs::path& path) {
  return {Status::kUsage, path.string() + " is not this run's key",
          fmt::format("move it away, or run `pqrsa repair {}`, which sets it aside and makes the right one",
                      path.parent_path().string())};
}

bool is_product_of_primes(const PublicKey& key, const KeyLayout& layout, const TaskEnvironment& env,
                          const Secret& seed) {
  const KeyParams& params = layout.params;
  const PrimeSource source = PrimeSource::from_hints(params, seed, stored_hints(env.store, layout));
  const PrimeRange all{0, params.primes};
  const auto read = [&](Limbs out, u64 at) { key.modulus.read(writable_bytes_of(out), at * kLimbBytes); };
  const u64 limbs = ceil_div(params.key_bytes(), kLimbBytes);
  std::vector<u64> top(1);
  u64 below = limbs;
  while (below > 0 && top[0] == 0) read(top, --below);
  return env.residue_of_range(0, limbs, read) == source.residue(env.ring, all) &&
         key.info.modulus_bits == below * kLimbBits + bit_length(top) &&
         (params.crt_bits == 0 ||
          key.info.long_exponent == rebalanced_exponent_vartime(seed, params, source.primes(all)));
}

void read_every_block(const HashedBody& body) {
  parallel_for(ceil_div(body.bytes(), kHashBlockBytes), [&](u64 block) {
    throw_if_stopped();
    Buffer<u8> bytes(body.block_bytes(block));
    body.read(bytes, block * kHashBlockBytes);
  });
}

}  // namespace

void mark_public_key(const Store& store, const KeyInfo& info) {
  try {
    set_mark(store.path(kPublicKeyMark), store.secret, info.fingerprint);
  } catch (const FileError& error) {
    if (error.code() != ENOENT) throw;  // Else the work folder has gone, and the key is checked the long way.
  }
}

KeyInfo own_public_key(const KeyLayout& layout, const TaskEnvironment& env, const Secret& seed) {
  const Store& store = env.store;
  if (!store.await(kPublicKeyFile)) throw BadShard::missing(kPublicKeyFile);
  try {
    const PublicKey key = PublicKey::open(store.path(kPublicKeyFile));
    if (key.info.params.lines() == layout.params.lines() &&
        (has_mark(store.path(kPublicKeyMark), store.secret, key.info.fingerprint) ||
         is_product_of_primes(key, layout, env, seed)))
      return key.info;
  } catch (const FileError& error) {
    if (error.code() != ENOENT) throw;
    throw BadShard::missing(kPublicKeyFile);
  } catch (const Error& error) {
    if (error.status() != Status::kUsage) throw;
    throw BadShard(kPublicKeyFile, "is damaged");
  }
  throw BadShard(kPublicKeyFile, "is not this run's key");
}

SecretKey own_secret_key(const KeyLayout& layout, const Secret& seed) {
  const fs::path path = layout.run_dir / kSecretKeyFile;
  SecretKey key = SecretKey::open(path);
  if (!key.is_authentic(seed) || key.holds_primes() || key.info().params.lines() != layout.params.lines())
    throw foreign(path);
  return key;
}

KeyInfo own_key(const KeyLayout& layout, const Secret& seed, bool read_through) {
  const SecretKey secret = own_secret_key(layout, seed);
  const PublicKey open = PublicKey::open(layout.run_dir / kPublicKeyFile);
  if (open.info != secret.info()) throw foreign(open.modulus.path());
  if (read_through) {
    read_every_block(secret.body());
    read_every_block(open.modulus);
  }
  return secret.info();
}

}  // namespace pqrsa

#include "jobs/keygen/own_key.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/record.h"
#include "base/stop.h"
#include "base/threads.h"
#include "jobs/keygen/key_layout.h"
#include "math/primes/stream.h"
#include "storage/formats/seed.h"
#include "storage/run/manifest.h"
#include "storage/run/outputs.h"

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

constexpr std::array kKeyFiles{kPublicKeyFile, kSecretKeyFile};

// Empty if the file has none.
KeyHeader header_in(const fs::path& path) {
  try {
    return KeyHeader::of(path);
  } catch (const Error& error) {
    if (error.status() != Status::kUsage) throw;
    return {};
  }
}

bool may_be_same_key(const fs::path& dir, const KeyParams& params, const fs::path& seed_file) {
  if (!is_piped(seed_file) && !file_exists(seed_file)) return false;
  const std::string check = header_in(dir / kSecretKeyFile).seed_check;
  if (!check.empty() && check != seed_check(read_seed(seed_file))) return false;
  return std::ranges::any_of(
      kKeyFiles, [&](const char* name) { return header_in(dir / name).params == document_of(params); });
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

void check_old_key(const fs::path& dir, const KeyParams& params, const fs::path& seed_file, bool force) {
  const auto* name =
      std::ranges::find_if(kKeyFiles, [&](const char* file) { return file_exists(dir / file); });
  if (name == kKeyFiles.end() || RunView::exists(dir)) return;
  if (params.dummy) {
    throw Error(Status::kUsage,
                fmt::format("{} already holds {}, and a rehearsal replaces no file", dir.string(), *name),
                "name a new directory");
  }
  if (!force) {
    throw Error(Status::kUsage, fmt::format("{} is not a run, and already holds {}", dir.string(), *name),
                "name a new directory, or add --force to set that key aside");
  }
  // A key is often replaced because its seed has leaked, so a seed that lies with it is not used unasked.
  const bool inherits_seed = seed_file == dir / kKeySeedFile && file_exists(seed_file);
  if (!inherits_seed && !may_be_same_key(dir, params, seed_file)) return;
  throw Error(Status::kUsage,
              fmt::format("{} may be the seed of the key in {}, and would give no new one",
                          seed_file.string(), dir.string()),
              "name a new directory, or a --seed-file that does not exist yet");
}

void set_old_key_aside(const fs::path& dir) {
  const std::string prefix = "replaced-" + random_hex(4) + "-";
  for (const char* name : kKeyFiles) {
    if (!file_exists(dir / name)) continue;
    replace_file(dir / name, dir / (prefix + name));
    say(fmt::format("the old {} is now {}", name, (dir / (prefix + name)).string()));
  }
}

}  // namespace pqrsa

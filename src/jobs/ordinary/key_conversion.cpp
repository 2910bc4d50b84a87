#include "jobs/ordinary/key_conversion.h"

#include <fmt/format.h>

#include <atomic>

#include "base/threads.h"
#include "base/units.h"
#include "jobs/input_file.h"
#include "jobs/keygen/key_layout.h"
#include "jobs/number_file.h"
#include "math/arith/tree.h"
#include "math/primes/primality.h"
#include "storage/files/output.h"
#include "storage/formats/key_file.h"
#include "storage/formats/nist.h"

namespace pqrsa {
namespace {

void write_primes(const fs::path& out, const fs::path& secret_key, const fs::path& seed_file, bool force,
                  const std::function<std::string(ConstLimbs prime, u64 longest_bits)>& form_of) {
  constexpr u64 kPiecePrimes = u64{1} << 12;
  const auto key = std::make_shared<const SecretKey>(SecretKey::open(secret_key));
  const KeyParams& params = key->info().params;
  const PrimeSource source = PrimeSource::from_key(key, key->unlock(seed_file));
  Output output(out, Access::kOwner, force);
  const u64 width = ceil_div(source.longest_bits, kLimbBits);
  for (u64 first = 0; first < params.primes; first += kPiecePrimes) {
    const u64 count = std::min(kPiecePrimes, params.primes - first);
    const Natural primes = source.primes({first, count});
    std::string piece;
    for (u64 i = 0; i < count; ++i) piece += form_of(primes.slice(i * width, width), source.longest_bits);
    output.file().write(bytes_of(piece));
  }
  output.commit();
}

void require_room_to_check(const KeyParams& params, const Settings& settings) {
  const u64 needed = remainders_bytes(params.primes, params.prime_limbs()) + 6 * params.key_bytes();
  if (needed <= settings.memory().task_bytes()) return;
  throw Error(Status::kUsage,
              fmt::format("converting this secret key needs {} MiB of memory",
                          settings.memory().least_bytes_for(needed) / kMiB),
              "use a larger node, or give more --memory");
}

// The last two thirds of a secret key: (N/p)^-1 mod p for each prime, and N. The sum of every N/p is N/p
// modulo p. Nothing if two primes are equal.
std::optional<Natural> derived_part(ConstLimbs primes, u64 width) {
  Natural derived(2 * primes.size()), cofactors;
  {
    const Tree tree(primes, width);
    for (u64 i = 0; i < primes.size(); ++i) derived[i] = i % width == 0 ? 1 : 0;
    cofactors = tree.combine(derived.slice(0, primes.size()));
    assign(derived.slice(primes.size(), primes.size()), tree.root());
  }
  const Natural rests = remainders(cofactors, primes, width);
  std::atomic<bool> distinct{true};
  parallel_for(primes.size() / width, [&](u64 i) {
    mpz_class inverse;
    if (mpz_invert(inverse.get_mpz_t(), to_mpz(rests.slice(i * width, width)).get_mpz_t(),
                   to_mpz(primes.subspan(i * width, width)).get_mpz_t()) == 0)
      distinct = false;
    assign(derived.slice(i * width, width), limbs_of(inverse));
  });
  if (!distinct) return std::nullopt;
  return derived;
}

Error not_a_key(const fs::path& path, const std::string& problem) {
  return {Status::kUsage, fmt::format("{} is not a NIST key: {}", path.string(), problem),
          "it must be the raw bytes that the reference code writes, not hex"};
}

void check_secret(const fs::path& path, const KeyParams& params, ConstLimbs key) {
  const u64 width = params.prime_limbs();
  const ConstLimbs primes = key.first(key.size() / 3);
  parallel_for(params.primes, [&](u64 i) {
    const ConstLimbs p = primes.subspan(i * width, width);
    if (bit_length(p) == params.prime_bits && to_mpz(p) % 3 == 2 && independent_test_vartime(p)) return;
    throw not_a_key(path,
                    fmt::format("factor {} is not a {}-bit prime that is 2 mod 3", i, params.prime_bits));
  });
  const std::optional<Natural> derived = derived_part(primes, width);
  if (!derived) throw not_a_key(path, "two of its primes are equal");
  if (!std::ranges::equal(*derived, key.subspan(primes.size())))
    throw not_a_key(path, "its modulus or coefficients do not match its primes");
}

}  // namespace

void export_modulus(const fs::path& out, const fs::path& public_key, bool force) {
  const PublicKey key = PublicKey::open(public_key);
  Output output(out, Access::kUmask, force);
  key.modulus.copy_to(output.file(), key.info.modulus_bytes());
  output.commit();
}

void export_primes(const fs::path& out, const fs::path& secret_key, const fs::path& seed_file, bool force) {
  write_primes(out, secret_key, seed_file, force, [](ConstLimbs prime, u64 longest_bits) {
    const ConstBytes bytes = bytes_of(prime).first(ceil_div(longest_bits, 8));
    return std::string(bytes.begin(), bytes.end());
  });
}

void export_text(const fs::path& out, const fs::path& key, int base, const Settings& settings) {
  if (is_secret_key(key)) {
    return write_primes(out, key, settings.seed_file, settings.force, [base](ConstLimbs prime, u64) {
      return text_of_vartime(to_mpz(prime), base) + "\n";
    });
  }
  const PublicKey public_key = PublicKey::open(key);
  require_text_room("the modulus", public_key.info.modulus_bytes(), settings.memory());
  Output output(out, Access::kUmask, settings.force);
  Natural modulus(public_key.info.modulus_limbs());
  public_key.modulus.read(writable_bytes_of(modulus), 0);
  write_number_line(output.file(), modulus, base);
  output.commit();
}

void export_nist(const fs::path& out, const fs::path& key, const Settings& settings) {
  if (!is_secret_key(key)) {
    const PublicKey public_key = PublicKey::open(key);
    require_nist_key(public_key.info);
    Output output(out, Access::kUmask, settings.force);
    public_key.modulus.copy_to(output.file(), public_key.modulus.bytes());
    return output.commit();
  }
  const auto secret_key = std::make_shared<const SecretKey>(SecretKey::open(key));
  const KeyInfo& info = secret_key->info();
  require_nist_key(info);
  require_room_to_check(info.params, settings);
  const PrimeSource source = PrimeSource::from_key(secret_key, secret_key->unlock(settings.seed_file));
  Output output(out, Access::kOwner, settings.force);
  const Natural primes = source.primes({0, info.params.primes});
  const Natural derived = derived_part(primes, info.params.prime_limbs()).value();
  if (!info.has_modulus(derived.slice(primes.size(), primes.size()))) {
    throw WrongResult("the primes do not multiply to the key's modulus");
  }
  output.file().write(bytes_of(primes));
  output.file().write(bytes_of(derived));
  output.commit();
}

KeyInfo import_nist(const fs::path& dir, const fs::path& in, const Settings& settings) {
  const File file = File::open(InputFile::of(in).path);
  if (begins_as_text(file)) throw not_a_key(in, "it is text");
  const std::vector<KeyParams> sets = nist_sets();
  const auto params = std::ranges::find_if(sets, [&](const KeyParams& set) {
    return file.size() == set.key_bytes() || file.size() == 3 * set.key_bytes();
  });
  if (params == sets.end())
    throw not_a_key(in, fmt::format("no parameter set has keys of {} bytes", file.size()));
  const bool secret = file.size() != params->key_bytes();
  if (secret) require_room_to_check(*params, settings);

  Natural key(file.size() / kLimbBytes);
  file.read(writable_bytes_of(key));
  const u64 limbs = params->key_bytes() / kLimbBytes;
  const ConstLimbs modulus = key.slice(key.size() - limbs, limbs);
  if (modulus[0] % 2 == 0 || bit_length(modulus) <= params->primes * (params->prime_bits - 1))
    throw not_a_key(in, "its modulus is even or too short");
  if (secret) check_secret(in, *params, key);

  return write_imported_key(dir, *params, modulus, 0, key.slice(0, secret ? limbs : 0), params->prime_bits,
                            settings.seed_file);
}

}  // namespace pqrsa

#include "jobs/ordinary/export.h"

#include "base/threads.h"
#include "jobs/keygen/prime_source.h"
#include "jobs/number_file.h"
#include "storage/files/output.h"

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
  if (read_header(File::open(key), Status::kUsage).kind == kSecretKeyKind) {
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

}  // namespace pqrsa

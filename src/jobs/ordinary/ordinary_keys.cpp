#include "jobs/ordinary/key_conversion.h"

#include <fmt/format.h>

#include <set>

#include "base/units.h"
#include "jobs/input_file.h"
#include "jobs/keygen/key_layout.h"
#include "jobs/number_file.h"
#include "math/arith/tree.h"
#include "math/primes/primality.h"
#include "math/primes/stream.h"
#include "storage/files/output.h"
#include "storage/formats/key_file.h"
#include "storage/formats/pem.h"

namespace pqrsa {
namespace {

void require_ordinary(const KeyParams& params) {
  if (params.is_ordinary() && !params.dummy) return;
  throw Error(
      Status::kUsage, "there is no compressed form of a " + params.describe(),
      fmt::format("it is for real keys of up to {} bits; key.sec and its seed are as small for any other",
                  format_count(kMostOrdinaryBits)));
}

void require_pem_form(const KeyInfo& info, bool secret, u64 exponent) {
  const KeyParams& params = info.params;
  if (params.usage == "blind" || params.dummy)
    throw Error(Status::kUsage, "a dummy key, or one for blind signatures, serves no other format",
                "make a standard key for that");
  if (secret && !params.powers.empty())
    throw Error(Status::kUsage, "PKCS #1 has no place for a repeated prime",
                "the public key can be exported, from key.pub");
  require_within_openssl(info.modulus_bits, bit_length(limbs_of(info.exponent(exponent))),
                         secret ? params.primes : 2);
}

// The parameters of a key that brings none. Every prime is taken to be as long as the mean.
KeyParams shape_of(const PemKey& key, u64 primes) {
  KeyParams params{.primes = key.primes.empty() ? primes : key.primes.size()};
  params.prime_bits = ceil_div(bit_length(limbs_of(key.n)), params.primes);
  if ((key.e >> kMostExponentBits) == 0) {
    params.exponent = key.e;
  } else {
    params.crt_bits = params.prime_bits;
  }
  params.validate();
  return params;
}

void check_pem(const fs::path& path, const PemKey& key, const KeyParams& params) {
  const auto require = [&](bool condition, const std::string& problem) {
    if (!condition)
      throw Error(Status::kUsage, fmt::format("{} is not a sound RSA key: {}", path.string(), problem),
                  "copy it again");
  };
  require(key.n % 2 == 1 && key.e % 2 == 1 && key.e >= 3 && key.e < key.n, "N or e is even or out of range");
  const bool has_exponent =
      params.crt_bits != 0 || (params.exponents.empty() ? key.e == params.exponent
                                                        : std::ranges::count(params.exponents, key.e) != 0);
  require(has_exponent && params.admits(bit_length(limbs_of(key.n))) && params.usage == "standard" &&
              !params.dummy &&
              (key.primes.empty() || (key.primes.size() == params.primes && params.powers.empty())),
          "its line of pqrsa parameters is another key's");
  if (key.primes.empty()) return;
  mpz_class product = 1;
  for (const mpz_class& p : key.primes) product *= p;
  require(product == key.n, "its primes do not multiply to N");
  require(std::set(key.primes.begin(), key.primes.end()).size() == key.primes.size(),
          "two of its primes are equal");
  for (const mpz_class& p : key.primes) {
    require(independent_test_vartime(limbs_of(p)), "a factor is not prime");
    require(gcd(p - 1, params.crt_bits != 0 ? key.e : params.all_exponents()) == 1 && key.e % (p - 1) != 1,
            "its exponent does not suit its primes");
  }
}

}  // namespace

void export_pem(const fs::path& out, const fs::path& key, bool pkcs1, u64 exponent,
                const Settings& settings) {
  const bool secret = is_secret_key(key);
  const KeyInfo info = read_key_info(key);
  require_pem_form(info, secret, exponent);
  PemKey pem{1, info.exponent(exponent), {}, info.params};
  if (secret) {
    const auto file = std::make_shared<const SecretKey>(SecretKey::open(key));
    for (const auto& factor : PrimeSource::from_key(file, file->unlock(settings.seed_file)).prime_powers())
      pem.n *= pem.primes.emplace_back(to_mpz(factor.prime));
    if (!info.has_modulus(limbs_of(pem.n)))
      throw WrongResult("the primes do not multiply to the key's modulus");
  } else {
    Natural modulus(info.modulus_limbs());
    PublicKey::open(key).modulus.read(writable_bytes_of(modulus), 0);
    pem.n = to_mpz(modulus);
  }
  Output output(out, secret ? Access::kOwner : Access::kUmask, settings.force);
  output.file().write(bytes_of(format_pem_vartime(pem, pkcs1)));
  output.commit();
}

KeyInfo import_pem(const fs::path& dir, const fs::path& in, u64 primes, const Settings& settings) {
  const PemKey key = decode_pem(read_text(in, kMostPemBytes), in);
  if (const u64 bits = bit_length(limbs_of(key.n)); bits > kMostOrdinaryBits)
    throw Error(Status::kUsage, fmt::format("{} has a modulus of {} bits", in.string(), format_count(bits)),
                fmt::format("the most is {}", format_count(kMostOrdinaryBits)));
  const KeyParams params = key.params ? *key.params : shape_of(key, primes);
  check_pem(in, key, params);
  u64 bits = params.prime_bits;
  for (const mpz_class& p : key.primes) bits = std::max(bits, bit_length(limbs_of(p)));
  const u64 width = ceil_div(bits, kLimbBits);
  Natural packed(key.primes.size() * width);
  for (u64 i = 0; i < key.primes.size(); ++i) assign(packed.slice(i * width, width), limbs_of(key.primes[i]));
  return write_imported_key(dir, params, limbs_of(key.n), params.crt_bits != 0 ? key.e : 0, packed, bits,
                            settings.seed_file);
}

void export_compressed(const fs::path& out, const fs::path& key, const Settings& settings) {
  const SecretKey file = SecretKey::open(key);
  require_ordinary(file.info().params);
  if (file.holds_primes())
    throw Error(Status::kUsage, "an imported key's primes come from no seed, so it cannot be compressed",
                "use --format pem");
  Output output(out, Access::kOwner, settings.force);
  output.file().write(file.unlock(settings.seed_file).bytes);
  output.file().write(bytes_of(file.hints(0, file.info().params.primes)));
  output.commit();
}

KeyInfo import_compressed(const fs::path& dir, const fs::path& in, const KeyParams& params,
                          const Settings& settings) {
  params.validate();
  require_ordinary(params);
  const auto refuse = [&](const std::string& problem) {
    return Error(Status::kUsage,
                 fmt::format("{} is not a compressed {}: {}", in.string(), params.describe(), problem),
                 "give every setting of the key that keygen was given");
  };
  Secret seed;
  std::vector<Hint> hints(params.primes);
  const File file = File::open(InputFile::of(in).path);
  if (file.size() >= seed.bytes.size() && begins_as_text(file))
    throw Error(Status::kUsage, in.string() + " is text, and a compressed key is raw bytes",
                "decode it first, as `xxd -r -p` does for hex");
  if (const u64 bytes = seed.bytes.size() + bytes_of(hints).size(); file.size() != bytes)
    throw refuse(fmt::format("that has {} bytes", bytes));
  file.read(seed.bytes);
  file.read(writable_bytes_of(hints));
  const Streams streams = Streams::of(seed, params);
  for (u64 i = 0; i < params.primes; ++i) {
    const Natural prime = regenerate_primes(streams, i, std::span(hints).subspan(i, 1));
    if (!independent_test_vartime(prime) || gcd(to_mpz(prime) - 1, streams.exponent) != 1)
      throw refuse("its hints lead to no primes");
  }
  return write_ordinary_key(dir, params, seed,
                            settings.seed_file.empty() ? dir / "key.seed" : settings.seed_file, hints);
}

KeyInfo write_ordinary_key(const fs::path& dir, const KeyParams& params, const Secret& seed,
                           const fs::path& seed_file, const std::vector<Hint>& hints) {
  const HintSource some = [&](u64 first, u64 count) {
    return std::vector(&hints[first], hints.data() + first + count);
  };
  const PrimeSource source = PrimeSource::from_hints(params, seed, some);
  const PrimeRange all{0, params.primes};
  const Natural modulus = product_of(source.factors(all), params.factor_limbs());
  if (const ResidueRing ring(seed); ring.of(modulus) != source.residue(ring, all))
    throw WrongResult("a modulus failed its residue check");
  const mpz_class exponent =
      params.crt_bits != 0 ? rebalanced_exponent_vartime(seed, params, source.primes(all)) : 0;
  return write_key_folder(dir, params, modulus, exponent, seed_file,
                          [&](const File& file, const KeyInfo& info) {
                            keep_seed(seed_file, seed);
                            SecretKey::write(file, info, seed, recorded_seed_path(seed_file), some);
                          });
}

}  // namespace pqrsa

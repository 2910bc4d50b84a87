#include "math/primes/key_params.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>
#include <sstream>

#include "base/error.h"
#include "base/json.h"
#include "base/units.h"

namespace pqrsa {
namespace {

void require(bool condition, const std::string& problem, const std::string& hint) {
  if (!condition) throw Error(Status::kUsage, problem, hint);
}

std::string list_text(const std::vector<u64>& list) { return fmt::format("{}", fmt::join(list, ",")); }

void validate_exponents(const KeyParams& key) {
  require(key.exponent >= 3 && key.exponent % 2 == 1 && (key.exponent >> kMostExponentBits) == 0,
          "the exponent must be odd, at least 3, and below 2^256", "3 and 65537 are usual");
  require((key.exponent != 3 ? 1 : 0) + (key.exponents.empty() ? 0 : 1) + (key.crt_bits != 0 ? 1 : 0) <= 1,
          "a key has one exponent, or a batch of exponents, or is rebalanced", "keep one of those settings");
  u64 product = 1;
  for (const u64 e : key.exponents) {
    require(key.exponents.size() >= 2 && key.exponents.size() <= kMostListed && e >= 3 && e % 2 == 1 &&
                e <= kMostBatchExponent && std::gcd(e, product) == 1,
            fmt::format("a batch needs 2 to {} odd exponents, from 3 to {}, of which no two share a factor",
                        kMostListed, kMostBatchExponent),
            "the smallest are fastest, as in 3,5,7,11");
    product *= e;
  }
  require(key.usage != "blind" || (key.exponents.empty() && key.crt_bits == 0),
          "a key for blind signatures is neither rebalanced nor for batches", "give it one --exponent");
}

void validate_powers(const KeyParams& key) {
  if (key.powers.empty()) return;
  require(key.powers.size() <= std::min(kMostListed, key.primes) && std::ranges::min(key.powers) >= 1 &&
              key.highest_power() >= 2 && key.highest_power() <= kMostPower,
          fmt::format("powers lists up to {} numbers from 1 to {}, and no more than there are primes",
                      kMostListed, kMostPower),
          "2,1 makes p^2 q");
  require(std::reduce(key.powers.begin(), key.powers.end(), u64{0}, std::gcd<u64, u64>) == 1,
          "these powers make N a perfect power, whose root anyone can take",
          "choose powers with no common factor, such as 2,1");
}

void validate_rebalancing(const KeyParams& key) {
  if (key.crt_bits == 0) return;
  require(
      key.is_ordinary(),
      fmt::format("a rebalanced key's e is as long as N, so each encryption would take {} squarings modulo N",
                  format_count(key.nominal_bits())),
      fmt::format("such a key has at most {} bits", format_count(kMostOrdinaryBits)));
  require(key.crt_bits >= key.least_crt_bits(),
          fmt::format("the square-root attack finds {}-bit CRT exponents in about 2^{} steps", key.crt_bits,
                      key.crt_bits / 2),
          fmt::format("a modulus of {} bits needs crt_bits of {} or more", key.nominal_bits(),
                      key.least_crt_bits()));
  require(key.crt_bits <= key.prime_bits,
          fmt::format("CRT exponents of {} bits are longer than the primes", key.crt_bits),
          "choose longer primes, or do not rebalance");
  require(!key.dummy && key.powers.empty(), "a rebalanced key needs real, distinct primes",
          "leave out --dummy and --powers");
}

}  // namespace

u64 KeyParams::highest_power() const { return powers.empty() ? 1 : std::ranges::max(powers); }

u64 KeyParams::degree() const {
  if (powers.empty()) return primes;
  u64 sum = primes / powers.size() * std::reduce(powers.begin(), powers.end());
  for (u64 i = 0; i < primes % powers.size(); ++i) sum += powers[i];
  return sum;
}

u64 KeyParams::primes_within(u64 degree) const {
  const u64 period = std::max<u64>(1, powers.size()),
            sum = std::max<u64>(1, std::reduce(powers.begin(), powers.end()));
  u64 count = degree / sum * period;
  for (u64 left = degree % sum; left >= power_of(count); ++count) left -= power_of(count);
  return count;
}

mpz_class KeyParams::all_exponents() const {
  return exponents.empty() ? exponent
                           : std::reduce(exponents.begin(), exponents.end(), u64{1}, std::multiplies());
}

// Twice the strength that NIST gives a modulus of each size.
u64 KeyParams::least_crt_bits() const {
  u64 least = 160;
  for (const auto& [from_bits, bits] :
       {std::pair<u64, u64>{2048, 224}, {3072, 256}, {7680, 384}, {15360, 512}}) {
    if (nominal_bits() >= from_bits) least = bits;
  }
  return least;
}

void KeyParams::validate() const {
  require(
      modulus_bits == 0 || (modulus_bits <= kMostOrdinaryBits && primes >= 2 && primes <= modulus_bits &&
                            prime_bits == ceil_div(modulus_bits, std::max<u64>(1, degree())) &&
                            prime_bits >= kLeastPrimeBits && prime_bits <= kMostPrimeBits),
      fmt::format("{} primes of {} bits do not make a modulus of exactly {} bits", primes, prime_bits,
                  modulus_bits),
      fmt::format("modulus_bits is at most {}; give --primes with it, so that each has from {} to {} bits",
                  kMostOrdinaryBits, kLeastPrimeBits, kMostPrimeBits));
  if (prime_bits < kLeastPrimeBits || prime_bits > kMostPrimeBits) {
    throw Error(Status::kUsage, fmt::format("prime_bits is {}", prime_bits),
                fmt::format("choose from {} to {} bits", kLeastPrimeBits, kMostPrimeBits));
  }
  if (primes < 2) {
    throw Error(Status::kUsage,
                fmt::format("a key needs at least 2 primes, and this one has room for {}", primes),
                fmt::format("with {}-bit primes the smallest key size is {}", prime_bits,
                            format_size(ceil_div(2 * prime_bits, 8))));
  }
  if (primes > kMostKeyBits / prime_bits / std::clamp<u64>(highest_power(), 1, kMostPower)) {
    throw Error(Status::kUsage,
                fmt::format("{} primes of {} bits are too many", format_count(primes), prime_bits),
                fmt::format("the largest key size is {}", format_size(kMostKeyBits / 8)));
  }
  if (stream_primes != 0 && stream_primes <= primes) {
    throw Error(Status::kUsage,
                fmt::format("a key of {} primes is not smaller than the one that it comes from",
                            format_count(primes)),
                "ask for fewer, or give no size to take all that have been found; if that is all of them, "
                "resume that run");
  }
  if (usage != "standard" && usage != "blind") {
    throw Error(Status::kUsage, "the key's usage is unknown", "choose standard or blind");
  }
  require(std::ranges::count(sampler_names(), sampler) != 0, "the key's sampler is unknown",
          fmt::format("choose from {}", fmt::join(sampler_names(), ", ")));
  validate_exponents(*this);
  validate_powers(*this);
  validate_rebalancing(*this);
  require(stream_primes == 0 || (modulus_bits == 0 && crt_bits == 0 && powers.empty()),
          "no smaller key is made from one with an exact length, powers or short CRT exponents",
          "make a new key");
}

std::vector<std::string> KeyParams::warnings() const {
  std::vector<std::string> texts;
  if (!powers.empty()) {
    texts.emplace_back(
        "warning: the post-quantum paper warns against repeated primes: lattice attacks gain on them, and an "
        "N-th "
        "power has a small order, which Shor's algorithm finds fast\n"
        "hint: leave out --powers for a key that must be post-quantum");
  }
  if (crt_bits != 0 && 4 * crt_bits < prime_bits) {
    texts.push_back(
        fmt::format("warning: CRT exponents under a quarter of a prime's length come within the bounds of "
                    "lattice attacks\n"
                    "hint: --crt-bits {} is outside them",
                    ceil_div(prime_bits, 4)));
  }
  return texts;
}

Json KeyParams::to_json() const {
  Json json{{"primes", primes}, {"prime_bits", prime_bits}};
  if (usage != KeyParams{}.usage) json["usage"] = usage;
  if (dummy) json["dummy"] = true;
  if (stream_primes != 0) json["stream_primes"] = stream_primes;
  if (sampler != KeyParams{}.sampler) json["sampler"] = sampler;
  if (exponent != 3)
    json["exponent"] = exponent.fits_ulong_p() ? Json(exponent.get_ui()) : Json(exponent.get_str());
  if (!exponents.empty()) json["exponents"] = list_text(exponents);
  if (crt_bits != 0) json["crt_bits"] = crt_bits;
  if (!powers.empty()) json["powers"] = list_text(powers);
  if (modulus_bits != 0) json["modulus_bits"] = modulus_bits;
  return json;
}

KeyParams KeyParams::from_json(const Json& json) {
  KeyParams params{.primes = json.at("primes"),
                   .prime_bits = json.at("prime_bits"),
                   .usage = json.value("usage", KeyParams{}.usage),
                   .dummy = json.value("dummy", false),
                   .stream_primes = json.value("stream_primes", u64{0}),
                   .sampler = json.value("sampler", KeyParams{}.sampler),
                   .exponents = parse_list(json.value("exponents", "")),
                   .crt_bits = json.value("crt_bits", u64{0}),
                   .powers = parse_list(json.value("powers", "")),
                   .modulus_bits = json.value("modulus_bits", u64{0})};
  const Json exponent = json.value("exponent", Json(3));
  params.exponent.set_str(exponent.is_string() ? exponent.get<std::string>() : exponent.dump(), 10);
  if (params.to_json() != json) {
    throw Error(Status::kUsage, "the key has parameters that this release does not know",
                "use a newer pqrsa");
  }
  params.validate();
  return params;
}

std::string KeyParams::lines() const { return lines_of(to_json()); }

std::string KeyParams::describe() const {
  std::string text = fmt::format(
      "{} {}key of {} {} of {} bits",
      modulus_bits != 0 ? fmt::format("{}-bit", modulus_bits) : format_size(key_bytes()),
      dummy ? "dummy " : "", format_count(primes), dummy ? "random numbers" : "primes", prime_bits);
  if (!powers.empty()) text += ", to the powers " + list_text(powers);
  if (exponent != 3) text += ", with e = " + exponent.get_str();
  if (!exponents.empty()) text += ", with the exponents " + list_text(exponents);
  if (crt_bits != 0) text += fmt::format(", rebalanced to {} bits", crt_bits);
  if (sampler != KeyParams{}.sampler) text += fmt::format(", from the {} sampler", sampler);
  if (usage == "blind") text += ", for blind signatures";
  if (stream_primes != 0) text += ", shared with a key of " + format_count(stream_primes);
  return text;
}

const std::vector<std::string>& sampler_names() {
  static const std::vector<std::string> names{"uniform", "crt", "carmichael", "qr"};
  return names;
}

std::vector<u64> parse_list(const std::string& text) {
  std::string spaced = text;
  std::ranges::replace(spaced, ',', ' ');
  std::istringstream words(spaced);
  std::vector<u64> list;
  for (std::string word; words >> word;) list.push_back(parse_count(word));
  return list;
}

std::string lines_of(const Json& fields) {
  std::string text;
  for (const auto& [name, value] : fields.items()) {  // Json keeps names sorted.
    text += name + "=" + (value.is_string() ? value.get<std::string>() : value.dump()) + "\n";
  }
  return text;
}

}  // namespace pqrsa

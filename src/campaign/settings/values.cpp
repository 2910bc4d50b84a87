#include "campaign/settings/values.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/units.h"
#include "campaign/settings/options.h"

namespace pqrsa {

u64 count_in(Text text, u64 least, u64 most) {
  const u64 value = parse_count(text);
  if (value >= least && value <= most) return value;
  throw Error(Status::kUsage, fmt::format("{} is out of range", value),
              fmt::format("choose from {} to {}", least, most));
}

u64 size_in(Text text, u64 least, u64 most) {
  const u64 value = parse_size(text);
  if (value >= least && value <= most) return value;
  throw Error(
      Status::kUsage, fmt::format("{} is too {}", format_size(value), value < least ? "small" : "large"),
      value < least ? fmt::format("give at least {}, and a unit: a plain number is bytes", format_size(least))
                    : fmt::format("give at most {}", format_size(most)));
}

double positive_duration(Text text) {
  const double seconds = parse_duration(text);
  if (seconds == 0) throw Error(Status::kUsage, "the duration is zero", "give a longer one, or leave it out");
  return seconds;
}

std::string one_of(Text text, const std::vector<std::string>& allowed) {
  if (std::ranges::count(allowed, text) != 0) return text;
  throw Error(Status::kUsage, fmt::format("'{}' is unknown", text),
              fmt::format("choose one of {}", fmt::join(allowed, ", ")));
}

bool truth(Text text) { return one_of(text, {"true", "false"}) == "true"; }

std::string not_empty(Text text) {
  if (text.empty()) throw Error(Status::kUsage, "the value is empty", "give one, or leave the setting out");
  return text;
}

u64 bytes_a_second(Text text) {
  for (const std::string_view bits : {"bit/s", "bps"}) {
    if (text.ends_with(bits)) return size_in(text.substr(0, text.size() - bits.size()) + "B", 8 * kKiB) / 8;
  }
  return size_in(text.ends_with("/s") ? text.substr(0, text.size() - 2) : text, kKiB);
}

std::string one_line(Text text) {
  if (std::ranges::none_of(text, [](unsigned char c) { return std::iscntrl(c) != 0; }))
    return not_empty(text);
  throw Error(Status::kUsage, "the value has a line break or another control character", "remove it");
}

std::map<std::string, u64> uses_in(Text text) {
  std::map<std::string, u64> uses;
  for (std::string use : split_at(',', not_empty(text))) {
    std::erase(use, ' ');
    const u64 sign = use.find('=');
    uses[one_of(use.substr(0, sign), {"encrypt", "decrypt", "sign", "verify"})] +=
        sign == std::string::npos ? 1 : count_in(use.substr(sign + 1), 0, 1'000'000'000);
  }
  return uses;
}

SbatchOptions sbatch_options_in(Text text) {
  const Words words =
      text.ends_with('\n') ? split_at('\n', text) : split_at_spaces(text.empty() ? text : one_line(text));
  for (const std::string& word : words) one_line(word);
  SbatchOptions options = parse_sbatch_options(words);
  refuse_reserved(options);
  return options;
}

bool is_sized(const Given& given) {
  return given.contains("key_size") || given.contains("primes") || given.contains("modulus_bits");
}

void complete_shape(Choices& choices, const Given& given) {
  KeyParams& key = choices.key;
  if (given.contains("key_size") && given.contains("modulus_bits")) {
    throw Error(
        Status::kUsage,
        fmt::format("{} and {} are both given", given.at("key_size").origin, given.at("modulus_bits").origin),
        "keep one of them");
  }
  if (choices.key_bytes) key.primes = key.primes_within(*choices.key_bytes * 8 / key.prime_bits);
  if (key.modulus_bits != 0 && key.primes == 0) {
    key.primes = given.contains("prime_bits") ? key.primes_within(ceil_div(key.modulus_bits, key.prime_bits))
                                              : std::max<u64>(2, key.powers.size());
  }
  if (key.modulus_bits != 0 && !given.contains("prime_bits"))
    key.prime_bits = ceil_div(key.modulus_bits, key.degree());
  if (choices.rebalanced && key.crt_bits == 0)
    key.crt_bits = std::max(key.least_crt_bits(), ceil_div(key.prime_bits, 4));
}

mpz_class exponent_in(const std::string& text) {
  mpz_class e;
  const bool hex = text.starts_with("0x");
  if (text.size() > kMostExponentBits || e.set_str(hex ? text.substr(2) : text, hex ? 16 : 10) != 0)
    e = count_in(text, 3, UINT64_MAX);
  return e;
}

std::vector<u64> powers_in(const std::string& text) {
  std::vector<u64> powers = parse_list(not_empty(text));
  if (std::ranges::any_of(powers, [](u64 power) { return power < 1 || power > kMostPower; }))
    throw Error(Status::kUsage, "a power is out of range",
                fmt::format("each is from 1 to {}, as in 2,1", kMostPower));
  if (powers.size() == 1) powers.push_back(1);
  if (std::ranges::all_of(powers, [](u64 power) { return power == 1; })) powers.clear();
  return powers;
}

}  // namespace pqrsa

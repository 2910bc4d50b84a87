#include "primes/key_params.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/units.h"

namespace pqrsa {

void KeyParams::validate() const {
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
  if (primes > kMostKeyBits / prime_bits) {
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
}

Json KeyParams::to_json() const {
  Json json{{"primes", primes}, {"prime_bits", prime_bits}};
  if (usage != KeyParams{}.usage) json["usage"] = usage;
  if (dummy) json["dummy"] = true;
  if (stream_primes != 0) json["stream_primes"] = stream_primes;
  return json;
}

KeyParams KeyParams::from_json(const Json& json) {
  KeyParams params{.primes = json.at("primes"),
                   .prime_bits = json.at("prime_bits"),
                   .usage = json.value("usage", KeyParams{}.usage),
                   .dummy = json.value("dummy", false),
                   .stream_primes = json.value("stream_primes", u64{0})};
  if (params.to_json() != json) {
    throw Error(Status::kUsage, "the key has parameters that this release does not know",
                "use a newer pqrsa");
  }
  params.validate();
  return params;
}

std::string KeyParams::lines() const {
  const Json json = to_json();
  std::string text;
  for (const auto& [name, value] : json.items()) {  // Json keeps names sorted.
    text += name + "=" + (value.is_string() ? value.get<std::string>() : value.dump()) + "\n";
  }
  return text;
}

std::string KeyParams::describe() const {
  return fmt::format("{} {}key of {} {} of {} bits{}{}", format_size(key_bytes()), dummy ? "dummy " : "",
                     format_count(primes), dummy ? "random numbers" : "primes", prime_bits,
                     usage == "blind" ? ", for blind signatures" : "",
                     stream_primes != 0 ? ", shared with a key of " + format_count(stream_primes) : "");
}

}  // namespace pqrsa

#include <fmt/format.h>

#include "base/json.h"
#include "campaign/report/security.h"
#include "campaign/settings/key_shape.h"
#include "cli/commands.h"
#include "storage/formats/key_file.h"

namespace pqrsa {
namespace {

// A config may describe a key too. --key and --security come before it, but not before a flag.
SecurityEstimate asked_estimate(const Invocation& invocation) {
  const Given& given = invocation.given;
  const auto flagged = [&](const char* name) {
    return given.contains(name) && given.at(name).origin.starts_with("--");
  };
  const bool of_file = invocation.has("--key"), searched = invocation.has("--security");
  const bool sized = flagged("key_size") || flagged("primes") || flagged("modulus_bits");
  if (of_file ? searched || sized || flagged("prime_bits") : searched ? sized : !is_sized(given)) {
    throw Error(Status::kUsage, "estimate takes one of a size, a key and a security level",
                "give --key-size, such as 1TiB, or --key, or --security, such as 100");
  }
  if (of_file) return SecurityEstimate::of_file(invocation.argument("--key"));
  const KeyParams& key = invocation.key;
  if (searched) {
    if (const std::string why = why_no_estimate(key); !why.empty())
      throw Error(Status::kUsage, "no such key has a known security, since " + why, "ask for a plain key");
    return {least_key(std::stod(invocation.argument("--security")),
                      given.contains("prime_bits") ? std::optional(key.prime_bits) : std::nullopt)};
  }
  key.validate();
  return SecurityEstimate::of(key);
}

}  // namespace

Status estimate_command(const Invocation& invocation) {
  const SecurityEstimate estimate = asked_estimate(invocation);
  if (invocation.has("--security"))
    say("these parameters have no margin for a better attack; the paper takes 4096-bit primes");
  fmt::print("{}", invocation.has("--json") ? to_text(estimate.json(), 2) + "\n" : estimate.text());
  return Status::kDone;
}

}  // namespace pqrsa

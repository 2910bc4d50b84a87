// The commands that import and export a key.
#include "cli/commands.h"

#include <fmt/format.h>

#include "base/threads.h"
#include "cli/key_shape.h"
#include "jobs/number_file.h"
#include "jobs/ordinary/export.h"
#include "jobs/ordinary/nist_keys.h"
#include "jobs/ordinary/ordinary_keys.h"
#include "jobs/output_digest.h"
#include "mpi/resources.h"

namespace pqrsa {

Status import_command(const Invocation& invocation) {
  const Settings settings = with_resources(invocation.settings);
  say_if_short_of_memory(settings);
  set_thread_count(settings.threads);
  const std::string format = invocation.argument("--format"), dir = invocation.argument("--out"),
                    in = invocation.argument("--in");
  KeyInfo info;
  if (format == "nist") {
    info = import_nist(dir, in, settings);
  } else if (format == "pem" || format == "der") {
    info = import_pem(dir, in, invocation.given.contains("primes") ? invocation.key.primes : 2, settings);
  } else if (is_sized(invocation.given)) {
    info = import_compressed(dir, in, invocation.key, settings);
  } else {
    throw Error(Status::kUsage, "a compressed key does not hold its parameters",
                "give those that keygen was given, such as --modulus-bits 3072");
  }
  fmt::print("{}\nfingerprint: {}\n", info.params.describe(), info.fingerprint);
  return Status::kDone;
}

Status export_command(const Invocation& invocation) {
  const Settings settings = with_resources(invocation.settings);
  say_if_short_of_memory(settings);
  set_thread_count(settings.threads);
  const fs::path key = invocation.argument("--key"), out = invocation.argument("--out");
  const std::string format = invocation.argument("--format");
  if (format != "pem" && (invocation.has("--pkcs") || invocation.has("--exponent")))
    throw Error(Status::kUsage, "--pkcs and --exponent are for --format pem", "leave them out");
  const auto write = [&] {
    if (format == "modulus") {
      export_modulus(out, key, settings.force);
    } else if (format == "nist") {
      export_nist(out, key, settings);
    } else if (format == "pem") {
      export_pem(out, key, invocation.argument("--pkcs") == "1", invocation.count("--exponent"), settings);
    } else if (const int base = NumberFormat::of(format).base; base != 0) {
      export_text(out, key, base, settings);
    } else if (format == "compressed") {
      export_compressed(out, key, settings);
    } else {
      export_primes(out, key, settings.seed_file, settings.force);
    }
  };
  is_stream(out) ? write() : despite_passing_faults(out, write);
  if ((format == "modulus" || format == "primes") && !is_stream(out))
    fmt::print("digest: {}\n", file_digest(out));
  if (format == "compressed") {
    say(fmt::format(
        "warning: {} holds the seed itself, unencrypted, and so every key that was made from that seed\n"
        "hint: keep it as you keep the seed",
        out == kStandardOutput ? "the output" : out.string()));
  }
  return Status::kDone;
}

}  // namespace pqrsa

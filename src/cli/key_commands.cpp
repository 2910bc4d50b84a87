// The commands that inspect, import and export a key.
#include <fmt/format.h>

#include "base/threads.h"
#include "campaign/report/file_info.h"
#include "campaign/report/status.h"
#include "campaign/settings/options.h"
#include "cli/command_line.h"
#include "jobs/input_file.h"
#include "jobs/key_use/key_math.h"
#include "jobs/kinds/kinds.h"
#include "jobs/number_file.h"
#include "jobs/ordinary/key_conversion.h"
#include "mpi/resources.h"
#include "storage/formats/table.h"

namespace pqrsa {
namespace {

std::string fingerprint_in_run(const RunView& run) {
  if (kind_of(run).key) return run.manifest().params.as<KeyUse>().fingerprint;
  if (const std::optional<std::string> own = fingerprint_of_run(run)) return *own;
  throw Error(Status::kUsage, run.dir().string() + " has no finished key for --fingerprint to check",
              "leave it out");
}

// What the command names, and the fingerprint of its key.
std::pair<std::string, std::string> named_key(const Invocation& invocation) {
  const std::string file = invocation.argument("FILE"), run = invocation.argument("RUN");
  const std::string key = invocation.has("DIR")
                              ? (fs::path(invocation.argument("DIR")) / kSecretKeyFile).string()
                              : invocation.argument("--key");
  if (!key.empty()) return {key, read_key_info(key).fingerprint};
  if (!file.empty()) return {file, file_info(file, false).fingerprint};
  if (!run.empty()) return {run, fingerprint_in_run(RunView::find(run, invocation.settings.durable_dir))};
  throw Error(Status::kUsage, "--fingerprint has no key to check", "add --key, or leave it out");
}

// A key whose first bytes are damaged looks the same, so such a file does not pass.
void refuse_foreign_file(const fs::path& path) {
  constexpr std::string_view kMagic = "pqrsa ";
  if (is_stream(path)) return;
  std::string start(kMagic.size(), '\0');
  File::open(path).read_at(writable_bytes_of(start), 0);
  if (start == kMagic) return;
  throw Error(Status::kRejected,
              fmt::format("{} is not a pqrsa file, and has the digest {}", path.string(), file_digest(path)),
              "to check a number or a file in NIST's format, give its digest by --digest; a key in another "
              "format needs `pqrsa import`");
}

// Its header may be damaged, or it may have none.
Status compare_digest(const Invocation& invocation) {
  const std::string path = invocation.argument("FILE"), wanted = hash_in(invocation, "--digest");
  const FileInfo info{.kind = "file", .bytes = File::open(path).size(), .digest = file_digest(path)};
  fmt::print("{}", format_info(info, invocation.has("--json")));
  if (info.digest != wanted)
    throw Error(Status::kRejected, path + " is damaged, or another file: its digest differs",
                "ask its sender for another copy");
  if (!invocation.has("--json")) fmt::print("ok: the digest matches\n");
  return Status::kDone;
}

}  // namespace

std::string hash_in(const Invocation& invocation, const std::string& flag) {
  Digest hash{};
  if (!from_hex(hash, invocation.argument(flag)))
    throw Error(Status::kUsage, flag + " is not 64 hex digits",
                "give all of it, as `pqrsa info --verify` prints it");
  return to_hex(hash);
}

void refuse_other_fingerprint(const Invocation& invocation) {
  if (!invocation.has("--fingerprint")) return;
  const std::string wanted = hash_in(invocation, "--fingerprint");
  const auto [name, found] = named_key(invocation);
  if (found == wanted) return;
  throw Error(Status::kUsage,
              fmt::format("{} is of another key, whose fingerprint is {}", name, printable(found)),
              "check the path, and ask the key's owner which is right");
}

Status info_command(const Invocation& invocation) {
  if (invocation.has("--verify") || invocation.has("--digest"))
    set_thread_count(with_resources(invocation.settings).threads);
  if (invocation.has("--digest")) return compare_digest(invocation);
  if (invocation.has("--verify")) refuse_foreign_file(invocation.argument("FILE"));
  const FileInfo info =
      file_info(invocation.argument("FILE"), invocation.has("--verify"), invocation.settings.seed_file);
  fmt::print("{}", format_info(info, invocation.has("--json")));
  if (info.seed_matches == false) {
    throw Error(Status::kRejected,
                *info.seed + " is damaged, or is not the seed of " + invocation.argument("FILE"),
                "copy the seed again, or name the right one by --seed-file");
  }
  if (!info.damaged_blocks || info.damaged_blocks->empty()) return Status::kDone;
  throw Error(Status::kRejected, invocation.argument("FILE") + " is damaged",
              "copy those blocks, or the whole file, again");
}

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

#include "cli/fingerprint.h"

#include <fmt/format.h>

#include "campaign/report/file_info.h"
#include "campaign/report/results.h"
#include "jobs/key_use/key_math.h"
#include "jobs/kinds/kinds.h"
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

}  // namespace pqrsa

#include "storage/run/key_backup.h"

#include <fmt/format.h>

#include "base/stop.h"
#include "storage/formats/key_file.h"
#include "storage/run/durable.h"

namespace pqrsa {
namespace {

bool has_same_bytes(const fs::path& a, const fs::path& b) {
  if (!file_exists(b)) return false;
  const File first = File::open(a), second = File::open(b);
  const u64 bytes = first.size();
  if (second.size() != bytes) return false;
  std::vector<u8> ours(kMiB), theirs(kMiB);
  for (u64 at = 0; at < bytes; at += kMiB) {
    throw_if_stopped();
    if (first.read_at(ours, at) != second.read_at(theirs, at) || ours != theirs) return false;
  }
  return true;
}

struct NamedKey {
  std::string fingerprint;
};
PQRSA_RECORD(NamedKey, fingerprint)

std::string fingerprint_in(const fs::path& key) {
  return read_header(File::open(key), Status::kUsage).fields.as<NamedKey>().fingerprint;
}

}  // namespace

void copy_secret_key(const fs::path& from, const fs::path& to) {
  despite_passing_faults(folder_of(to), [&] {
    const TemporaryName temporary(temporary_beside(to));
    File file = File::create(temporary.path(), Access::kOwner);
    copy_bytes(file, File::open(from), UINT64_MAX, throw_if_stopped);
    file.sync_and_close();
    if (!has_same_bytes(from, temporary.path()))
      throw Error(Status::kStorage, "the copy of " + from.string() + " does not read back as it was written");
    replace_file(temporary.path(), to);
  });
  remove_temporaries_beside(to);
}

void keep_secret_key(const fs::path& run_dir, const fs::path& secret_key) {
  const fs::path durable = durable_of(run_dir), copy = durable / kSecretKeyFile;
  if (durable.empty()) return;
  try {
    const std::string fingerprint = fingerprint_in(secret_key);
    if (file_exists(copy) && fingerprint_in(copy) != fingerprint)
      throw Error(Status::kUsage, copy.string() + " is another key");
    if (!has_same_bytes(secret_key, copy)) copy_secret_key(secret_key, copy);
    if (read_note(durable / kFingerprintFile) != fingerprint + "\n")
      replace_text(durable / kFingerprintFile, fingerprint + "\n", Access::kUmask);
  } catch (const Error& error) {
    if (error.status() == Status::kStopped) throw;
    say(Error(error.status(),
              fmt::format("warning: key.sec is not kept in the durable directory: {}", error.what()),
              fmt::format("correct that, and run `pqrsa resume {}`; or copy it yourself", run_dir.string())));
  }
}

}  // namespace pqrsa

#include "storage/formats/protected_files.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/json.h"
#include "storage/formats/key_file.h"
#include "storage/formats/pem.h"
#include "storage/formats/pem_bundle.h"
#include "storage/formats/seed.h"
#include "storage/formats/text.h"

namespace pqrsa {
namespace {

Error protected_file_error(const fs::path& out) {
  return {Status::kUsage, out.string() + " is a key or its seed, which no output replaces",
          "name another output, or move that file away yourself"};
}

// Whatever cannot be read as asked is something else.
template <class Question>
bool is_so(Question question) {
  try {
    return question();
  } catch (const Error& error) {
    if (error.status() == Status::kStopped) throw;
    return false;
  }
}

bool begins_as_key(const fs::path& path) {
  std::string start(32, '\0');
  File::open(path).read(writable_bytes_of(start));
  return start.starts_with(fmt::format("pqrsa {} ", kPublicKeyKind)) ||
         start.starts_with(fmt::format("pqrsa {} ", kSecretKeyKind));
}

// In PEM, even where it is damaged or encrypted, or in DER.
bool holds_private_key(const fs::path& path) {
  const std::string bytes = from_utf16(read_text(path, kMostPemBytes));
  return bytes.find("PRIVATE KEY-----") != std::string::npos ||
         (bytes.starts_with('\x30') && std::ranges::any_of(keys_in(bytes, path), &FoundKey::secret));
}

// A number in a public file may have 64 digits too.
bool seems_a_seed(const fs::path& path) {
  const bool is_private = (fs::status(path).permissions() & fs::perms::others_read) == fs::perms::none;
  return (is_private || path.filename().string().find("seed") != std::string::npos) &&
         (read_seed(path), true);
}

bool is_seed_of(const fs::path& secret_key, const fs::path& out) {
  return !is_stream(secret_key) &&
         is_so([&] { return is_same_file(KeyHeader::of(secret_key).seed_file, out); });
}

}  // namespace

bool is_same_file(const fs::path& a, const fs::path& b) {
  const auto look = [](struct stat& status, const fs::path& path) {
    if (path == kStandardInput || path == kStandardOutput)
      return fstat(path == kStandardInput ? STDIN_FILENO : STDOUT_FILENO, &status) == 0;
    return stat(path.c_str(), &status) == 0;
  };
  if (a.empty() || b.empty()) return false;
  if (struct stat first{}, second{}; look(first, a) && look(second, b))
    return first.st_dev == second.st_dev && first.st_ino == second.st_ino;
  std::error_code unreadable;
  const fs::path whole = fs::weakly_canonical(fs::absolute(a), unreadable);
  return !whole.empty() && whole == fs::weakly_canonical(fs::absolute(b), unreadable);
}

void refuse_to_replace_key(const fs::path& out) {
  if (is_stream(out) || !file_exists(out)) return;
  refuse_to_replace_files_of(folder_of(out) / kSecretKeyFile, out);
  for (const auto test : {begins_as_key, holds_private_key, seems_a_seed}) {
    if (is_so([&] { return test(out); })) throw protected_file_error(out);
  }
}

void refuse_to_replace_files_of(const fs::path& key, const fs::path& out) {
  std::error_code unreadable;
  for (const fs::path& named : {key, fs::weakly_canonical(key, unreadable)}) {
    const fs::path folder = folder_of(named);
    for (const fs::path& path : {named, folder / kPublicKeyFile, folder / kSecretKeyFile,
                                 folder / kKeySeedFile, folder / "durable" / kKeySeedFile}) {
      if (is_same_file(path, out) && file_exists(path)) throw protected_file_error(out);
    }
    for (const fs::path& secret :
         {named, folder / kSecretKeyFile, fs::path(named).replace_extension(".sec")}) {
      if (is_seed_of(secret, out)) throw protected_file_error(out);
    }
  }
}

}  // namespace pqrsa

#include "storage/run/outputs.h"

#include <fmt/format.h>

namespace pqrsa {
namespace {

std::string text_of_mark(const fs::path& path, const Secret& key, std::string_view claim) {
  const std::string info = fmt::format("pqrsa mark 1\nclaim={}\nname={}\n",
                                       to_hex(Sha256().add(claim).finish()), path.filename().string());
  return to_hex(key.derive(info).bytes);
}

fs::path claim_of(const Store& store, const fs::path& out, const fs::path& file) {
  const Digest name = Sha256().add(out.string() + "\n" + File::open(file).identity()).finish();
  return store.path(kDeliveringFolder) / to_hex(name);
}

bool is_file(const fs::path& out) { return !is_stream(out) && file_exists(out); }

}  // namespace

void set_mark(const fs::path& path, const Secret& key, std::string_view claim) {
  make_folders(path.parent_path());
  replace_text(path, text_of_mark(path, key, claim), Access::kOwner);
}

bool has_mark(const fs::path& path, const Secret& key, std::string_view claim) {
  return read_note(path) == text_of_mark(path, key, claim);
}

void claim_output(const Store& store, const fs::path& out, const fs::path& file) {
  if (!is_stream(out)) set_mark(claim_of(store, out, file), store.secret);
}

bool is_own_output(const Store& store, const fs::path& out) {
  return file_exists(store.path(kDeliveringFolder)) && is_file(out) &&
         has_mark(claim_of(store, out, out), store.secret);
}

std::string stamps_of_outputs(const std::vector<std::string>& outputs) {
  std::string stamps;
  for (const std::string& out : outputs) stamps += (is_file(out) ? File::open(out).stamp() : "") + "\n";
  return stamps;
}

void remove_unfinished_outputs(const std::string& run_id, const std::vector<std::string>& outputs) {
  for (const std::string& out : outputs) {
    if (!is_stream(out)) remove_temporaries_of(run_id, folder_of(out));
  }
}

}  // namespace pqrsa

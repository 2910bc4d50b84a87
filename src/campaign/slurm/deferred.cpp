#include "campaign/slurm/deferred.h"

#include <fmt/format.h>

#include "campaign/slurm/campaign.h"
#include "storage/run/ownership.h"

namespace pqrsa {
namespace {

// Each file there has a record and then the environment, with a zero byte after each entry.
constexpr const char* kDeferredFolder = "deferred";
// A copy of the record, in the folder of the run that is to be. It is never run.
constexpr const char* kDeferredNote = "deferred.json";
// It may hash a long message.
constexpr double kDeferredSeconds = 3600;

fs::path deferred_file(const Deferred& deferred) {
  return deferred.awaited_folder() / kDeferredFolder /
         to_hex(Sha256().add(deferred.run).finish()).substr(0, 16);
}

Deferred parse_deferred(const fs::path& path, const std::string& text) {
  const std::optional<Deferred> deferred = Document::read<Deferred>(text);
  if (deferred && deferred->format == kDeferredFormat && !deferred->command.empty()) return *deferred;
  throw Error(Status::kUsage, path.string() + " is damaged, or was written by another release",
              "delete it, and repeat the submit command");
}

void write_deferred_note(const Deferred& deferred) {
  make_folders(deferred.run);
  replace_text(fs::path(deferred.run) / kDeferredNote, Document(deferred).text(2) + "\n", Access::kUmask);
}

std::vector<fs::path> deferred_files(const fs::path& campaign_folder) {
  std::vector<fs::path> files = list_folder(campaign_folder / kDeferredFolder);
  std::erase_if(files, [](const fs::path& path) { return path.filename().string().starts_with('.'); });
  return files;
}

void submit_one(const fs::path& path) {
  require_private(path);
  const Words entries = split_at('\0', read_text(path, 16 * kMiB));
  Deferred deferred = parse_deferred(path, entries.empty() ? "" : entries[0]);
  Words command{"sh", "-c", R"(cd -- "$0" && exec "$@")", deferred.working_dir};
  command.insert(command.end(), deferred.command.begin(), deferred.command.end());
  try {
    for (const std::string& line :
         run_command(command, {entries.begin() + 1, entries.end()}, kDeferredSeconds))
      say(line);
  } catch (const Error& error) {
    deferred.error = "pqrsa submit" + std::string(error.what()).substr(command[0].size());
    write_deferred_note(deferred);
    throw Error(error.status(), deferred.run + ": " + *deferred.error);
  }
  remove_tree(path);
}

}  // namespace

std::optional<Deferred> Deferred::of(const fs::path& dir) {
  const std::optional<std::string> text = read_note(dir / kDeferredNote);
  return text ? std::optional(parse_deferred(dir / kDeferredNote, *text)) : std::nullopt;
}

fs::path Deferred::awaited_folder() const { return fs::path(after_durable) / kCampaignFolder; }

void Deferred::store() const {
  std::string text = Document(*this).text() + '\0';
  for (const std::string& entry : environment_for_jobs()) text += entry + '\0';
  make_folders(durable);
  make_folders(awaited_folder() / kDeferredFolder);
  replace_text(deferred_file(*this), text, Access::kOwner);
  write_deferred_note(*this);
}

void Deferred::discard() const {
  for (const fs::path& path : {deferred_file(*this), fs::path(run) / kDeferredNote}) {
    if (file_exists(path)) remove_tree(path);
  }
}

bool has_deferred(const fs::path& campaign_folder) { return !deferred_files(campaign_folder).empty(); }

void submit_deferred(const fs::path& campaign_folder) {
  std::optional<Error> failure;
  for (const fs::path& path : deferred_files(campaign_folder)) {
    try {
      submit_one(path);
    } catch (const Error& error) {
      failure = error;
    }
  }
  if (failure) throw Error(*failure);
}

}  // namespace pqrsa

#include "campaign/launch/path_checks.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/machine.h"
#include "jobs/kinds/kinds.h"
#include "mpi/transport.h"
#include "storage/files/output.h"
#include "storage/formats/key_file.h"
#include "storage/formats/protected_files.h"
#include "storage/formats/seed.h"
#include "storage/formats/text.h"
#include "storage/run/durable.h"

namespace pqrsa {
namespace {

// Room for the longest names that a run makes within its folder.
constexpr u64 kMostFolderBytes = PATH_MAX - 512;

// Short, and safe for a terminal.
std::string shown(const std::string& path) {
  constexpr u64 kMostShownBytes = 200;
  const std::string start = path.substr(0, kMostShownBytes);
  const bool valid = is_utf8(start);
  std::string text;
  for (const u8 c : start)
    text += c < ' ' || c == 0x7F || (c > 0x7F && !valid) ? fmt::format("\\x{:02x}", c)
                                                         : std::string(1, static_cast<char>(c));
  return text + (path.size() > start.size() ? "..." : "");
}

Error unusable(const std::string& origin, const std::string& path, const std::string& problem,
               const std::string& hint) {
  return {Status::kUsage, fmt::format("{}: {} {}", origin, shown(path), problem), hint};
}

// Runs, keys and messages between ranks hold paths as JSON, which is UTF-8.
void require_recordable(const std::string& origin, const std::string& path) {
  std::error_code ignored;
  const fs::path whole = fs::absolute(path);
  for (const fs::path& form : {whole, fs::weakly_canonical(whole, ignored)}) {
    if (!is_utf8(form.native()))
      throw unusable(origin, form, "is not valid UTF-8", "rename it, or choose another place");
  }
}

// Messages and configs are read once, by the name that was given. A run that exists has been working alone.
bool is_recorded(const Invocation& invocation, const std::string& name, const std::string& path,
                 bool is_job) {
  const std::string& command = invocation.command;
  const JobKind& kind = kind_named(command);
  const bool hashes = kind.key && kind.key->message == KeyCommand::Message::kHashed;
  if (name == "--config" || (name == "--in" && !invocation.has("--run") && hashes)) return false;
  if (invocation.submitted) return true;
  if (name == "seed_file") return kind.seed == JobKind::Seed::kOwn || command == "import";
  if (command == "import") return name == "--out";
  return is_job && (name != "RUN" || launched_rank() || !RunView::exists(path));
}

// The first of these that is set, as in fs::temp_directory_path.
void check_temporary_folder() {
  for (const char* name : {"TMPDIR", "TMP", "TEMP", "TEMPDIR"}) {
    const std::optional<std::string> folder = environment(name);
    if (!folder) continue;
    check_path(name, *folder, PathKind::kFolder);
    require_recordable(name, *folder);
    if (access(folder->c_str(), W_OK | X_OK) == 0) return;
    throw unusable(name, *folder, "cannot be used: " + std::generic_category().message(errno),
                   fmt::format("set {} to a folder that you can write in, or give a job --run DIR", name));
  }
}

// It names the file that bars a faulty node.
void check_host_name() {
  const std::string host = environment("PQRSA_HOST").value_or("");
  if (!is_utf8(host) || host.find('/') != std::string::npos || host.size() > NAME_MAX)
    throw unusable("PQRSA_HOST", host, "cannot be a host's name",
                   "give a short name in UTF-8, with no slash");
}

Error named_twice(const std::string& out) {
  return {Status::kUsage, (out == kStandardOutput ? "stdout" : out) + " is named twice, once as an output",
          "give each output a file or stream of its own"};
}

constexpr std::array kNamesInRun{kWorkFolder,   kJobsFolder,  kTimingsFolder, kHintsFolder, kManifestFile,
                                 kManifestCopy, kRunPathFile, kRunSeedFile,   kSpoolFile,   kDurableLink};

Error needed_by(const fs::path& run, const fs::path& path) {
  return {Status::kUsage, path.string() + " is a name that the run " + run.string() + " needs itself",
          "choose another name"};
}

// The run would delete such an output as its scratch, or lose itself.
void refuse_part_of_run(const fs::path& out, const fs::path& run) {
  const auto holds_out = [&](const char* name) { return is_within(out, run / name); };
  if (is_same_file(out, run) || std::ranges::any_of(kNamesInRun, holds_out)) throw needed_by(run, out);
}

// For a run or durable directory that the command does not name.
void refuse_part_of_any_run(const fs::path& path) {
  std::error_code unreadable;
  for (fs::path part = fs::weakly_canonical(fs::absolute(path), unreadable); part.has_relative_path();
       part = part.parent_path()) {
    const fs::path folder = part.parent_path();
    if (std::ranges::count(kNamesInRun, part.filename()) != 0 &&
        (is_manifest(folder / kManifestFile) || is_manifest(folder / kManifestCopy)))
      throw needed_by(folder, path);
  }
}

// A command that makes a key must not put it, or its seed, where a run would delete or replace it.
void check_new_places(const Invocation& invocation, const Settings& settings) {
  const bool imports = invocation.command == "import";
  if (!imports && invocation.command != "submit" && invocation.command != "restore" &&
      kind_named(invocation.command).seed != JobKind::Seed::kOwn)
    return;
  const fs::path dir = invocation.argument(imports ? "--out" : (invocation.has("RUN") ? "RUN" : "--run"));
  const fs::path &seed = settings.seed_file, &durable = settings.durable_dir;
  if ((!imports && !dir.empty() && RunView::exists(dir)) || (!durable.empty() && holds_run(durable))) return;
  const bool new_seed = !seed.empty() && !is_piped(seed) && !file_exists(seed);
  for (const fs::path& folder : {dir, durable}) {
    if (folder.empty()) continue;
    refuse_part_of_any_run(folder);
    if (!new_seed) continue;
    refuse_part_of_run(seed, folder);
    for (const char* name : {kPublicKeyFile, kSecretKeyFile}) {
      if (is_same_file(seed, folder / name)) throw needed_by(folder, seed);
    }
  }
  if (new_seed) refuse_part_of_any_run(seed);
}

// A key that is not finished has no key.sec to name its seed.
void refuse_files_of_run(const fs::path& out, const fs::path& folder) {
  if (!file_exists(out) || !is_manifest(folder / kManifestFile)) return;
  if (is_same_file(Manifest::read(folder / kManifestFile).seed_file, out))
    throw Error(Status::kUsage, out.string() + " is a key or its seed: it is that of " + folder.string(),
                "name another output");
}

}  // namespace

void check_path(const std::string& origin, const std::string& text, PathKind kind) {
  const auto require = [&](bool condition, const std::string& problem, const std::string& hint) {
    if (!condition) throw unusable(origin, text, problem, hint);
  };
  const fs::path path = text;
  const bool is_folder = kind == PathKind::kFolder;
  std::error_code error;
  require(text.find('\0') == std::string::npos, "has a zero byte", "remove it");
  const fs::path whole = fs::absolute(path, error);
  require(!error, "lies in a working directory that is gone", "change to another, or give the whole path");
  const u64 most_bytes = is_folder ? kMostFolderBytes : PATH_MAX - 1;
  require(
      whole.native().size() <= most_bytes &&
          std::ranges::all_of(path, [](const fs::path& name) { return name.native().size() <= NAME_MAX; }),
      "is too long", fmt::format("it may have {} bytes, and each name in it {}", most_bytes, NAME_MAX));
  require(!text.starts_with("~/") || fs::exists("~", error), "begins with a ~ that nothing has expanded",
          environment("HOME") ? "write the path out, or leave a space before it and no quotes"
                              : "HOME is not set; write the path out");

  const fs::file_status status = fs::status(path, error);
  const int code = error.value();
  require(code != ENOTDIR && code != ELOOP && code != EACCES && code != ENAMETOOLONG,
          "cannot be used: " + error.message(), "check each folder on that path");
  if (is_folder) {
    require(!fs::exists(status) || fs::is_directory(status), "is a file, not a folder", "name a folder");
  } else {
    require(!fs::is_directory(status) && path.has_filename(), "is not a regular file but a folder",
            "name a file");
  }
}

void check_paths(const Invocation& invocation, bool is_job) {
  const std::string& command = invocation.command;
  if (command == "tend-template") return;  // It only passes on words that keygen has already checked.
  const auto check = [&](const std::string& name, const std::string& origin, const std::string& path,
                         PathKind kind) {
    if (path == "-" && kind == PathKind::kFolder)
      throw unusable(origin, path, "stands for a stream, and this needs a folder",
                     "name a folder; ./- is one of that name");
    if (path == "-" || path == kStandardOutput) return;
    check_path(origin, path, kind);
    if (is_recorded(invocation, name, path, is_job)) require_recordable(origin, path);
  };
  for (const auto& [name, kind] : invocation.path_kinds) {
    if (invocation.has(name)) check(name, name, invocation.argument(name), kind);
    if (!invocation.repeats.contains(name)) continue;
    for (const std::string& path : invocation.repeats.at(name)) check(name, name, path, kind);
  }
  // A config serves many commands, and may name a path that this one has no use for.
  for (const auto& [name, value] : invocation.given) {
    const std::optional<PathKind> kind = find_option(name)->value.path;
    if (kind && is_recorded(invocation, name, value.text, is_job))
      check(name, value.origin, value.text, *kind);
  }
  if (is_job) check_host_name();
  if (is_job && !invocation.has("RUN") && !invocation.has("--run") && !invocation.submitted)
    check_temporary_folder();
  if (command == "plan" || command == "bench" || invocation.given.contains("users")) check_temporary_folder();
}

std::vector<std::string> files_of(const Invocation& invocation, bool outputs) {
  std::vector<std::string> files;
  for (const auto& [name, kind] : invocation.path_kinds) {
    if (kind == PathKind::kFolder || (kind == PathKind::kOutput) != outputs) continue;
    // Without a run to resume, a product may replace its operand.
    if ((name == "A" || name == "B") && !invocation.has("--run")) continue;
    files.push_back(invocation.argument(name));
    if (const auto more = invocation.repeats.find(name); more != invocation.repeats.end())
      files.insert(files.end(), more->second.begin(), more->second.end());
  }
  return files;
}

void check_outputs(const Invocation& invocation) {
  const Settings& settings = invocation.settings;
  check_new_places(invocation, settings);
  const std::vector<std::string> outputs = files_of(invocation, true);
  const fs::path run = invocation.argument("--run"), key = invocation.argument("--key");
  // A run that exists knows which outputs it has written itself.
  const bool begun = !run.empty() && (RunView::exists(run) ||
                                      (!settings.durable_dir.empty() && holds_run(settings.durable_dir)));
  for (auto out = outputs.begin(); out != outputs.end(); ++out) {
    if (is_same_file(*out, "/dev/null")) continue;
    if (!begun) (invocation.has("--dry-run") ? examine_output : try_output)(*out, settings.force);
    if (!key.empty()) refuse_to_replace_files_of(key, *out);
    if (is_same_file(*out, settings.seed_file))
      throw Error(Status::kUsage, *out + " is the seed, and no output replaces a key or its seed",
                  "name another output");
    if (!begun) refuse_to_replace_key(*out);
    for (const fs::path& folder : {run, settings.durable_dir}) {
      if (!folder.empty() && !is_stream(*out)) refuse_part_of_run(*out, folder);
    }
    if (!is_stream(*out)) refuse_part_of_any_run(*out);
    if (!is_stream(*out)) refuse_files_of_run(*out, folder_of(*out));
    if (!key.empty() && !is_stream(*out)) refuse_files_of_run(*out, folder_of(key));
    const auto is_out = [&](const std::string& other) { return is_same_file(*out, other); };
    if (std::any_of(outputs.begin(), out, is_out)) throw named_twice(*out);
    // A terminal or a socket may serve both ways.
    for (const std::string& in : files_of(invocation, false)) {
      const std::string path = in == "-" ? kStandardInput : in;
      std::error_code unreadable;
      if (is_out(path) && !fs::is_character_file(path, unreadable) && !fs::is_socket(path, unreadable))
        throw named_twice(*out);
    }
  }
}

}  // namespace pqrsa

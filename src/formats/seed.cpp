#include "formats/seed.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>

#include "base/json.h"
#include "files/system.h"

namespace pqrsa {
namespace {

std::mutex piped_mutex;
std::map<fs::path, Secret> piped_seeds;
std::atomic<bool> warned{false};

Secret parse_seed(const fs::path& path) {
  std::string text = read_text(path, 4 * kKiB);
  const auto refuse = [&](const std::string& problem) {
    return Error(Status::kUsage, fmt::format("the seed file {} {}", path.string(), problem),
                 "a seed file is plain text with 64 random hex digits, as `openssl rand -hex 32` prints");
  };
  if (text.find('\0') != std::string::npos) throw refuse("is binary or UTF-16");
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  std::erase_if(text, [](unsigned char c) { return std::isspace(c) != 0; });
  if (!std::ranges::all_of(text, [](unsigned char c) { return std::isxdigit(c) != 0; })) {
    throw refuse("holds something other than hex digits");
  }
  Secret seed;
  if (!from_hex(seed.bytes, text)) throw refuse(fmt::format("holds {} hex digits", text.size()));
  return seed;
}

bool write_seed(const fs::path& path, const Secret& seed) {
  if (is_piped(path)) return false;
  bool ours = false;
  if (!file_exists(path)) {
    try {
      ours = publish_text(path, to_hex(seed.bytes) + "\n", Access::kOwner);
    } catch (const Error&) {  // Another job may have written its own, and removed this one's draft.
      if (!file_exists(path)) throw;
    }
  }
  remove_temporaries_beside(path);  // No draft that a kill has left can get the name now.
  return ours;
}

}  // namespace

bool is_piped(const fs::path& seed_file) {
  return seed_file == "-" || piped_seed(seed_file) || is_stream(seed_file);
}

std::optional<Secret> piped_seed(const fs::path& seed_file) {
  const std::lock_guard lock(piped_mutex);
  const auto found = piped_seeds.find(seed_file);
  return found == piped_seeds.end() ? std::nullopt : std::optional(found->second);
}

void set_piped_seed(const fs::path& seed_file, const Secret& seed) {
  const std::lock_guard lock(piped_mutex);
  piped_seeds[seed_file] = seed;
}

Secret read_seed(const fs::path& path) {
  if (!is_piped(path)) return parse_seed(path);
  const std::lock_guard lock(piped_mutex);
  if (!piped_seeds.contains(path)) piped_seeds.emplace(path, parse_seed(path == "-" ? kStandardInput : path));
  return piped_seeds.at(path);
}

bool holds_seed(const fs::path& path, const Secret& seed) {
  try {
    return !path.empty() && !is_piped(path) && equal_secrets(parse_seed(path).bytes, seed.bytes);
  } catch (const Error& error) {
    if (error.status() == Status::kStopped) throw;
    return false;
  }
}

bool create_seed(const fs::path& path) {
  const bool ours = write_seed(path, Secret::random());
  if (read_seed(path).bytes == Secret().bytes) {
    throw Error(Status::kUsage,
                fmt::format("the seed in {} is all zeros, which anyone can guess", path.string()),
                "name a file that does not exist yet, and it gets a random seed");
  }
  return ours;
}

void keep_seed(const fs::path& path, const Secret& seed) {
  write_seed(path, seed);
  if (!equal_secrets(read_seed(path).bytes, seed.bytes))
    throw Error(Status::kUsage, path.string() + " holds another seed, which is never replaced",
                "name another folder or --seed-file");
}

std::string recorded_seed_path(const fs::path& path) {
  if (is_piped(path)) return "";
  // "link/.." is not the folder that holds the link.
  const fs::path whole = fs::absolute(path);
  const bool climbs = std::find(whole.begin(), whole.end(), "..") != whole.end();
  std::string text =
      climbs ? fs::weakly_canonical(whole.parent_path()) / whole.filename() : whole.lexically_normal();
  if (Json::parse(to_text(text)) != text)
    throw Error(Status::kUsage, "the path " + text + " is not valid UTF-8", "rename it");
  return text;
}

std::string seed_check(const Secret& seed) { return to_hex(seed.derive("pqrsa seed check 1\n").bytes); }

FoundSeed find_seed(const fs::path& given, const std::vector<fs::path>& defaults, const std::string& check,
                    const fs::path& owner) {
  const std::string hint = "give the seed that it was made with, by --seed-file FILE";
  fs::path wrong;
  for (const fs::path& path : given.empty() ? defaults : std::vector{given}) {
    if (given.empty() && (path.empty() || !file_exists(path) || is_piped(path))) continue;
    const Secret seed = read_seed(path);
    if (seed_check(seed) == check) return {seed, path};
    wrong = path;
  }
  if (!wrong.empty()) {
    throw Error(Status::kUsage, fmt::format("{} is the wrong seed for {}", wrong.string(), owner.string()),
                hint);
  }
  throw Error(Status::kUsage,
              defaults.back().empty()
                  ? fmt::format("the seed of {} came through a pipe, and was not kept", owner.string())
                  : fmt::format("the seed of {} is not at {}", owner.string(), defaults.back().string()),
              hint);
}

void warn_if_exposed(const fs::path& seed_file) {
  struct stat status {};
  if (is_piped(seed_file) || system_calls().stat(status, seed_file, true) != 0 ||
      (status.st_mode & (S_IRGRP | S_IROTH)) == 0 || warned.exchange(true))
    return;
  say(
      fmt::format("warning: others can read the seed {}, and whoever has the seed has the key\n"
                  "hint: run `chmod 600` on it",
                  seed_file.string()));
}

void silence_seed_warnings() { warned = true; }

}  // namespace pqrsa

#include "storage/formats/seed.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <map>
#include <mutex>

#include "base/json.h"
#include "storage/files/system.h"

namespace pqrsa {
namespace {

std::mutex piped_mutex;
std::map<fs::path, Secret> piped_seeds;
std::atomic<bool> warned{false}, named_wrong{false};

// Room for a seed's digits, so that no freed memory keeps them.
struct WipedText {
  std::string text;

  explicit WipedText(u64 bytes) : text(bytes, '\0') {}
  WipedText(const WipedText&) = delete;
  ~WipedText() { explicit_bzero(text.data(), text.capacity()); }
};

std::optional<Secret> unstored_seed(const fs::path& name) {
  const std::lock_guard lock(piped_mutex);
  const auto found = piped_seeds.find(name);
  return found == piped_seeds.end() ? std::nullopt : std::optional(found->second);
}

Secret parse_seed(const fs::path& path) {
  constexpr u64 kMostBytes = 4 * kKiB;
  WipedText wiped(kMostBytes + 1);
  std::string& text = wiped.text;
  text.resize(File::open(path).read(writable_bytes_of(text)));
  const auto refuse = [&](const std::string& problem) {
    return Error(
        Status::kUsage, fmt::format("the seed file {} {}", path.string(), problem),
        "a seed file is plain text with 64 hex digits; for a new key, name a file that does not exist yet");
  };
  if (text.size() > kMostBytes) throw refuse("is longer than 4 KiB");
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

void write_digits(const Secret& seed, const std::function<void(std::string_view)>& write) {
  WipedText digits(2 * seed.bytes.size() + 1);
  fmt::format_to(digits.text.begin(), "{:02x}\n", fmt::join(seed.bytes, ""));
  write(digits.text);
}

void refuse_zeros(const fs::path& path) {
  if (read_seed(path).bytes != Secret().bytes) return;
  throw Error(Status::kUsage,
              fmt::format("the seed in {} is all zeros, which anyone can guess", path.string()),
              "name a file that does not exist yet, and it gets a random seed");
}

bool write_seed(const fs::path& path, const Secret& seed) {
  if (is_piped(path)) return false;
  bool ours = false;
  if (!file_exists(path)) {
    try {
      write_digits(seed, [&](std::string_view digits) { ours = publish_text(path, digits, Access::kOwner); });
    } catch (const Error&) {  // Another job may have written its own, and removed this one's draft.
      if (!file_exists(path)) throw;
    }
  }
  remove_temporaries_beside(path);  // No draft that a kill has left can get the name now.
  return ours;
}

}  // namespace

bool is_piped(const fs::path& seed_file) {
  return seed_file == "-" || unstored_seed(seed_file) || is_stream(seed_file);
}

std::map<fs::path, Secret> unstored_seeds() {
  const std::lock_guard lock(piped_mutex);
  return piped_seeds;
}

void set_unstored_seed(const fs::path& name, const Secret& seed) {
  const std::lock_guard lock(piped_mutex);
  piped_seeds[name] = seed;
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
  refuse_zeros(path);
  return ours;
}

void draft_seed(const fs::path& path, const Secret& seed) {
  despite_passing_faults(path, [&] {
    remove_tree(path);
    File file = File::create(path, Access::kOwner);
    write_digits(seed, [&](std::string_view digits) { file.write(bytes_of(digits)); });
    file.sync_and_close();
  });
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
    if (given.empty() && !unstored_seed(path) && (path.empty() || !file_exists(path) || is_piped(path)))
      continue;
    const Secret seed = read_seed(path);
    if (seed_check(seed) != check) {
      if (wrong.empty()) wrong = path;
      continue;
    }
    if (!wrong.empty() && !named_wrong.exchange(true)) {
      say(fmt::format(
          "warning: {} is not the seed of {}, so {} is used\nhint: if it is a backup, copy it again",
          wrong.string(), owner.string(), path.string()));
    }
    return {seed, path};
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

void require_private_seed(const fs::path& seed_file) {
  struct stat status {};
  if (seed_file.empty() || is_piped(seed_file) || !file_exists(seed_file) ||
      system_calls().stat(status, seed_file, true) != 0)
    return;
  refuse_zeros(seed_file);
  const bool own = status.st_uid == geteuid() || status.st_uid == 0;
  if (own && (status.st_mode & (S_IRGRP | S_IWGRP | S_IROTH | S_IWOTH)) == 0) return;
  throw Error(
      Status::kUsage,
      own ? fmt::format("others can read or write the seed {}, whose mode is {:03o}", seed_file.string(),
                        status.st_mode & 0777)
          : fmt::format("the seed {} belongs to another user", seed_file.string()),
      "name a file that does not exist yet, and it gets a new seed; or, if you are sure that nobody has "
      "seen this one, make it yours and run `chmod 600` on it");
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

void silence_seed_warnings() { warned = named_wrong = true; }

}  // namespace pqrsa

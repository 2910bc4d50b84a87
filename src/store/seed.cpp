#include "store/seed.h"

#include <fmt/format.h>

#include <algorithm>

namespace pqrsa {

Secret read_seed(const fs::path& path) {
  std::string text = read_text(path, 4 * kKiB);
  const auto refuse = [&](const std::string& problem) {
    return Error(Status::kUsage, fmt::format("the seed file {} {}", path.string(), problem),
                 "a seed file is plain text with 64 hex digits, as `openssl rand -hex 32` prints");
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

bool create_seed(const fs::path& path) {
  return !file_exists(path) && publish_text(path, to_hex(Secret::random().bytes) + "\n", Access::kOwner);
}

std::string seed_check(const Secret& seed) { return to_hex(seed.derive("pqrsa seed check 1\n").bytes); }

Secret find_seed(const fs::path& given, const std::vector<fs::path>& defaults, const std::string& check,
                 const fs::path& owner) {
  const std::string hint = "give the seed that it was made with, by --seed-file FILE";
  fs::path wrong;
  for (const fs::path& path : given.empty() ? defaults : std::vector{given}) {
    if (given.empty() && !file_exists(path)) continue;
    Secret seed = read_seed(path);
    if (seed_check(seed) == check) return seed;
    wrong = path;
  }
  if (!wrong.empty()) {
    throw Error(Status::kUsage, fmt::format("{} is the wrong seed for {}", wrong.string(), owner.string()),
                hint);
  }
  throw Error(Status::kUsage,
              fmt::format("the seed of {} is not at {}", owner.string(), defaults.back().string()), hint);
}

}  // namespace pqrsa

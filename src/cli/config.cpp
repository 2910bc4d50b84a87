#include "cli/config.h"

// On some malformed keys toml++ asserts just before it would report the error.
#define TOML_ASSERT(condition) static_cast<void>(0)

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <numeric>

#include "base/machine.h"

namespace pqrsa {
namespace {

u64 edit_distance(std::string_view a, std::string_view b) {
  std::vector<u64> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    u64 diagonal = row[0]++;
    for (u64 j = 1; j < row.size(); ++j) {
      const u64 replaced = diagonal + (std::tolower(static_cast<unsigned char>(letter)) == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

std::string suggestion_for(const std::string& key) {
  const auto distance = [&](const Option& option) { return edit_distance(key.substr(0, 64), option.name); };
  const Option& nearest = *std::ranges::min_element(all_options(), {}, distance);
  if (distance(nearest) <= 1 + nearest.name.size() / 3)
    return fmt::format("did you mean '{}'?", nearest.name);
  return "the keys are the flags of `pqrsa keygen --help`, with underscores for dashes";
}

std::string text_of(const toml::node& value, const std::string& origin) {
  if (value.is_string()) return value.as_string()->get();
  if (value.is_integer()) return std::to_string(value.as_integer()->get());
  if (value.is_floating_point()) return fmt::format("{}", value.as_floating_point()->get());
  if (value.is_boolean()) return value.as_boolean()->get() ? "true" : "false";
  throw Error(Status::kUsage, origin + " is not a number, a string, true or false",
              "put its value in double quotes");
}

fs::path resolve(const std::string& text, const fs::path& config) {
  if (text.starts_with("~/")) return fs::path(environment("HOME").value_or("~")) / text.substr(2);
  return text.empty() ? fs::path() : config.parent_path() / text;
}

toml::table parse(const fs::path& path) {
  const std::string text = read_text(path, 64 * kKiB);
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    throw Error(Status::kUsage,
                fmt::format("{}:{}: {}", path.string(), error.source().begin.line, error.description()),
                "a config is TOML in UTF-8; sizes, durations and names go in straight quotes, as in key_size "
                "= \"1GiB\"");
  }
}

}  // namespace

Given read_config(const fs::path& path) {
  Given given;
  for (const auto& [key, value] : parse(path)) {
    const std::string name(key.str());
    const std::string place = fmt::format("{}:{}", path.string(), key.source().begin.line);
    if (value.is_table()) {
      throw Error(Status::kUsage, fmt::format("{}: unknown section [{}]", place, name),
                  "write the keys without a section");
    }
    if (find_option(name) == nullptr) {
      throw Error(Status::kUsage, fmt::format("{}: unknown key '{}'", place, name), suggestion_for(name));
    }
    const std::string origin = fmt::format("{}: {}", place, name);
    const std::string text = text_of(value, origin);
    given[name] = {name == "seed_file" ? resolve(text, path).string() : text, origin};
  }
  interpret(given);  // A mistake is reported even where a flag overrides it.
  return given;
}

}  // namespace pqrsa

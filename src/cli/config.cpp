#include "cli/config.h"

// On some malformed keys toml++ asserts just before it would report the error.
#define TOML_ASSERT(condition) static_cast<void>(0)

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "base/machine.h"
#include "cli/command_line.h"
#include "cli/node_classes.h"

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

template <class Key>
Error unknown_key(const std::string& place, const std::string& key, std::span<const Key> keys,
                  const std::string& otherwise) {
  const auto distance = [&](const Key& known) { return edit_distance(key.substr(0, 64), known.name); };
  const Key& nearest = *std::ranges::min_element(keys, {}, distance);
  return {Status::kUsage, fmt::format("{}: unknown key '{}'", place, key),
          distance(nearest) <= 1 + nearest.name.size() / 3 ? fmt::format("did you mean '{}'?", nearest.name)
                                                           : otherwise};
}

std::string text_of(const toml::node& value, const std::string& origin) {
  if (value.is_array() && std::ranges::any_of(std::array{" modules", " stages", " exponents", " powers"},
                                              [&](const char* key) { return origin.ends_with(key); })) {
    std::string words;
    for (const toml::node& item : *value.as_array())
      words += (words.empty() ? "" : " ") + text_of(item, origin);
    return words;
  }
  if (value.is_array() && origin.ends_with(" sbatch_options")) {
    std::string lines;
    for (const toml::node& item : *value.as_array()) {
      const std::string option = item.value_or(std::string("\n"));
      if (option.find('\n') != std::string::npos)
        throw Error(Status::kUsage, origin + " has an item that is no string, or has a line break",
                    R"(write it as in ["--exclusive", "--gres=gpu:1"])");
      lines += option + "\n";
    }
    return lines;
  }
  if (value.is_string()) return value.as_string()->get();
  if (value.is_integer()) return std::to_string(value.as_integer()->get());
  if (value.is_floating_point()) return fmt::format("{}", value.as_floating_point()->get());
  if (value.is_boolean()) return value.as_boolean()->get() ? "true" : "false";
  throw Error(Status::kUsage, origin + " is not a number, a string, true or false",
              "put its value in double quotes");
}

std::string text_of_value(const std::string& name, const toml::node& value, const std::string& origin,
                          const fs::path& config) {
  std::string text = text_of(value, origin);
  const Option* option = find_option(name);
  const bool is_path =
      option != nullptr ? path_kind_of(option->value.name).has_value() : name == "binary" || name == "bench";
  if (text.empty() || !is_path) return text;
  if (text.find('$') != std::string::npos && !file_exists(config.parent_path() / text)) {
    throw Error(Status::kUsage, origin + " has a $, and a config expands no variables",
                "write the path out; it may begin with ~/");
  }
  return text.starts_with("~/") ? fs::path(environment("HOME").value_or("~")) / text.substr(2)
                                : config.parent_path() / text;
}

std::string place_of(const fs::path& path, const toml::key& key) {
  return fmt::format("{}:{}", path.string(), key.source().begin.line);
}

NodeClass read_class(const fs::path& path, const toml::key& name, const toml::node& section) {
  NodeClass nodes;
  const auto naming = [](const std::string& origin, const std::function<void()>& work) {
    try {
      work();
    } catch (const Error& error) {
      throw Error(error.status(), origin + ": " + error.what(), error.hint());
    }
  };
  naming(place_of(path, name), [&] {
    if (!section.is_table())
      throw Error(Status::kUsage, "this class of nodes has no name",
                  "head each with one, as in [nodes.standard]");
    nodes.name = class_name(std::string(name.str()));
  });
  for (const auto& [key, value] : *section.as_table()) {
    const std::string word(key.str()), origin = place_of(path, key) + ": " + word;
    const auto known = std::ranges::find(all_class_keys(), word, &ClassKey::name);
    if (known == all_class_keys().end() && find_option(word) != nullptr) {
      throw Error(Status::kUsage, origin + " is not a key of a class of nodes",
                  "move it above the first section");
    }
    if (known == all_class_keys().end())
      throw unknown_key(place_of(path, key), word, all_class_keys(),
                        "docs/config.md lists the keys of a class");
    const std::string text = text_of_value(word, value, origin, path);
    naming(origin, [&] { known->apply(nodes, text); });
  }
  return nodes;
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

Config read_config(const fs::path& path) {
  Config config;
  std::multimap<u64, NodeClass> by_line;
  for (const auto& [key, value] : parse(path)) {
    const std::string name(key.str()), place = place_of(path, key);
    if (name == "nodes" && value.is_table()) {
      for (const auto& [which, section] : *value.as_table())
        by_line.emplace(which.source().begin.line, read_class(path, which, section));
      continue;
    }
    if (value.is_table() || value.is_array_of_tables()) {
      throw Error(Status::kUsage, fmt::format("{}: unknown section [{}]", place, name),
                  "write the keys without a section; only classes of nodes have one, as in [nodes.standard]");
    }
    if (find_option(name) == nullptr)
      throw unknown_key(place, name, all_options(),
                        "the keys are the flags of `pqrsa submit --help`, with underscores for dashes");
    const std::string origin = fmt::format("{}: {}", place, name);
    config.given[name] = {text_of_value(name, value, origin, path), origin};
  }
  interpret(config.given);  // A mistake is reported even where a flag overrides it.
  for (const auto& entry : by_line) config.classes.push_back(entry.second);
  return config;
}

}  // namespace pqrsa

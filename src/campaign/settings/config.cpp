#include "campaign/settings/config.h"

// On some malformed keys toml++ asserts just before it would report the error.
#define TOML_ASSERT(condition) static_cast<void>(0)

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <regex>
#include <span>
#include <sstream>

#include "base/error.h"
#include "base/machine.h"
#include "campaign/settings/values.h"
#include "campaign/slurm/cluster_config.h"

namespace pqrsa {
namespace {

// A key of a config's [nodes.NAME] sections.
struct ClassKey {
  std::string name;
  void (*apply)(NodeClass&, Text);
};

void set_stages(NodeClass& nodes, Text text) {
  nodes.primes = nodes.tree = nodes.big = false;
  std::string list = not_empty(text);
  std::ranges::replace(list, ',', ' ');
  std::istringstream words(list);
  for (std::string word; words >> word;) {
    (one_of(word, {"primes", "tree", "big"}) == "primes" ? nodes.primes
                                                         : (word == "tree" ? nodes.tree : nodes.big)) = true;
  }
}

// These two also take what sbatch does. It reads MB as MiB, but here that unit means what it does elsewhere.
void set_memory(NodeClass& nodes, Text text) {
  static const std::regex kDecimal(R"(.*[kmgtKMGT]B\s*|.*[kmgt]b\s*)");
  const std::optional<u64> bytes = sbatch_bytes(text);
  nodes.all_memory = bytes == 0U;
  nodes.memory_bytes =
      bytes && (*bytes <= kMiB || !std::regex_match(text, kDecimal)) ? *bytes : size_in(text, kMiB);
}

double time_limit(Text text) {
  static const std::regex kDays(R"(\d+-\d+)"), kDaysAndMinutes(R"(\d+-\d+:\d+)"), kMinutes(R"(\d\d?:\d\d)");
  if (text.size() > 16) return positive_duration(text);
  if (std::regex_match(text, kMinutes)) return positive_duration((text.size() == 4 ? "0:0" : "0:") + text);
  return positive_duration(text + (std::regex_match(text, kDays)
                                       ? ":00:00"
                                       : (std::regex_match(text, kDaysAndMinutes) ? ":00" : "")));
}

// Networks are sold in bits, so here a small b means those.
u64 network_rate(Text text) {
  static const std::regex kBits(R"((.*[kKMGT])b/s)");
  return bytes_a_second(text.size() > 64 ? text : std::regex_replace(text, kBits, "$1bit/s"));
}

std::string node_folder(Text text) {
  if (one_line(text).starts_with('/')) return text;
  throw Error(Status::kUsage, "'" + text + "' is not a full path",
              "begin it with /, or leave it out for each job's TMPDIR");
}

double speed(Text text) {
  char* end = nullptr;
  const double value = std::strtod(text.c_str(), &end);
  if (*end == '\0' && value >= 0.001 && value <= 1000) return value;
  throw Error(Status::kUsage, "'" + text + "' is not a speed",
              "write a factor, such as 0.5 for cores that are half as fast as the measured one");
}

std::span<const ClassKey> all_class_keys() {
  constexpr u64 kMostNodes = 1'000'000;
  static const std::vector<ClassKey> keys{
      {"count", [](NodeClass& n, Text t) { n.count = count_in(t, 1, kMostNodes); }},
      {"nodes_per_job",
       [](NodeClass& n, Text t) { n.max_nodes = n.nodes_per_job = count_in(t, 1, kMostNodes); }},
      {"min_nodes", [](NodeClass& n, Text t) { n.min_nodes = count_in(t, 1, kMostNodes); }},
      {"ranks_per_node", [](NodeClass& n, Text t) { n.ranks_per_node = count_in(t, 1, 4096); }},
      {"cores", [](NodeClass& n, Text t) { n.cores = count_in(t, 1, 4096); }},
      {"memory", set_memory},
      {"time_limit", [](NodeClass& n, Text t) { n.limit_seconds = time_limit(t); }},
      {"task_time", [](NodeClass& n, Text t) { n.task_seconds = positive_duration(t); }},
      {"stages", set_stages},
      {"preemptible", [](NodeClass& n, Text t) { n.preemptible = truth(t); }},
      {"array", [](NodeClass& n, Text t) { n.array = truth(t); }},
      {"network", [](NodeClass& n, Text t) { n.network_bytes = network_rate(t); }},
      {"local", [](NodeClass& n, Text t) { n.local = node_folder(t); }},
      {"local_size", [](NodeClass& n, Text t) { n.local_bytes = size_in(t, kKiB); }},
      {"local_bandwidth", [](NodeClass& n, Text t) { n.local_bandwidth_bytes = bytes_a_second(t); }},
      {"binary", [](NodeClass& n, Text t) { n.binary = not_empty(t); }},
      {"bench", [](NodeClass& n, Text t) { n.bench = not_empty(t); }},
      {"speed", [](NodeClass& n, Text t) { n.speed = speed(t); }},
      {"partition", [](NodeClass& n, Text t) { n.words.partition = one_line(t); }},
      {"account", [](NodeClass& n, Text t) { n.words.account = one_line(t); }},
      {"qos", [](NodeClass& n, Text t) { n.words.qos = one_line(t); }},
      {"constraint", [](NodeClass& n, Text t) { n.words.constraint = one_line(t); }},
      {"sbatch_options", [](NodeClass& n, Text t) { n.words.options = sbatch_options_in(t); }},
      {"modules", [](NodeClass& n, Text t) { n.words.modules = one_line(t); }},
      {"launcher", [](NodeClass& n, Text t) { n.words.launcher = one_line(t); }},
  };
  return keys;
}

// It becomes part of the names of jobs and files.
std::string class_name(Text text) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_'; };
  if (!text.empty() && text.size() <= 32 && std::ranges::all_of(text, allowed)) return text;
  throw Error(Status::kUsage, "this cannot name a class of nodes",
              "use up to 32 letters, digits, dashes and underscores");
}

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
      option != nullptr ? option->value.path.has_value() : name == "binary" || name == "bench";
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

#include "campaign/slurm/sbatch_options.h"

#include <fmt/format.h>
#include <strings.h>

#include <algorithm>
#include <map>
#include <regex>

#include "base/error.h"

namespace pqrsa {
namespace {

std::string long_name(char letter) {
  static const std::map<char, std::string> kNames{
      {'A', "account"},       {'a', "array"},      {'B', "extra-node-info"},
      {'b', "begin"},         {'C', "constraint"}, {'c', "cpus-per-task"},
      {'D', "chdir"},         {'d', "dependency"}, {'e', "error"},
      {'F', "nodefile"},      {'G', "gpus"},       {'H', "hold"},
      {'h', "help"},          {'i', "input"},      {'J', "job-name"},
      {'k', "no-kill"},       {'L', "licenses"},   {'M', "clusters"},
      {'m', "distribution"},  {'N', "nodes"},      {'n', "ntasks"},
      {'O', "overcommit"},    {'o', "output"},     {'p', "partition"},
      {'Q', "quiet"},         {'q', "qos"},        {'S', "core-spec"},
      {'s', "oversubscribe"}, {'t', "time"},       {'V', "version"},
      {'v', "verbose"},       {'W', "wait"},       {'w', "nodelist"},
      {'x', "exclude"}};
  return kNames.contains(letter) ? kNames.at(letter) : "";
}

// With the key that does the same, if there is one.
const std::map<std::string, std::string>& reserved() {
  static const std::map<std::string, std::string> kReserved{{"nodes", "nodes_per_job"},
                                                            {"cpus-per-task", "cores"},
                                                            {"time", "time_limit"},
                                                            {"array", "array"},
                                                            {"ntasks", ""},
                                                            {"ntasks-per-node", "ranks_per_node"},
                                                            {"tasks-per-node", "ranks_per_node"},
                                                            {"job-name", ""},
                                                            {"dependency", ""},
                                                            {"hold", ""},
                                                            {"wait", ""},
                                                            {"wrap", ""},
                                                            {"test-only", ""},
                                                            {"quiet", ""},
                                                            {"help", ""},
                                                            {"usage", ""},
                                                            {"version", ""}};
  return kReserved;
}

// sbatch takes any unambiguous start of a name. These are the names that pqrsa looks for.
std::string in_full(const std::string& name) {
  if (name == "mem" || reserved().contains(name)) return name;
  Words known{"clusters", "partition",   "account",     "qos",      "constraint",
              "exclude",  "mem-per-cpu", "mem-per-gpu", "time-min", "mail-type"};
  for (const auto& entry : reserved()) known.push_back(entry.first);
  const auto begins = [&](const std::string& full) { return full.starts_with(name); };
  return std::ranges::count_if(known, begins) == 1 ? *std::ranges::find_if(known, begins) : name;
}

std::string without_blanks(const std::string& text) {
  const std::size_t first = text.find_first_not_of(' ');
  return first == std::string::npos ? "" : text.substr(first, text.find_last_not_of(' ') - first + 1);
}

bool is_memory(const std::string& name) { return name == "mem" || name.starts_with("mem-per-"); }

}  // namespace

SbatchOptions parse_sbatch_options(const Words& words) {
  SbatchOptions options;
  for (const std::string& given : words) {
    const std::string word = without_blanks(given);
    if (!word.starts_with('-') && !word.empty() && !options.empty() && options.back().value.empty()) {
      options.back().value = word;
      continue;
    }
    const bool is_long = word.starts_with("--");
    const std::size_t end = std::min(
        word.size(), is_long ? word.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_", 2) : 2);
    const std::string name =
        is_long ? word.substr(2, end - 2) : (end == 2 && word[0] == '-' ? long_name(word[1]) : "");
    const std::string rest = word.substr(end);
    const bool assigned = rest.starts_with('=');
    const std::string value = assigned ? rest.substr(1) : without_blanks(rest);
    if (name.empty() || (assigned ? value.empty() : value.starts_with('-')) ||
        (is_long && !assigned && !rest.empty() && rest[0] != ' ')) {
      throw Error(Status::kUsage, fmt::format("'{}' is not one option of sbatch", given),
                  R"(write each apart, as in ["--exclusive", "--gres=gpu:1"])");
    }
    options.push_back({in_full(name), value});
  }
  return options;
}

void refuse_reserved(const SbatchOptions& options) {
  for (const SbatchOption& option : options) {
    const auto is_name = [](unsigned char c) {
      return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.' || c == ',';
    };
    if (option.name == "clusters" &&
        (option.value.empty() || option.value == "all" || !std::ranges::all_of(option.value, is_name)))
      throw Error(Status::kUsage, "--clusters needs the names of clusters",
                  "write it as in --clusters=north");
    if (!reserved().contains(option.name)) continue;
    const std::string& key = reserved().at(option.name);
    throw Error(Status::kUsage, fmt::format("--{} cannot be passed to sbatch", option.name),
                key.empty() ? "leave it out: pqrsa names, shapes and chains its jobs itself"
                            : fmt::format("set {} in a [nodes.NAME] section instead", key));
  }
}

SbatchOptions overlay(const SbatchOptions& over, SbatchOptions under) {
  const std::string mail_types = value_of(under, "mail-type");
  std::erase_if(under, [&](const SbatchOption& old) {
    return std::ranges::any_of(over, [&](const SbatchOption& option) {
      return option.name == old.name || (is_memory(option.name) && is_memory(old.name));
    });
  });
  under.insert(under.end(), over.begin(), over.end());
  // Later releases of Slurm heed only the last --mail-type, and NONE spoils a list.
  Words types = split_at(',', mail_types);
  for (const SbatchOption& option : under) {
    for (const std::string& type : split_at(',', option.name == "mail-type" ? option.value : "")) {
      if (std::ranges::count(types, type) == 0) types.push_back(type);
    }
  }
  if (types.size() > 1)
    std::erase_if(types, [](const std::string& type) { return strcasecmp(type.c_str(), "NONE") == 0; });
  std::erase_if(under, [](const SbatchOption& option) { return option.name == "mail-type"; });
  if (!types.empty()) under.push_back({"mail-type", fmt::format("{}", fmt::join(types, ","))});
  return under;
}

std::string value_of(const SbatchOptions& options, const std::string& name) {
  const auto found = std::ranges::find(options.rbegin(), options.rend(), name, &SbatchOption::name);
  return found == options.rend() ? "" : found->value;
}

std::optional<u64> sbatch_bytes(const std::string& text) {
  static const std::regex kSize(R"(\s*\+?(\d{1,12})(?:([kmgt])(?:i?b)?)?\s*)", std::regex::icase);
  std::smatch size;
  if (text.size() > 32 || !std::regex_match(text, size, kSize)) return std::nullopt;
  const u64 power =
      size[2].matched ? std::string_view("kmgt").find(static_cast<char>(std::tolower(*size[2].first))) : 1;
  const u64 number = std::stoull(size[1]), unit = kKiB << (10 * power);
  if (number > (u64{1} << 50) / unit) return std::nullopt;  // No node has a pebibyte.
  return ceil_div(number * unit, kMiB) * kMiB;
}

}  // namespace pqrsa

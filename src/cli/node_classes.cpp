#include "cli/node_classes.h"

#include <algorithm>
#include <regex>
#include <sstream>

#include "base/error.h"

namespace pqrsa {
namespace {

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

}  // namespace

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

std::string class_name(Text text) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_'; };
  if (!text.empty() && text.size() <= 32 && std::ranges::all_of(text, allowed)) return text;
  throw Error(Status::kUsage, "this cannot name a class of nodes",
              "use up to 32 letters, digits, dashes and underscores");
}

}  // namespace pqrsa

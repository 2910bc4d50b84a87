#include "campaign/settings/options.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "base/units.h"
#include "campaign/settings/values.h"
#include "jobs/ordinary/prime_lists.h"
#include "mpi/transport.h"

namespace pqrsa {
namespace {

template <class Part>
Part& part_of(Choices& all) {
  return std::get<Part&>(std::tie(all, all.key, all.settings, all.cluster, all.cluster.words));
}

template <class Part, class Field, class Parse>
OptionValue any(const char* name, Field Part::*field, Parse parse, const std::string& usual = "") {
  return {{name}, usual, [=](Choices& choices, Text text) { part_of<Part>(choices).*field = parse(text); }};
}

OptionValue path(const ValueType& type, fs::path Settings::*field, std::string (*parse)(Text)) {
  OptionValue value = any("", field, parse);
  static_cast<ValueType&>(value) = type;
  return value;
}

template <class Part>
OptionValue toggle(bool Part::*field) {
  return any("", field, truth);
}

template <class Part>
OptionValue choice(const char* name, std::string Part::*field, const std::vector<std::string>& allowed) {
  OptionValue value = any(
      name, field, [=](Text text) { return one_of(text, allowed); }, Part().*field);
  value.choices = allowed;
  return value;
}

template <class Part>
OptionValue count(u64 Part::*field, u64 least, u64 most, const char* name = "N") {
  const u64 usual = Part().*field;
  return any(
      name, field, [=](Text text) { return count_in(text, least, most); },
      usual < least ? "" : std::to_string(usual));
}

// In the first of the units that divides it. Empty for zero.
std::string in_units(u64 amount, const std::vector<std::pair<u64, const char*>>& units) {
  const auto unit = std::ranges::find_if(units, [&](const auto& each) { return amount % each.first == 0; });
  return amount == 0 ? "" : fmt::format("{}{}", amount / unit->first, unit->second);
}

template <class Part>
OptionValue size(u64 Part::*field, u64 least, u64 most = UINT64_MAX) {
  return any(
      "SIZE", field, [=](Text text) { return size_in(text, least, most); },
      in_units(Part().*field, {{kGiB, "GiB"}, {kMiB, "MiB"}, {kKiB, "KiB"}, {1, "B"}}));
}

template <class Part, class Parse = decltype(&positive_duration)>
OptionValue duration(double Part::*field, Parse parse = positive_duration) {
  return any("DURATION", field, parse,
             in_units(static_cast<u64>(Part().*field), {{86400, "d"}, {3600, "h"}, {60, "m"}, {1, "s"}}));
}

std::vector<u64> sorted_list(Text text) {
  std::vector<u64> list = parse_list(not_empty(text));
  std::ranges::sort(list);
  return list;
}

void parse_into(Choices& choices, const Option& option, const GivenValue& given) {
  try {
    option.value.parse(choices, given.text);
  } catch (const Error& error) {
    throw Error(error.status(), given.origin + ": " + error.what(), error.hint());
  }
}

// A default is its field's own. A summary tells of one only where that is no plain value.
std::vector<Option> make_options() {
  using enum Scope;
  constexpr bool kCommon = false, kRare = true;
  return {
      {"key_size", kKey, kCommon,
       any("SIZE", &Choices::key_bytes, [](Text text) { return size_in(text, 0, kMostKeyBits / 8); }),
       "Primes times prime bits, such as 1MiB or 1TB"},
      {"primes", kKey, kCommon, count(&KeyParams::primes, 1, kMostKeyBits / kLeastPrimeBits),
       "The number of primes, instead of a size"},
      {"prime_bits", kKey, kCommon, count(&KeyParams::prime_bits, kLeastPrimeBits, kMostPrimeBits),
       "The size of each prime, from 256 to 8192"},
      {"usage", kKey, kRare, choice("USE", &KeyParams::usage, {"standard", "blind"}), "standard or blind"},
      {"dummy", kKey, kCommon, toggle(&KeyParams::dummy),
       "Multiply random numbers instead of primes, as a rehearsal"},

      {"modulus_bits", kKey, kCommon, count(&KeyParams::modulus_bits, 2 * kLeastPrimeBits, kMostOrdinaryBits),
       "The exact length of an ordinary key, such as 3072, instead of a size"},
      {"exponent", kKey, kRare, any("E", &KeyParams::exponent, exponent_in, KeyParams().exponent.get_str()),
       "The public exponent, which is odd"},
      {"exponents", kKey, kRare, any("LIST", &KeyParams::exponents, sorted_list),
       "Several small ones, such as 3,5,7,11, to decrypt in batches"},
      {"powers", kKey, kRare, any("LIST", &KeyParams::powers, powers_in),
       "The primes' powers in N, repeated; 2,1 makes p^2 q"},
      {"rebalanced", kKey, kRare, toggle(&Choices::rebalanced),
       "Short private exponents, and a public one as long as N"},
      {"crt_bits", kKey, kRare, count(&KeyParams::crt_bits, 1, kMostPrimeBits),
       "Rebalance, with private exponents of this length [by the key's size]"},
      {"sampler", kKey, kRare, choice("NAME", &KeyParams::sampler, sampler_names()),
       "uniform, crt, carmichael or qr"},
      {"users", kKey, kRare, count(&Choices::users, 1, kMostUsers),
       "Make this many ordinary keys, each with a seed of its own"},

      {"from", kKey, kRare, path(kRunType, &Settings::from_run, not_empty),
       "Make a smaller key from the primes that this run has found"},

      {"threads", kJob, kCommon, count(&Settings::threads, 1, 4096),
       "Threads for each rank [its share of the node]"},
      {"memory", kJob, kCommon, size(&Settings::memory_bytes, 64 * kKiB),
       "Memory for each rank [its share of 80% of the limit]"},
      {"scratch", kRun, kCommon, size(&Settings::scratch_bytes, 64 * kKiB),
       "The most disk that the run may hold; less costs time [no limit]"},
      {"exchange", kRun, kCommon, choice("WAY", &Settings::exchange, {"auto", "mpi", "files"}),
       "How ranks pass the tiles of a large product: auto, mpi or files"},
      {"local", kJob, kCommon, path(kFolderType, &Settings::local_dir, one_line),
       "A folder on each node's own disk, for tiles [TMPDIR, if it is one]"},
      {"local_size", kJob, kRare, size(&Settings::local_bytes, kKiB),
       "The most that the ranks of a node keep there [90% of what is free]"},
      {"durable", kJob, kCommon, path(kFolderType, &Settings::durable_dir, one_line),
       "Keep the seed, hints, key.sec and timings here, safe from a purge"},
      {"kernel", kJob, kRare,
       choice("NAME", &Settings::kernel, {"auto", "ifma", "avx512", "avx2", "neon", "portable"}),
       "auto, ifma, avx512, avx2, neon or portable"},
      {"big_node", kJob, kRare, any("HOST", &Settings::big_node, not_empty), "The large-memory node"},
      {"max_time", kJob, kCommon, duration(&Settings::max_seconds),
       "Stop cleanly after this long, with status 75"},
      {"seed_file", kJob, kCommon, path(kFileType, &Settings::seed_file, not_empty),
       "The key's seed [key.seed in the run, or where keygen had it]"},
      {"init_only", kJob, kRare, toggle(&Settings::init_only),
       "Create or check the run, print its path, and stop"},
      {"force", kJob, kCommon, toggle(&Settings::force), "Replace existing output files"},
      {"as_big_node", kJob, kRare, toggle(&Settings::as_big_node),
       "This job holds the large-memory node, and leaves primes and tiles to others"},

      {"primes_only", kJob, kRare, toggle(&Settings::primes_only),
       "Only find primes or take their roots, and stop with status 75 when none are left"},
      {"unattended", kJob, kRare, toggle(&Settings::unattended),
       "One job of many: it leaves a stopped run stopped, and bars a faulty node"},
      {"node_class", kJob, kRare, any("NAME", &Settings::node_class, one_line),
       "What reports call this job's nodes"},
      {"big_memory", kRun, kRare, size(&Settings::big_memory_bytes, 64 * kKiB),
       "Memory for a rank on the large-memory node"},
      {"big_levels", kRun, kRare, count(&Settings::big_levels, 0, 64, "K"),
       "Send the top K levels to that node in any case"},
      {"big_node_wait", kRun, kRare, duration(&Settings::big_wait_seconds, parse_duration),
       "How long products wait for that node before others go on"},
      {"task_time", kRun, kRare, duration(&Settings::task_seconds),
       "A product that would take longer becomes tiles"},
      {"checkpoint_interval", kRun, kRare, duration(&Settings::checkpoint_seconds),
       "How often a job saves its search, or the integers that its ranks hold"},
      {"visibility_delay", kRun, kRare, any("DURATION", &Settings::visibility_seconds, parse_duration),
       "How long another node's new file may stay invisible [120s; 0 on a local disk]"},
      {"straggler_time", kRun, kRare, duration(&Settings::straggler_seconds, parse_duration),
       "A younger task is never given to a second worker"},
      {"hang_time", kRun, kRare, duration(&Settings::hang_seconds),
       "A worker that stands still this long loses its task"},
      {"lease_time", kRun, kRare,
       any("DURATION", &Settings::lease_seconds,
           [](Text text) { return std::max(1.0, positive_duration(text)); }),
       "A job that is silent this long loses its tasks [30s more than visibility_delay]"},
      {"idle_time", kRun, kRare, duration(&Settings::idle_seconds, parse_duration),
       "A job leaves when others have held all the work this long"},
      {"batch_parts", kRun, kRare, count(&Settings::batch_parts, 1, 1024),
       "Tasks that share one batch's search, for thousands of ranks"},
      {"stop_grace", kRun, kRare, duration(&Settings::stop_grace_seconds),
       "The longest that a job takes to end after a stop signal"},
      {"recheck_every", kRun, kRare, count(&Settings::recheck_every, 1, u64{1} << 40),
       "Search one stream in N twice"},
      {"seal", kRun, kRare, any("BOOL", &Settings::seal, truth),
       "Encrypt shards; false only authenticates them [true; false for multiply]"},
      {"block_size", kRun, kRare, size(&Settings::block_bytes, 64, 64 * kMiB),
       "The part of a shard that can be read alone"},

      {"segment_size", kLayout, kRare, size(&Settings::segment_bytes, 64, kTiB),
       "The size of the files that a large integer is cut into"},
      {"batch_primes", kLayout, kRare, count(&Settings::batch_primes, 1, u64{1} << 40),
       "Primes in one search task [by the key's size]"},
      {"stored_level", kLayout, kRare, count(&Settings::stored_level, 1, 64, "K"),
       "The lowest tree level that is stored [by the key's size]"},

      {"account", kCluster, kCommon, any("NAME", &SlurmSettings::account, one_line), "Slurm's account"},
      {"partition", kCluster, kCommon, any("NAME", &SlurmSettings::partition, one_line), "Slurm's partition"},
      {"qos", kCluster, kCommon, any("NAME", &SlurmSettings::qos, one_line), "Slurm's quality of service"},
      {"constraint", kCluster, kCommon, any("TEXT", &SlurmSettings::constraint, one_line),
       "The features that nodes must have"},
      {"sbatch_options", kCluster, kCommon, any("OPTIONS", &SlurmSettings::options, sbatch_options_in),
       "More options for sbatch, such as --exclusive"},
      {"modules", kCluster, kCommon, any("NAMES", &SlurmSettings::modules, one_line), "What each job loads"},
      {"launcher", kCluster, kRare, any("TEXT", &SlurmSettings::launcher, one_line),
       "srun, mpirun, none, or a whole command [srun if it has PMIx]"},
      {"mail", kCluster, kCommon, any("ADDRESS", &Cluster::mail, one_line),
       "Who hears when the run is done or gives up, or a job fails"},
      {"max_jobs", kCluster, kCommon, count(&Cluster::max_jobs, 2, 100'000),
       "The most jobs in the queue at once; half of them run"},
      {"max_core_hours", kCluster, kCommon, count(&Cluster::max_core_hours, 1, u64{1} << 40),
       "Stop when the submitted jobs have used this many [no limit]"},
      {"uses", kCluster, kCommon, any("LIST", &Cluster::uses, uses_in),
       "What the key will do, such as decrypt=2,sign=1 [encrypt=1,decrypt=1]"},
      {"give_up_after", kCluster, kRare, count(&Cluster::give_up_after, 1, 1000),
       "Jobs in a row that may make no progress"},
      {"retry_delay", kCluster, kRare, duration(&Cluster::retry_seconds),
       "The wait after such a job, doubled each time"},
      {"bandwidth", kCluster, kCommon, any("SIZE/s", &Cluster::bandwidth_bytes, bytes_a_second),
       "Of the whole filesystem [no limit]"},
      {"node_bandwidth", kCluster, kCommon, any("SIZE/s", &Cluster::node_bandwidth_bytes, bytes_a_second),
       "Of one node to it [as bench measured]"},
      {"quota", kCluster, kCommon, size(&Cluster::quota_bytes, kKiB),
       "The scratch space that you may use [no limit]"},
      {"max_files", kCluster, kRare, count(&Cluster::max_files, 1, u64{1} << 40),
       "The files that you may have there"},
  };
}

}  // namespace

std::string Option::flag() const {
  std::string text = "--" + name;
  std::ranges::replace(text, '_', '-');
  return text;
}

std::span<const Option> all_options() {
  static const std::vector<Option> options = make_options();
  return options;
}

const Option* find_option(const std::string& name) {
  const auto found = std::ranges::find(all_options(), name, &Option::name);
  return found == all_options().end() ? nullptr : &*found;
}

Given merge(const Given& over, Given under) {
  if (is_sized(over) || over.contains("from")) {
    under.erase("key_size");
    under.erase("primes");
  }
  if (over.contains("key_size") || over.contains("from")) under.erase("modulus_bits");
  for (const auto& [name, value] : over) under[name] = value;
  return under;
}

Choices interpret(const Given& given) {
  if (given.contains("key_size") && given.contains("primes")) {
    throw Error(
        Status::kUsage,
        fmt::format("{} and {} are both given", given.at("key_size").origin, given.at("primes").origin),
        "keep one of them");
  }
  Choices choices{given};
  choices.settings.has_peers = launched_rank().has_value();
  for (const auto& [name, value] : given) parse_into(choices, *find_option(name), value);
  complete_shape(choices, given);
  return choices;
}

StoredSettings remembered(const Given& given) {
  StoredSettings settings;
  for (const auto& [name, value] : given) {
    if (find_option(name)->scope == Scope::kRun) settings[name] = value.text;
  }
  return settings;
}

StoredSettings reported(const Given& given) {
  StoredSettings settings = remembered(given);
  for (const char* name : {"kernel", "local_size"}) {
    if (given.contains(name)) settings[name] = given.at(name).text;
  }
  return settings;
}

Settings settings_for(const RunView& run, const Choices& choices) {
  Choices all = choices;
  for (const auto& [name, text] : run.manifest().settings) {
    const Option* option = find_option(name);  // It may be from a later release.
    if (option != nullptr && option->scope == Scope::kRun && !choices.given.contains(name))
      parse_into(all, *option, {text, (run.dir() / kManifestFile).string() + ": " + name});
  }
  return all.settings;
}

}  // namespace pqrsa

#include "cli/options.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "cli/key_shape.h"
#include "cli/values.h"
#include "jobs/ordinary/prime_lists.h"

namespace pqrsa {
namespace {

std::vector<Option> make_options() {
  using enum Scope;
  constexpr bool kCommon = false, kRare = true;
  return {
      {"key_size", "SIZE", kKey, kCommon, "Primes times prime bits, such as 1MiB or 1TB",
       [](Choices& c, Text t) { c.key_bytes = size_in(t, 0, kMostKeyBits / 8); }},
      {"primes", "N", kKey, kCommon, "The number of primes, instead of a size",
       [](Choices& c, Text t) { c.key.primes = count_in(t, 1, kMostKeyBits / kLeastPrimeBits); }},
      {"prime_bits", "N", kKey, kCommon, "The size of each prime, from 256 to 8192 [4096]",
       [](Choices& c, Text t) { c.key.prime_bits = count_in(t, kLeastPrimeBits, kMostPrimeBits); }},
      {"usage", "USE", kKey, kCommon, "standard or blind [standard]",
       [](Choices& c, Text t) {
         c.key.usage = one_of(t, {"standard", "blind"});
       }},
      {"dummy", "", kKey, kCommon, "Multiply random numbers instead of primes, as a rehearsal",
       [](Choices& c, Text t) { c.key.dummy = truth(t); }},

      {"modulus_bits", "N", kKey, kCommon,
       "The exact length of an ordinary key, such as 3072, instead of a size",
       [](Choices& c, Text t) { c.key.modulus_bits = count_in(t, 2 * kLeastPrimeBits, kMostOrdinaryBits); }},
      {"exponent", "E", kKey, kCommon, "The public exponent, which is odd [3]",
       [](Choices& c, Text t) { c.key.exponent = exponent_in(t); }},
      {"exponents", "LIST", kKey, kRare, "Several small ones, such as 3,5,7,11, to decrypt in batches",
       [](Choices& c, Text t) {
         c.key.exponents = parse_list(not_empty(t));
         std::ranges::sort(c.key.exponents);
       }},
      {"powers", "LIST", kKey, kRare, "The primes' powers in N, repeated; 2,1 makes p^2 q",
       [](Choices& c, Text t) { c.key.powers = powers_in(t); }},
      {"rebalanced", "", kKey, kRare, "Short private exponents, and a public one as long as N",
       [](Choices& c, Text t) { c.rebalanced = truth(t); }},
      {"crt_bits", "N", kKey, kRare, "Rebalance, with private exponents of this length [by the key's size]",
       [](Choices& c, Text t) { c.key.crt_bits = count_in(t, 1, kMostPrimeBits); }},
      {"sampler", "NAME", kKey, kRare, "uniform, crt, carmichael or qr [uniform]",
       [](Choices& c, Text t) { c.key.sampler = one_of(t, sampler_names()); }},
      {"users", "N", kKey, kRare, "Make this many ordinary keys, each with a seed of its own",
       [](Choices& c, Text t) { c.users = count_in(t, 1, kMostUsers); }},

      {"from", "RUN", kKey, kCommon, "Make a smaller key from the primes that this run has found",
       [](Choices& c, Text t) { c.settings.from_run = not_empty(t); }},

      {"threads", "N", kJob, kCommon, "Threads for each rank [its share of the node]",
       [](Choices& c, Text t) { c.settings.threads = count_in(t, 1, 4096); }},
      {"memory", "SIZE", kJob, kCommon, "Memory for each rank [its share of 80% of the limit]",
       [](Choices& c, Text t) { c.settings.memory_bytes = size_in(t, 64 * kKiB); }},
      {"scratch", "SIZE", kRun, kCommon, "The most disk that the run may hold; less costs time [no limit]",
       [](Choices& c, Text t) { c.settings.scratch_bytes = size_in(t, 64 * kKiB); }},
      {"durable", "DIR", kJob, kCommon, "Keep the seed, hints and timings here, safe from a purge of the run",
       [](Choices& c, Text t) { c.settings.durable_dir = one_line(t); }},
      {"kernel", "NAME", kJob, kCommon, "auto, ifma, avx512, avx2 or portable [auto]",
       [](Choices& c, Text t) {
         c.settings.kernel = one_of(t, {"auto", "ifma", "avx512", "avx2", "portable"});
       }},
      {"big_node", "HOST", kJob, kCommon, "The large-memory node",
       [](Choices& c, Text t) { c.settings.big_node = not_empty(t); }},
      {"max_time", "DURATION", kJob, kCommon, "Stop cleanly after this long, with status 75",
       [](Choices& c, Text t) { c.settings.max_seconds = positive_duration(t); }},
      {"seed_file", "FILE", kJob, kCommon, "The key's seed [key.seed in the run, or where keygen had it]",
       [](Choices& c, Text t) { c.settings.seed_file = not_empty(t); }},
      {"init_only", "", kJob, kCommon, "Create or check the run, print its path, and stop",
       [](Choices& c, Text t) { c.settings.init_only = truth(t); }},
      {"force", "", kJob, kCommon, "Replace existing output files",
       [](Choices& c, Text t) { c.settings.force = truth(t); }},
      {"as_big_node", "", kJob, kRare,
       "This job holds the large-memory node, and leaves primes and tiles to others",
       [](Choices& c, Text t) { c.settings.as_big_node = truth(t); }},

      {"primes_only", "", kJob, kRare, "Stop, with status 75, when all the primes are found",
       [](Choices& c, Text t) { c.settings.primes_only = truth(t); }},
      {"unattended", "", kJob, kRare,
       "One job of many: it leaves a stopped run stopped, and bars a faulty node",
       [](Choices& c, Text t) { c.settings.unattended = truth(t); }},
      {"node_class", "NAME", kJob, kRare, "What reports call this job's nodes",
       [](Choices& c, Text t) { c.settings.node_class = one_line(t); }},
      {"big_memory", "SIZE", kRun, kRare, "Memory for a rank on the large-memory node",
       [](Choices& c, Text t) { c.settings.big_memory_bytes = size_in(t, 64 * kKiB); }},
      {"big_levels", "K", kRun, kRare, "Send the top K levels to that node in any case [0]",
       [](Choices& c, Text t) { c.settings.big_levels = count_in(t, 0, 64); }},
      {"big_node_wait", "DURATION", kRun, kRare,
       "How long products wait for that node before others go on [1d]",
       [](Choices& c, Text t) { c.settings.big_wait_seconds = parse_duration(t); }},
      {"task_time", "DURATION", kRun, kRare, "A product that would take longer becomes tiles [30m]",
       [](Choices& c, Text t) { c.settings.task_seconds = positive_duration(t); }},
      {"checkpoint_interval", "DURATION", kRun, kRare, "The most prime search that a kill may lose [10m]",
       [](Choices& c, Text t) { c.settings.checkpoint_seconds = positive_duration(t); }},
      {"visibility_delay", "DURATION", kRun, kRare,
       "How long another node's new file may stay invisible [120s; 0 on a local disk]",
       [](Choices& c, Text t) { c.settings.visibility_seconds = parse_duration(t); }},
      {"straggler_time", "DURATION", kRun, kRare, "A younger task is never given to a second worker [30s]",
       [](Choices& c, Text t) { c.settings.straggler_seconds = parse_duration(t); }},
      {"hang_time", "DURATION", kRun, kRare, "A worker that stands still this long loses its task [10m]",
       [](Choices& c, Text t) { c.settings.hang_seconds = positive_duration(t); }},
      {"lease_time", "DURATION", kRun, kRare,
       "A job that is silent this long loses its tasks [30s more than visibility_delay]",
       [](Choices& c, Text t) { c.settings.lease_seconds = std::max(1.0, positive_duration(t)); }},
      {"idle_time", "DURATION", kRun, kRare, "A job leaves when others have held all the work this long [2m]",
       [](Choices& c, Text t) { c.settings.idle_seconds = parse_duration(t); }},
      {"batch_parts", "N", kRun, kRare, "Tasks that share one batch's search, for thousands of ranks [1]",
       [](Choices& c, Text t) { c.settings.batch_parts = count_in(t, 1, 1024); }},
      {"stop_grace", "DURATION", kRun, kRare, "How long a stopping job waits for its tasks [20s]",
       [](Choices& c, Text t) { c.settings.stop_grace_seconds = positive_duration(t); }},
      {"recheck_every", "N", kRun, kRare, "Search one stream in N twice [1000]",
       [](Choices& c, Text t) { c.settings.recheck_every = count_in(t, 1, u64{1} << 40); }},
      {"seal", "BOOL", kRun, kRare,
       "Encrypt shards; false only authenticates them [true; false for multiply]",
       [](Choices& c, Text t) { c.settings.seal = truth(t); }},
      {"block_size", "SIZE", kRun, kRare, "The part of a shard that can be read alone [256KiB]",
       [](Choices& c, Text t) { c.settings.block_bytes = size_in(t, 64, 64 * kMiB); }},

      {"segment_size", "SIZE", kLayout, kRare,
       "The size of the files that a large integer is cut into [1GiB]",
       [](Choices& c, Text t) { c.settings.segment_bytes = size_in(t, 64, kTiB); }},
      {"batch_primes", "N", kLayout, kRare, "Primes in one search task [by the key's size]",
       [](Choices& c, Text t) { c.settings.batch_primes = count_in(t, 1, u64{1} << 40); }},
      {"stored_level", "K", kLayout, kRare, "The lowest tree level that is stored [by the key's size]",
       [](Choices& c, Text t) { c.settings.stored_level = count_in(t, 1, 64); }},

      {"account", "NAME", kCluster, kCommon, "Slurm's account",
       [](Choices& c, Text t) { c.cluster.words.account = one_line(t); }},
      {"partition", "NAME", kCluster, kCommon, "Slurm's partition",
       [](Choices& c, Text t) { c.cluster.words.partition = one_line(t); }},
      {"qos", "NAME", kCluster, kCommon, "Slurm's quality of service",
       [](Choices& c, Text t) { c.cluster.words.qos = one_line(t); }},
      {"constraint", "TEXT", kCluster, kCommon, "The features that nodes must have",
       [](Choices& c, Text t) { c.cluster.words.constraint = one_line(t); }},
      {"sbatch_options", "OPTIONS", kCluster, kCommon, "More options for sbatch, such as --exclusive",
       [](Choices& c, Text t) { c.cluster.words.options = sbatch_options_in(t); }},
      {"modules", "NAMES", kCluster, kCommon, "What each job loads",
       [](Choices& c, Text t) { c.cluster.words.modules = one_line(t); }},
      {"launcher", "TEXT", kCluster, kRare, "srun, mpirun, none, or a whole command [srun if it has PMIx]",
       [](Choices& c, Text t) { c.cluster.words.launcher = one_line(t); }},
      {"mail", "ADDRESS", kCluster, kCommon, "Who hears when a job fails, or the run gives up",
       [](Choices& c, Text t) { c.cluster.mail = one_line(t); }},
      {"max_jobs", "N", kCluster, kCommon, "The most jobs in the queue at once; half of them run [100]",
       [](Choices& c, Text t) { c.cluster.max_jobs = count_in(t, 2, 100'000); }},
      {"max_core_hours", "N", kCluster, kCommon,
       "Stop when the submitted jobs have used this many [no limit]",
       [](Choices& c, Text t) { c.cluster.max_core_hours = count_in(t, 1, u64{1} << 40); }},
      {"give_up_after", "N", kCluster, kRare, "Jobs in a row that may make no progress [8]",
       [](Choices& c, Text t) { c.cluster.give_up_after = count_in(t, 1, 1000); }},
      {"retry_delay", "DURATION", kCluster, kRare, "The wait after such a job, doubled each time [10m]",
       [](Choices& c, Text t) { c.cluster.retry_seconds = positive_duration(t); }},
      {"bandwidth", "SIZE/s", kCluster, kCommon, "Of the whole filesystem [no limit]",
       [](Choices& c, Text t) { c.cluster.bandwidth_bytes = bytes_a_second(t); }},
      {"node_bandwidth", "SIZE/s", kCluster, kCommon, "Of one node to it [as bench measured]",
       [](Choices& c, Text t) { c.cluster.node_bandwidth_bytes = bytes_a_second(t); }},
      {"quota", "SIZE", kCluster, kCommon, "The scratch space that you may use [no limit]",
       [](Choices& c, Text t) { c.cluster.quota_bytes = size_in(t, kKiB); }},
      {"max_files", "N", kCluster, kRare, "The files that you may have there [1000000]",
       [](Choices& c, Text t) { c.cluster.max_files = count_in(t, 1, u64{1} << 40); }},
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
  Choices choices;
  for (const auto& [name, value] : given) {
    try {
      find_option(name)->apply(choices, value.text);
    } catch (const Error& error) {
      throw Error(error.status(), value.origin + ": " + error.what(), error.hint());
    }
  }
  complete_shape(choices, given);
  return choices;
}

Json remembered(const Given& given) {
  Json settings = Json::object();
  for (const auto& [name, value] : given) {
    if (find_option(name)->scope == Scope::kRun) settings[name] = value.text;
  }
  return settings;
}

Given recall(const Json& settings, const fs::path& run_dir) {
  Given given;
  for (const auto& [name, text] : settings.items()) {
    const Option* option = find_option(name);
    if (option == nullptr || option->scope != Scope::kRun) continue;  // From a later release.
    given[name] = {text.is_string() ? text.get<std::string>() : text.dump(),
                   (run_dir / "run.json").string() + ": " + name};
  }
  return given;
}

}  // namespace pqrsa

#include "campaign/forecast/memory_checks.h"

#include <fmt/format.h>

#include "base/units.h"
#include "engine/scheduling/effort.h"
#include "jobs/keygen/key_layout.h"
#include "jobs/keygen/prime_batches.h"

namespace pqrsa {

// The job's own graph is walked, as one such rank would plan it.
void require_memory_for(JobWork work, const KeyInfo& key, const Settings& settings) {
  constexpr u64 kAmpleKeyLengths = 64;
  if (settings.for_other_nodes || settings.primes_only || big_node_policy(settings).designated ||
      settings.memory().task_bytes() >= kAmpleKeyLengths * key.params.key_bytes())
    return;
  Proposal proposal{work, key.params, settings, {}, key.modulus_bits};
  proposal.settings.exchange = "files";
  proposal.settings.scratch_bytes = 0;
  proposal.cluster.classes = {{.cores = settings.wanted_threads}};
  try {
    effort_of_graph(proposal.goal(proposal.graph()), {});
  } catch (const NoRoomForTiles& error) {
    throw NoRoomForTiles(error.sizes, true);
  }
}

void require_memory_to_search(const Manifest& manifest, const Settings& settings) {
  const u64 primes = manifest.layout.as<SearchLayout>().batch_primes, needed = search_task_bytes(primes);
  if (settings.for_other_nodes || needed <= settings.memory().task_bytes()) return;
  throw Error(Status::kUsage,
              fmt::format("a batch of {} primes does not fit a rank's memory", format_count(primes)),
              fmt::format("give --memory {}MiB or more, or a smaller --batch-primes",
                          settings.memory().least_bytes_for(needed) / kMiB));
}

void require_memory_for_key(const Manifest& manifest, const Settings& settings) {
  const KeyParams params = KeyParams::from_json(manifest.params.json());
  if (!params.dummy) require_memory_to_search(manifest, settings);
  require_memory_for(JobWork::kKeygen, {params}, settings);
}

}  // namespace pqrsa

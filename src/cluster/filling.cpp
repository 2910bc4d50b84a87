#include "cluster/filling.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

namespace pqrsa {
namespace {

// Slurm's arrays end here by default.
constexpr u64 kMostArrayIndex = 1000;

}  // namespace

Words places_to_fill(const Campaign& campaign, Stage stage, const Places& taken,
                     const std::function<bool(const std::string&)>& barred) {
  u64 running = taken.size();
  for (const CampaignClass& nodes : campaign.classes)
    running -= nodes.big ? taken.count(nodes.name + ".0") : 0;
  const u64 most_places = std::ranges::max(campaign.classes, {}, &CampaignClass::places).places;
  Words places;
  for (u64 index = 0; index < most_places; ++index) {
    for (const CampaignClass& nodes : campaign.classes) {
      const std::string place = fmt::format("{}.{}", nodes.name, index);
      const bool has_room = nodes.big || running < campaign.most_running;
      if (!has_room || index >= nodes.places || !nodes.duties().include(stage) || taken.contains(place) ||
          barred(place))
        continue;
      ++running;
      places.push_back(place);
    }
  }
  return places;
}

Words places_to_reserve(const Campaign& campaign, Stage stage, const Places& taken) {
  const auto none = [](const std::string&) { return false; };
  Words places;
  if (stage == Stage::kPrimes) {
    Places staying = taken;
    std::erase_if(staying, [&](const std::string& place) { return !campaign.duties_of(place).tree; });
    places = places_to_fill(campaign, Stage::kTree, staying, none);
    // These stand in the successors' part of the queue, and leave room for the first one to be tried.
    const u64 entries = 2 * campaign.most_running;
    places.resize(std::min<u64>(places.size(), entries > taken.size() + 1 ? entries - taken.size() - 1 : 1));
  }
  for (const std::string& place : places_to_fill(campaign, Stage::kBigNode, taken, none))
    places.push_back(place);
  return places;
}

std::vector<Filling> fillings_for(const Campaign& campaign, const fs::path& folder, const std::string& run_id,
                                  const Words& places, bool with_arrays, bool searches,
                                  const std::function<Words(const CampaignClass&)>& options) {
  const auto sbatch = [&](const CampaignClass& nodes, const std::string& purpose, const Words& more) {
    Words command{"sbatch", "--parsable", "--job-name=" + job_name(run_id, purpose)};
    for (const Words& words : {options(nodes), more})
      command.insert(command.end(), words.begin(), words.end());
    if (searches && nodes.primes && nodes.range_nodes != 0)
      command.push_back(fmt::format("--nodes={}", nodes.range_nodes));
    command.push_back(folder / (nodes.name + ".sbatch"));
    return command;
  };
  std::vector<Filling> fillings;
  std::map<const CampaignClass*, std::vector<u64>> arrays;
  for (const std::string& place : places) {
    const CampaignClass* nodes = campaign.class_of(place);
    const std::string index = place.substr(place.find('.') + 1);
    if (with_arrays && nodes->array && std::stoull(index) <= kMostArrayIndex) {
      arrays[nodes].push_back(std::stoull(index));
    } else {
      fillings.emplace_back(Filling{nodes, sbatch(*nodes, place, {}), {place}}).command.push_back(index);
    }
  }
  for (const auto& [nodes, indices] : arrays) {
    const bool unbroken = indices.back() - indices[0] + 1 == indices.size();
    const std::string array = unbroken ? fmt::format("--array={}-{}", indices[0], indices.back())
                                       : fmt::format("--array={}", fmt::join(indices, ","));
    Filling& filling = fillings.emplace_back(Filling{nodes, sbatch(*nodes, nodes->name, {array}), {}});
    for (const u64 index : indices) filling.places.push_back(fmt::format("{}.{}", nodes->name, index));
  }
  return fillings;
}

}  // namespace pqrsa

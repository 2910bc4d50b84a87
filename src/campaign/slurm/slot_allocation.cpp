#include "campaign/slurm/slot_allocation.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace pqrsa {
namespace {

// Slurm's arrays end here by default.
constexpr u64 kMostArrayIndex = 1000;

u64 index_of(const std::string& place) { return std::stoull(place.substr(place.find('.') + 1)); }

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
      const bool has_room = nodes.big || running < campaign.most_running;
      if (!has_room || index >= nodes.places || !nodes.roles().include(stage)) continue;
      const std::string place = nodes.name + "." + std::to_string(index);
      if (taken.contains(place) || barred(place)) continue;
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
    std::erase_if(staying, [&](const std::string& place) { return !campaign.roles_of(place).tree; });
    places = places_to_fill(campaign, Stage::kTree, staying, none);
    // These stand in the successors' part of the queue, and leave room for the first one to be tried.
    const u64 entries = 2 * campaign.most_running, least = campaign.max_jobs > 2 ? 1 : 0;
    places.resize(
        std::min<u64>(places.size(), entries > taken.size() + 1 ? entries - taken.size() - 1 : least));
  }
  for (const std::string& place : places_to_fill(campaign, Stage::kBigNode, taken, none))
    places.push_back(place);
  return places;
}

std::vector<SbatchCall> group_places(const Campaign& campaign, const Words& places) {
  std::vector<SbatchCall> calls;
  for (const std::string& place : places) {
    const CampaignClass* nodes = campaign.class_of(place);
    const bool in_array = nodes->array && index_of(place) <= kMostArrayIndex;
    const auto array = std::ranges::find_if(calls, [&](const SbatchCall& call) {
      return in_array && call.array && campaign.class_of(call.places[0]) == nodes;
    });
    array == calls.end() ? calls.push_back({{place}, in_array}) : array->places.push_back(place);
  }
  return calls;
}

Words sbatch_command(const Campaign& campaign, const std::string& run_id, const SbatchCall& call, Stage stage,
                     const Words& options) {
  const CampaignClass& nodes = *campaign.class_of(call.places[0]);
  std::vector<u64> indices(call.places.size());
  std::ranges::transform(call.places, indices.begin(), index_of);
  Words command{"sbatch", "--parsable",
                "--job-name=" + job_name(run_id, call.array ? nodes.name : call.places[0])};
  command.insert(command.end(), options.begin(), options.end());
  if (call.array) {
    const bool unbroken = indices.back() - indices[0] + 1 == indices.size();
    command.push_back(unbroken ? fmt::format("--array={}-{}", indices[0], indices.back())
                               : fmt::format("--array={}", fmt::join(indices, ",")));
  }
  if (stage == Stage::kPrimes && nodes.primes && nodes.range_nodes != 0)
    command.push_back(fmt::format("--nodes={}", nodes.range_nodes));
  command.push_back(campaign.folder / (nodes.name + ".sbatch"));
  if (!call.array) command.push_back(std::to_string(indices[0]));
  return command;
}

}  // namespace pqrsa

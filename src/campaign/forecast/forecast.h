// `pqrsa plan`: a forecast of each stage of a job on a described cluster.
#pragma once

#include "campaign/forecast/footprint.h"

namespace pqrsa {

// What `plan --json` prints.
struct Forecast {
  struct Stage {
    std::string stage;
    double seconds = 0, days = 0, core_hours = 0;
    u64 moved_bytes = 0, written_bytes = 0, memory_bytes = 0, scratch_bytes = 0, files = 0;

    static Stage of(const StagePrice& price);
  };
  // A level of the product tree that fits no ordinary node. The large-memory node's time is NaN, which is
  // written as null, if it has no room.
  struct TopLevel {
    u64 level = 0, products = 0, memory_bytes = 0;
    double big_node_seconds = 0, tiles_seconds = 0;
  };
  struct Class {
    static constexpr std::array kStoredAs{StoredName{"name", "class"}};
    std::string name;
    u64 count = 0, cores = 0;
    double speed = 0;
    std::string cpu, kernel;
  };

  bool forecast = true;
  std::string job, description;
  Document params;
  std::vector<Stage> stages;
  Stage total;
  std::vector<TopLevel> top_levels;
  std::vector<Class> nodes;
  std::vector<std::string> assumptions;
  std::optional<BigNodeChoice> big_node;
  std::optional<double> loss_seconds;

  // One set of rates for each class. Throws if the job cannot fit.
  static Forecast of(const Proposal& proposal, const std::vector<Rates>& rates);
  std::string text() const;
};
PQRSA_RECORD(Forecast::Stage, stage, seconds, days, core_hours, moved_bytes, written_bytes, memory_bytes,
             scratch_bytes, files)
PQRSA_RECORD(Forecast::TopLevel, level, products, memory_bytes, big_node_seconds, tiles_seconds)
PQRSA_RECORD(Forecast, forecast, job, description, params, stages, total, top_levels, nodes, assumptions,
             big_node, loss_seconds)

PQRSA_RECORD(Forecast::Class, name, count, cores, speed, cpu, kernel)

// What `submit check --full` takes for a finished key. One set of rates for each class.
Forecast forecast_of_check(const Proposal& proposal, const std::vector<Rates>& rates);

}  // namespace pqrsa

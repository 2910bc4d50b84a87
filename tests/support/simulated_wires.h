// The holders of a job's ranks, in one thread. A packet arrives as it is sent.
#pragma once

#include <deque>

#include "engine/scheduling/messages.h"
#include "storage/store/rank_store.h"

namespace pqrsa {

class SimulatedWires {
 public:
  // It sees each packet, which it may replace, and returns whether that arrives.
  std::function<bool(Packet&)> passes = [](Packet&) { return true; };

  SimulatedWires(const Fleet& fleet, const fs::path& local_dir) {
    for (u64 rank = 0; rank < fleet.size(); ++rank) {
      holders_.emplace_back(rank, &ports_.emplace_back(*this, rank))
          .set_limits({fleet[rank].memory_bytes, fleet[rank].local_bytes == 0 ? "" : local_dir, 0});
    }
  }

  RankStore& operator[](u64 rank) { return holders_[rank]; }

  // As a worker does with an order.
  void obey(u64 rank, const MasterMessage& order) {
    for (const ParcelRange& range : order.spent.value_or(std::vector<ParcelRange>()))
      holders_[rank].forget(range);
    if (order.task) holders_[rank].make_room(order.task->memory_bytes, order.task->held_bytes);
  }

 private:
  struct Port : Wire {
    SimulatedWires& all;
    u64 rank;
    std::function<void(Packet)> listener;

    Port(SimulatedWires& wires, u64 own) : all(wires), rank(own) {}

    void send(u64 to, u64 tag, Parcel parcel) override {
      Packet packet{rank, tag, std::move(parcel)};
      if (all.passes(packet)) all.ports_[to].listener(std::move(packet));
    }

    void listen(std::function<void(Packet)> taker) override { listener = std::move(taker); }
  };

  std::deque<Port> ports_;
  std::deque<RankStore> holders_;
};

}  // namespace pqrsa

// The holders of a job's ranks, in one thread. The others serve whenever one finds nothing on its wire.
#pragma once

#include <deque>

#include "engine/holder.h"
#include "engine/messages.h"

namespace pqrsa {

class SimulatedWires {
 public:
  // It sees each packet, which it may damage, and returns whether that arrives.
  std::function<bool(Packet&)> passes = [](Packet&) { return true; };

  SimulatedWires(const Fleet& fleet, const fs::path& local_dir) {
    for (u64 rank = 0; rank < fleet.size(); ++rank) {
      holders_.emplace_back(rank, &ports_.emplace_back(*this, rank))
          .set_limits({fleet[rank].memory_bytes, fleet[rank].local_bytes == 0 ? "" : local_dir, 0});
    }
  }

  Holder& operator[](u64 rank) { return holders_[rank]; }

  // As a worker does with an order.
  void obey(u64 rank, const Order& order) {
    for (const ParcelRange& range : order.spent.value_or(std::vector<ParcelRange>()))
      holders_[rank].forget(range);
    if (order.task) holders_[rank].make_room(order.task->memory_bytes);
  }

 private:
  struct Port : Wire {
    SimulatedWires& all;
    u64 rank;
    std::deque<Packet> queue;

    Port(SimulatedWires& wires, u64 own) : all(wires), rank(own) {}

    void send(u64 to, u64 tag, Parcel parcel) override {
      Packet packet{rank, tag, Buffer<u8>(parcel->size())};
      std::ranges::copy(*parcel, packet.bytes.begin());
      if (all.passes(packet)) all.ports_[to].queue.push_back(std::move(packet));
    }

    std::optional<Packet> receive() override {
      if (queue.empty() && !std::exchange(all.serving_, true)) {
        for (u64 other = 0; other < all.holders_.size(); ++other) {
          if (other != rank) all.holders_[other].serve();
        }
        all.serving_ = false;
      }
      if (queue.empty()) return std::nullopt;
      Packet packet = std::move(queue.front());
      queue.pop_front();
      return packet;
    }
  };

  std::deque<Port> ports_;
  std::deque<Holder> holders_;
  bool serving_ = false;
};

}  // namespace pqrsa

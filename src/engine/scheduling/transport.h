// How ranks talk. Messages are small, such as task names and timings. Parcels have a wire of their own.
#pragma once

#include <functional>
#include <optional>

#include "base/clock.h"
#include "base/error.h"
#include "base/record.h"
#include "storage/store/parcel.h"

namespace pqrsa {

// Of a rank's threads, those that compute while it sends and receives. A few cannot spare one.
constexpr u64 threads_beside_wire(u64 threads) { return threads - (threads >= 8 ? 1 : 0); }

struct Message {
  u64 from = 0;
  Document body;
};

// Only a rank's main thread uses it. Messages between two ranks arrive in order, and only `await` blocks.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual u64 rank() const = 0;
  virtual u64 ranks() const = 0;
  virtual void send(u64 to, const Document& body) = 0;
  virtual std::optional<Message> receive() = 0;

  // Has another thread call `wake` when a message has come. It may be empty.
  virtual void on_message(const std::function<void()>& /*wake*/) {}
  // For a rank that waits on others: on rank 0, or from there on all. It says if one has long shown no sign
  // of life, and in the end aborts.
  virtual void require_peers() {}

  // Null if there are no other ranks.
  virtual Wire* wire() { return nullptr; }

  // For a benchmark of the wire, on all ranks at once: MPI alone passes that many buffers `shift` ranks back.
  // They are `distinct`, or else a few that it sends again.
  virtual void send_plainly(u64 /*shift*/, u64 /*bytes*/, u64 /*count*/, bool /*distinct*/) {}

  // Ends every rank at once, for when one of them no longer answers.
  virtual void abort(Status status) = 0;

  void send_to_others(const Document& body) {
    for (u64 to = 0; to < ranks(); ++to) {
      if (to != rank()) send(to, body);
    }
  }

  Message await() {
    for (;; sleep_seconds(0.001)) {
      if (std::optional<Message> message = receive()) return std::move(*message);
      require_peers();
    }
  }
};

// A world of one rank, which has nobody else to talk to.
class SoloTransport : public Transport {
 public:
  u64 rank() const override { return 0; }
  u64 ranks() const override { return 1; }
  void send(u64, const Document&) override { CHECK(false); }
  std::optional<Message> receive() override { return std::nullopt; }
  void abort(Status) override {}
};

}  // namespace pqrsa

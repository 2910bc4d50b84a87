// How ranks talk. Messages are small, such as task names and timings. The parts of tiles have a wire of their
// own.
#pragma once

#include <optional>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/record.h"

namespace pqrsa {

using Parcel = std::shared_ptr<const Buffer<u8>>;

struct Packet {
  u64 from = 0, tag = 0;
  Buffer<u8> bytes;
};

// For one thread at a time, which need not be the main one. Neither call waits.
class Wire {
 public:
  static constexpr u64 kTags = 32768;  // As many as every MPI has.

  virtual ~Wire() = default;

  // It holds on to the parcel until that has gone.
  virtual void send(u64 to, u64 tag, Parcel parcel) = 0;
  // Also moves on what is being sent.
  virtual std::optional<Packet> receive() = 0;
};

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

  // Null if there are no other ranks, or if only the main thread may reach them.
  virtual Wire* wire() { return nullptr; }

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

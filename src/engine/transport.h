// How ranks talk. Messages are small: task names and timings, never big integers.
#pragma once

#include <optional>

#include "base/clock.h"
#include "base/error.h"
#include "base/record.h"

namespace pqrsa {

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

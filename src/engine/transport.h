// How ranks talk. Messages are small: task names and timings, never big integers.
#pragma once

#include <optional>

#include "base/error.h"
#include "base/json.h"
#include "base/types.h"

namespace pqrsa {

struct Message {
  u64 from = 0;
  Json body;
};

// Only a rank's main thread uses it. Messages between two ranks arrive in order, and neither call blocks.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual u64 rank() const = 0;
  virtual u64 ranks() const = 0;
  virtual void send(u64 to, const Json& body) = 0;
  virtual std::optional<Message> receive() = 0;

  // Ends every rank at once, for when one of them no longer answers.
  virtual void abort(Status status) = 0;
};

// A world of one rank, which has nobody else to talk to.
class SoloTransport : public Transport {
 public:
  u64 rank() const override { return 0; }
  u64 ranks() const override { return 1; }
  void send(u64, const Json&) override { CHECK(false); }
  std::optional<Message> receive() override { return std::nullopt; }
  void abort(Status) override {}
};

inline Json error_to_json(const Error& error) {
  return {{"status", error.status()}, {"message", error.what()}, {"hint", error.hint()}};
}

}  // namespace pqrsa

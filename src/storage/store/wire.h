// How parcels pass between ranks.
#pragma once

#include <functional>

#include "storage/store/parcel.h"

namespace pqrsa {

struct Packet {
  u64 from = 0, tag = 0;
  Parcel bytes;
};

class Wire {
 public:
  static constexpr u64 kTags = 32760;  // A few less than every MPI has.

  virtual ~Wire() = default;

  // For any thread. It does not wait, and holds on to the parcel until that has gone.
  virtual void send(u64 to, u64 tag, Parcel parcel) = 0;
  // From now on, packets go to this, on the wire's own thread, which it must not hold up. Without one they
  // are dropped.
  virtual void listen(std::function<void(Packet)> listener) = 0;
};

}  // namespace pqrsa

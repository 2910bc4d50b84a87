// Packets between the ranks of MPI's world. One thread makes it, and makes every call on it, and so every
// call of MPI: some versions of Open MPI are unsafe on InfiniBand with any more. MPI's default error handler
// aborts the job, so no call returns an error.
#pragma once

#include <mpi.h>

#include <list>
#include <vector>

#include "base/buffer.h"
#include "engine/scheduling/transport.h"

namespace pqrsa {

class Channel {
 public:
  Channel();
  Channel(const Channel&) = delete;
  ~Channel();

  u64 rank = 0, ranks = 1, node_rank = 0, node_ranks = 1;

  // It holds on to the parcel until that has gone.
  void send(u64 to, u64 tag, Parcel parcel);
  // Moves on what is under way, and passes on what has arrived. Packets with `ordered_tag` keep their order.
  void poll(u64 ordered_tag, const std::function<void(Packet)>& take);
  bool is_busy() const { return !outgoing_.empty() || !incoming_.empty(); }

  // As in Transport.
  void send_plainly(u64 shift, u64 bytes, u64 count, bool distinct);

  // For a rank that will send no more. True once that holds for all; until then, go on polling.
  bool all_have_left();
  static void abort(Status status);

 private:
  struct Transfer {
    Packet packet;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  void probe(u64 ordered_tag);
  void test_all();

  std::list<Transfer> outgoing_, incoming_;
  std::vector<MPI_Request> requests_;
  std::vector<int> indices_;
  Buffer<u8> plain_;
  MPI_Request barrier_ = MPI_REQUEST_NULL;
};

}  // namespace pqrsa

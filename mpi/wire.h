// The wire for the parts of tiles, on a communicator of its own.
#pragma once

#include <mpi.h>

#include <list>
#include <mutex>

#include "engine/transport.h"

namespace pqrsa {

class MpiWire : public Wire {
 public:
  // All ranks make it together. It holds `mutex` around each call of MPI.
  explicit MpiWire(std::mutex& mutex) : mutex_(mutex) { MPI_Comm_dup(MPI_COMM_WORLD, &communicator_); }
  MpiWire(const MpiWire&) = delete;
  ~MpiWire() override { MPI_Comm_free(&communicator_); }

  void send(u64 to, u64 tag, Parcel parcel) override;
  std::optional<Packet> receive() override;

  bool busy() const { return !outgoing_.empty() || !incoming_.empty(); }

 private:
  template <class Content>
  struct Transfer {
    Content content;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  std::mutex& mutex_;
  MPI_Comm communicator_ = MPI_COMM_NULL;
  std::list<Transfer<Parcel>> outgoing_;
  std::list<Transfer<Packet>> incoming_;
};

}  // namespace pqrsa

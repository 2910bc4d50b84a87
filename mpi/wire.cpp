#include "mpi/wire.h"

#include <algorithm>
#include <climits>

namespace pqrsa {
namespace {

// MPI_Test would drive the whole library for each transfer, so many are tested in one call.
template <class Transfers>
void test_all(Transfers& transfers) {
  std::vector<MPI_Request> requests;
  requests.reserve(transfers.size());
  for (const auto& transfer : transfers) requests.push_back(transfer.request);
  if (requests.empty()) return;
  std::vector<int> indices(requests.size());
  int count = 0;
  MPI_Testsome(static_cast<int>(requests.size()), requests.data(), &count, indices.data(),
               MPI_STATUSES_IGNORE);
  auto request = requests.begin();
  for (auto& transfer : transfers) transfer.request = *request++;
}

}  // namespace

void MpiWire::send(u64 to, u64 tag, Parcel parcel) {
  CHECK(parcel->size() <= INT_MAX);
  auto& [bytes, request] = outgoing_.emplace_back(Transfer<Parcel>{std::move(parcel)});
  const std::lock_guard lock(mutex_);
  MPI_Isend(bytes->data(), static_cast<int>(bytes->size()), MPI_BYTE, static_cast<int>(to),
            static_cast<int>(tag), communicator_, &request);
}

std::optional<Packet> MpiWire::receive() {
  const auto is_done = [](const auto& transfer) { return transfer.request == MPI_REQUEST_NULL; };
  if (std::ranges::none_of(incoming_, is_done)) {
    const std::lock_guard lock(mutex_);
    // A probe that finds nothing may itself fetch a message.
    for (int misses = 0; misses < 2;) {
      int arrived = 0, size = 0;
      MPI_Message message = MPI_MESSAGE_NULL;
      MPI_Status status;
      MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, communicator_, &arrived, &message, &status);
      if (arrived == 0) {
        ++misses;
        continue;
      }
      MPI_Get_count(&status, MPI_BYTE, &size);
      auto& [packet, request] = incoming_.emplace_back(Transfer<Packet>{
          {static_cast<u64>(status.MPI_SOURCE), static_cast<u64>(status.MPI_TAG), Buffer<u8>(size)}});
      MPI_Imrecv(packet.bytes.data(), size, MPI_BYTE, &message, &request);
    }
    test_all(outgoing_);
    test_all(incoming_);
    outgoing_.remove_if(is_done);
  }
  const auto done = std::ranges::find_if(incoming_, is_done);
  if (done == incoming_.end()) return std::nullopt;
  Packet packet = std::move(done->content);
  incoming_.erase(done);
  return packet;
}

}  // namespace pqrsa

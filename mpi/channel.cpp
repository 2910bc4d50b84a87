#include "mpi/channel.h"

#include <climits>
#include <set>

#include "base/error.h"

namespace pqrsa {
namespace {

u64 ask_world(int (*call)(MPI_Comm, int*), MPI_Comm communicator) {
  int value = 0;
  call(communicator, &value);
  return value;
}

}  // namespace

Channel::Channel() {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  CHECK(provided >= MPI_THREAD_FUNNELED);
  rank = ask_world(MPI_Comm_rank, MPI_COMM_WORLD);
  ranks = ask_world(MPI_Comm_size, MPI_COMM_WORLD);
  MPI_Comm node = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  node_rank = ask_world(MPI_Comm_rank, node);
  node_ranks = ask_world(MPI_Comm_size, node);
  MPI_Comm_free(&node);
}

Channel::~Channel() { MPI_Finalize(); }

void Channel::send(u64 to, u64 tag, Parcel parcel) {
  CHECK(parcel->size() <= INT_MAX);
  auto& [packet, request] = outgoing_.emplace_back(Transfer{{to, tag, std::move(parcel)}});
  MPI_Isend(packet.bytes->begin(), static_cast<int>(packet.bytes->size()), MPI_BYTE, static_cast<int>(to),
            static_cast<int>(tag), MPI_COMM_WORLD, &request);
}

// A probe that finds nothing may itself fetch a message, so a second one saves a polling interval. A few
// parcels at a time keep the others' requests from waiting.
void Channel::probe(u64 ordered_tag) {
  constexpr u64 kMostAtOnce = 16;
  for (u64 misses = 0, found = 0; misses < 2 && found < kMostAtOnce;) {
    int arrived = 0, size = 0;
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Status status;
    MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &arrived, &message, &status);
    ++(arrived == 0 ? misses : found);
    if (arrived == 0) continue;
    MPI_Get_count(&status, MPI_BYTE, &size);
    const auto bytes = new_parcel(size, status.MPI_TAG == static_cast<int>(ordered_tag));
    Transfer& transfer = incoming_.emplace_back(
        Transfer{{static_cast<u64>(status.MPI_SOURCE), static_cast<u64>(status.MPI_TAG), bytes}});
    MPI_Imrecv(bytes->begin(), size, MPI_BYTE, &message, &transfer.request);
  }
}

// MPI_Test would drive the whole library for each transfer, so all are tested in one call.
void Channel::test_all() {
  requests_.clear();
  for (const auto* list : {&outgoing_, &incoming_}) {
    for (const Transfer& transfer : *list) requests_.push_back(transfer.request);
  }
  if (requests_.empty()) return;
  indices_.resize(requests_.size());
  int count = 0;
  MPI_Testsome(static_cast<int>(requests_.size()), requests_.data(), &count, indices_.data(),
               MPI_STATUSES_IGNORE);
  auto request = requests_.begin();
  for (auto* list : {&outgoing_, &incoming_}) {
    for (Transfer& transfer : *list) transfer.request = *request++;
  }
}

void Channel::poll(u64 ordered_tag, const std::function<void(Packet)>& take) {
  probe(ordered_tag);
  test_all();
  outgoing_.remove_if([](const Transfer& transfer) { return transfer.request == MPI_REQUEST_NULL; });
  std::set<u64> held_up;
  for (auto transfer = incoming_.begin(); transfer != incoming_.end();) {
    const bool ordered = transfer->packet.tag == ordered_tag;
    if (transfer->request != MPI_REQUEST_NULL || (ordered && held_up.contains(transfer->packet.from))) {
      if (ordered) held_up.insert(transfer->packet.from);
      ++transfer;
      continue;
    }
    take(std::move(transfer->packet));
    transfer = incoming_.erase(transfer);
  }
}

// In a world of its own, where no rank that still probes can take them.
void Channel::send_plainly(u64 shift, u64 bytes, u64 count, bool distinct) {
  constexpr u64 kAtOnce = 8;
  if (const u64 all = (kAtOnce + count) * bytes; plain_.size() != all)
    std::ranges::fill(plain_ = Buffer<u8>(all), 1);
  MPI_Comm world = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &world);
  const int size = static_cast<int>(bytes), from = static_cast<int>((rank + shift) % ranks),
            to = static_cast<int>((rank + ranks - shift) % ranks);
  std::array<MPI_Request, 2 * kAtOnce> requests{};
  for (u64 done = 0; done < count; done += kAtOnce) {
    for (u64 i = 0; i < kAtOnce; ++i) {
      MPI_Irecv(&plain_[i * bytes], size, MPI_BYTE, from, 0, world, &requests.at(i));
      MPI_Isend(&plain_[(kAtOnce + (distinct ? done : 0) + i) * bytes], size, MPI_BYTE, to, 0, world,
                &requests.at(kAtOnce + i));
    }
    MPI_Waitall(requests.size(), requests.data(), MPI_STATUSES_IGNORE);
  }
  MPI_Comm_free(&world);
}

bool Channel::all_have_left() {
  if (is_busy()) return false;
  if (barrier_ == MPI_REQUEST_NULL) MPI_Ibarrier(MPI_COMM_WORLD, &barrier_);
  int done = 0;
  MPI_Test(&barrier_, &done, MPI_STATUS_IGNORE);
  return done != 0;
}

void Channel::abort(Status status) {
  allow_library_exit();
  MPI_Abort(MPI_COMM_WORLD, static_cast<int>(status));
}

}  // namespace pqrsa

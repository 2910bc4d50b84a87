#include "mpi/transport.h"

#include <fmt/format.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <thread>

#include "base/machine.h"
#include "base/units.h"
#include "mpi/channel.h"

namespace pqrsa {
namespace {

// Those below are the wire's. Rank 0 and each other rank show that they live, and then that they have left.
constexpr u64 kMessageTag = Wire::kTags, kAliveTag = Wire::kTags + 1, kLeftTag = Wire::kTags + 2;
constexpr double kBeatSeconds = 2, kMentionSeconds = 10, kLeastLimitSeconds = 20, kUsualLimitSeconds = 600;
constexpr double kUsualStartSeconds = 90;  // And one for each task.

// MPI grows buffers for each rank that it talks to. Few parcels are under way at once, which bounds those.
constexpr u64 kPeerBytes = 512 * kKiB, kMostBufferedPeers = 512;

u64 node_ranks = 1, node_rank = 0, library_bytes = 0;

// A blocking receive burns a core. MPI moves a message only while both ends look at it, so they look often
// after a sign of life, and otherwise seldom.
std::chrono::duration<double> pause_after(double quiet_seconds) {
  constexpr double kShortest = 20e-6, kLongest = 4e-3, kShare = 1.0 / 16;
  return std::chrono::duration<double>(std::clamp(kShare * quiet_seconds, kShortest, kLongest));
}

// The time in which this process has run, so that a job that was suspended does not blame its ranks.
class RunningClock {
 public:
  double now() {
    const double steady = steady_seconds();
    return seconds_ += std::min(1.0, steady - std::exchange(last_, steady));
  }

 private:
  double last_ = steady_seconds(), seconds_ = 0;
};

// Other threads pass packets to and from the one that owns the channel.
class MpiTransport : public Transport, public Wire {
 public:
  explicit MpiTransport(std::optional<double> hang_seconds)
      : limit_seconds_(std::max(kLeastLimitSeconds, hang_seconds.value_or(kUsualLimitSeconds))),
        reports_waiting_(launched_rank().value_or(0) <= 1) {
    const double limit = hang_seconds ? limit_seconds_ : kUsualStartSeconds + real(sruns_tasks());
    // MPI changes the environment as it starts, so no other thread may read that meanwhile.
    thread_ = std::thread([this] { run(); });
    if (await_phase(Phase::kRunning, "start", limit)) return;
    say(Error(
        Status::kUsage, fmt::format("the other ranks have not started within {}", format_duration(limit)),
        "every task must run pqrsa, once; to run it in one task alone, start it with `srun --ntasks=1`; "
        "for nodes that are only slow, raise --hang-time"));
    std::_Exit(static_cast<int>(Status::kUsage));
  }

  ~MpiTransport() override {
    ask_for([&] { leaving_ = true; });
    if (!await_phase(Phase::kEnded, "end", limit_seconds_)) give_up("the other ranks have not ended");
    thread_.join();
  }

  u64 rank() const override { return rank_; }
  u64 ranks() const override { return ranks_; }
  Wire* wire() override { return ranks_ > 1 ? this : nullptr; }

  void send(u64 to, const Document& body) override {
    send(to, kMessageTag, parcel_of(bytes_of(body.text()), true));
  }
  void send(u64 to, u64 tag, Parcel parcel) override {
    ask_for([&] { outbox_.push_back({to, tag, std::move(parcel)}); });
  }

  std::optional<Message> receive() override {
    std::unique_lock lock(mutex_);
    if (inbox_.empty()) return std::nullopt;
    const Packet packet = std::move(inbox_.front());
    inbox_.pop_front();
    lock.unlock();
    return Message{packet.from,
                   Document::parse(std::string(packet.bytes->begin(), packet.bytes->end())).value()};
  }

  void on_message(const std::function<void()>& wake) override {
    const std::lock_guard lock(listeners_mutex_);
    wake_ = wake;
  }
  void listen(std::function<void(Packet)> listener) override {
    const std::lock_guard lock(listeners_mutex_);
    listener_ = std::move(listener);
  }

  void require_peers() override {
    std::unique_lock lock(mutex_);
    const auto quietest = std::ranges::min_element(heard_);
    const double seconds = now_ - *quietest;
    lock.unlock();
    if (seconds < kMentionSeconds) return void(mentioned_ = false);
    const std::string silence = fmt::format("rank {} has heard nothing from rank {} for {}", rank_,
                                            quietest - heard_.begin(), format_duration(seconds));
    if (seconds >= limit_seconds_) give_up(silence);
    if (!std::exchange(mentioned_, true) && rank_ <= 1) say(silence);
  }

  void send_plainly(u64 shift, u64 bytes, u64 count, bool distinct) override {
    std::packaged_task<void(Channel&)> task(
        [=](Channel& channel) { channel.send_plainly(shift, bytes, count, distinct); });
    std::future<void> done = task.get_future();
    ask_for([&] { task_ = std::move(task); });
    done.get();
  }

  // MPI itself may be what hangs.
  void abort(Status status) override {
    ask_for([&] { abort_with_ = status; });
    sleep_seconds(kMentionSeconds);
    std::_Exit(static_cast<int>(status));
  }

 private:
  enum class Phase { kStarting, kRunning, kEnded };

  template <class Change>
  void ask_for(Change change) {
    std::unique_lock lock(mutex_);
    change();
    const bool wakes = std::exchange(pausing_, false);
    lock.unlock();
    if (wakes) wanted_.notify_one();
  }

  void give_up(const std::string& problem) {
    say(Error(Status::kStorage, problem,
              "see whether a node or a rank has died or hangs, then resume; finished work is kept"));
    abort(Status::kStorage);
  }

  // The time counts from the last sign of any other rank.
  bool await_phase(Phase phase, const char* what, double limit) {
    RunningClock clock;
    std::unique_lock lock(mutex_);
    bool mentioned = false;
    for (double since = 0;
         !phase_changed_.wait_for(lock, std::chrono::milliseconds(100), [&] { return phase_ >= phase; });) {
      const double now = clock.now();
      if (std::exchange(any_heard_, false)) since = now;
      if (now - since >= limit) return false;
      if (now - since >= kMentionSeconds && reports_waiting_ && !std::exchange(mentioned, true))
        say(fmt::format("waiting for the other ranks to {}, for up to {}", what, format_duration(limit)));
    }
    return true;
  }

  void enter(Phase phase) {
    const std::lock_guard lock(mutex_);
    phase_ = phase;
    phase_changed_.notify_all();
  }

  void run() {
    {
      const u64 before = resident_bytes();
      mpi_version();  // Even this is asked here.
      Channel channel;
      library_bytes = std::max(before, resident_bytes()) - before +
                      kPeerBytes * std::min(channel.ranks - 1, kMostBufferedPeers);
      std::tie(rank_, ranks_, node_rank, node_ranks) =
          std::tie(channel.rank, channel.ranks, channel.node_rank, channel.node_ranks);
      heard_.assign(rank_ == 0 ? ranks_ : 1, 0);
      if (rank_ == 0) heard_[0] = INFINITY;
      enter(Phase::kRunning);
      try {
        serve(channel);
      } catch (...) {
        say(current_error());
        Channel::abort(Status::kStorage);
      }
    }
    enter(Phase::kEnded);
  }

  void serve(Channel& channel) {
    const auto tell_peers = [&](u64 tag) {
      for (u64 peer = rank_ == 0 ? 1 : 0; peer < heard_.size(); ++peer)
        channel.send(peer, tag, new_parcel(0));
    };
    const std::function<void(Packet)> taker = std::bind_front(&MpiTransport::take, this);
    RunningClock clock;
    std::vector<Packet> outgoing;
    double next_beat = kBeatSeconds;
    for (bool left = false; !left || !channel.all_have_left();) {
      std::unique_lock lock(mutex_);
      pausing_ = outbox_.empty() && moved_ < now_ && leaving_ == left;
      if (pausing_) wanted_.wait_for(lock, pause_after(now_ - moved_), [&] { return !pausing_; });
      pausing_ = false;
      now_ = clock.now();
      if (abort_with_) Channel::abort(*abort_with_);
      outgoing.swap(outbox_);
      const bool leaves = leaving_ && !left;
      auto task = std::move(task_);
      lock.unlock();
      if (!outgoing.empty() || leaves) moved_ = now_;
      for (Packet& packet : outgoing) channel.send(packet.from, packet.tag, std::move(packet.bytes));
      outgoing.clear();
      if (task.valid()) task(channel);
      if (leaves || (!left && now_ >= next_beat)) {
        tell_peers(leaves ? kLeftTag : kAliveTag);
        next_beat = now_ + kBeatSeconds;
        left = leaves;
      }
      channel.poll(kMessageTag, taker);
    }
  }

  void take(Packet packet) {
    const u64 tag = packet.tag;
    if (tag != kAliveTag) moved_ = now_;
    if (tag >= kMessageTag) {
      const std::lock_guard lock(mutex_);
      any_heard_ = true;
      if (packet.from < heard_.size())
        heard_[packet.from] = tag == kLeftTag ? INFINITY : std::max(heard_[packet.from], now_);
      if (tag == kMessageTag) inbox_.push_back(packet);
    }
    const std::lock_guard lock(listeners_mutex_);
    if (tag < kMessageTag && listener_) listener_(std::move(packet));
    if (tag == kMessageTag && wake_) wake_();
  }

  const double limit_seconds_;
  const bool reports_waiting_;
  u64 rank_ = 0, ranks_ = 1;
  bool mentioned_ = false;
  double moved_ = 0;

  std::mutex mutex_;  // For the members up to the next one.
  std::condition_variable wanted_, phase_changed_;
  Phase phase_ = Phase::kStarting;
  std::vector<Packet> outbox_;  // Each names the rank that it is for.
  std::deque<Packet> inbox_;
  std::vector<double> heard_;  // When, from each peer. Infinite for one that has left.
  double now_ = 0;
  bool pausing_ = false, leaving_ = false, any_heard_ = false;
  std::optional<Status> abort_with_;
  std::packaged_task<void(Channel&)> task_;

  std::mutex listeners_mutex_;
  std::function<void(Packet)> listener_;
  std::function<void()> wake_;

  std::thread thread_;
};

}  // namespace

std::unique_ptr<Transport> connect_ranks(std::optional<double> hang_seconds) {
  std::unique_ptr<Transport> transport;
  if (is_launched_with_others()) {
    // A rank pauses by itself. On shared cores, Open MPI would also give up its turn at every look.
    setenv("OMPI_MCA_mpi_yield_when_idle", "0", 0);
    transport = std::make_unique<MpiTransport>(hang_seconds);
  } else {
    transport = std::make_unique<SoloTransport>();
  }
  if (transport->ranks() == 1 && sruns_tasks() > 1) {
    throw Error(Status::kUsage,
                fmt::format("srun started {} tasks that cannot reach each other", sruns_tasks()),
                srun_hint());
  }
  if (transport->ranks() == 1 && pmis_ranks() > 1) {
    throw Error(Status::kUsage,
                fmt::format("the launcher started {} ranks that cannot reach each other", pmis_ranks()),
                "launch with the mpirun of the MPI that pqrsa was built with");
  }
  return transport;
}

u64 ranks_on_this_node() { return node_ranks; }
u64 rank_on_this_node() { return node_rank; }

u64 mpi_resident_bytes() { return library_bytes; }

std::string mpi_version() {
  static const std::string version = [] {
    std::string text(MPI_MAX_LIBRARY_VERSION_STRING, '\0');
    int length = 0;
    MPI_Get_library_version(text.data(), &length);
    return text.substr(0, text.find_first_of(std::string(",\n\0", 3)));
  }();
  return version;
}

}  // namespace pqrsa

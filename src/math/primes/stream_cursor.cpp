#include "math/primes/stream_cursor.h"

namespace pqrsa {

StreamCursor::StreamCursor(SieveWindow window, std::atomic<u64>& state)
    : window_(std::move(window)),
      state_(state),
      verdicts_(window_.positions.size()),
      has_more_(!verdicts_.empty()) {
  write_state();
}

void StreamCursor::write_state() {
  state_ = settled_ == verdicts_.size()
               ? StreamState{window_.first + window_.count}.pack()
               : StreamState{window_.positions[settled_], verdicts_[settled_] == Verdict::kPrime}.pack();
}

std::optional<u64> StreamCursor::take(mpz_class& number) {
  const std::lock_guard lock(mutex_);
  if (!has_more_) return std::nullopt;
  const u64 width = window_.numbers.size() / verdicts_.size();
  number = to_mpz(std::span(window_.numbers).subspan(taken_ * width, width));
  has_more_ = taken_ + 1 < verdicts_.size();
  return taken_++;
}

bool StreamCursor::settle(u64 index, bool is_prime) {
  const std::lock_guard lock(mutex_);
  if (ended_) return false;
  verdicts_[index] = is_prime ? Verdict::kPrime : Verdict::kComposite;
  if (is_prime) has_more_ = false;
  while (settled_ < verdicts_.size() && verdicts_[settled_] == Verdict::kComposite) ++settled_;
  write_state();
  if (settled_ < verdicts_.size() && verdicts_[settled_] == Verdict::kUnknown) return false;
  ended_ = true;
  window_ = {};
  return true;
}

}  // namespace pqrsa

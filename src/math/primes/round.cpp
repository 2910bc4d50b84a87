#include "math/primes/round.h"

#include "base/clock.h"
#include "base/threads.h"
#include "math/arith/tree.h"
#include "math/kernels/gcd.h"

namespace pqrsa {
namespace {

// Threads come to a loop at different times, so it has more parts than there are threads.
u64 parts_for_threads() { return 4 * thread_count(); }

void in_parts(u64 count, const std::function<void(u64, u64)>& body) {
  const u64 parts = std::min(count, parts_for_threads());
  parallel_for(parts, [&](u64 part) { body(count * part / parts, count * (part + 1) / parts); });
}

// For a safe prime p, (p - 1) / 2 is sieved too.
void halve(Limbs number) { mpn_rshift(number.data(), number.data(), mp_size(number.size()), 1); }

class Round {
 public:
  Round(std::span<SieveWindow> windows, const PrimeFinder& finder)
      : finder_(finder), width_(finder.streams().prime_limbs()) {
    // With few streams, a window is cut into pieces.
    const u64 each = ceil_div(parts_for_threads(), windows.size());
    for (const SieveWindow& window : windows) {
      const u64 step = std::max<u64>(ceil_div(window.count, each), 64);
      for (u64 at = 0; at < window.count; at += step)
        pieces_.push_back({window.stream, window.first + at, std::min(step, window.count - at)});
      ends_.push_back(pieces_.size());
    }
  }

  void trial_divide(u64 bound_log2) {
    in_parts(pieces_.size(), [&](u64 first, u64 last) {
      StreamReader reader = finder_.reader();
      Natural numbers(TrialDivision::kBatch * width_);
      std::vector<Candidate> drawn;
      for (SieveWindow& piece : std::span(pieces_).subspan(first, last - first)) {
        for (u64 position = piece.first; position < piece.first + piece.count; ++position) {
          if (reader.read(numbers.slice(drawn.size() * width_, width_), piece.stream, position))
            drawn.push_back({&piece, position});
          if (drawn.size() < TrialDivision::kBatch) continue;
          sift(drawn, numbers, bound_log2);
          drawn.clear();
        }
      }
      sift(drawn, numbers, bound_log2);
    });
  }

  SieveSeconds batch_sieve(u64 bound_log2, bool halves) {
    starts_.assign(1, 0);
    for (const SieveWindow& piece : pieces_) starts_.push_back(starts_.back() + piece.positions.size());
    const u64 count = starts_.back(), memory_bytes = finder_.limits().round_bytes();
    if (count == 0) return {};
    const Natural& product = primorial(bound_log2);
    const u64 leaves = sieve_tree_leaves(width_, bound_log2, memory_bytes), trees = ceil_div(count, leaves);
    std::vector<u8> survives(count);
    std::vector<SieveSeconds> seconds(trees);
    const auto sieve_tree = [&](u64 tree) {
      const u64 first = count * tree / trees;
      seconds[tree] = sieve(std::span(survives).subspan(first, count * (tree + 1) / trees - first), first,
                            product, halves);
    };
    // Threads take whole trees if there are enough of them, and memory for those, and otherwise share each.
    const u64 at_once = std::min(trees, thread_count());
    if (4 * trees > thread_count() &&
        sieve_tree_leaves(width_, bound_log2, memory_bytes / at_once) == leaves) {
      parallel_for(trees, sieve_tree);
    } else {
      for (u64 tree = 0; tree < trees; ++tree) sieve_tree(tree);
    }
    in_parts(pieces_.size(), [&](u64 first, u64 last) {
      for (u64 i = first; i < last; ++i) keep(pieces_[i], std::span(survives).subspan(starts_[i]));
    });
    for (u64 tree = 1; tree < trees; ++tree) seconds[0].add(seconds[tree]);
    return seconds[0];
  }

  void join_pieces(std::span<SieveWindow> windows) {
    in_parts(windows.size(), [&](u64 first, u64 last) {
      for (u64 i = first; i < last; ++i) {
        for (u64 k = i == 0 ? 0 : ends_[i - 1]; k < ends_[i]; ++k) {
          const SieveWindow piece = std::move(pieces_[k]);
          windows[i].positions.insert(windows[i].positions.end(), piece.positions.begin(),
                                      piece.positions.end());
          windows[i].numbers.insert(windows[i].numbers.end(), piece.numbers.begin(), piece.numbers.end());
        }
      }
    });
  }

 private:
  struct Candidate {
    SieveWindow* piece;
    u64 position;
  };

  // Hands each survivor to its piece.
  void sift(std::span<const Candidate> drawn, ConstLimbs numbers, u64 bound_log2) const {
    throw_if_interrupted();
    std::vector<u8> survives(drawn.size(), 1);
    finder_.trial().sift_vartime(survives, numbers, bound_log2);
    if (finder_.streams().is_safe()) {
      Natural halves = copy_of(numbers.first(drawn.size() * width_));
      for (u64 i = 0; i < drawn.size(); ++i) halve(halves.slice(i * width_, width_));
      finder_.trial().sift_vartime(survives, halves, bound_log2);
    }
    for (u64 i = 0; i < drawn.size(); ++i) {
      SieveWindow& piece = *drawn[i].piece;
      if (survives[i] != 0) {
        piece.positions.push_back(drawn[i].position);
        piece.numbers.insert(piece.numbers.end(), &numbers[i * width_], &numbers[i * width_] + width_);
      }
      if (drawn[i].position + 1 == piece.first + piece.count) piece.numbers.shrink_to_fit();
    }
  }

  // One tree, of the survivors from `first` on.
  SieveSeconds sieve(std::span<u8> survives, u64 first, ConstLimbs product, bool halves) const {
    throw_if_interrupted();
    Natural numbers(survives.size() * width_), rests;
    SieveSeconds seconds;
    seconds.trees = seconds_of([&] {
      in_parts(survives.size(), [&](u64 begin, u64 end) {
        u64 piece = std::ranges::upper_bound(starts_, first + begin) - starts_.begin() - 1;
        for (u64 i = begin; i < end; ++i) {
          while (starts_[piece + 1] <= first + i) ++piece;
          const Limbs number = numbers.slice(i * width_, width_);
          assign(number, std::span(pieces_[piece].numbers).subspan((first + i - starts_[piece]) * width_));
          if (halves) halve(number);
        }
      });
      rests = remainders(product, numbers, width_);
    });
    seconds.gcds = seconds_of([&] {
      in_parts(ceil_div(survives.size(), kGcdBlock), [&](u64 begin, u64 end) {
        const u64 from = begin * kGcdBlock, some = std::min<u64>(end * kGcdBlock, survives.size()) - from;
        find_coprime_vartime({survives.data() + from, some}, numbers.slice(from * width_, some * width_),
                             rests.slice(from * width_, some * width_));
      });
    });
    return seconds;
  }

  void keep(SieveWindow& piece, std::span<const u8> survives) const {
    u64 kept = 0;
    for (u64 i = 0; i < piece.positions.size(); ++i) {
      if (survives[i] == 0 || kept++ == i) continue;
      piece.positions[kept - 1] = piece.positions[i];
      std::copy_n(&piece.numbers[i * width_], width_, &piece.numbers[(kept - 1) * width_]);
    }
    piece.positions.resize(kept);
    piece.numbers.resize(kept * width_);
  }

  const PrimeFinder& finder_;
  u64 width_;
  std::vector<SieveWindow> pieces_;
  std::vector<u64> ends_;    // Of each window's pieces.
  std::vector<u64> starts_;  // The survivors before each piece.
};

}  // namespace

SieveSeconds sieve_round(std::span<SieveWindow> windows, const PrimeFinder& finder, const SievePlan& plan) {
  Round round(windows, finder);
  SieveSeconds seconds{.trial = seconds_of([&] { round.trial_divide(plan.trial_log2); })};
  for (const u64 bound : plan.batch_log2) {
    seconds.add(round.batch_sieve(bound, false));
    if (finder.streams().is_safe()) seconds.add(round.batch_sieve(bound, true));
  }
  round.join_pieces(windows);
  return seconds;
}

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

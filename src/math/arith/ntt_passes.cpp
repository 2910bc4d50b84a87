#include "math/arith/ntt_passes.h"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

#include <algorithm>
#include <cstring>
#include <mutex>
#include <vector>

#include "math/arith/tuning.h"
#include "math/kernels/kernel.h"

namespace pqrsa {
namespace {

const NttFunctions& code() { return active_kernel().code->ntt; }

// A matrix is transformed down its columns a strip at a time, in a buffer that stays in the cache.
class Strips {
 public:
  Strips(u64 rows, u64 row_values)
      : rows_(rows),
        row_values_(row_values),
        width_(std::clamp(tuning.strip_values / rows, kNttGroup, row_values)) {}

  u64 count() const { return row_values_ / width_; }
  u64 width() const { return width_; }
  u64 values() const { return rows_ * width_; }

  void gather(double* buffer, const double* matrix, u64 strip, u64 rows) const {
    const double* from = matrix + strip * width_;
    for (u64 row = 0; row < rows; ++row, from += row_values_) {
      if (row + kRowsAhead < rows) prefetch(from + kRowsAhead * row_values_, width_ * sizeof(double));
      std::copy_n(from, width_, buffer + row * width_);
    }
  }

  void scatter(double* matrix, const double* buffer, u64 strip, u64 rows) const {
    double* to = matrix + strip * width_;
#ifdef __x86_64__
    // A matrix that outgrows the caches is written past them, which spares reading what it held.
    if (rows * row_values_ >= tuning.streamed_values) {
      for (u64 row = 0; row < rows; ++row, to += row_values_, buffer += width_) {
        for (u64 i = 0; i < width_; i += 2) _mm_stream_pd(to + i, _mm_load_pd(buffer + i));
      }
      return _mm_sfence();
    }
#endif
    for (u64 row = 0; row < rows; ++row, to += row_values_) {
      if (row + kRowsAhead < rows) prefetch(to + kRowsAhead * row_values_, width_ * sizeof(double));
      std::copy_n(buffer + row * width_, width_, to);
    }
  }

 private:
  u64 rows_, row_values_, width_;
};

// `count` digits from limb `first` of x with its padding, which may end before them.
void unpack(double* out, const Digitized& x, u64 first, u64 count, const NttPlan& plan,
            const NttPrime& prime) {
  constexpr u64 kSlackLimbs = kNttSlackBytes / kLimbBytes;
  u64 done = 0;
  for (u64 size = 0; done < count && first < x.padding + x.limbs.size(); first += plan.limbs_of(size)) {
    const u64 zeros = x.padding - std::min(x.padding, first);
    const ConstLimbs rest = x.limbs.subspan(first + zeros - x.padding);
    const u64 safe_groups =
        zeros != 0 ? 0 : (rest.size() - std::min(rest.size(), kSlackLimbs)) / plan.digit_bits;
    std::array<u64, kNttMostDigitBits + kSlackLimbs> padded;
    if (safe_groups == 0) {
      assign(padded, {});
      assign(Limbs(padded).subspan(std::min(zeros, padded.size())), rest);
    }
    size = std::clamp(safe_groups * kNttGroup, kNttGroup, count - done);
    code().unpack(out + done, bytes_of(safe_groups == 0 ? padded : rest).data(), size, plan.digit_bits,
                  prime);
    done += size;
  }
  std::memset(out + done, 0, (count - done) * sizeof(double));
}

template <class Row>
void for_each_row(const NttPlan& plan, const Row& row) {
  share_out(plan.used_rows, plan.length(), 0, [&](u64 first, u64 last) {
    for (u64 r = first; r < last; ++r) {
      throw_if_interrupted();
      row(r, r * plan.row_values);
    }
  });
}

// The row that begins at value `at` of each plane.
void convolve_row(double* out, std::span<double* const> factors, std::span<double* const> fresh, u64 at,
                  u64 length, u64 node, const NttPrime& prime) {
  std::array<const double*, kNttMostFactors> rows{};
  for (u64 i = 0; i < factors.size(); ++i) rows.at(i) = factors[i] + at;
  for (double* plane : fresh) code().forward_row(plane + at, length, node, prime);
  code().convolve_row(out + at, rows.data(), factors.size(), length, node, prime);
}

// The part of `out`, which starts at limb `first`, that limbs [at, at + value.size()) fall on, and theirs.
std::pair<Limbs, ConstLimbs> overlap(Limbs out, u64 first, ConstLimbs value, u64 at) {
  const Limbs to = out.subspan(std::min(out.size(), at - std::min(at, first)));
  return {to, clipped(value, first - std::min(at, first), to.size())};
}

}  // namespace

void transform_columns(double* plane, const Digitized& x, const NttPlan& plan, u64 prime) {
  const Strips strips(plan.rows, plan.row_values);
  const u64 width = strips.width(), strip_limbs = plan.limbs_of(width);
  const u64 rows_in = std::max<u64>(1, ceil_div(x.padding + x.limbs.size(), plan.row_limbs()));
  CHECK(rows_in <= plan.used_rows);
  share_out(strips.count(), plan.length(), strips.values(), [&](u64 first, u64 last) {
    Buffer<double> buffer(strips.values());
    for (u64 strip = first; strip < last; ++strip) {
      throw_if_interrupted();
      for (u64 row = 0; row < rows_in; ++row) {
        const u64 at = row * plan.row_limbs() + strip * strip_limbs;
        const ConstLimbs ahead = clipped(x.limbs, at + kRowsAhead * plan.row_limbs(), strip_limbs);
        prefetch(ahead.data(), ahead.size_bytes());
        unpack(&buffer[row * width], x, at, width, plan, ntt_prime(prime));
      }
      code().forward_columns({buffer.data(), plan.rows, width, 0, &ntt_prime(prime), x.completed}, rows_in,
                             plan.used_rows);
      strips.scatter(plane, buffer.data(), strip, plan.used_rows);
    }
  });
}

void convolve_rows(double* out, std::span<double* const> factors, std::span<double* const> fresh,
                   const NttPlan& plan, u64 prime) {
  for_each_row(plan, [&](u64 row, u64 at) {
    convolve_row(out, factors, fresh, at, plan.row_values, row, ntt_prime(prime));
  });
}

void convolve_long_row(std::span<double* const> factors, u64 length, u64 node, u64 prime) {
  std::vector<double*> fresh;
  for (double* factor : factors) {
    if (std::ranges::count(fresh, factor) == 0) fresh.push_back(factor);
  }
  double* row = factors[0];
  const NttPrime& modulus = ntt_prime(prime);
  // One thread does better on the row as it lies, for as long as the last cache holds it.
  constexpr u64 kRowsInLastCache = 64;
  if (length <= tuning.row_values * (thread_count() == 1 ? kRowsInLastCache : 1))
    return convolve_row(row, factors, fresh, 0, length, node, modulus);
  const u64 rows = rows_in_memory(length);
  const NttPlan plan{.rows = rows, .row_values = length / rows, .used_rows = rows};
  const Strips strips(rows, plan.row_values);
  const auto down_columns = [&](double* matrix, bool forward) {
    share_out(strips.count(), length, strips.values(), [&](u64 first, u64 last) {
      Buffer<double> buffer(strips.values());
      const NttColumns columns{buffer.data(), rows, strips.width(), node, &modulus};
      for (u64 strip = first; strip < last; ++strip) {
        throw_if_interrupted();
        strips.gather(buffer.data(), matrix, strip, rows);
        forward ? code().forward_columns(columns, rows, rows) : code().inverse_columns(columns, rows);
        strips.scatter(matrix, buffer.data(), strip, rows);
      }
    });
  };
  for (double* factor : fresh) down_columns(factor, true);
  for_each_row(plan, [&](u64 r, u64 at) {
    convolve_row(row, factors, fresh, at, plan.row_values, node * rows + r, modulus);
  });
  down_columns(row, false);
}

void recombine(const Recombination& target, const double* planes, const NttPlan& plan) {
  struct Carry {
    std::array<u64, kNttCarryLimbs> limbs{};
    u64 at = 0;
  };
  const Strips strips(plan.rows, plan.row_values);
  const u64 width = strips.width(), strip_limbs = plan.limbs_of(width), stride = target.row_stride_limbs;
  const NttCrt& crt = ntt_crt(plan.primes, ceil_log2(target.length));
  const u64 guard = stride > plan.row_limbs() ? 0 : kWindowGuardLimbs;
  const u64 first_row = (target.first - std::min(target.first, guard)) / stride;
  const u64 end_row = std::min(plan.used_rows, ceil_div(target.first + target.out.size(), stride));

  std::vector<Carry> carries;
  std::mutex mutex;
  share_out(strips.count(), plan.length(), plan.primes * strips.values(), [&](u64 first, u64 last) {
    Buffer<double> buffer(plan.primes * strips.values());
    Natural piece(strip_limbs);
    std::vector<Carry> own(end_row);
    for (u64 strip = first; strip < last; ++strip) {
      throw_if_interrupted();
      for (u64 k = 0; k < plan.primes; ++k) {
        double* columns = &buffer[k * strips.values()];
        strips.gather(columns, planes + k * plan.used_values(), strip, plan.used_rows);
        code().inverse_columns({columns, plan.rows, width, 0, crt.primes[k], target.completed},
                               plan.used_rows);
      }
      for (u64 row = first_row; row < end_row; ++row) {
        std::array<double*, kNttMostPrimes> residues{};
        for (u64 k = 0; k < plan.primes; ++k) residues[k] = &buffer[k * strips.values() + row * width];
        const u64 at = row * stride + strip * strip_limbs;
        const auto [to, from] = overlap(target.out, target.first, piece.slice(0, strip_limbs), at);
        prefetch(to.data(), from.size_bytes());
        const bool whole = from.size() == strip_limbs;
        code().recombine(writable_bytes_of(whole ? to : piece).data(), own[row].limbs.data(), residues.data(),
                         width, plan.digit_bits, crt);
        if (!whole) std::copy_n(from.data(), from.size(), to.data());
        own[row].at = at + strip_limbs;
      }
    }
    const std::lock_guard lock(mutex);
    carries.insert(carries.end(), own.begin(), own.end());
  });

  // What no row covers is zero, before the carries.
  for (u64 row = first_row; row < end_row && stride > plan.row_limbs(); ++row) {
    assign(target.out.subspan(row * stride + plan.row_limbs() - target.first, stride - plan.row_limbs()), {});
  }
  assign(target.out.subspan(
             std::min(target.out.size(), std::max(end_row * stride, target.first) - target.first)),
         {});
  for (const Carry& carry : carries) {
    const auto [to, from] = overlap(target.out, target.first, carry.limbs, carry.at);
    add_to(to, from);
  }
}

}  // namespace pqrsa

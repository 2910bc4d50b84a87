#include "math/arith/fft_passes.h"

#include <array>
#include <atomic>
#include <bit>
#include <vector>

#include "math/arith/tuning.h"
#include "math/kernels/kernel.h"

namespace pqrsa {
namespace {

constexpr u64 kGroupValues = 2 * kFftGroup;

const LaneFunctions& code() { return *active_kernel().code; }

// A row of each operand, or a strip of one, stays in the L2 cache.
struct Matrix {
  u64 rows = 1, row_points, width_points, width_limbs;

  explicit Matrix(const FftPlan& plan) {
    const u64 points = plan.points, fewest_rows = thread_count() == 1 ? 16 : 64;
    if (points > (thread_count() == 1 ? tuning.fft_row_points : tuning.threaded_values))
      rows = std::min(std::max(fewest_rows, points / tuning.row_values),
                      std::min<u64>(256, points / kFftLeastPoints));
    row_points = points / rows;
    width_points = rows == 1 ? points
                             : std::clamp(std::min(4 * tuning.strip_values, points / thread_count()) / rows,
                                          kFftGroup, row_points);
    width_points = std::bit_floor(width_points);
    width_limbs = width_points / kFftGroup * plan.digit_bits;
  }

  u64 strips() const { return row_points / width_points; }
  u64 strip_values() const { return 2 * rows * width_points; }
  u64 row_limbs() const { return strips() * width_limbs; }
  FftColumns columns(double* buffer, double* plane, u64 strip) const {
    return {buffer, plane + 2 * strip * width_points, rows, width_points, row_points, &fft_roots()};
  }
};

// Groups of digits from limb `first` on, into one part of the points. Those at x's ends go through a copy.
void unpack(double* part, ConstLimbs x, u64 first, u64 groups, u64 digit_bits) {
  while (groups != 0) {
    u64 count = first == 0 || first >= x.size() ? 0 : std::min(groups, (x.size() - first - 1) / digit_bits);
    if (count != 0) {
      code().fft.unpack(part, &x[first], count, digit_bits);
    } else if (first > x.size()) {
      return code().fft.unpack(part, nullptr, groups, digit_bits);
    } else {
      std::array<u64, kFftMostDigitBits + 2> padded{};
      std::ranges::copy(first == 0 ? clipped(x, 0, digit_bits) : clipped(x, first - 1, digit_bits + 1),
                        &padded.at(first == 0 ? 1 : 0));
      code().fft.unpack(part, &padded[1], count = 1, digit_bits);
    }
    part += count * kGroupValues;
    first += count * digit_bits;
    groups -= count;
  }
}

// The same way back, as far as the groups fall on `out`, which begins at limb `from`.
bool pack(Limbs out, u64 from, i64& carry, const double* part, u64 first, u64 groups, const FftPlan& plan) {
  const u64 bits = plan.digit_bits, begin = std::max(from, first),
            end = std::min(from + out.size(), first + groups * bits);
  if (begin >= end) return true;
  const double scale = 1 / FftFunctions::gain(plan.points, code().lanes);
  const u64 whole = (end - begin) / bits, rest = (end - begin) % bits;
  part += (begin - first) / bits * kGroupValues;
  std::array<u64, kFftMostDigitBits> last;
  const bool right =
      code().fft.pack(&out[begin - from], &carry, part, whole, bits, scale) &&
      (rest == 0 || code().fft.pack(last.data(), &carry, part + whole * kGroupValues, 1, bits, scale));
  std::copy_n(last.data(), rest, out.data() + (end - from - rest));
  return right;
}

// With a shorter second transform, the passes around it cost more than it saves.
constexpr u64 kLeastSecondPoints = 256;

i64 top_of(ConstLimbs x) { return static_cast<i64>(x.back()); }

// r becomes r + carry B^k + x modulo B^k + 1, in two's complement. That has one value too few, so this fails
// for some results near B^k / 2.
bool add_folded(Limbs r, i64 carry, ConstLimbs x) {
  for (u64 at = 0; at < x.size(); at += r.size()) {
    const ConstLimbs piece = clipped(x, at, r.size());
    carry += at / r.size() % 2 == 0 ? static_cast<i64>(add_to(r, piece))
                                    : -static_cast<i64>(subtract_from(r, piece));
  }
  const i64 top = top_of(r);
  add_signed(r, -carry - (top < 0 ? 1 : 0));
  return top != INT64_MAX && top != INT64_MIN;
}

// An operand that fills the transform is taken to be in two's complement, as `out` is, with one limb more.
bool negacyclic_product(Limbs out, ConstLimbs a, ConstLimbs b, const FftPlan& plan) {
  const u64 count = a.data() == b.data() && a.size() == b.size() ? 1 : 2;
  Buffer<double> values(count * plan.values());
  const std::array planes{values.data(), &values[(count - 1) * plan.values()]};
  for (u64 i = 0; i < count; ++i) transform_columns(planes.at(i), i == 0 ? a : b, plan);
  convolve_rows(planes[0], planes, std::span(planes).first(count), plan);
  return recombine(out, 0, planes[0], plan);
}

// The product is x + (B^m + 1) t, for its residue x. Modulo B^k + 1, B^m + 1 is 2, and 2t is far below B^k
// / 2.
bool multiply_by(Limbs out, ConstLimbs a, ConstLimbs b, const FftPlan& first, const FftPlan& second) {
  const u64 m = first.limbs(), k = second.limbs();
  const bool square = a.data() == b.data() && a.size() == b.size();
  Natural space(3 * k + 1);
  assign(space, {});
  const Limbs left = space.slice(0, k), right = square ? left : space.slice(k, k), t = space.slice(2 * k, k);
  if (!add_folded(left, 0, a) || (!square && !add_folded(right, 0, b)) ||
      !negacyclic_product(space.slice(2 * k, k + 1), left, right, second) ||
      !negacyclic_product(out.first(m + 1), a, b, first))
    return false;
  // The complement of the second residue is its negative less 1, so adding x gives -2t - 1.
  const i64 above = top_of(out.first(m + 1));
  mpn_com(t.data(), t.data(), mp_size(k));
  if (!add_folded(t, -1 - top_of(space) - above, out.first(m))) return false;
  mpn_com(t.data(), t.data(), mp_size(k));
  const i64 top = top_of(t) >> 1;
  mpn_rshift(t.data(), t.data(), mp_size(k), 1);
  t.back() = top;
  const Limbs high = out.subspan(m);
  assign(high, t);
  add_signed(high, above);
  add_to(out, t);
  if (top < 0) add_signed(out.subspan(k), -1);
  return true;
}

}  // namespace

std::optional<FftPlan> FftPlan::covering(u64 limbs, u64 short_limbs) {
  // A product takes up to four planes, and no task counts on them. Half of what is spare may go to that.
  constexpr u64 kPlanes = 4;
  const u64 least =
      std::max(kFftLeastPoints, std::bit_ceil(ceil_div(limbs, kFftMostDigitBits) * kFftGroup / 2));
  for (u64 points = least; points <= std::min(2 * least, tuning.fft_points) && code().fft.convolve != nullptr;
       points *= 2) {
    const u64 bits = std::max(kFftLeastDigitBits, ceil_div(limbs, 2 * points / kFftGroup));
    if (ceil_log2(ceil_div(short_limbs * kLimbBits + 1, bits)) + 4 * bits > kFftMostGrowthLog2) continue;
    const u64 bytes = kPlanes * 2 * points * sizeof(double);
    if (bytes > kThreadBufferBytes && bytes > spare_bytes_per_thread() / 2) break;
    return FftPlan{points, bits};
  }
  return std::nullopt;
}

void transform_columns(double* plane, ConstLimbs x, const FftPlan& plan) {
  const Matrix matrix(plan);
  const auto unpack_row = [&](double* points, u64 first) {
    unpack(points, x, first, matrix.width_points / kFftGroup, plan.digit_bits);
    unpack(points + code().lanes, x, first + plan.limbs() / 2, matrix.width_points / kFftGroup,
           plan.digit_bits);
  };
  if (matrix.rows == 1) return unpack_row(plane, 0);
  share_out(matrix.strips(), plan.values(), matrix.strip_values(), [&](u64 first, u64 last) {
    Buffer<double> buffer(matrix.strip_values());
    for (u64 strip = first; strip < last; ++strip) {
      throw_if_interrupted();
      for (u64 row = 0, at = strip * matrix.width_limbs; row < matrix.rows; ++row, at += matrix.row_limbs()) {
        for (const u64 half : {u64{0}, plan.limbs() / 2}) {
          const ConstLimbs ahead =
              clipped(x, half + at + kRowsAhead * matrix.row_limbs(), matrix.width_limbs);
          prefetch(ahead.data(), ahead.size_bytes());
        }
        unpack_row(&buffer[2 * row * matrix.width_points], at);
      }
      code().fft.columns(matrix.columns(buffer.data(), plane, strip), true);
    }
  });
}

void convolve_rows(double* out, std::span<double* const> factors, std::span<double* const> fresh,
                   const FftPlan& plan) {
  const Matrix matrix(plan);
  share_out(matrix.rows, matrix.rows == 1 ? 0 : plan.values(), 0, [&](u64 first, u64 last) {
    for (u64 r = first; r < last; ++r) {
      throw_if_interrupted();
      const u64 at = 2 * r * matrix.row_points;
      FftRow row{.out = out + at,
                 .points = matrix.row_points,
                 .node = kFftRootNode * matrix.rows + r,
                 .roots = &fft_roots()};
      for (u64 i = 0; i < factors.size(); ++i) row.factors[i] = factors[i] + at;
      for (u64 i = 0; i < fresh.size(); ++i) row.fresh[i] = fresh[i] + at;
      code().fft.convolve(row);
    }
  });
}

// The real parts of all rows come first, and then the imaginary ones. Each thread leaves a carry in each.
bool recombine(Limbs out, u64 first, double* plane, const FftPlan& plan) {
  const Matrix matrix(plan);
  const u64 groups = matrix.width_points / kFftGroup, strip_limbs = matrix.width_limbs,
            row_limbs = matrix.row_limbs();
  const Limbs above = out.subspan(std::min(out.size(), plan.limbs() - first));
  assign(above, {});
  i64 carry = 0;
  if (matrix.rows == 1) {
    const bool right = pack(out, first, carry, plane, 0, groups, plan) &&
                       pack(out, first, carry, plane + code().lanes, row_limbs, groups, plan);
    add_signed(above, carry);
    return right;
  }
  std::vector<std::vector<i64>> carries(matrix.strips());  // By the last strip of a thread.
  std::atomic<bool> right = true;
  share_out(matrix.strips(), plan.values(), matrix.strip_values(), [&](u64 begin, u64 end) {
    Buffer<double> buffer(matrix.strip_values());
    std::vector<i64>& own = carries[end - 1] = std::vector<i64>(2 * matrix.rows);
    for (u64 strip = begin; strip < end; ++strip) {
      throw_if_interrupted();
      code().fft.columns(matrix.columns(buffer.data(), plane, strip), false);
      for (u64 run = 0, at = strip * strip_limbs; run < own.size(); ++run, at += row_limbs) {
        const ConstLimbs ahead = clipped(out, at + kRowsAhead * row_limbs - first, strip_limbs);
        prefetch(ahead.data(), ahead.size_bytes());
        if (strip + 1 < end) {  // Half a row of the next strip.
          prefetch(plane + run / 2 * 2 * matrix.row_points + (2 * strip + 2 + run % 2) * matrix.width_points,
                   matrix.width_points * sizeof(double));
        }
        const double* part =
            &buffer[run % matrix.rows * 2 * matrix.width_points + run / matrix.rows * code().lanes];
        if (!pack(out, first, own[run], part, at, groups, plan)) right = false;
      }
    }
  });
  // From the bottom up, so that no limb is passed twice.
  std::vector<u64> ends;
  for (u64 strip = 0; strip < carries.size(); ++strip) {
    if (!carries[strip].empty()) ends.push_back(strip);
  }
  u64 done = 0;
  for (u64 run = 0; run < 2 * matrix.rows; ++run) {
    for (const u64 strip : ends) {
      const u64 end =
          std::clamp(run * row_limbs + (strip + 1) * strip_limbs, first, first + out.size()) - first;
      carry = add_signed(out.subspan(done, end - done), carry) + carries[strip][run];
      done = end;
    }
  }
  add_signed(above, carry);
  return right;
}

i64 add_signed(Limbs a, i64 x) {
  if (a.empty()) return x;
  const mp_size_t size = mp_size(a.size());
  return x >= 0 ? static_cast<i64>(mpn_add_1(a.data(), a.data(), size, x))
                : -static_cast<i64>(mpn_sub_1(a.data(), a.data(), size, -x));
}

bool multiply_by_two_moduli(Limbs out, ConstLimbs a, ConstLimbs b) {
  const u64 limbs = a.size() + b.size();
  for (const u64 part : {8, 4, 2}) {
    const std::optional<FftPlan> first = FftPlan::covering(ceil_div(limbs + 1, part + 1) * part, b.size());
    if (!first || first->limbs() >= limbs || first->limbs() <= a.size() ||
        first->points / part < kLeastSecondPoints)
      continue;
    const std::optional<FftPlan> whole = FftPlan::covering(limbs + 1, b.size());
    if (whole && whole->points == first->points) return false;
    assign(out.subspan(limbs), {});
    return multiply_by(out.first(limbs), a, b, *first, {first->points / part, first->digit_bits});
  }
  return false;
}

}  // namespace pqrsa

#include "bench/counting_lanes.h"

#include "kernels/lane_code.h"

namespace pqrsa {
namespace {

struct Tally {
  [[gnu::noinline]] static Tally of(u64& count) {
    ++count;
    return {};
  }
  Tally operator+(Tally) const { return of(counted_operations.adds); }
  Tally operator-(Tally) const { return of(counted_operations.adds); }
  Tally operator*(Tally) const { return of(counted_operations.multiplies); }
  Tally operator-() const { return {}; }  // It becomes part of a fused operation.
};

template <int Width>
struct CountingLanes {
  static constexpr int kWidth = Width;
  static constexpr bool kFused = true;
  using Vector = Tally;

  static Tally all(double) { return {}; }
  static Tally load(const double*) { return {}; }
  static Tally load_balanced(const u8*, const FftCuts&, u64) { return {}; }
  static void store(double*, Tally) {}
  static void load_transposed(Tally*, const double*, u64 = 0) {}
  static void store_transposed(double*, const Tally*, u64 = 0) {}
  static Tally mul_add(Tally a, Tally b, Tally) { return a * b; }
  static Tally mul_sub(Tally a, Tally b, Tally) { return a * b; }
  static Tally neg_mul_add(Tally a, Tally b, Tally) { return a * b; }
  static Tally fraction(Tally x)
    requires(Width == 8)
  {
    return x + x;
  }
  static Tally add_if_negative(Tally x, Tally y) { return x + y; }

  struct DigitReader {
    u64 first_bit, digit_bits;
    void read(Tally&, Tally&, const u8*) const { counted_operations.adds += 2; }
  };
};

template <int Width>
LaneCode code_of_width(u64 crossover_limbs) {
  LaneCode code = lane_code<CountingLanes<Width>>(crossover_limbs);
  code.fft.pack = [](auto... arguments) {  // There are no values to check.
    FftDigits<CountingLanes<Width>>::pack(arguments...);
    return true;
  };
  return code;
}

}  // namespace

LaneCode counting_code(const LaneCode& model) {
  LaneCode code = (model.lanes == 8 ? code_of_width<8> : code_of_width<4>)(model.ntt.crossover_limbs);
  code.gcd = model.gcd;  // It ends only on real values.
  return code;
}

}  // namespace pqrsa

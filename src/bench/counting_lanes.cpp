#include "bench/counting_lanes.h"

#include "math/kernels/lane_code.h"

namespace pqrsa {
namespace {

struct CountedValue {
  [[gnu::noinline]] static CountedValue of(u64& count) {
    ++count;
    return {};
  }
  CountedValue operator+(CountedValue) const { return of(counted_operations.adds); }
  CountedValue operator-(CountedValue) const { return of(counted_operations.adds); }
  CountedValue operator*(CountedValue) const { return of(counted_operations.multiplies); }
  CountedValue operator-() const { return {}; }  // It becomes part of a fused operation.
};

template <int Width>
struct CountingLanes {
  static constexpr int kWidth = Width;
  static constexpr bool kFused = true;
  using Vector = CountedValue;

  static CountedValue all(double) { return {}; }
  static CountedValue load(const double*) { return {}; }
  static CountedValue load_balanced(const u8*, const FftCuts&, u64) { return {}; }
  static void store(double*, CountedValue) {}
  static void load_transposed(CountedValue*, const double*, u64 = 0) {}
  static void store_transposed(double*, const CountedValue*, u64 = 0) {}
  static CountedValue mul_add(CountedValue a, CountedValue b, CountedValue) { return a * b; }
  static CountedValue mul_sub(CountedValue a, CountedValue b, CountedValue) { return a * b; }
  static CountedValue neg_mul_add(CountedValue a, CountedValue b, CountedValue) { return a * b; }
  static CountedValue fraction(CountedValue x)
    requires(Width == 8)
  {
    return x + x;
  }
  static CountedValue add_if_negative(CountedValue x, CountedValue y) { return x + y; }

  struct DigitReader {
    u64 first_bit, digit_bits;
    void read(CountedValue&, CountedValue&, const u8*) const { counted_operations.adds += 2; }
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

// The share of the CPU's peak that each kernel reaches.
#include "bench/peak.h"

#include <fmt/format.h>

#include "base/clock.h"
#include "base/crypto.h"
#include "base/error.h"
#include "bench/bench.h"
#include "math/arith/lane_numbers.h"
#include "math/arith/multiply.h"
#include "math/arith/power.h"
#include "math/kernels/kernel.h"
#include "math/kernels/lane_code.h"

namespace pqrsa {
namespace {

// Of whole vectors. A fused multiply-add is one multiply.
struct OperationCounts {
  u64 multiplies = 0, adds = 0;
};
inline OperationCounts counted_operations;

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

// Kernels on these compute nothing, and count the floating-point operations that the real ones are written
// with.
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
LaneFunctions code_of_width(u64 crossover_limbs) {
  LaneFunctions code = lane_code<CountingLanes<Width>>(crossover_limbs);
  code.fft.pack = [](auto... arguments) {  // There are no values to check.
    FftDigits<CountingLanes<Width>>::pack(arguments...);
    return true;
  };
  return code;
}

// No kernel branches on its data, so these take the same path as `model` does.
LaneFunctions counting_code(const LaneFunctions& model) {
  LaneFunctions code = (model.lanes == 8 ? code_of_width<8> : code_of_width<4>)(model.ntt.crossover_limbs);
  code.gcd = model.gcd;  // It ends only on real values.
  return code;
}

// Operations a second, over about a millisecond.
double spin_rate(void (*spin)(u64, double*), u64 chains) {
  constexpr u64 kRounds = 1 << 18;
  std::array<double, kMostLanes> sink{};
  return real(kRounds * chains) / seconds_of([&] { spin(kRounds, sink.data()); });
}

double word_rate() {
  constexpr u64 kRounds = 1 << 18;
  alignas(64) std::array<u64, kMostWordLanes> sink{};
  return real(kRounds * kWordPeakChains) /
         seconds_of([&] { active_kernel().words->spin_multiplies(kRounds, sink.data()); });
}

// A square of w words takes w (w + 1) / 2 products, and its reduction w^2, in two halves if the words are
// long.
u64 word_square_multiplies(u64 bits) {
  const WordFunctions& code = *active_kernel().words;
  const u64 words = WordPowers(bits, 0).words();
  return code.registers * words * (3 * words + 1) / (code.word_bits > 32 ? 1 : 2);
}

double median_of(const std::function<double()>& measure) {
  Samples samples;
  while (samples.values.size() < 101) samples.values.push_back(measure());
  return samples.median();
}

OperationCounts count_operations(const Work& work) {
  const Kernel& kernel = active_kernel();
  const LaneFunctions code = counting_code(*kernel.code);
  const Kernel counting{kernel.name, kernel.usable, &code};
  counted_operations = {};
  use_kernel(counting);
  work();
  use_kernel(kernel);
  return counted_operations;
}

std::string percent(double x) { return fmt::format("{:.0f}%", 100 * x); }

// The peak is measured again before each turn, since a core's other thread can take any part of it.
void add_row(BenchResult& result, const std::string& name, double seconds, const Work& work) {
  const LaneFunctions& code = *active_kernel().code;
  const OperationCounts counts = count_operations(work);
  const double multiplies = real(counts.multiplies), all = multiplies + real(counts.adds);
  Samples peak, mixed_peak, share, mixed_share;
  work();
  for (const double start = steady_seconds();
       share.values.size() < 3 || steady_seconds() - start < seconds;) {
    peak.values.push_back(spin_rate(code.spin_multiplies, kPeakChains));
    mixed_peak.values.push_back(spin_rate(code.spin_mixed, kMixedMultiplyChains + kMixedAddChains));
    const double taken = mean_seconds(0.001, work);
    share.values.push_back(multiplies / taken / peak.values.back());
    mixed_share.values.push_back(all / taken / mixed_peak.values.back());
  }
  result.json.push_back({{"work", name},
                         {"kernel", active_kernel().name},
                         {"multiplies", counts.multiplies},
                         {"adds", counts.adds},
                         {"peak_multiplies_per_second", peak.median()},
                         {"peak_mixed_per_second", mixed_peak.median()},
                         {"share", share.median()},
                         {"mixed_share", mixed_share.median()}});
  result.table.rows.push_back({name, std::string(active_kernel().name),
                               fmt::format("{:.2f}", peak.median() / 1e9), percent(share.median()),
                               fmt::format("{:.2f}", mixed_peak.median() / 1e9),
                               percent(mixed_share.median())});
}

// A base of 1 keeps the lanes' values in range for any number of turns, and shows that they stayed right.
void add_power_row(BenchResult& result, u64 bits, PowerWay way, double seconds) {
  constexpr u64 kSteps = 500;
  const LaneShape& shape = LaneShape::of(bits);
  gmp_randclass random(gmp_randinit_default);
  mpz_class n, inverse;
  while (mpz_invert(inverse.get_mpz_t(), n.get_mpz_t(), shape.radix.get_mpz_t()) == 0)
    n = random.get_z_bits(bits);
  const mpz_class one = shape.radix % n, exponent = random.get_z_bits(kSteps);
  LanePowers powers(shape);
  for (u64 lane = 0; lane < active_kernel().code->lanes; ++lane)
    powers.set(lane, limbs_of(n), limbs_of(shape.radix - inverse), limbs_of(one), limbs_of(exponent));
  add_row(result, fmt::format("Modular square, {} bits", bits), seconds,
          [&] { active_kernel().code->power(powers.job(kSteps, 1, form_of(way))); });
  if (to_mpz(powers.result(0, limbs_of(n))) % n != one) throw WrongResult("a power of 1 is not 1");
}

void add_word_row(BenchResult& result, u64 bits, double seconds) {
  constexpr u64 kSteps = 500;
  const mpz_class n = (mpz_class(1) << bits) - 3, exponent = mpz_class(1) << (kSteps - 1);
  WordPowers powers(bits, kSteps);
  const u64 multiplies = kSteps * word_square_multiplies(bits);
  Samples peak, share;
  for (const double start = steady_seconds();
       share.values.size() < 3 || steady_seconds() - start < seconds;) {
    peak.values.push_back(word_rate());
    powers.set(0, limbs_of(n), limbs_of(exponent));
    share.values.push_back(real(multiplies) / seconds_of([&] { powers.raise(2); }) / peak.values.back());
  }
  mpz_class expected = 2;
  mpz_powm(expected.get_mpz_t(), expected.get_mpz_t(), exponent.get_mpz_t(), n.get_mpz_t());
  Natural power(limbs_of(n).size());
  powers.result(power, 0, limbs_of(n));
  if (to_mpz(power) != expected) throw WrongResult("a power differs from GMP's");
  const std::string name = fmt::format("Modular square in integers, {} bits", bits);
  result.json.push_back({{"work", name},
                         {"kernel", active_kernel().name},
                         {"multiplies", multiplies},
                         {"peak_multiplies_per_second", peak.median()},
                         {"share", share.median()}});
  result.table.rows.push_back({name, std::string(active_kernel().name),
                               fmt::format("{:.2f}", peak.median() / 1e9), percent(share.median())});
}

void add_product_row(BenchResult& result, u64 bits_log2, double seconds) {
  const u64 limbs = (u64{1} << bits_log2) / kLimbBits;
  Natural operands(2 * limbs), product(2 * limbs);
  Keystream(Secret{}).read_limbs(operands, 0, 0);
  const ConstLimbs a = operands.slice(0, limbs), b = operands.slice(limbs, limbs);
  add_row(result, fmt::format("Product, 2^{} bits", bits_log2), seconds, [&] { multiply(product, a, b); });
  if (to_mpz(product) != to_mpz(a) * to_mpz(b)) throw WrongResult("a product differs from GMP's");
}

}  // namespace

double least_seconds(const Work& work) {
  const LaneFunctions& code = *active_kernel().code;
  const OperationCounts counts = count_operations(work);
  return median_of([&] {
    return std::max(real(counts.multiplies) / spin_rate(code.spin_multiplies, kPeakChains),
                    real(counts.multiplies + counts.adds) /
                        spin_rate(code.spin_mixed, kMixedMultiplyChains + kMixedAddChains));
  });
}

double least_test_seconds(u64 bits) {
  const PowerWay way = fastest_power_way(bits);
  if (way == PowerWay::kGmp) return 0;
  if (way == PowerWay::kWords) {
    return real(bits * word_square_multiplies(bits)) / real(lanes_of(way)) / median_of(word_rate);
  }
  return least_seconds([&] { powers_vartime(2, sample_powers(1, bits, bits), way); }) / real(lanes_of(way));
}

BenchResult bench_peak(const BenchOptions& options) {
  BenchResult result{
      Json::array(),
      {.title = "Shares of the peak, which is in billions of vector operations a second",
       .columns = {
           {"Work", false}, {"Kernel", false}, {"Multiply peak"}, {"Share"}, {"Peak with adds"}, {"Share"}}}};
  for (const Kernel* kernel : options.kernels()) {
    if (kernel->code != nullptr && kernel->code->power == nullptr) continue;
    if (!kernel->usable()) {
      result.table.rows.push_back({"", std::string(kernel->name), "not measured"});
      continue;
    }
    use_kernel(*kernel);
    for (u64 bits = kPowerLeastBits; bits <= std::min(options.prime_bits, kPowerMostBits); bits *= 2) {
      const PowerWay way = fastest_power_way(bits);
      way == PowerWay::kWords ? add_word_row(result, bits, options.seconds / 5)
                              : add_power_row(result, bits, way, options.seconds / 5);
    }
    if (kernel->name == "ifma") continue;  // It has the transforms of the next.
    for (const u64 bits_log2 : {16, 20, 24, 28}) {
      const u64 bytes = u64{1} << (bits_log2 - 3);
      if (bytes <= (options.size_bytes != 0 ? options.size_bytes : options.memory_bytes / 48))
        add_product_row(result, bits_log2, options.seconds / 5);
    }
  }
  return result;
}

}  // namespace pqrsa

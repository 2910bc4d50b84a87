// The kernels beside the fastest other libraries, and a product tree beside GMP's.
#include <dlfcn.h>
#include <fmt/format.h>
#include <openssl/bn.h>

#include "arith/multiply.h"
#include "arith/power.h"
#include "arith/roots.h"
#include "arith/tree.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/units.h"
#include "primes/stream.h"
#include "report/bench.h"

namespace pqrsa {
namespace {

constexpr int kRounds = 5;

using Work = std::function<void()>;

// One line of the table: two ways to the same result, timed in turn.
void race(BenchResult& result, const std::string& work, const std::string& peer, int rounds, double seconds,
          const Work& ours, const Work& theirs, double count = 1) {
  Samples own, ratios;
  for (int round = 0; round < rounds; ++round) {
    const double other = mean_seconds(seconds, theirs);
    own.values.push_back(mean_seconds(seconds, ours) / count);
    ratios.values.push_back(other / own.values.back());
  }
  result.json.push_back(
      {{"work", work}, {"peer", peer}, {"seconds", own.to_json()}, {"speed_up", ratios.to_json()}});
  result.table.rows.push_back({work, peer, fmt::format("{:.3f}", 1000 * own.median()),
                               fmt::format("{:.2f}", ratios.median()), rounds > 1 ? ratios.spread() : ""});
}

BenchResult empty_result(const std::string& title) {
  return {Json::array(),
          {.title = fmt::format("{}, with {}", title, active_kernel().name),
           .columns = {{"Work", false}, {"Peer", false}, {"Ours (ms)"}, {"Speed-up"}, {"Spread"}}}};
}

void require_equal(ConstLimbs ours, ConstLimbs theirs) {
  if (compare(ours, theirs) != 0) throw WrongResult("a result differs from the peer's");
}

using Big = std::unique_ptr<BIGNUM, void (*)(BIGNUM*)>;

Big big_of(const mpz_class& x) {
  const ConstBytes bytes = bytes_of(limbs_of(x));
  return {BN_lebin2bn(bytes.data(), static_cast<int>(bytes.size()), nullptr), BN_free};
}

void race_powers(BenchResult& result, u64 bits, double seconds) {
  const u64 lanes = power_lanes(bits), width = bits / kLimbBits;
  Natural primes(lanes * width), values(primes.size()), roots, theirs(width);
  StreamReader(Streams{Secret{}, bits}).read_next_prime_vartime(theirs, 0, 0);
  const mpz_class p = to_mpz(theirs), value = p / 7, two = 2;
  for (u64 lane = 0; lane < lanes; ++lane) {
    assign(primes.slice(lane * width, width), limbs_of(p));
    assign(values.slice(lane * width, width), limbs_of(value));
  }
  const std::vector<Power> tests(lanes, {p - 1, p});
  mpz_class own, power;
  race(
      result, fmt::format("Fermat test, {} bits", bits), "GMP", kRounds, seconds,
      [&] { own = powers_vartime(2, tests).back(); },
      [&] { mpz_powm(power.get_mpz_t(), two.get_mpz_t(), tests[0].exponent.get_mpz_t(), p.get_mpz_t()); },
      real(lanes));
  require_equal(limbs_of(own), limbs_of(power));

  const std::unique_ptr<BN_CTX, void (*)(BN_CTX*)> context(BN_CTX_new(), BN_CTX_free);
  const Big root = big_of(0), base = big_of(value), exponent = big_of(p / 3), modulus = big_of(p);
  race(
      result, fmt::format("Constant-time root, {} bits", bits), "OpenSSL", kRounds, seconds,
      [&] { roots = inverse_cube_roots(values, primes, bits); },
      [&] {
        CHECK(BN_mod_exp_mont_consttime(root.get(), base.get(), exponent.get(), modulus.get(), context.get(),
                                        nullptr) == 1);
      },
      real(lanes));
  BN_bn2lebinpad(root.get(), writable_bytes_of(theirs).data(), static_cast<int>(width * kLimbBytes));
  require_equal(roots.slice(0, width), theirs);
}

// The library gets a namespace of its own, since this program has another FLINT.
void race_products(BenchResult& result, const BenchOptions& options) {
  using Multiply = void (*)(u64*, const u64*, i64, const u64*, i64);
  void* library = dlmopen(LM_ID_NEWLM, options.fft_small.c_str(), RTLD_LAZY);
  const auto peer =
      reinterpret_cast<Multiply>(library != nullptr ? dlsym(library, "mpn_mul_default_mpn_ctx") : nullptr);
  if (peer == nullptr)
    throw Error(Status::kUsage, fmt::format("cannot use fft_small: {}", dlerror()),
                "name a shared FLINT 3 that was built with AVX2");
  const u64 most =
      options.size_bytes != 0 ? options.size_bytes : std::min(128 * kMiB, options.memory_bytes / 48);
  for (u64 limbs = std::min(2 * kMiB, most) / kLimbBytes; limbs * kLimbBytes <= most; limbs *= 4) {
    Natural operands(2 * limbs), ours(2 * limbs), theirs(2 * limbs);
    Keystream(Secret{}).read_limbs(operands, 0, 0);
    const Work own = [&] { multiply(ours, operands.slice(0, limbs), operands.slice(limbs, limbs)); };
    const Work other = [&] {
      peer(theirs.data(), operands.data(), mp_size(limbs), &operands[limbs], mp_size(limbs));
    };
    own();
    other();
    require_equal(ours, theirs);
    race(result, fmt::format("Product, 2^{} bits", ceil_log2(limbs * kLimbBits)), "fft_small", kRounds,
         options.seconds / 20, own, other);
  }
}

}  // namespace

BenchResult bench_peers(const BenchOptions& options) {
  use_kernel(find_kernel(options.kernel));
  BenchResult result = empty_result(fmt::format("Beside other libraries, median of {} turns", kRounds));
  for (u64 bits = 512; bits <= std::min(options.prime_bits, kPowerMostBits); bits *= 2)
    race_powers(result, bits, options.seconds / 50);
  if (options.fft_small.empty()) {
    result.table.rows.push_back({"Products", "fft_small", "not measured"});
  } else {
    race_products(result, options);
  }
  return result;
}

BenchResult bench_tree(const BenchOptions& options) {
  use_kernel(find_kernel(options.kernel));
  const u64 width = ceil_div(options.prime_bits, kLimbBits),
            bytes = options.size_bytes != 0 ? options.size_bytes : 16 * kMiB;
  if (bytes > options.memory_bytes / 16)
    throw Error(Status::kUsage, "these trees need 16 times their size in memory", "give a smaller --size");
  Natural leaves(round_up(bytes / kLimbBytes, width)), ours;
  Keystream(Secret{}).read_limbs(leaves, 0, 0);
  std::vector<mpz_class> level;
  const auto on_gmp = [&] {
    level.clear();
    for (u64 at = 0; at < leaves.size(); at += width) level.push_back(to_mpz(leaves.slice(at, width)));
    while (level.size() > 1) level = mpz_pair_products(level);
  };
  BenchResult result = empty_result("A product tree in memory, once");
  race(
      result, fmt::format("{} of {}-bit numbers", format_size(bytes), width * kLimbBits), "GMP", 1, 0,
      [&] { ours = product_of(copy_of(leaves), width); }, on_gmp);
  require_equal(ours, limbs_of(level[0]));
  return result;
}

}  // namespace pqrsa

// The kernels beside the fastest other libraries and beside each other, and a product tree beside GMP's.
#include <dlfcn.h>
#include <fmt/format.h>
#include <openssl/bn.h>

#include <functional>

#include "base/clock.h"
#include "base/error.h"
#include "base/units.h"
#include "bench/bench.h"
#include "math/arith/multiply.h"
#include "math/arith/natural.h"
#include "math/arith/power.h"
#include "math/arith/roots.h"
#include "math/arith/tree.h"

namespace pqrsa {
namespace {

// A table of races: two ways to the same result, timed in turn.
struct Races {
  BenchResult result;
  int turns;

  Races(const std::string& title, int turn_count);

  // `ours` makes `count` results to the peer's one.
  void add(const std::string& work, const std::string& peer, double seconds, const Work& ours,
           const Work& theirs, double count = 1);
  void add_unmeasured(const std::string& work, const std::string& peer);
};

// A Fermat test and a root for each lane of the active kernel, all modulo one prime.
struct LaneWork {
  PowerWay way;
  u64 bits, lanes, width;
  mpz_class prime, value, power;
  Natural primes, values, roots;

  LaneWork(u64 prime_bits, PowerWay power_way);
  explicit LaneWork(u64 prime_bits) : LaneWork(prime_bits, fastest_power_way(prime_bits)) {}

  void test();
  void take_roots();
};

Races::Races(const std::string& title, int turn_count)
    : result{Json::array(),
             {.title = fmt::format("{}, {}, with {}", title,
                                   turn_count == 1 ? "once" : fmt::format("median of {} turns", turn_count),
                                   active_kernel().name),
              .columns = {{"Work", false}, {"Peer", false}, {"Ours (ms)"}, {"Speed-up"}, {"Spread"}}}},
      turns(turn_count) {}

void Races::add(const std::string& work, const std::string& peer, double seconds, const Work& ours,
                const Work& theirs, double count) {
  Samples own, ratios;
  for (int turn = 0; turn < turns; ++turn) {
    const double other = mean_seconds(seconds, theirs);
    own.values.push_back(mean_seconds(seconds, ours) / count);
    ratios.values.push_back(other / own.values.back());
  }
  result.json.push_back(
      {{"work", work}, {"peer", peer}, {"seconds", own.to_json()}, {"speed_up", ratios.to_json()}});
  result.table.rows.push_back({work, peer, fmt::format("{:.3f}", 1000 * own.median()),
                               fmt::format("{:.2f}", ratios.median()), turns > 1 ? ratios.spread() : ""});
}

void Races::add_unmeasured(const std::string& work, const std::string& peer) {
  result.table.rows.push_back({work, peer, "not measured"});
}

void require_equal(ConstLimbs ours, ConstLimbs theirs) {
  if (compare(ours, theirs) != 0) throw WrongResult("a result differs from the peer's");
}

LaneWork::LaneWork(u64 prime_bits, PowerWay power_way)
    : way(power_way),
      bits(prime_bits),
      lanes(lanes_of(way)),
      width(bits / kLimbBits),
      primes(lanes * width),
      values(primes.size()) {
  StreamReader(Streams{Secret{}, bits}).read_next_prime_vartime(primes.slice(0, width), 0, 0);
  prime = to_mpz(primes.slice(0, width));
  value = prime / 7;
  for (u64 lane = 0; lane < lanes; ++lane) {
    assign(primes.slice(lane * width, width), limbs_of(prime));
    assign(values.slice(lane * width, width), limbs_of(value));
  }
}

void LaneWork::test() {
  power = powers_vartime(2, std::vector<Power>(lanes, {prime - 1, prime}), way).back();
}

void LaneWork::take_roots() { roots = inverse_roots(values, primes, bits, 3, way); }

constexpr int kTurns = 5;

// The library gets a namespace of its own, since this program has another FLINT.
class Peer {
 public:
  Peer(const char* name, const std::filesystem::path& path, const char* hint)
      : name_(name), hint_(hint), library_(dlmopen(LM_ID_NEWLM, path.c_str(), RTLD_LAZY)) {}

  template <class Function>
  Function* find(const char* symbol) const {
    void* found = library_ != nullptr ? dlsym(library_, symbol) : nullptr;
    if (found == nullptr)
      throw Error(Status::kUsage, fmt::format("cannot use {}: {}", name_, dlerror()), hint_);
    return reinterpret_cast<Function*>(found);
  }

 private:
  const char *name_, *hint_;
  void* library_;
};

using Big = std::unique_ptr<BIGNUM, void (*)(BIGNUM*)>;

Big big_of(const mpz_class& x) {
  const ConstBytes bytes = bytes_of(limbs_of(x));
  return {BN_lebin2bn(bytes.data(), static_cast<int>(bytes.size()), nullptr), BN_free};
}

void race_powers(Races& races, u64 bits, double seconds) {
  LaneWork work(bits);
  const mpz_class &p = work.prime, two = 2, order = p - 1;
  mpz_class power;
  races.add(
      fmt::format("Fermat test, {} bits", bits), "GMP", seconds, [&] { work.test(); },
      [&] { mpz_powm(power.get_mpz_t(), two.get_mpz_t(), order.get_mpz_t(), p.get_mpz_t()); },
      real(work.lanes));
  require_equal(limbs_of(work.power), limbs_of(power));

  const std::unique_ptr<BN_CTX, void (*)(BN_CTX*)> context(BN_CTX_new(), BN_CTX_free);
  const Big root = big_of(0), base = big_of(work.value), exponent = big_of(p / 3), modulus = big_of(p);
  races.add(
      fmt::format("Constant-time root, {} bits", bits), "OpenSSL", seconds, [&] { work.take_roots(); },
      [&] {
        CHECK(BN_mod_exp_mont_consttime(root.get(), base.get(), exponent.get(), modulus.get(), context.get(),
                                        nullptr) == 1);
      },
      real(work.lanes));
  Natural theirs(work.width);
  BN_bn2lebinpad(root.get(), writable_bytes_of(theirs).data(), static_cast<int>(work.width * kLimbBytes));
  require_equal(work.roots.slice(0, work.width), theirs);
}

void race_multi_buffer(Races& races, const BenchOptions& options) {
  const Peer peer("crypto_mb", options.crypto_mb, "name Intel's libcrypto_mb.so, on a CPU with IFMA");
  constexpr u64 kWordLanes = 8;
  using Inputs = const u64* const*;
  const auto scratch_bytes = peer.find<int(int)>("mbx_exp_BufferSize");
  const auto power =
      peer.find<unsigned(u64* const*, Inputs, Inputs, int, Inputs, int, u8*, int)>("mbx_exp_mb8");
  for (int bits = 1024; static_cast<u64>(bits) <= std::min(options.prime_bits, kPowerMostBits); bits *= 2) {
    LaneWork work(bits);
    const mpz_class exponent = work.prime / 3;
    Natural theirs(kWordLanes * work.width);
    Buffer<u8> scratch(scratch_bytes(bits));
    std::array<u64*, kWordLanes> roots{};
    for (u64 lane = 0; lane < kWordLanes; ++lane) roots[lane] = &theirs[lane * work.width];
    const auto in_each_lane = [](const mpz_class& x) { return std::vector(kWordLanes, limbs_of(x).data()); };
    races.add(
        fmt::format("{} constant-time roots, {} bits", kWordLanes, bits), "crypto_mb", options.seconds / 50,
        [&] { work.take_roots(); },
        [&] {
          if (power(roots.data(), in_each_lane(work.value).data(), in_each_lane(exponent).data(),
                    static_cast<int>(bit_length(limbs_of(exponent))), in_each_lane(work.prime).data(), bits,
                    scratch.data(), static_cast<int>(scratch.size())) != 0)
            throw Error(Status::kUsage, "crypto_mb refuses to run", "it needs a CPU with IFMA");
        },
        real(work.lanes) / kWordLanes);
    require_equal(work.roots.slice(0, work.width), theirs.slice(0, work.width));
  }
}

void race_products(Races& races, const BenchOptions& options) {
  const auto peer = Peer("fft_small", options.fft_small, "name a shared FLINT 3 that was built with AVX2")
                        .find<void(u64*, const u64*, i64, const u64*, i64)>("mpn_mul_default_mpn_ctx");
  const u64 most =
      options.size_bytes != 0 ? options.size_bytes : std::min(128 * kMiB, options.memory_bytes / 48);
  for (u64 limbs = std::min(8 * kKiB, most) / kLimbBytes; limbs * kLimbBytes <= most; limbs *= 4) {
    Natural operands(2 * limbs), ours(2 * limbs), theirs(2 * limbs);
    Keystream(Secret{}).read_limbs(operands, 0, 0);
    const Work own = [&] { multiply(ours, operands.slice(0, limbs), operands.slice(limbs, limbs)); };
    const Work other = [&] {
      peer(theirs.data(), operands.data(), mp_size(limbs), &operands[limbs], mp_size(limbs));
    };
    own();
    other();
    require_equal(ours, theirs);
    races.add(fmt::format("Product, 2^{} bits", ceil_log2(limbs * kLimbBits)), "fft_small",
              options.seconds / 20, own, other);
  }
}

}  // namespace

BenchResult bench_peers(const BenchOptions& options) {
  use_kernel(find_kernel(options.kernel));
  Races races("Beside other libraries", kTurns);
  for (u64 bits = 256; bits <= std::min(options.prime_bits, kPowerMostBits); bits *= 2)
    race_powers(races, bits, options.seconds / 50);
  options.crypto_mb.empty() ? races.add_unmeasured("Constant-time roots", "crypto_mb")
                            : race_multi_buffer(races, options);
  options.fft_small.empty() ? races.add_unmeasured("Products", "fft_small") : race_products(races, options);
  return races.result;
}

BenchResult bench_lanes(const BenchOptions& options) {
  use_kernel(find_kernel(options.kernel));
  Races races("The way that was timed as fastest, beside the other lanes", kTurns);
  const bool has_lanes = power_ways().size() > 1;
  if (!has_lanes) races.add_unmeasured("Powers", "other lanes");
  for (u64 bits = 512; has_lanes && bits <= std::min(options.prime_bits, kPowerMostBits); bits += 512) {
    LaneWork chosen(bits);
    for (const PowerWay way : power_ways(bits)) {
      if (way == chosen.way || way == PowerWay::kGmp) continue;
      LaneWork other(bits, way);
      const auto race = [&](const char* title, void (LaneWork::*step)()) {
        races.add(
            fmt::format("{} {}, {} bits, by {}", other.lanes, title, bits, name_of(chosen.way)),
            std::string(name_of(way)), options.seconds / 50, [&] { (chosen.*step)(); },
            [&] { (other.*step)(); }, real(chosen.lanes) / real(other.lanes));
      };
      race("Fermat tests", &LaneWork::test);
      race("constant-time roots", &LaneWork::take_roots);
      require_equal(limbs_of(chosen.power), limbs_of(other.power));
      require_equal(chosen.roots.slice(0, chosen.width), other.roots.slice(0, chosen.width));
    }
  }
  return races.result;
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
  Races races("A product tree in memory", 1);
  races.add(
      fmt::format("{} of {}-bit numbers", format_size(bytes), width * kLimbBits), "GMP", 0,
      [&] { ours = product_of(copy_of(leaves), width); }, on_gmp);
  require_equal(ours, limbs_of(level[0]));
  return races.result;
}

}  // namespace pqrsa

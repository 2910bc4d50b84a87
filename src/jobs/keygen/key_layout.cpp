#include "jobs/keygen/key_layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/units.h"

namespace pqrsa {
namespace {

// Larger batches sieve deeper and fill the lanes better; more batches keep more workers busy.
constexpr u64 kWantedBatches = 256;
constexpr u64 kSmallBatchPrimes = 128;
constexpr u64 kLargeBatchPrimes = 16384;
constexpr u64 kMostBatchPrimes = u64{1} << 22;

// Fused subtrees fit any worker, and there are enough of them to share out.
constexpr u64 kLeafBytes = 32 * kMiB;
constexpr u64 kLeastStoredLevels = 4;

}  // namespace

u64 KeyLayout::choose_batch(u64 streams, const Settings& settings) {
  const u64 fewest = ceil_div(streams, kMostBatches),
            wanted = std::clamp(streams / kWantedBatches, kSmallBatchPrimes, kLargeBatchPrimes);
  const u64 count = settings.batch_primes != 0
                        ? settings.batch_primes
                        : std::bit_ceil(std::max(fewest, std::min(wanted, streams / 8)));
  if (count < fewest || count > kMostBatchPrimes) {
    throw Error(Status::kUsage, fmt::format("batch_primes is {}", count),
                fmt::format("for this key choose from {} to {}: a run has at most {} batches", fewest,
                            kMostBatchPrimes, format_count(kMostBatches)));
  }
  return count;
}

KeyLayout KeyLayout::choose(const KeyParams& params, const Settings& settings) {
  params.validate();
  KeyLayout layout{params, choose_batch(params.primes, settings), settings.stored_level};
  if (layout.stored_level == 0) {
    const u64 by_size = std::bit_width(kLeafBytes / kLimbBytes / params.factor_limbs()) - 1;
    layout.stored_level =
        std::min(by_size, std::max(ceil_log2(params.primes), kLeastStoredLevels + 1) - kLeastStoredLevels);
  }
  return layout;
}

KeyLayout KeyLayout::of(const RunView& run) {
  const Manifest& manifest = run.manifest();
  run.require_job(kKeygenJob);
  const auto search = manifest.layout.as<SearchLayout>();
  const auto from = manifest.settings.find("from");
  return {KeyParams::from_json(manifest.params.json()),
          search.batch_primes,
          search.stored_level.value_or(1),
          1,
          run.dir(),
          from == manifest.settings.end() ? "" : from->second};
}

PrimeRange KeyLayout::batch(u64 index) const {
  const u64 first = index * batch_primes;
  return {first, std::min(batch_primes, params.primes - first)};
}

std::string KeyLayout::hints_name(u64 batch) { return fmt::format("{}/{:05}.h5", kHintsFolder, batch); }

HintSource stored_hints(const Store& store, const KeyLayout& layout) {
  return [store, layout](u64 first, u64 count) {
    std::vector<Hint> hints(count);
    for (u64 at = first; at < first + count && !layout.params.dummy;) {
      const u64 index = at / layout.batch_primes;
      const PrimeRange batch = layout.batch(index);
      const std::vector<Hint> all = read_hints(ShardReader(store, KeyLayout::hints_name(index)), batch.count);
      const u64 wanted = std::min(first + count, batch.first + batch.count) - at;
      std::copy_n(&all[at - batch.first], wanted, &hints[at - first]);
      at += wanted;
    }
    return hints;
  };
}

std::vector<Hint> read_hints(const ShardReader& shard, u64 count) {
  std::vector<Hint> hints = from_limbs<Hint>(shard.read_all());
  CHECK(hints.size() >= count);
  hints.resize(count);
  return hints;
}

std::vector<u64> pack_positions(const Streams& streams, const std::vector<u64>& positions) {
  return streams.is_safe() ? positions : as_limbs(std::vector<Hint>(positions.begin(), positions.end()));
}

std::vector<u64> read_positions(const ShardReader& shard, const Streams& streams, u64 count) {
  if (streams.is_safe()) return shard.read_all();
  const std::vector<Hint> hints = read_hints(shard, count);
  return {hints.begin(), hints.end()};
}

u64 origin_of(u64 first, std::span<const Hint> hints) {
  constexpr u64 kOddConstant = 0x9e3779b97f4a7c15;  // 2^64 over the golden ratio.
  u64 sum = 0;
  for (u64 i = 0; i < hints.size(); ++i) {
    u64 word = (first + i) << 16 | hints[i];
    for (int round = 0; round < 3; ++round)
      word = (word ^ word >> 29) * kOddConstant;  // Each is a bijection.
    sum += word;
  }
  return sum;
}

u64 origin_of(const HintSource& source, PrimeRange range) {
  u64 sum = 0;
  for (u64 done = 0; done < range.count; done += kMostBatchPrimes) {
    const u64 first = range.first + done;
    sum += origin_of(first, source(first, std::min(kMostBatchPrimes, range.count - done)));
  }
  return sum;
}

PrimeSource PrimeSource::from_hints(const KeyParams& params, const Secret& seed, const HintSource& hints) {
  return {params,
          [hints, streams = Streams::of(seed, params)](PrimeRange range) {
            return regenerate_primes(streams, range.first, hints(range.first, range.count));
          },
          [hints](PrimeRange range) { return origin_of(hints, range); }};
}

PrimeSource PrimeSource::from_key(const std::shared_ptr<const SecretKey>& key, const Secret& seed) {
  if (!key->holds_primes())
    return from_hints(key->info().params, seed, std::bind_front(&SecretKey::hints, key));
  return {key->info().params,
          [key, seed](PrimeRange range) { return key->primes(seed, range.first, range.count); },
          [](PrimeRange) { return u64{0}; }, key->longest_prime_bits()};
}

Natural PrimeSource::factors(PrimeRange range) const {
  Natural plain = primes(range);
  if (params.powers.empty()) return plain;
  const u64 width = params.prime_limbs(), factor_width = params.factor_limbs();
  Natural powers(range.count * factor_width);
  for (u64 i = 0; i < range.count; ++i) {
    Digits power{1};
    for (u64 k = 0; k < params.power_of(range.first + i); ++k)
      power = silent_product(power, plain.slice(i * width, width));
    assign(powers.slice(i * factor_width, factor_width), power);
  }
  return powers;
}

std::vector<OrdinaryKey::PrimePower> PrimeSource::prime_powers() const {
  const Natural all = primes({0, params.primes});
  const u64 width = all.size() / params.primes;
  std::vector<OrdinaryKey::PrimePower> list;
  list.reserve(params.primes);
  for (u64 i = 0; i < params.primes; ++i)
    list.push_back({digits_of(trimmed(all.slice(i * width, width))), params.power_of(i)});
  return list;
}

Residue PrimeSource::residue(const ResidueRing& ring, PrimeRange range) const {
  const u64 piece = 2 * kMiB / kLimbBytes / params.factor_limbs();
  Residue product = ResidueRing::kOne;
  for (u64 done = 0; done < range.count; done += piece) {
    product = ring.multiply(
        product, ring.product_of(factors({range.first + done, std::min(piece, range.count - done)}),
                                 params.factor_limbs()));
  }
  return product;
}

}  // namespace pqrsa

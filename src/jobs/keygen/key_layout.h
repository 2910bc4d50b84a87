// How a key's run is cut into batches and tree nodes, and where its primes come from.
#pragma once

#include <string_view>

#include "math/arith/ordinary_key.h"
#include "math/arith/residue.h"
#include "storage/formats/key_file.h"
#include "storage/run/manifest.h"
#include "storage/run/settings.h"

namespace pqrsa {

constexpr const char* kKeygenJob = "keygen";

// The layout in the manifest of a run that searches for primes. Only a key's has a tree.
struct SearchLayout {
  u64 batch_primes = 1, segment_size = kGiB;
  std::optional<u64> stored_level;
};
PQRSA_RECORD(SearchLayout, batch_primes, segment_size, stored_level)

constexpr u64 kMostBatches = u64{1} << 15;

struct PrimeRange {
  u64 first = 0, count = 0;
};
PQRSA_RECORD(PrimeRange, first, count)

struct KeyLayout {
  KeyParams params;
  u64 batch_primes = 0;
  u64 stored_level = 0;        // Levels up to this one are fused in memory.
  u64 batch_parts = 1;         // Tasks that share the search of one batch. This may differ between jobs.
  fs::path run_dir, from_dir;  // The run, and the one whose primes it takes. Either may be empty.

  // Fills in what `settings` leaves open. The choice depends on the key alone, not on the machine.
  static KeyLayout choose(const KeyParams& params, const Settings& settings);
  static u64 choose_batch(u64 streams, const Settings& settings);

  // Throws unless the run makes a key.
  static KeyLayout of(const RunView& run);

  u64 batches() const { return ceil_div(params.primes, batch_primes); }
  PrimeRange batch(u64 index) const;

  static std::string hints_name(u64 batch);
};

// Confirmed hints from the shards of a run. A dummy key's are all zero, and are not stored.
HintSource stored_hints(const Store& store, const KeyLayout& layout);

// Hints as a shard holds them, four to a limb.
std::vector<Hint> read_hints(const ShardReader& shard, u64 count);

// The same for any streams: a safe prime's position takes a whole limb. None is past the far one.
std::vector<u64> pack_positions(const Streams& streams, const std::vector<u64>& positions);
std::vector<u64> read_positions(const ShardReader& shard, const Streams& streams, u64 count);

// A checksum that adds up over ranges, and changes if any one hint does.
u64 origin_of(u64 first, std::span<const Hint> hints);
u64 origin_of(const HintSource& source, PrimeRange range);

// The items in a task's cost that are work on primes.

constexpr std::string_view kSearchedPrimes = "searched", kConfirmedPrimes = "confirmed",
                           kRegeneratedPrimes = "regenerated", kPrimeRoots = "roots";

// Where a key's primes come from: its streams and hints, or an imported key's own file.

struct PrimeSource {
  KeyParams params;
  std::function<Natural(PrimeRange)> primes;  // Side by side.
  std::function<u64(PrimeRange)> origin;
  u64 longest_bits =
      params.prime_bits;  // Only a key from PEM can have longer primes than its parameters say.

  static PrimeSource from_hints(const KeyParams& params, const Secret& seed, const HintSource& hints);
  static PrimeSource from_key(const std::shared_ptr<const SecretKey>& key, const Secret& seed);

  // The primes' powers, side by side in factor_limbs() each.
  Natural factors(PrimeRange range) const;

  // All of them, for a key of ordinary size.
  std::vector<OrdinaryKey::PrimePower> prime_powers() const;

  // The product of the factors' residues. They are fetched a few at a time.
  Residue residue(const ResidueRing& ring, PrimeRange range) const;
};

}  // namespace pqrsa

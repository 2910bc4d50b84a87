// What one core takes for each kind of work while all of its node's cores are busy. Forecasts rest on these.
#pragma once

#include "base/record.h"
#include "campaign/forecast/proposal.h"
#include "math/primes/sieve_plan.h"

namespace pqrsa {

PQRSA_RECORD(SieveCosts, test, gcd, trial_per_prime, limb_products)

// In seconds.
struct Rates {
  std::string cpu, kernel;
  u64 threads = 1, prime_bits = 0;
  u64 ranks_per_node = 1;  // That measured their links together.
  SieveCosts sieve;
  double search_factor = 1;           // A real search's time, over what the sieve's model expected.
  std::optional<double> search;       // For one prime, in place of that model. It is not written down.
  double test = 0, root = 0;          // For one prime.
  double independent_test = 0;        // Of one prime, as `check --full` makes it. Zero if not measured.
  double regeneration = 0;            // Of one prime from its hint.
  std::vector<double> limb_products;  // [k]: a product of two 2^k-limb numbers, for each limb of one.
  double exact_factor = 1;            // The exact transform's time, over the last of those.
  double residue_per_limb = 0, hash_per_limb = 0;
  double seal_per_limb = 0;                   // Zero if not measured.
  double empty_shard = 0, disk_per_byte = 0;  // Written and synced, or read, in the temporary directory.
  double network_per_byte = 0,
         local_per_byte = 0;  // To one rank from another, and on its own disk. Zero if not measured.

  // What the first of those takes of the rank's one thread for MPI.
  double wire_cpu_per_byte = 0, wire_cpu_per_parcel = 0;
  // Only `bench rates` measures these: one task on all the threads, and the share of them that it keeps busy.
  double shared_product = 0, shared_tile = 0, product_efficiency = 1, tile_efficiency = 1;

  // Takes about `seconds`, and no less than a few.
  static Rates measure(u64 prime_bits, u64 threads, u64 memory_bytes, double seconds);
  // Roughly those of a server with AVX-512, for where only the ratios count.
  static Rates typical(u64 prime_bits, u64 threads);

  // Past the measured sizes, the cost for each limb is taken to grow as the logarithm. Tiles, and products
  // that are too long for floating point, take the exact transform.
  double product(double a_limbs, double b_limbs, bool tiled = false) const;
};
PQRSA_PARTIAL_RECORD(Rates, (search), cpu, kernel, threads, prime_bits, ranks_per_node, sieve, search_factor,
                     test, root, regeneration, limb_products, residue_per_limb, hash_per_limb, empty_shard,
                     disk_per_byte, network_per_byte, local_per_byte, wire_cpu_per_byte, wire_cpu_per_parcel,
                     shared_product, shared_tile, product_efficiency, tile_efficiency, independent_test,
                     exact_factor, seal_per_limb)

// Where a forecast gets the rates of each class of nodes: from its bench file, or else from this machine.

class RateSource {
 public:
  // This machine is a login node, with other users, unless it is `the_cluster`. It is measured for about
  // `seconds`, once for each size of prime.
  RateSource(Settings here, bool the_cluster, double seconds);

  // Throws if a bench file is for another size of prime.
  std::vector<Rates> rates_for(const Proposal& proposal) { return of_classes(proposal, false); }
  // Such a file's costs for a prime change in the ratios that the two sizes have on this machine.
  std::vector<Rates> scaled_rates_for(const Proposal& proposal) { return of_classes(proposal, true); }

 private:
  std::vector<Rates> of_classes(const Proposal& proposal, bool scales);
  const Rates& measured(u64 prime_bits);

  Settings here_;
  double seconds_;
  std::map<u64, Rates> measured_;
};

}  // namespace pqrsa

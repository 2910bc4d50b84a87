// The paper's encryption and decryption on stock GMP, with a given key, to set beside the commands' own
// times.
#include <fmt/format.h>

#include "base/clock.h"
#include "bench/bench.h"
#include "jobs/keygen/key_layout.h"

namespace pqrsa {
namespace {

using Level = std::vector<mpz_class>;

mpz_class cube(const mpz_class& x, const mpz_class& n) { return x * x % n * x % n; }

mpz_class random_below(const mpz_class& n) {
  gmp_randclass random(gmp_randinit_default);
  return random.get_z_bits(mpz_sizeinbase(n.get_mpz_t(), 2) - 1);
}

Json time_encryption(const fs::path& path) {
  const PublicKey key = PublicKey::open(path);
  Natural limbs(key.info.modulus_limbs());
  key.modulus.read(writable_bytes_of(limbs), 0);
  const mpz_class n = to_mpz(limbs), x = random_below(n);
  mpz_class c;
  return {{"encryption", seconds_of([&] { c = cube(x, n); })}};
}

// Joins neighbours' roots, with an inversion at each node.
Level join_pairs(const Level& roots, const Level& moduli) {
  Level joined;
  for (u64 i = 0; i + 1 < roots.size(); i += 2) {
    mpz_class step;
    mpz_invert(step.get_mpz_t(), moduli[i].get_mpz_t(), moduli[i + 1].get_mpz_t());
    step *= roots[i + 1] - roots[i];
    mpz_mod(step.get_mpz_t(), step.get_mpz_t(), moduli[i + 1].get_mpz_t());
    joined.emplace_back(roots[i] + step * moduli[i]);
  }
  if (roots.size() % 2 != 0) joined.push_back(roots.back());
  return joined;
}

Json time_decryption(const fs::path& path, const fs::path& seed_file) {
  const auto key = std::make_shared<const SecretKey>(SecretKey::open(path));
  const KeyParams& params = key->info().params;
  const Natural primes = PrimeSource::from_key(key, key->unlock(seed_file)).primes({0, params.primes});
  Level leaves;
  for (u64 at = 0; at < primes.size(); at += params.prime_limbs())
    leaves.push_back(to_mpz(primes.slice(at, params.prime_limbs())));
  MpzTree tree;
  const double building = seconds_of([&] { tree = mpz_product_tree(leaves); });
  const mpz_class x = random_below(tree.back()[0]), c = cube(x, tree.back()[0]);

  Level values;
  Json seconds{{"remainder tree", building + seconds_of([&] { values = mpz_remainder_tree(c, tree); })}};
  seconds["cube roots"] = seconds_of([&] {
    for (u64 i = 0; i < leaves.size(); ++i) {
      const mpz_class exponent = (2 * leaves[i] - 1) / 3;
      mpz_powm(values[i].get_mpz_t(), values[i].get_mpz_t(), exponent.get_mpz_t(), leaves[i].get_mpz_t());
    }
  });
  seconds["pairwise CRT"] = seconds_of([&] {
    for (u64 k = 0; k + 1 < tree.size(); ++k) values = join_pairs(values, tree[k]);
  });
  if (values[0] != x) throw WrongResult("the baseline found a wrong root");
  return seconds;
}

}  // namespace

std::vector<mpz_class> mpz_pair_products(const std::vector<mpz_class>& below) {
  Level above;
  for (u64 i = 0; i < below.size(); i += 2)
    above.emplace_back(i + 1 < below.size() ? below[i] * below[i + 1] : below[i]);
  return above;
}

MpzTree mpz_product_tree(const std::vector<mpz_class>& leaves) {
  MpzTree tree{leaves};
  while (tree.back().size() > 1) tree.push_back(mpz_pair_products(tree.back()));
  return tree;
}

std::vector<mpz_class> mpz_remainder_tree(const mpz_class& x, const MpzTree& tree) {
  Level rests{x};
  for (auto level = tree.rbegin(); level != tree.rend(); ++level) {
    Level below;
    for (u64 i = 0; i < level->size(); ++i) below.emplace_back(rests[i / 2] % (*level)[i]);
    rests = std::move(below);
  }
  return rests;
}

BenchResult bench_paper(const BenchOptions& options) {
  if (options.key.empty())
    throw Error(Status::kUsage, "this benchmark needs a key",
                "add --key with a key.pub to time encryption, or a key.sec to time decryption");
  const FlatHeader header = read_header(File::open(options.key), Status::kUsage);
  const bool secret = header.kind == kSecretKeyKind;
  const KeyParams params = read_key_info(options.key).params;
  if (params.key_bytes() > std::min(kGiB, options.memory_bytes / 64) || (secret && params.dummy) ||
      params.has_variant_arithmetic()) {
    throw Error(Status::kUsage, "GMP cannot be timed with a " + params.describe(),
                "use a real key with e = 3, of at most 1 GiB, and 1/64 of --memory");
  }
  BenchResult result{secret ? time_decryption(options.key, options.seed_file) : time_encryption(options.key),
                     {.title = "The paper's method on GMP, with a " + params.describe(),
                      .columns = {{"Step", false}, {"Seconds"}}}};
  for (const auto& [step, seconds] : result.json.items())
    result.table.rows.push_back({step, fmt::format("{:.2f}", seconds.get<double>())});
  return result;
}

}  // namespace pqrsa

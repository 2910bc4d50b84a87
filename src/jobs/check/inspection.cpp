#include "jobs/check/check.h"

#include <fmt/format.h>

#include <mutex>

#include "base/threads.h"
#include "base/units.h"
#include "jobs/keygen/key_layout.h"
#include "jobs/keygen/own_key.h"
#include "jobs/keygen/product_tree.h"
#include "math/primes/primality.h"

namespace pqrsa {

void Findings::attempt(const std::string& file, const std::function<void()>& work) {
  try {
    work();
  } catch (const BadShard& error) {
    problems.insert(error.what());
    lost.insert(error.name());
  } catch (const Error& error) {
    if (error.status() != Status::kUsage) throw;  // The others are this job's own trouble.
    problems.insert(error.what());
    lost.insert(file);
  }
}

KeyInspection::KeyInspection(KeyLayout layout, const Secret& seed, TaskEnvironment theirs,
                             TaskEnvironment ours, bool full, bool finished)
    : layout_(std::move(layout)),
      seed_(seed),
      theirs_(std::move(theirs)),
      ours_(std::move(ours)),
      full_(full && !layout_.params.dummy),
      finished_(finished),
      range_bytes_(round_up(theirs_.store.options.segment_limbs * kLimbBytes, kHashBlockBytes)) {}

Parts KeyInspection::parts() const {
  Parts parts;
  for (u64 batch = 0; batch < layout_.batches(); ++batch) parts["batch"].push_back({.place = {batch}});
  for (u64 at = 0; finished_ && at < layout_.params.key_bytes(); at += range_bytes_)
    parts["range"].push_back({.place = {at}});
  for (const TreePosition place : stored_products(theirs_.store.root, layout_.params.primes))
    parts["product"].push_back({.place = {place.level, place.index}});
  return parts;
}

void KeyInspection::check(Findings& findings, const std::string& kind, const std::vector<u64>& part) const {
  if (kind == "batch") findings.attempt(kSecretKeyFile, [&] { check_batch(findings, part[0]); });
  if (kind == "range") findings.attempt(kPublicKeyFile, [&] { check_range(findings, part[0]); });
  if (kind == "product")
    findings.attempt(TreePosition{part[0], part[1]}.name(),
                     [&] { check_product(findings, part[0], part[1]); });
}

std::string KeyInspection::conclude(Findings& all,
                                    const std::map<std::string, std::vector<Findings>>& by_kind) const {
  std::map<std::string, u64> checked;
  Residue of_primes = ResidueRing::kOne, of_modulus = ResidueRing::kZero;
  for (const auto& [kind, list] : by_kind) {
    for (const Findings& findings : list) {
      checked[kind] += findings.checked;
      if (kind == "batch") of_primes = ours_.ring.multiply(of_primes, findings.residue);
      if (kind == "range") of_modulus = ours_.ring.add(of_modulus, findings.residue);
    }
  }
  check_key_files(all);
  const bool key_is_whole = !all.lost.contains(kPublicKeyFile) && !all.lost.contains(kSecretKeyFile);
  if (finished_ && key_is_whole && of_primes != of_modulus)
    lose_key(all, "N is not the product of the key's primes");
  return fmt::format(
      "{} of {} {}, {}", format_count(checked["batch"]), format_count(layout_.params.primes),
      full_ ? "primes tested again" : "hints read",
      finished_ ? "the key files are whole, and N matches the product of its factors"
                : fmt::format("{} stored products are whole; the run is not finished", checked["product"]));
}

void KeyInspection::lose_key(Findings& findings, const std::string& problem) const {
  findings.problems.insert(problem);
  if (finished_) findings.lost.insert({kPublicKeyFile, kSecretKeyFile});
}

void KeyInspection::check_batch(Findings& findings, u64 batch) const {
  const PrimeRange range = layout_.batch(batch);
  const std::string name = KeyLayout::hints_name(batch);
  std::optional<std::vector<Hint>> hints;
  if (layout_.params.dummy || theirs_.store.await(name)) {
    findings.attempt(name, [&] { hints = stored_hints(theirs_.store, layout_)(range.first, range.count); });
  }
  if (finished_) {
    const auto in_key = own_secret_key(layout_, seed_).hints(range.first, range.count);
    if (hints && in_key != *hints) {  // Only a new search can say which is right.
      lose_key(findings, fmt::format("{} and {} differ", name, kSecretKeyFile));
      findings.lost.insert(name);
    }
    hints = in_key;
  }
  if (!hints) return;
  findings.checked = range.count;
  const auto some = [&](u64 first, u64 count) {
    return std::vector(hints->data() + (first - range.first), hints->data() + (first - range.first + count));
  };
  const PrimeSource source = PrimeSource::from_hints(layout_.params, seed_, some);
  findings.residue = source.residue(ours_.ring, range);
  if (!full_) return;
  std::mutex mutex;
  parallel_for(range.count, [&](u64 i) {
    throw_if_interrupted();
    const Natural prime = source.primes({range.first + i, 1});
    if (bit_length(prime) == layout_.params.prime_bits &&
        gcd(to_mpz(prime) - 1, 3 * layout_.params.all_exponents()) == 1 && independent_test_vartime(prime))
      return;
    const std::lock_guard lock(mutex);
    lose_key(findings,
             fmt::format("{} gives a number for stream {} that is not prime", name, range.first + i));
    findings.lost.insert(name);
  });
}

void KeyInspection::check_range(Findings& findings, u64 first) const {
  const PublicKey key = PublicKey::open(theirs_.store.path(kPublicKeyFile));
  const u64 limbs = ceil_div(std::min(range_bytes_, key.modulus.bytes() - first), kLimbBytes);
  findings.residue = ours_.residue_of_range(first / kLimbBytes, limbs, [&](Limbs out, u64 at) {
    key.modulus.read(writable_bytes_of(out), at * kLimbBytes);
  });
}

void KeyInspection::check_product(Findings& findings, u64 level, u64 index) const {
  const TreePosition place{level, index};
  try {
    IntegerReader product(theirs_.store, place.name());
    const Residue residue =
        theirs_.residue_of_range(0, product.limbs(), std::bind_front(&IntegerReader::read, &product));
    const ExpectedResidue expected_residue = product.note().as<ExpectedResidue>();
    if (residue != expected_residue.residue) throw BadShard(place.name(), "fails its residue check");
    if (expected_residue.origin !=
        origin_of(stored_hints(theirs_.store, layout_), place.range(layout_.params.primes))) {
      throw BadShard(place.name(), "was made from hints that have changed");
    }
    findings.checked = 1;
  } catch (const BadShard&) {
    if (file_exists(theirs_.store.path(place.name()))) throw;
  }
}

void KeyInspection::check_key_files(Findings& findings) const {
  const Store& store = theirs_.store;
  // key.sec is written last, and the work folder goes after that.
  for (const auto& [missing, other] :
       {std::pair(kPublicKeyFile, kSecretKeyFile), std::pair(kSecretKeyFile, kPublicKeyFile)}) {
    if (file_exists(store.path(missing)) || !file_exists(store.path(other)) ||
        file_exists(store.path(kWorkFolder)))
      continue;
    findings.problems.insert(std::string(missing) + " is missing");
    findings.lost.insert(missing);
  }
  std::optional<KeyInfo> secret, open;
  if (store.has(kSecretKeyFile))
    findings.attempt(kSecretKeyFile, [&] { secret = own_secret_key(layout_, seed_).info(); });
  if (!finished_) return;
  findings.attempt(kPublicKeyFile, [&] { open = PublicKey::open(store.path(kPublicKeyFile)).info; });
  if (secret && open && *open != *secret) {
    findings.problems.insert(
        fmt::format("{} and {} are not both this run's key", kPublicKeyFile, kSecretKeyFile));
    findings.lost.insert(kPublicKeyFile);
  }
}

}  // namespace pqrsa

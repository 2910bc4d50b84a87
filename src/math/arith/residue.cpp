#include "math/arith/residue.h"

#include <mutex>

#include "base/threads.h"
#include "math/arith/natural.h"

// FLINT defines macros that break other headers.
#include <flint/ulong_extras.h>

namespace pqrsa {
namespace {

constexpr u64 kPrimeBits = 61;
constexpr u64 kPieceLimbs = u64{1} << 15;  // Stays in cache for the second prime.

}  // namespace

ResidueRing::ResidueRing(const Secret& secret) {
  Keystream stream(secret.derive("pqrsa residues 1\n"));
  for (u64 k = 0; k < primes_.size(); ++k) {
    std::array<u64, 1> word{};
    for (u64 attempt = 0; primes_[k] == 0; ++attempt) {
      stream.read(writable_bytes_of(word), k, attempt);
      const u64 candidate = word[0] >> (kLimbBits - kPrimeBits) | u64{1} << (kPrimeBits - 1) | 1;
      if (candidate != primes_[0] && n_is_prime(candidate) != 0) primes_[k] = candidate;
    }
    inverses_[k] = n_preinvert_limb(primes_[k]);
  }
}

Residue ResidueRing::of_piece(ConstLimbs x) const {
  return {mpn_mod_1(x.data(), mp_size(x.size()), primes_[0]),
          mpn_mod_1(x.data(), mp_size(x.size()), primes_[1])};
}

Residue ResidueRing::of(ConstLimbs x) const {
  if (x.size() <= kPieceLimbs) return of_piece(x);
  Residue total = kZero;
  std::mutex mutex;
  parallel_for(ceil_div(x.size(), kPieceLimbs), [&](u64 i) {
    const Residue piece = shift(of_piece(clipped(x, i * kPieceLimbs, kPieceLimbs)), i * kPieceLimbs);
    const std::lock_guard lock(mutex);
    total = add(total, piece);
  });
  return total;
}

Residue ResidueRing::add(Residue a, Residue b) const {
  return {n_addmod(a[0], b[0], primes_[0]), n_addmod(a[1], b[1], primes_[1])};
}

Residue ResidueRing::subtract(Residue a, Residue b) const {
  return {n_submod(a[0], b[0], primes_[0]), n_submod(a[1], b[1], primes_[1])};
}

Residue ResidueRing::multiply(Residue a, Residue b) const {
  return {n_mulmod2_preinv(a[0], b[0], primes_[0], inverses_[0]),
          n_mulmod2_preinv(a[1], b[1], primes_[1], inverses_[1])};
}

Residue ResidueRing::shift(Residue a, u64 limbs) const {
  return multiply(a, {n_powmod2_ui_preinv(2, kLimbBits * limbs, primes_[0], inverses_[0]),
                      n_powmod2_ui_preinv(2, kLimbBits * limbs, primes_[1], inverses_[1])});
}

Residue ResidueRing::product_of(ConstLimbs leaves, u64 width_limbs) const {
  Residue total = kOne;
  std::mutex mutex;
  parallel_ranges(leaves.size() / width_limbs, [&](u64 first, u64 last) {
    Residue part = kOne;
    for (u64 i = first; i < last; ++i) {
      part = multiply(part, of_piece(leaves.subspan(i * width_limbs, width_limbs)));
    }
    const std::lock_guard lock(mutex);
    total = multiply(total, part);
  });
  return total;
}

}  // namespace pqrsa

#include "arith/roots.h"

#include <algorithm>

#include "arith/lane_numbers.h"
#include "arith/power.h"
#include "base/crypto.h"
#include "base/threads.h"

namespace pqrsa {
namespace {

// Arithmetic modulo a number whose top limb is not zero, by GMP's side-channel silent functions.
class SilentModulus {
 public:
  explicit SilentModulus(ConstLimbs modulus) : m_(modulus) {}

  Natural reduce(ConstLimbs x) const {
    Natural value(std::max(x.size(), m_.size()));
    assign(value, x);
    Natural scratch(mpn_sec_div_r_itch(mp_size(value.size()), size()));
    mpn_sec_div_r(value.data(), mp_size(value.size()), m_.data(), size(), scratch.data());
    return copy_of(value.slice(0, m_.size()));
  }

  Natural multiply(ConstLimbs a, ConstLimbs b) const {
    if (a.size() < b.size()) std::swap(a, b);
    Natural product(a.size() + b.size()), scratch(mpn_sec_mul_itch(mp_size(a.size()), mp_size(b.size())));
    mpn_sec_mul(product.data(), a.data(), mp_size(a.size()), b.data(), mp_size(b.size()), scratch.data());
    return reduce(product);
  }

  // For an odd modulus. GMP asks for a base above zero, so it gets the base plus the modulus.
  Natural power(ConstLimbs base, ConstLimbs exponent, u64 exponent_bits) const {
    Natural result(m_.size()), lifted(m_.size() + 1),
        scratch(mpn_sec_powm_itch(size() + 1, exponent_bits, size()));
    lifted[m_.size()] = mpn_add_n(lifted.data(), base.data(), m_.data(), size());
    mpn_sec_powm(result.data(), lifted.data(), size() + 1, exponent.data(), exponent_bits, m_.data(), size(),
                 scratch.data());
    return result;
  }

 private:
  mp_size_t size() const { return mp_size(m_.size()); }

  ConstLimbs m_;
};

// (p - 2) / 3, which is p / 3 rounded down.
Natural exponent_for(ConstLimbs p) {
  Natural rest = copy_of(p), quotient(p.size()), scratch(mpn_sec_div_qr_itch(mp_size(p.size()), 1));
  const u64 three = 3;
  quotient[p.size() - 1] =
      mpn_sec_div_qr(quotient.data(), rest.data(), mp_size(p.size()), &three, 1, scratch.data());
  return quotient;
}

// -1/p mod R. The inversion takes variable time, so it sees only p times a random number. In the unheard-of
// case that p divides R, this gives zero, and the root fails its check.
Natural negative_inverse(ConstLimbs p, const mpz_class& radix) {
  constexpr int kMostAttempts = 64;  // A random odd number is a unit more often than not.
  const SilentModulus ring(limbs_of(radix));
  Natural mask(limbs_of(radix).size() + 1);
  mpz_class inverse;
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    random_bytes(writable_bytes_of(mask));
    mask[0] |= 1;
    if (mpz_invert(inverse.get_mpz_t(), to_mpz(ring.multiply(p, mask)).get_mpz_t(), radix.get_mpz_t()) != 0) {
      return ring.multiply(limbs_of(radix - inverse), mask);
    }
  }
  return {};
}

// y^3 u = 1, or both are 0. Either way y^3 u^2 = u and y^4 u = y, and those two admit nothing else.
bool is_inverse_root(const SilentModulus& p, ConstLimbs y, ConstLimbs u) {
  const Natural unit = p.multiply(p.multiply(y, y), p.multiply(y, u));
  const int fixes_u = equal_secrets(bytes_of(p.multiply(unit, u)), bytes_of(u)) ? 1 : 0;
  const int fixes_y = equal_secrets(bytes_of(p.multiply(unit, y)), bytes_of(y)) ? 1 : 0;
  return (fixes_u & fixes_y) != 0;
}

void roots_on_gmp(Limbs out, ConstLimbs u, ConstLimbs p, u64 prime_bits) {
  assign(out, SilentModulus(p).power(u, exponent_for(p), prime_bits));
}

void roots_on_lanes(Limbs out, ConstLimbs values, ConstLimbs primes, u64 prime_bits) {
  const u64 width = ceil_div(prime_bits, kLimbBits), count = primes.size() / width;
  const auto at = [width](auto numbers, u64 lane) { return numbers.subspan(lane * width, width); };
  const LaneShape& shape = LaneShape::of(prime_bits);
  LanePowers powers(shape);
  LaneNumbers bases;
  for (u64 lane = 0; lane < count; ++lane) {
    const ConstLimbs p = at(primes, lane);
    const Natural one = SilentModulus(p).reduce(limbs_of(shape.radix));
    powers.set(lane, p, negative_inverse(p, shape.radix), one, exponent_for(p));
    bases.set(shape, lane, SilentModulus(p).multiply(at(values, lane), one));
  }
  Buffer<double> table(kPowerTableEntries * kPowerPoints * kMostLanes);
  active_kernel().code->windowed_power(powers.job(prime_bits, 0), bases.digits.data(), table.data());
  for (u64 lane = 0; lane < count; ++lane) {
    const SilentModulus p(at(primes, lane));
    assign(at(out, lane), p.reduce(powers.result(lane, at(primes, lane))));
    if (!is_inverse_root(p, at(out, lane), at(values, lane)))
      roots_on_gmp(at(out, lane), at(values, lane), at(primes, lane), prime_bits);
  }
}

}  // namespace

Natural inverse_cube_roots(ConstLimbs values, ConstLimbs primes, u64 prime_bits) {
  const u64 lanes = power_lanes(prime_bits), group_limbs = lanes * ceil_div(prime_bits, kLimbBits);
  Natural roots(primes.size());
  parallel_for(ceil_div(primes.size(), group_limbs), [&](u64 group) {
    throw_if_interrupted();
    const ConstLimbs some = clipped(primes, group * group_limbs, group_limbs);
    (lanes == 1 ? roots_on_gmp : roots_on_lanes)(roots.slice(group * group_limbs, some.size()),
                                                 values.subspan(group * group_limbs, some.size()), some,
                                                 prime_bits);
  });
  return roots;
}

}  // namespace pqrsa

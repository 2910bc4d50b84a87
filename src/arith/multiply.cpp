#include "arith/multiply.h"

#include "base/error.h"

namespace pqrsa {

void multiply(Limbs out, ConstLimbs a, ConstLimbs b) {
  CHECK(out.size() == a.size() + b.size());
  a = trimmed(a);
  b = trimmed(b);
  if (a.size() < b.size()) std::swap(a, b);
  if (b.empty()) return assign(out, {});
  mpn_mul(out.data(), a.data(), mp_size(a.size()), b.data(), mp_size(b.size()));
  assign(out.subspan(a.size() + b.size()), {});
}

u64 multiply_scratch_bytes(u64 a_limbs, u64 b_limbs) { return 4 * (a_limbs + b_limbs) * kLimbBytes; }

void middle_product(Limbs out, ConstLimbs a, ConstLimbs b, u64 first) {
  Natural product(a.size() + b.size());
  multiply(product, a, b);
  assign(out, clipped(product, first));
}

void fraction(Limbs out, ConstLimbs a, ConstLimbs d) {
  const mpz_class divisor = to_mpz(d);
  assign(out, limbs_of(((to_mpz(a) % divisor) << (kLimbBits * out.size())) / divisor));
}

}  // namespace pqrsa

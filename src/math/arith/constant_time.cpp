#include "math/arith/constant_time.h"

#include "base/crypto.h"
#include "base/error.h"

namespace pqrsa {

Digits silent_product(ConstLimbs a, ConstLimbs b) {
  if (a.size() < b.size()) std::swap(a, b);
  Digits product(a.size() + b.size()), scratch(mpn_sec_mul_itch(mp_size(a.size()), mp_size(b.size())));
  mpn_sec_mul(product.data(), a.data(), mp_size(a.size()), b.data(), mp_size(b.size()), scratch.data());
  return product;
}

u64* ConstantTimeModulus::scratch(mp_size_t limbs) const {
  scratch_.resize(std::max<u64>(scratch_.size(), limbs));
  return scratch_.data();
}

Digits ConstantTimeModulus::reduced_value() const {
  value_.resize(std::max(value_.size(), m_.size()));
  const mp_size_t length = mp_size(value_.size());
  mpn_sec_div_r(value_.data(), length, m_.data(), size(), scratch(mpn_sec_div_r_itch(length, size())));
  return {value_.begin(), value_.begin() + size()};
}

Digits ConstantTimeModulus::reduce(ConstLimbs x) const {
  value_.assign(x.begin(), x.end());
  return reduced_value();
}

Digits ConstantTimeModulus::multiply(ConstLimbs a, ConstLimbs b) const {
  if (a.size() < b.size()) std::swap(a, b);
  const mp_size_t longer = mp_size(a.size()), shorter = mp_size(b.size());
  value_.resize(a.size() + b.size());
  if (a.data() == b.data() && longer == shorter) {
    mpn_sec_sqr(value_.data(), a.data(), longer, scratch(mpn_sec_sqr_itch(longer)));
  } else {
    mpn_sec_mul(value_.data(), a.data(), longer, b.data(), shorter,
                scratch(mpn_sec_mul_itch(longer, shorter)));
  }
  return reduced_value();
}

Digits ConstantTimeModulus::product_of_powers(const PowerTerms<Digits>& terms) const {
  const std::vector<const Digits*> steps = power_steps(terms);
  Digits value = reduce(*steps.at(0));
  for (const Digits* step : std::span(steps).subspan(1))
    value = multiply(value, step != nullptr ? *step : value);
  return value;
}

Digits ConstantTimeModulus::add(Digits a, ConstLimbs b) const {
  a.push_back(mpn_cnd_add_n(1, a.data(), a.data(), b.data(), size()));
  return reduce(a);
}

Digits ConstantTimeModulus::subtract(Digits a, ConstLimbs b) const {
  const u64 borrow = mpn_cnd_sub_n(1, a.data(), a.data(), b.data(), size());
  mpn_cnd_add_n(borrow, a.data(), a.data(), m_.data(), size());
  return a;
}

// GMP asks for a base above zero, so it gets the base plus the modulus.
Digits ConstantTimeModulus::power(ConstLimbs base, ConstLimbs exponent, u64 exponent_bits) const {
  Digits result(m_.size()), lifted(m_.size() + 1);
  lifted.back() = mpn_add_n(lifted.data(), base.data(), m_.data(), size());
  mpn_sec_powm(result.data(), lifted.data(), size() + 1, exponent.data(), exponent_bits, m_.data(), size(),
               scratch(mpn_sec_powm_itch(size() + 1, exponent_bits, size())));
  return result;
}

Digits ConstantTimeModulus::inverse(ConstLimbs x) const {
  constexpr int kMostAttempts =
      64;  // For each modulus in use, a random odd number is a unit more often than not.
  const mpz_class modulus = to_mpz(m_);
  Digits mask(m_.size() + 1), padded(m_.size());
  mpz_class result;
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    random_bytes(writable_bytes_of(mask));
    mask[0] |= 1;
    if (mpz_invert(result.get_mpz_t(), to_mpz(multiply(x, mask)).get_mpz_t(), modulus.get_mpz_t()) == 0)
      continue;
    assign(padded, limbs_of(result));
    return multiply(padded, mask);
  }
  return {};
}

// With t = 1/(p - 1) mod e, t (p - 1) - 1 is a multiple of e, and the quotient times e is -1 modulo p - 1.
RootExponents::RootExponents(ConstLimbs p, const mpz_class& e) : root(digits_of(p)) {
  root[0] &= ~u64{1};
  const Digits divisor = limbs_of(e).size() < p.size()
                             ? digits_of(limbs_of(e))
                             : digits_of(trimmed(ConstantTimeModulus(root).reduce(limbs_of(e))));
  const mp_size_t size = mp_size(divisor.size());
  Digits rest = ConstantTimeModulus(divisor).reduce(root), t(divisor.size()),
         scratch(mpn_sec_invert_itch(size));
  CHECK(mpn_sec_invert(t.data(), rest.data(), divisor.data(), size, 2 * bit_length(divisor),
                       scratch.data()) == 1);

  Digits multiple = silent_product(root, t);  // The division drops the 1.
  const mp_size_t length = mp_size(multiple.size());
  inverse_root.resize(p.size());
  scratch.resize(mpn_sec_div_qr_itch(length, size));
  mpn_sec_div_qr(inverse_root.data(), multiple.data(), length, divisor.data(), size, scratch.data());
  mpn_cnd_sub_n(1, root.data(), root.data(), inverse_root.data(), mp_size(p.size()));
}

}  // namespace pqrsa

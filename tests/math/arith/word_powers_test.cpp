#include "math/arith/lane_numbers.h"

#include "tests/support/numbers.h"

namespace pqrsa {
namespace {

using IntegerLanes = EveryKernel;
INSTANTIATE_TEST_SUITE_P(, IntegerLanes, testing::ValuesIn(word_kernels()),
                         [](const auto& each) { return std::string(each.param->name); });

// The largest modulus of each size has all-ones words, which give the largest columns.
TEST_P(IntegerLanes, AgreeWithGmpAtEachSizesLimit) {
  constexpr u64 kExponentBits = 103;
  const WordFunctions& code = *GetParam()->words;
  const u64 block_bits = code.block_words * code.word_bits;
  std::vector<u64> sizes{64, block_bits - kWordSpareBits + 1};
  for (const u64 blocks : {1, 2, 3, 6, 10, 16, 20})
    sizes.push_back(std::min(kPowerMostBits, blocks * block_bits - kWordSpareBits));
  EXPECT_FALSE(WordPowers::take(code.most_words * code.word_bits));
  for (const u64 bits : sizes) {
    if (!WordPowers::take(bits)) continue;
    const mpz_class top = (mpz_class(1) << bits) - 1, ones = (mpz_class(1) << kExponentBits) - 1;
    const auto random = [](u64 seed) { return to_mpz(random_limbs(64, seed)); };
    const auto modulus = [&](u64 lane) { return lane < 2 ? top : mpz_class(random(lane) % top | 1); };
    const auto exponent = [&](u64 lane) {
      return lane == 0 ? ones : mpz_class(random(~lane) % ones * (lane % 7) / 7);
    };
    for (const u64 fixed : {2, 3, 0}) {
      const auto base = [&](u64 lane) {
        return fixed != 0 ? mpz_class(fixed) : mpz_class(modulus(lane) - 2 - lane);
      };
      WordPowers powers(bits, kExponentBits);
      for (u64 lane = 0; lane < code.lanes; ++lane)
        powers.set(lane, limbs_of(modulus(lane)), limbs_of(exponent(lane)), limbs_of(base(lane)));
      fixed != 0 ? powers.raise(fixed) : powers.raise_own_bases();
      for (u64 lane = 0; lane < code.lanes; ++lane) {
        mpz_class expected;
        mpz_powm(expected.get_mpz_t(), base(lane).get_mpz_t(), exponent(lane).get_mpz_t(),
                 modulus(lane).get_mpz_t());
        Natural power(limbs_of(modulus(lane)).size());
        powers.result(power, lane, limbs_of(modulus(lane)));
        EXPECT_TRUE(to_mpz(power) == expected) << bits << " bits, base " << fixed << ", lane " << lane;
      }
    }
  }
}

}  // namespace
}  // namespace pqrsa

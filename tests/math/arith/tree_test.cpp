#include "math/arith/tree.h"

#include "base/threads.h"
#include "math/arith/residue.h"
#include "tests/support/numbers.h"

namespace pqrsa {
namespace {

TEST(Tree, ProductOfAnyCountOnAnyThreads) {
  for (const u64 threads : {1, 3}) {
    set_thread_count(threads);
    for (const u64 count : {1, 2, 3, 37, 64, 1025}) {
      const Natural leaves = random_limbs(5 * count, count);
      mpz_class expected = 1;
      for (u64 i = 0; i < count; ++i) expected *= to_mpz(leaves.slice(5 * i, 5));
      EXPECT_TRUE(to_mpz(product_of(copy_of(leaves), 5)) == expected) << count;
    }
  }
}

TEST(Tree, AFewShortNodesStillGoToSeveralThreads) {
  struct LargeNode : LoopRunner {
    std::vector<u64> loops;
    u64 threads() const override { return 256; }
    void run(u64 count, const std::function<void(u64)>& body) override {
      loops.push_back(count);
      for (u64 i = 0; i < count; ++i) body(i);
    }
  } node;
  set_thread_count(1);
  Natural level(u64{16} * 100), products(level.size());
  std::ranges::fill(level, 1);
  const LoopsOn shared(&node);
  multiply_pairs(products, level, 100);
  EXPECT_EQ(node.loops, std::vector<u64>{8});
}

TEST(Tree, RemaindersOfShortLongAndDivisibleNumbers) {
  for (const u64 count : {1, 2, 7, 64, 300}) {
    Natural leaves = random_limbs(8 * count, count);
    assign(leaves.slice(0, 8), std::array<u64, 1>{3});  // A leaf far below its width.
    for (const u64 size : {u64{1}, 8 * count, 40 * count + 3}) {
      const mpz_class x = to_mpz(random_limbs(size, size)) * to_mpz(leaves.slice(8 * (count - 1), 8));
      const Natural rests = remainders(limbs_of(x), leaves, 8);
      for (u64 i = 0; i < count; ++i) {
        EXPECT_TRUE(to_mpz(rests.slice(8 * i, 8)) == x % to_mpz(leaves.slice(8 * i, 8)))
            << count << " " << size << " " << i;
      }
    }
  }
}

TEST(Residue, FollowsProductsAndShiftsAndNoticesOneBit) {
  const ResidueRing ring(Secret::random());
  const Natural a = random_limbs(70'000, 1), b = random_limbs(3, 2);
  Natural product = copy_of(limbs_of(to_mpz(a) * to_mpz(b)));
  EXPECT_EQ(ring.of(product), ring.multiply(ring.of(a), ring.of(b)));
  EXPECT_EQ(ring.shift(ring.of(b), 5), ring.of(limbs_of(to_mpz(b) << 320)));
  EXPECT_EQ(ring.shift(ring.shift(ring.of(b), u64{1} << 36), u64{1} << 36),
            ring.shift(ring.of(b), u64{1} << 37));
  product[40'000] ^= 1;
  EXPECT_NE(ring.of(product), ring.multiply(ring.of(a), ring.of(b)));
}

}  // namespace
}  // namespace pqrsa

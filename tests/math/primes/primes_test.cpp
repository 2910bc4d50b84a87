#include <deque>
#include <numeric>
#include <thread>

#include "base/threads.h"
#include "math/primes/loop_queue.h"
#include "math/primes/primality.h"
#include "math/primes/search.h"
#include "tests/support/numbers.h"

namespace pqrsa {
namespace {

Streams streams_of(u64 bits) { return Streams::of(Secret{}, {.primes = 100, .prime_bits = bits}); }

u64 first_prime_by_gmp(const Streams& streams, u64 stream, u64 position = 0) {
  StreamReader reader(streams);
  while (mpz_probab_prime_p(reader.read(stream, position).get_mpz_t(), 10) == 0) ++position;
  return position;
}

std::vector<Hint> hints_of(const Search& search) {
  std::vector<Hint> hints;
  for (const u64 state : search.packed_states()) hints.push_back(StreamState::unpack(state).hint());
  return hints;
}

std::vector<u64> count_from(u64 first, u64 count) {
  std::vector<u64> ids(count);
  std::iota(ids.begin(), ids.end(), first);
  return ids;
}

constexpr SearchBudget kBudget{.memory_bytes = 256 * kMiB, .round_seconds = 100, .horizon_primes = 1000};

ON_EVERY_KERNEL(Primality);

TEST_P(Primality, PassesItsKnownAnswers) { EXPECT_NO_THROW(check_kernel()); }

TEST_P(Primality, TheStrongTestRejectsAFermatLiar) {
  const mpz_class prime = (mpz_class(1) << 2281) - 1;
  const mpz_class liar =
      (mpz_class(1) << 2048) + 1;  // Composite, and like every Fermat number a base-2 liar.
  const std::vector<mpz_class> numbers{prime, liar, prime + 2};
  EXPECT_EQ(fermat_tests_vartime(numbers), (std::vector<bool>{true, true, false}));
  EXPECT_EQ(strong_tests_vartime(numbers), (std::vector<bool>{true, false, false}));
  EXPECT_FALSE(independent_test_vartime(limbs_of(liar)));
}

TEST(KernelCheck, CatchesOneFaultyLane) {
  static const LaneFunctions& good = *test_kernels()[0]->code;
  LaneFunctions faulty = good;
  faulty.power = [](const PowerArgs& job) {
    good.power(job);
    job.value[3] += 1;
  };
  const Kernel kernel{"faulty", [] { return true; }, &faulty};
  use_kernel(kernel);
  EXPECT_THROW(check_kernel(), WrongResult);
  use_kernel(find_kernel("auto"));
}

TEST(Sieve, RemovesExactlyTheNumbersWithASmallFactor) {
  for (const u64 bits : {256, 1000, 8192}) {
    const Streams streams = streams_of(bits);
    StreamReader reader(streams);
    // Little memory makes many trees. A window is one piece, or several.
    for (const auto& [threads, memory_bytes] : {std::pair<u64, u64>{1, kGiB}, {3, kGiB}, {2, 64 * kKiB}}) {
      set_thread_count(threads);
      const PrimeFinder finder(streams, {memory_bytes, 100, 1000});
      for (const SievePlan& plan :
           {SievePlan{.trial_log2 = kMostTrialLog2}, {.trial_log2 = 8, .batch_log2 = {16, 18}}}) {
        mpz_class all;
        mpz_primorial_ui(all.get_mpz_t(), u64{1} << plan.bounds_log2().back());
        std::vector<SieveWindow> windows{{7, 100, 140}, {2, 0, 1}, {3, 5, 20}};
        sieve_round(windows, finder, plan);
        ASSERT_TRUE(to_mpz(primorial(plan.bounds_log2().back())) * 6 == all);
        for (const SieveWindow& window : windows) {
          SieveWindow expected;
          for (u64 position = window.first; position < window.first + window.count; ++position) {
            const mpz_class x = reader.read(window.stream, position);
            if (gcd(x, all) != 1) continue;
            expected.positions.push_back(position);
            std::ranges::copy(limbs_of(x), std::back_inserter(expected.numbers));
          }
          EXPECT_EQ(window.positions, expected.positions);
          EXPECT_TRUE(window.numbers == expected.numbers);
        }
      }
    }
  }
}

TEST(Sieve, ListsThePrimesOfARangePast2To32) {
  for (const u64 middle : {u64{1} << 32, u64{1} << (kMostSieveLog2 - 1)}) {
    mpz_class expected = 1, p = middle - 5001;
    while (mpz_nextprime(p.get_mpz_t(), p.get_mpz_t()), p < middle + 5000) expected *= p;
    EXPECT_TRUE(to_mpz(product_of_primes(middle - 5000, middle + 5000)) == expected);
  }
}

const SieveCosts kCosts{
    .test = 2e-3, .gcd = 2e-5, .trial_per_prime = 1e-8, .limb_products = std::vector<double>(15, 4e-8)};

TEST(SievePlan, GoesDeeperForDearerTestsAndStaysWithinMemory) {
  const Streams streams = streams_of(4096);
  SieveCosts costs = kCosts;
  SieveLimits limits{.memory_bytes = 16 * kGiB, .round_seconds = 1e4, .horizon_primes = 1e7};
  const u64 usual = plan_sieve(streams, costs, limits, 256).bounds_log2().back();
  costs.test *= 20;
  const std::vector<u64> deep = plan_sieve(streams, costs, limits, 256).bounds_log2();
  EXPECT_GT(deep.back(), usual);
  EXPECT_TRUE(std::ranges::is_sorted(deep));
  limits.memory_bytes = 4 * kMiB;
  EXPECT_LE(plan_sieve(streams, costs, limits, 256).bounds_log2().back(), 20U);
}

TEST(SievePlan, ALargeNodeGoesPast2To32IfItHasTheMemory) {
  SieveLimits limits{.threads = 128, .memory_bytes = 400 * kGiB, .round_seconds = 300, .horizon_primes = 1e7};
  EXPECT_GT(plan_sieve(streams_of(4096), kCosts, limits, 65536).bounds_log2().back(), 32U);
  limits.memory_bytes = 16 * kGiB;
  EXPECT_LE(plan_sieve(streams_of(4096), kCosts, limits, 65536).bounds_log2().back(), 32U);
}

TEST(Search, FindsFirstPrimesPastStream2To32OnAnyThreadsAndBudget) {
  const Streams streams = streams_of(640);
  const std::vector<u64> ids = count_from((u64{1} << 32) - 10, 20);
  std::vector<Hint> expected(ids.size());
  for (u64 i = 0; i < ids.size(); ++i) expected[i] = first_prime_by_gmp(streams, ids[i]);
  for (const u64 threads : {1, 3, 70}) {
    for (const SearchBudget budget : {kBudget, SearchBudget{64 * kKiB, 1e-6, 1}}) {
      set_thread_count(threads);
      const PrimeFinder finder(streams, budget);
      Search search(finder, ids, std::vector<u64>(ids.size()));
      search.run([] {});
      EXPECT_EQ(hints_of(search), expected);
    }
  }
}

TEST(Search, BeginsOnTheNextAsItDrains) {
  const Streams streams = streams_of(256);
  constexpr u64 kEach = 160;
  std::vector<Hint> expected(3 * kEach);
  for (u64 i = 0; i < expected.size(); ++i) expected[i] = first_prime_by_gmp(streams, i);
  for (const u64 threads : {1, 4}) {
    set_thread_count(threads);
    const PrimeFinder finder(streams, kBudget);
    std::deque<Search> searches;
    for (u64 i = 0; i < 3; ++i)
      searches.emplace_back(finder, count_from(i * kEach, kEach), std::vector<u64>(kEach));
    for (u64 i = 0; i < 3; ++i) {
      Search* next = i < 2 ? &searches[i + 1] : nullptr;
      searches[i].run([] {}, next);
      EXPECT_EQ(hints_of(searches[i]), std::vector(&expected[i * kEach], &expected[i * kEach] + kEach));
      EXPECT_EQ(searches[i].found(), kEach);
    }
  }

  // One stream is left, so the next search is sieved in the same round.
  set_thread_count(1);
  const PrimeFinder finder(streams, kBudget);
  std::vector<u64> states(kEach);
  for (u64 i = 1; i < kEach; ++i) states[i] = StreamState{expected[i], true}.pack();
  Search draining(finder, count_from(0, kEach), states),
      next(finder, count_from(kEach, kEach), std::vector<u64>(kEach));
  draining.run([] {}, &next);
  EXPECT_GT(std::ranges::max(next.packed_states()), 0U);
  next.run([] {});
  EXPECT_EQ(hints_of(next), std::vector(&expected[kEach], &expected[2 * kEach]));
}

// How often they lock depends on how the system schedules them, so `bench node` measures that.
TEST(Search, FillsItsLanesOn256Threads) {
  set_thread_count(256);
  const Streams streams = streams_of(512);
  const PrimeFinder finder(streams, {kGiB, 100, 1000});
  Search search(finder, count_from(0, 2048), std::vector<u64>(2048));
  const SearchCounts counts = search.run([] {});
  set_thread_count(2);
  const std::vector<Hint> hints = hints_of(search);
  EXPECT_EQ(find_wrong_hint(finder, 0, std::vector<u64>(hints.begin(), hints.end()), 64), std::nullopt);
  EXPECT_LT(counts.empty_lanes, counts.tests / 10);
}

TEST(Search, AFailureOnOneThreadStopsAllAndKeepsItsError) {
  set_thread_count(5);
  const Streams streams = streams_of(512);
  const PrimeFinder finder(streams, kBudget);
  Search search(finder, count_from(0, 40), std::vector<u64>(40));
  EXPECT_THROW(search.run([] { throw WrongResult("planted"); }), WrongResult);
  search.run([] {});
  for (u64 i = 0; i < 40; ++i) EXPECT_EQ(hints_of(search)[i], first_prime_by_gmp(streams, i));
}

TEST(StreamCursor, ALaterPrimeWaitsForTheCandidatesBeforeIt) {
  std::atomic<u64> state{0};
  StreamCursor lead({.first = 10, .count = 30, .positions = {12, 15, 19, 31}, .numbers = {5, 11, 17, 23}},
                    state);
  mpz_class number;
  for (u64 i = 0; i < 3; ++i) EXPECT_EQ(lead.take(number), i);
  EXPECT_EQ(number, 17);
  EXPECT_FALSE(lead.settle(2, true));
  EXPECT_EQ(lead.take(number), std::nullopt);
  EXPECT_EQ(state, StreamState{12}.pack());
  EXPECT_FALSE(lead.settle(0, false));
  EXPECT_EQ(state, StreamState{15}.pack());
  EXPECT_TRUE(lead.settle(1, true));
  EXPECT_EQ(state, (StreamState{15, true}.pack()));
}

TEST(LoopQueue, AWaitingThreadHelpsAndItsErrorReachesTheOwner) {
  LoopQueue loops;
  std::thread helper([&] {
    loops.wait(0);
    loops.help();
  });
  const auto owner = std::this_thread::get_id();
  std::atomic<bool> helped{false};
  const auto body = [&](u64) {
    while (std::this_thread::get_id() == owner && !helped) std::this_thread::yield();
    if (std::this_thread::get_id() != owner && !helped.exchange(true)) throw WrongResult("planted");
  };
  EXPECT_THROW(loops.run(2, body), WrongResult);
  helper.join();
  EXPECT_FALSE(loops.help());
}

TEST(Finder, LeavesOutSecondThreadsOnlyIfTheyClearlyLose) {
  const auto gaining = [](double gain) { return [gain](u64 threads) { return threads == 128 ? gain : 1; }; };
  EXPECT_EQ(threads_that_pay(128, 64, gaining(1.2)), 128U);
  EXPECT_EQ(threads_that_pay(128, 64, gaining(0.99)), 128U);
  EXPECT_EQ(threads_that_pay(128, 64, gaining(0.8)), 64U);
  EXPECT_EQ(threads_that_pay(32, 64, gaining(0.8)), 32U);
}

ON_EVERY_KERNEL(TrialDivisions);

TEST_P(TrialDivisions, FindEachSmallFactorAndNoOther) {
  for (const u64 width : {1, 4, 128}) {
    const TrialDivision trial(width);
    const u64 count = width == 128 ? 40 : 1000;
    Natural numbers = random_limbs(count * width, width);
    assign(numbers.slice(0, width), all_ones(width));
    assign(numbers.slice(width, width), limbs_of(((mpz_class(1) << 64 * width) - 1) / 16381 * 16381));
    for (const u64 bound : {8, 14}) {
      std::vector<u8> survives(count, 1);
      survives[2] = 0;
      trial.sift_vartime(survives, numbers, bound);
      const auto is_free_below = [&](u64 i, u64 log2) {
        return gcd(to_mpz(numbers.slice(i * width, width)), to_mpz(primorial(log2))) == 1;
      };
      for (u64 i = 0; i < count; ++i)
        EXPECT_TRUE(survives[i] != 0 ? i != 2 && is_free_below(i, bound)
                                     : i == 2 || !is_free_below(i, std::min<u64>(bound + 1, 14)))
            << width << " " << i;
    }
  }
}

ON_EVERY_KERNEL(Gcds);

TEST_P(Gcds, AgreeWithGmp) {
  constexpr u64 kCount = 203;
  for (const u64 width : {1, 4, 13, 16, 128}) {
    Natural numbers = random_limbs(kCount * width, width), rests = random_limbs(kCount * width, ~width);
    const mpz_class ones = to_mpz(all_ones(width)), half = to_mpz(random_limbs(width, 1)) >> (32 * width) | 1;
    std::vector<std::array<mpz_class, 2>> special{{ones, 0},
                                                  {1, 0},
                                                  {ones, 1},
                                                  {ones, ones},
                                                  {ones, ones - 1},
                                                  {1, ones},
                                                  {ones, ones / 2 + 1},
                                                  {half * (half + 2), half * 4}};
    for (u64 bit = 1; bit < 63; ++bit)
      special.push_back({(mpz_class(1) << bit) + 1, bit % 2 * ((mpz_class(1) << bit) + 1)});
    for (u64 i = 0; i < special.size(); ++i) {
      assign(numbers.slice(2 * i * width, width), limbs_of(special[i][0]));
      assign(rests.slice(2 * i * width, width), limbs_of(special[i][1]));
    }
    for (u64 i = 0; i < kCount; ++i) numbers[i * width] |= 1;
    std::vector<u8> coprime(kCount);
    find_coprime_vartime(coprime, numbers, rests);
    for (u64 i = 0; i < kCount; ++i) {
      EXPECT_EQ(coprime[i] != 0,
                gcd(to_mpz(numbers.slice(i * width, width)), to_mpz(rests.slice(i * width, width))) == 1)
          << width << " " << i;
    }
  }
}

TEST(Numa, EachDomainKeepsItsOwnTablesAndBuffers) {
  const PrimeFinder finder(streams_of(256), kBudget);
  expect_memory(0);
  std::array<const TrialDivision*, 2> tables{};
  std::array<Natural, 2> buffers{Natural(kMiB), Natural(kMiB)};
  const std::array memory{buffers[0].data(), buffers[1].data()};
  for (const u64 domain : {0, 1}) {
    pretended_numa_domain = domain;
    tables.at(domain) = &finder.trial();
    buffers.at(domain) = {};
  }
  EXPECT_NE(tables[0], tables[1]);
  for (const u64 domain : {0, 1}) {
    pretended_numa_domain = domain;
    EXPECT_EQ(&finder.trial(), tables.at(domain));
    EXPECT_EQ(Natural(kMiB).data(), memory.at(domain));
  }
  pretended_numa_domain.reset();
}

TEST(Search, ResumesFromAnyInterruption) {
  set_thread_count(1);
  const Streams streams = streams_of(2048);
  const PrimeFinder finder(streams, kBudget);
  std::vector<u64> states(3);
  u64 interruptions = 0;
  for (bool done = false; !done;) {
    Search search(finder, count_from(0, 3), states);
    try {
      search.run([&] {
        if (search.packed_states() != states) throw Interrupted();
      });
      done = true;
    } catch (const Interrupted&) {
      ++interruptions;
    }
    states = search.packed_states();
  }
  EXPECT_GT(interruptions, 2U);
  for (u64 i = 0; i < 3; ++i)
    EXPECT_EQ(StreamState::unpack(states[i]).position, first_prime_by_gmp(streams, i));
}

TEST(Confirm, CatchesACompositeAndASkippedPrime) {
  const Streams streams = streams_of(512);
  const PrimeFinder finder(streams, kBudget);
  std::vector<u64> hints(10);
  for (u64 i = 0; i < 10; ++i) hints[i] = first_prime_by_gmp(streams, 995 + i);
  EXPECT_EQ(find_wrong_hint(finder, 995, hints, 1000), std::nullopt);
  hints[5] = first_prime_by_gmp(streams, 1000, hints[5] + 1);
  EXPECT_EQ(find_wrong_hint(finder, 995, hints, 1000), 1000U);
  ASSERT_GT(hints[2], 0);
  --hints[2];
  EXPECT_EQ(find_wrong_hint(finder, 995, hints, 1000), 997U);
}

TEST(Hints, AFarHintMeansTheFirstPrimeFromThere) {
  const Streams streams = streams_of(256);
  EXPECT_EQ((StreamState{70'000, true}.hint()), kFarHint);
  EXPECT_TRUE(to_mpz(regenerate_primes(streams, 4, std::array<Hint, 1>{kFarHint})) ==
              StreamReader(streams).read(4, first_prime_by_gmp(streams, 4, kFarHint)));
}

}  // namespace
}  // namespace pqrsa

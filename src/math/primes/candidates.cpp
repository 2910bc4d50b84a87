#include "math/primes/candidates.h"

#include "base/error.h"

namespace pqrsa {
namespace {

using Source = std::unique_ptr<CandidateSource>;

// A range holds at least 2^this periods of a sampler, so that the part of one at its end is no loss.
constexpr u64 kPeriodsLog2 = 32;
// A strong prime's t is this much shorter than its r, which leaves r enough candidates.
constexpr u64 kStrongGapBits = 24;

mpz_class power_of_two(u64 bits) { return mpz_class(1) << bits; }
mpz_class least_of(const Streams& s) { return s.most != 0 ? s.least : power_of_two(s.prime_bits - 1); }
mpz_class most_of(const Streams& s) { return s.most != 0 ? s.most : power_of_two(s.prime_bits) - 1; }

class DefaultSource : public CandidateSource {
 public:
  explicit DefaultSource(const Streams& streams) : keystream_(streams.key), bits_(streams.prime_bits) {}

  bool read(Limbs out, u64 stream, u64 position) override {
    keystream_.read(writable_bytes_of(out), stream, position * ceil_div(bits_, 128));
    const u64 top_bit = u64{1} << ((bits_ - 1) % kLimbBits);
    out.back() = (out.back() & (top_bit - 1)) | top_bit;

    u128 limb_sum = 0;  // 2^64 is 1 mod 3.
    for (const u64 limb : out) limb_sum += limb;
    const u64 mod3 = (static_cast<u64>(limb_sum) % 3 + static_cast<u64>(limb_sum >> 64)) % 3;
    const u64 mod6 = (4 * mod3 + 3 * (out[0] & 1)) % 6;
    mpn_add_1(out.data(), out.data(), mp_size(out.size()), 5 - mod6);
    return (out.back() & top_bit) != 0;
  }

 private:
  Keystream keystream_;
  u64 bits_;
};

// The numbers that are `residue` modulo `step`.
struct Congruence {
  mpz_class residue = 5, step = 6;

  void require(const mpz_class& value, const mpz_class& prime) {
    mpz_class inverse;
    CHECK(mpz_invert(inverse.get_mpz_t(), step.get_mpz_t(), prime.get_mpz_t()) != 0);
    residue += step * ((value + prime - residue % prime) * inverse % prime);
    step *= prime;
  }
};

class SampledSource : public CandidateSource {
 public:
  SampledSource(const Streams& streams, KeptProgressions* kept)
      : streams_(streams), keystream_(streams.key), kept_(kept) {}

  bool read(Limbs out, u64 stream, u64 position) override {
    const u64 owner = streams_.factor_bits != 0 ? stream : 0;
    if (!numbers_ || owner != owner_) {
      const auto make = [&] { return progression(owner); };
      numbers_ = kept_ != nullptr ? kept_->of(owner, make) : std::make_shared<const Progression>(make());
      owner_ = owner;
    }
    assign(out, limbs_of(numbers_->draw({keystream_, stream, position})));
    return true;
  }

 private:
  Progression progression(u64 stream) const {
    Congruence rule = streams_.is_safe() ? Congruence{11, 12} : Congruence{};
    const std::vector<mpz_class> factors = auxiliary_primes(streams_, stream);
    if (!factors.empty()) rule.require(1, factors[0]);
    if (factors.size() > 1) rule.require(factors[1] - 1, factors[1]);
    return {least_of(streams_), most_of(streams_), rule.residue, rule.step, sampler_of(streams_)};
  }

  Streams streams_;
  Keystream keystream_;
  KeptProgressions* kept_;
  std::shared_ptr<const Progression> numbers_;
  u64 owner_ = 0;
};

class CoprimeSource : public CandidateSource {
 public:
  CoprimeSource(Source inner, mpz_class exponent)
      : inner_(std::move(inner)), exponent_(std::move(exponent)) {}

  bool read(Limbs out, u64 stream, u64 position) override {
    return inner_->read(out, stream, position) && gcd(to_mpz(out) - 1, exponent_) == 1;
  }

 private:
  Source inner_;
  mpz_class exponent_;
};

class UserSource : public CandidateSource {
 public:
  UserSource(const Secret& seed, KeyParams params) : seed_(seed), params_(std::move(params)) {}

  bool read(Limbs out, u64 stream, u64 position) override {
    const u64 user = stream / params_.primes;
    if (!own_ || user != user_)
      own_ = candidates_of(Streams::of(user_seed(seed_, params_, user), params_), nullptr);
    user_ = user;
    return own_->read(out, stream % params_.primes, position);
  }

 private:
  Secret seed_;
  KeyParams params_;
  Source own_;
  u64 user_ = 0;
};

mpz_class auxiliary_prime(const Streams& streams, const char* name, u64 stream, u64 bits,
                          const Congruence& rule = {}) {
  Keystream keystream(streams.key.derive(std::string("pqrsa auxiliary 1\nname=") + name + "\n"));
  const Progression numbers(power_of_two(bits - 1), power_of_two(bits) - 1, rule.residue, rule.step,
                            CoprimeSampler::named("uniform", 0, false));
  for (u64 position = 0;; ++position) {
    mpz_class candidate = numbers.draw({keystream, stream, position});
    if (mpz_probab_prime_p(candidate.get_mpz_t(), 1) != 0) return candidate;
  }
}

}  // namespace

KeptProgressions::KeptProgressions(u64 bytes) : most_(std::max<u64>(256, bytes / (4 * kKiB))) {}

std::shared_ptr<const Progression> KeptProgressions::of(u64 stream,
                                                        const std::function<Progression()>& make) {
  std::unique_lock lock(mutex_);
  if (const auto found = kept_.find(stream); found != kept_.end()) return found->second;
  lock.unlock();
  auto made = std::make_shared<const Progression>(make());
  lock.lock();
  if (kept_.size() == most_) kept_.erase(kept_.begin());
  return kept_.emplace(stream, std::move(made)).first->second;
}

std::unique_ptr<CandidateSource> candidates_of(const Streams& streams, KeptProgressions* kept) {
  Source source;
  if (streams.each_user) {
    source = std::make_unique<UserSource>(streams.key, *streams.each_user);
  } else if (streams.sampler == "uniform" && streams.kind == "plain" && streams.most == 0) {
    source = std::make_unique<DefaultSource>(streams);
  } else {
    source = std::make_unique<SampledSource>(streams, kept);
  }
  if (streams.exponent != 3 && !streams.each_user)
    source = std::make_unique<CoprimeSource>(std::move(source), streams.exponent);
  return source;
}

const CoprimeSampler& sampler_of(const Streams& streams) {
  constexpr u64 kStepBits = 4;  // Of 6 or 12.
  const u64 step_bits = kStepBits + streams.factor_bits * (streams.kind == "strong" ? 2 : 1);
  const u64 range_bits = bit_length(limbs_of(most_of(streams) - least_of(streams) + 1)) - 1;
  return CoprimeSampler::named(streams.sampler, range_bits - step_bits - kPeriodsLog2, streams.is_safe());
}

std::vector<mpz_class> auxiliary_primes(const Streams& streams, u64 stream) {
  const u64 bits = streams.factor_bits;
  if (streams.kind == "dsa") return {auxiliary_prime(streams, "q", stream, bits)};
  if (streams.kind != "strong") return {};
  const mpz_class t = auxiliary_prime(streams, "t", stream, bits - kStrongGapBits);
  Congruence above_t;
  above_t.require(1, t);
  return {auxiliary_prime(streams, "r", stream, bits, above_t), auxiliary_prime(streams, "s", stream, bits),
          t};
}

}  // namespace pqrsa

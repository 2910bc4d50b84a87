// How each kind of stream makes its candidates. A variant is a source of its own, or wraps one, so the
// default's code holds none of them.
#pragma once

#include <map>
#include <mutex>

#include "math/primes/samplers.h"
#include "math/primes/stream.h"

namespace pqrsa {

class CandidateSource {
 public:
  virtual ~CandidateSource() = default;

  // As StreamReader::read.
  virtual bool read(Limbs out, u64 stream, u64 position) = 0;
};

// A stream of strong or DSA primes rests on primes of its own, which are dear to find. This keeps what
// follows from them, for the readers of all threads.
class KeptProgressions {
 public:
  explicit KeptProgressions(u64 bytes);

  std::shared_ptr<const Progression> of(u64 stream, const std::function<Progression()>& make);

 private:
  u64 most_;
  std::mutex mutex_;
  std::map<u64, std::shared_ptr<const Progression>> kept_;
};

std::unique_ptr<CandidateSource> candidates_of(const Streams& streams, KeptProgressions* kept);

const CoprimeSampler& sampler_of(const Streams& streams);

// The primes that a stream's candidates p are built on. For DSA, q, which divides p - 1. For a strong prime,
// r, s and t, which divide p - 1, p + 1 and r - 1.
std::vector<mpz_class> auxiliary_primes(const Streams& streams, u64 stream);

}  // namespace pqrsa

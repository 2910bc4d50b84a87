// Where a forecast gets the rates of each class of nodes: from its bench file, or else from this machine.
#pragma once

#include "campaign/forecast/proposal.h"
#include "campaign/forecast/rates.h"

namespace pqrsa {

class RateSource {
 public:
  // This machine is a login node, with other users, unless it is `the_cluster`. It is measured for about
  // `seconds`, once for each size of prime.
  RateSource(Settings here, bool the_cluster, double seconds);

  // Throws if a bench file is for another size of prime.
  std::vector<Rates> rates_for(const Proposal& proposal) { return of_classes(proposal, false); }
  // Such a file's costs for a prime change in the ratios that the two sizes have on this machine.
  std::vector<Rates> scaled_rates_for(const Proposal& proposal) { return of_classes(proposal, true); }

 private:
  std::vector<Rates> of_classes(const Proposal& proposal, bool scales);
  const Rates& measured(u64 prime_bits);

  Settings here_;
  double seconds_;
  std::map<u64, Rates> measured_;
};

}  // namespace pqrsa

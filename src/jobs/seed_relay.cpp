#include "jobs/seed_relay.h"

#include <fmt/format.h>

#include "base/crypto.h"
#include "base/machine.h"
#include "storage/files/temporaries.h"
#include "storage/formats/seed.h"
#include "storage/run/manifest.h"
#include "storage/run/ownership.h"

namespace pqrsa {
namespace {

struct RelayOffer {
  std::vector<u8> public_value;
  std::string pad_file;
  double visibility_seconds = 0;
};
PQRSA_RECORD(RelayOffer, public_value, pad_file, visibility_seconds)

// With one of the two.
struct RelayAnswer {
  std::vector<u8> public_value;
  std::optional<Failure> failure;
};
PQRSA_RECORD(RelayAnswer, public_value, failure)

struct SealedSeed {
  std::string name;
  Digest sealed{};
  Tag tag{};
};
PQRSA_RECORD(SealedSeed, name, sealed, tag)

struct SealedSeeds {
  std::vector<SealedSeed> seeds;
};
PQRSA_RECORD(SealedSeeds, seeds)

BlockSeal relay_seal(const KeyAgreement& agreement, ConstBytes public_value, const Secret& pad) {
  const Secret agreed = agreement.shared_with(public_value);
  return BlockSeal(Secret(Sha256().add("pqrsa seed relay 2\n").add(pad.bytes).add(agreed.bytes).finish()));
}

}  // namespace

void relay_unstored_seeds(Transport& transport, const fs::path& run_dir) {
  const std::map<fs::path, Secret> seeds = unstored_seeds();
  if (seeds.empty() || transport.ranks() == 1) return;
  const fs::path place = fs::absolute(run_dir) / kRunSeedFile;
  const TemporaryName pad_file(temporary_beside(place));
  const Secret pad = Secret::random();
  draft_seed(pad_file.path(), pad);
  const KeyAgreement agreement;
  transport.send_to_others(
      MasterMessage{.kind = MasterMessage::kSeed,
                    .content = RelayOffer{agreement.public_value(), pad_file.path(), stale_seconds(place)}});
  std::optional<Failure> failure;
  for (u64 answers = 1; answers < transport.ranks(); ++answers) {
    const Message message = transport.await();
    const auto answer = message.body.as<RelayAnswer>();
    if (answer.failure) {
      failure = answer.failure;
      continue;
    }
    BlockSeal seal = relay_seal(agreement, answer.public_value, pad);
    SealedSeeds copies;
    for (const auto& [name, seed] : seeds) {
      SealedSeed& copy = copies.seeds.emplace_back(SealedSeed{name});
      copy.tag = seal.seal(copy.sealed, seed.bytes, copies.seeds.size());
    }
    transport.send(message.from, copies);
  }
  if (failure) throw Error(failure->status, failure->message, failure->hint);
}

MasterMessage first_order(Transport& transport) {
  auto order = transport.await().body.as<MasterMessage>();
  if (order.kind != MasterMessage::kSeed) return order;
  const auto offer = order.content.value().as<RelayOffer>();
  std::optional<BlockSeal> seal;
  try {
    await_file(offer.pad_file, offer.visibility_seconds);
    require_private(offer.pad_file);
    const KeyAgreement agreement;
    seal.emplace(relay_seal(agreement, offer.public_value, read_seed(offer.pad_file)));
    transport.send(0, RelayAnswer{agreement.public_value()});
  } catch (const Error& error) {
    const Error named(error.status(),
                      fmt::format("{} (rank {}): {}", host_name(), transport.rank(), error.what()),
                      "choose a run directory that every node mounts at the same path");
    transport.send(0, RelayAnswer{.failure = Failure::of(named)});
    return transport.await().body.as<MasterMessage>();
  }
  u64 count = 0;
  for (const SealedSeed& copy : transport.await().body.as<SealedSeeds>().seeds) {
    Secret seed;
    CHECK(seal->open(seed.bytes, copy.sealed, ++count, copy.tag));
    set_unstored_seed(copy.name, seed);
  }
  return transport.await().body.as<MasterMessage>();
}

}  // namespace pqrsa

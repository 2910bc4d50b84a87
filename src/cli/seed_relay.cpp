#include "cli/seed_relay.h"

#include "base/key_agreement.h"
#include "formats/seed.h"

namespace pqrsa {
namespace {

struct PublicShare {
  std::string public_hex;
};
PQRSA_RECORD(PublicShare, public_hex)

struct SealedSeed {
  Digest sealed{};
  Tag tag{};
};
PQRSA_RECORD(SealedSeed, sealed, tag)

Secret sealing_key(const KeyAgreement& agreement, const Document& other) {
  return agreement.shared_with(other.as<PublicShare>().public_hex).derive("pqrsa seed relay 1\n");
}

}  // namespace

void relay_piped_seed(Transport& transport, const fs::path& seed_file) {
  const std::optional<Secret> seed = piped_seed(seed_file);
  if (!seed) return;
  const KeyAgreement agreement;
  transport.send_to_others(Order{.kind = Order::kSeed, .content = PublicShare{agreement.public_hex()}});
  for (u64 answers = 1; answers < transport.ranks(); ++answers) {
    const Message answer = transport.await();
    SealedSeed copy;
    copy.tag = BlockSeal(sealing_key(agreement, answer.body)).seal(copy.sealed, seed->bytes, 0);
    transport.send(answer.from, copy);
  }
}

Order first_order(Transport& transport, const fs::path& seed_file) {
  auto offer = transport.await().body.as<Order>();
  if (offer.kind != Order::kSeed) return offer;
  const KeyAgreement agreement;
  transport.send(0, PublicShare{agreement.public_hex()});
  const auto copy = transport.await().body.as<SealedSeed>();
  Secret seed;
  CHECK(BlockSeal(sealing_key(agreement, offer.content.value())).open(seed.bytes, copy.sealed, 0, copy.tag));
  set_piped_seed(seed_file, seed);
  return transport.await().body.as<Order>();
}

}  // namespace pqrsa

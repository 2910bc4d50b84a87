#include "cli/seed_relay.h"

#include "base/clock.h"
#include "base/key_agreement.h"
#include "formats/seed.h"

namespace pqrsa {
namespace {

Message await_message(Transport& transport) {
  for (;; sleep_seconds(0.001)) {
    if (std::optional<Message> message = transport.receive()) return std::move(*message);
  }
}

Secret sealing_key(const KeyAgreement& agreement, const Json& other) {
  return agreement.shared_with(other.at("public").get<std::string>()).derive("pqrsa seed relay 1\n");
}

}  // namespace

void relay_piped_seed(Transport& transport, const fs::path& seed_file) {
  const std::optional<Secret> seed = piped_seed(seed_file);
  if (!seed) return;
  const KeyAgreement agreement;
  for (u64 rank = 1; rank < transport.ranks(); ++rank)
    transport.send(rank, {{"type", "seed"}, {"public", agreement.public_hex()}});
  for (u64 answers = 1; answers < transport.ranks(); ++answers) {
    const Message answer = await_message(transport);
    Digest sealed{};
    const Tag tag = BlockSeal(sealing_key(agreement, answer.body)).seal(sealed, seed->bytes, 0);
    transport.send(answer.from, {{"sealed", sealed}, {"tag", tag}});
  }
}

Json first_message(Transport& transport, const fs::path& seed_file) {
  Json offer = await_message(transport).body;
  if (offer.at("type") != "seed") return offer;
  const KeyAgreement agreement;
  transport.send(0, {{"public", agreement.public_hex()}});
  const Json copy = await_message(transport).body;
  Secret seed;
  CHECK(BlockSeal(sealing_key(agreement, offer))
            .open(seed.bytes, copy.at("sealed").get<Digest>(), 0, copy.at("tag").get<Tag>()));
  set_piped_seed(seed_file, seed);
  return await_message(transport).body;
}

}  // namespace pqrsa

// Salted full-domain-hash signatures, plain and blind. Both kinds verify alike.
#include <fmt/format.h>

#include "jobs/key_use/key_commands.h"

namespace pqrsa {
namespace {

constexpr const char* kHashStream = "hash";
constexpr const char* kMaskStream = "mask";

// A mask this much longer than N is uniform modulo N, to within 2^-128. A shorter one would be linkable.
constexpr u64 kMaskExcessBits = 128;

Secret secret_of(const std::string& hex) {
  Secret value;
  CHECK(from_hex(value.bytes, hex));
  return value;
}

void open_hash(KeyContext& context, const Secret& digest, const Secret& salt) {
  context.env.streams[kHashStream] = digest.derive(
      fmt::format("pqrsa signature 1\nkey={}\nsalt={}\n", context.info.fingerprint, to_hex(salt.bytes)));
}

Stored full_domain_hash(const KeyMath& math) {
  return math.stream(kHashStream, math.info().modulus_bits - 1);
}
Stored mask(const KeyMath& math) {
  return math.stream(kMaskStream, math.info().modulus_bits + kMaskExcessBits);
}

Secret own_salt(const KeyContext& context) { return context.randomness.derive("salt"); }
void open_own_hash(KeyContext& context) {
  open_hash(context, secret_of(context.use.digest), own_salt(context));
}

void deliver_signature(const KeyContext& context, const Secret& salt) {
  context.deliver(
      message_file_header(kSignatureKind, context.info, MessageFileFields{.salt = to_hex(salt.bytes)}));
}

std::map<std::string, Secret> read_state(const KeyContext& context) {
  return read_message_file_header(File::open(context.use.file.path), kStateKind, context.info).fields;
}

}  // namespace

KeyJob sign_job() {
  return {.open = open_own_hash,
          .plan = [](KeyMath& math) { math.write_out(math.root(full_domain_hash(math))); },
          .finish = [](const KeyContext& context) { deliver_signature(context, own_salt(context)); }};
}

KeyJob verify_job() {
  return {.open =
              [](KeyContext& context) {
                open_hash(context, secret_of(context.use.digest), secret_of(context.use.salt));
              },
          .plan =
              [](KeyMath& math) {
                math.require_equal(math.power(math.input()), full_domain_hash(math),
                                   "it is not this key's signature of that message");
              },
          .finish = [](const KeyContext&) { fmt::print("ok: the signature is valid\n"); }};
}

// The request is m^(e - 1) r^e, the reply is 1 over its root, and the signature is the reply times m r.
KeyJob blind_job() {
  return {.open =
              [](KeyContext& context) {
                open_own_hash(context);
                context.env.streams[kMaskStream] = context.randomness.derive("mask");
              },
          .plan =
              [](KeyMath& math) {
                const Stored r = mask(math);
                const mpz_class e = math.info().exponent();
                math.write_out(math.product({{full_domain_hash(math), e - 1}, {r, e}}));
              },
          .finish =
              [](const KeyContext& context) {
                const MessageFileFields state{.blinding = to_hex(context.env.streams.at(kMaskStream).bytes),
                                              .message = context.use.digest,
                                              .salt = to_hex(own_salt(context).bytes)};
                context.delivery.write(context.use.second_out, Access::kOwner, [&](const File& out) {
                  out.write(bytes_of(message_file_header(kStateKind, context.info, state)));
                });
                context.deliver(message_file_header(kRequestKind, context.info));
              }};
}

KeyJob blind_sign_job() {
  return {
      .plan = [](KeyMath& math) { math.write_out(math.root(math.input(), true)); },
      .finish =
          [](const KeyContext& context) { context.deliver(message_file_header(kReplyKind, context.info)); }};
}

KeyJob unblind_job() {
  return {.open =
              [](KeyContext& context) {
                const auto state = read_state(context);
                open_hash(context, state.at("message"), state.at("salt"));
                context.env.streams[kMaskStream] = state.at("blinding");
              },
          .plan =
              [](KeyMath& math) {
                const Stored m = full_domain_hash(math);
                const Stored signature = math.product({{math.input(), 1}, {m, 1}, {mask(math), 1}});
                math.require_equal(math.power(signature), m, "it is not the reply to that request");
                math.write_out(signature);
              },
          .finish =
              [](const KeyContext& context) { deliver_signature(context, read_state(context).at("salt")); }};
}

}  // namespace pqrsa

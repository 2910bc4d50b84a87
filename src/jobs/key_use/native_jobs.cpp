// The jobs that use a key in this program's own formats.
#include <fmt/format.h>

#include "engine/integers/linear_passes.h"
#include "jobs/key_use/key_use.h"

namespace pqrsa {
namespace {

// RSA-KEM, and the encryption of files under it.

constexpr const char* kValueStream = "value";

constexpr const char* kSharedName = "work/shared.h5";

// The shared value is bound to the kind of file, so neither can be passed off as the other.
void hash_value(KeyMath& math, const KeyInfo& info, const Stored& x, const std::string& kind,
                const std::string& name) {
  math.then(hashing(math.graph().in_stage("hash"), name, x, info.modulus_bytes(), {"pqrsa kem 1"},
                    fmt::format("key={}\nkind={}\n", info.fingerprint, kind)));
}

void write_secret(const KeyContext& context, const Secret& shared) {
  context.delivery.write(context.use.second_out, Access::kOwner,
                         [&](const File& out) { out.write(shared.derive("pqrsa secret 1\n").bytes); });
}

// `rest` adds what follows the confirmation.
KeyJob sending(const std::string& kind, void (*rest)(const KeyContext&, const Secret&, const File&)) {
  return {.open =
              [](KeyContext& context) {
                context.env.streams[kValueStream] = context.randomness.derive("kem value");
              },
          .plan =
              [kind](KeyMath& math) {
                const Stored x = math.stream(kValueStream, math.info().modulus_bits - 1);
                math.write_out(math.power(x));
                hash_value(math, math.info(), x, kind, kSharedName);
              },
          .finish =
              [kind, rest](const KeyContext& context) {
                const Secret shared = hashed(context.env.store, kSharedName);
                const u64 exponent = context.use.exponent;
                context.deliver(
                    message_file_header(kind, context.info,
                                        {.exponent = exponent != 0 ? std::optional(exponent) : std::nullopt}),
                    [&](const File& out) {
                      out.write(confirmation_of(shared).bytes);
                      rest(context, shared, out);
                    });
              }};
}

// Nothing about the root is tested but its hash.
void open_member(const KeyContext& context, u64 member,
                 void (*rest)(const KeyContext&, const Secret&, const File&)) {
  const Secret shared = hashed(context.env.store, KeyMath::hash_name(member));
  const auto [confirmation, in] = context.after_confirmation();
  if (!confirmation ||
      !(context.info.params.dummy || equal_secrets(*confirmation, confirmation_of(shared).bytes)))
    throw context.inauthentic();
  rest(context, shared, *in);
}

// One sender's bad ciphertext does not hold back the others of its batch.
KeyJob receiving(const std::string& kind, void (*rest)(const KeyContext&, const Secret&, const File&)) {
  return {.plan =
              [kind](KeyMath& math) {
                const std::vector<Stored> roots = math.input_roots();
                for (u64 i = 0; i < roots.size(); ++i)
                  hash_value(math, math.info(), roots[i], kind, KeyMath::hash_name(i));
                math.confirm_roots();
              },
          .finish =
              [rest](const KeyContext& context) {
                const std::vector<KeyUse> members = context.use.members();
                KeyContext own = context;
                std::vector<Rejected> rejections;
                for (u64 i = 0; i < members.size(); ++i) {
                  own.use = members[i];
                  try {
                    open_member(own, i, rest);
                  } catch (const Rejected& rejection) {
                    rejections.push_back(rejection);
                  }
                }
                for (u64 i = 0; i + 1 < rejections.size(); ++i) say(rejections[i]);
                if (!rejections.empty()) throw Rejected(rejections.back());
              },
          .confirms = true};
}

// Salted full-domain-hash signatures, plain and blind. Both kinds verify alike.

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

KeyJob encap_job() {
  return sending(kEncapsulationKind, [](const KeyContext& context, const Secret& shared, const File&) {
    write_secret(context, shared);
  });
}

KeyJob decap_job() {
  return receiving(kEncapsulationKind, [](const KeyContext& context, const Secret& shared, const File&) {
    write_secret(context, shared);
  });
}

KeyJob encrypt_job() {
  return sending(kCiphertextKind, [](const KeyContext& context, const Secret& shared, const File& out) {
    seal_stream(out, File::open(context.use.in), shared, throw_if_stopped);
  });
}

KeyJob decrypt_job() {
  return receiving(kCiphertextKind, [](const KeyContext& context, const Secret& shared, const File& in) {
    context.delivery.write(context.use.out, Access::kOwner, [&](const File& out) {
      if (context.info.params.dummy) return;
      if (!open_stream(out, in, shared, throw_if_stopped)) throw context.inauthentic();
    });
  });
}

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

// RSA-KEM, and the encryption of files under it.
#include <fmt/format.h>

#include "engine/integers/read_passes.h"
#include "jobs/key_use/key_commands.h"

namespace pqrsa {
namespace {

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

}  // namespace pqrsa

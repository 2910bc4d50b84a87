// The KEM, encryption and signatures of the NIST submission. Its hashes are sequential, so one task or rank 0
// holds a whole padded block, of at most 1 GiB.
#include <fmt/format.h>

#include "jobs/key_use/key_use.h"
#include "storage/formats/nist.h"

namespace pqrsa {
namespace {

constexpr const char* kNistValueStream = "value";
constexpr const char* kBlockName = "work/block.h5";
constexpr u64 kPieceBytes = kMiB;

// The integer that the job's own task makes.
Stored own_block(const KeyMath& math) {
  const u64 bytes = nist_block_bytes(math.info()), limbs = ceil_div(bytes, kLimbBytes);
  return kept(
      {task_node(math.graph().in_stage("padding").task(kBlockName, 3 * bytes).doing(SingleTask{limbs})),
       limbs});
}

void publish_block(const KeyContext& context, const Task& task, TaskContext& task_context,
                   const std::function<void(Bytes)>& fill) {
  const u64 bytes = nist_block_bytes(context.info);
  Natural block(ceil_div(bytes, kLimbBytes));
  assign(block, {});
  fill(writable_bytes_of(block).first(bytes));
  context.env.publish(task, task_context, block);
}

// Passes the next `bytes` of a file, or the rest of it, through `use`.
void for_each_piece(const File& in, u64 bytes, const std::function<void(Bytes)>& use) {
  Buffer<u8> piece(kPieceBytes);
  while (const u64 size = in.read(piece.slice(0, std::min(bytes, kPieceBytes)))) {
    throw_if_stopped();
    use(piece.slice(0, size));
    bytes -= size;
  }
}

void hash_rest(Bytes out, Shake256& hash, const File& in) {
  for_each_piece(in, UINT64_MAX, [&](Bytes piece) { hash.add(piece); });
  hash.finish(out);
}

// SHAKE256 of a stored integer, at the key's full width.
void write_nist_secret(const KeyContext& context, const std::string& name) {
  Operand value(context.env, name);
  Shake256 hash;
  const u64 limbs = context.info.params.key_bytes() / kLimbBytes, piece = kPieceBytes / kLimbBytes;
  for (u64 at = 0; at < limbs; at += piece) hash.add(bytes_of(value.read(at, std::min(piece, limbs - at))));
  Secret secret;
  hash.finish(secret.bytes);
  context.delivery.write(context.use.second_out, Access::kOwner,
                         [&](const File& out) { out.write(secret.bytes); });
}

Secret salt_of(const KeyContext& context) { return context.randomness.derive("salt"); }

// The tail has a fixed nonce. Its key is the run's own, and the run refuses a message that has changed.
std::optional<Secret> tail_key_of(const KeyContext& context, const File& message) {
  if (!nist_has_tail(message.size(), nist_block_bytes(context.info))) return std::nullopt;
  return context.randomness.derive("tail key");
}

void take_root(KeyMath& math) { math.root(math.input()); }

}  // namespace

KeyJob nist_encap_job() {
  return {.open =
              [](KeyContext& context) {
                context.env.streams[kNistValueStream] = context.randomness.derive("kem value");
              },
          .plan =
              [](KeyMath& math) {
                math.write_out(math.power(math.stream(kNistValueStream, 8 * nist_block_bytes(math.info()))));
              },
          .finish =
              [](const KeyContext& context) {
                write_nist_secret(context, KeyMath::stream_name(kNistValueStream));
                context.deliver("");
              }};
}

KeyJob nist_decap_job() {
  return {.plan = take_root,
          .finish = [](const KeyContext& context) { write_nist_secret(context, kRootName); }};
}

KeyJob nist_encrypt_job() {
  return {.plan = [](KeyMath& math) { math.write_out(math.power(own_block(math))); },
          .finish =
              [](const KeyContext& context) {
                const File message = File::open(context.use.file.path);
                context.deliver("", [&](const File& out) {
                  const std::optional<Secret> key = tail_key_of(context, message);
                  if (!key) return;
                  message.seek(nist_head_bytes(message.size(), nist_block_bytes(context.info)));
                  BlockSeal seal(*key);
                  seal.begin(0, true);
                  for_each_piece(message, UINT64_MAX, [&](Bytes piece) {
                    seal.update(piece);
                    out.write(piece);
                  });
                  out.write(seal.make_tag());
                });
              },
          .own_task =
              [](const KeyContext& context, const Task& task, TaskContext& task_context) {
                const File message = File::open(context.use.file.path);
                publish_block(context, task, task_context, [&](Bytes block) {
                  Buffer<u8> head(nist_head_bytes(message.size(), block.size()));
                  message.read(head);
                  nist_pad(block, head, tail_key_of(context, message), salt_of(context));
                });
              }};
}

KeyJob nist_decrypt_job() {
  return {.plan = take_root, .finish = [](const KeyContext& context) {
            const u64 integer_bytes = context.info.params.key_bytes();
            Natural root = Operand(context.env, kRootName).read(0, integer_bytes / kLimbBytes);
            const NistPlain plain = nist_unpad(writable_bytes_of(root), nist_block_bytes(context.info));
            const std::shared_ptr<const File> in = context.after_integer();
            const u64 tail_bytes = in->size() - integer_bytes;
            if (!plain.valid || plain.tail_key.has_value() != (tail_bytes != 0)) throw context.inauthentic();
            context.delivery.write(context.use.out, Access::kOwner, [&](const File& out) {
              out.write(plain.head);
              if (!plain.tail_key) return;
              BlockSeal seal(*plain.tail_key);
              seal.begin(0, false);
              for_each_piece(*in, tail_bytes - sizeof(Tag), [&](Bytes piece) {
                seal.update(piece);
                out.write(piece);
              });
              Tag tag{};
              in->read(tag);
              if (!seal.match_tag(tag)) throw context.inauthentic();
            });
          }};
}

KeyJob nist_sign_job() {
  return {.plan = [](KeyMath& math) { math.write_out(math.root(own_block(math))); },
          .finish =
              [](const KeyContext& context) {
                context.deliver("", [&](const File& out) {
                  out.write(salt_of(context).bytes);
                  copy_bytes(out, File::open(context.use.file.path), UINT64_MAX, throw_if_stopped);
                });
              },
          .own_task =
              [](const KeyContext& context, const Task& task, TaskContext& task_context) {
                publish_block(context, task, task_context, [&](Bytes block) {
                  hash_rest(block, Shake256().add(salt_of(context).bytes), File::open(context.use.file.path));
                });
              }};
}

KeyJob nist_verify_job() {
  return {.plan =
              [](KeyMath& math) {
                math.require_equal(math.power(math.input()), own_block(math), "it is not signed by this key");
              },
          .finish =
              [](const KeyContext& context) {
                const std::shared_ptr<const File> in = context.after_integer();
                in->seek(context.info.params.key_bytes() + kNistRandomBytes);
                context.delivery.write(context.use.out, Access::kUmask, [&](const File& out) {
                  copy_bytes(out, *in, UINT64_MAX, throw_if_stopped);
                });
              },
          .own_task =
              [](const KeyContext& context, const Task& task, TaskContext& task_context) {
                publish_block(context, task, task_context, [&](Bytes block) {
                  Shake256 hash;
                  hash_rest(block, hash, *context.after_integer());
                });
              }};
}

}  // namespace pqrsa

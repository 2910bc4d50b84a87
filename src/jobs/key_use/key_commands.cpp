#include "jobs/key_use/key_use.h"

#include <fmt/format.h>

#include "base/units.h"
#include "jobs/number_file.h"
#include "storage/formats/nist.h"
#include "storage/formats/text.h"

namespace pqrsa {
namespace {

constexpr u64 kMostGcmBytes = (u64{1} << 36) - 32;

void require_suitable(const KeyInfo& info, const KeyCommand& command, const KeyArguments& arguments) {
  if (!command.usage.empty() && info.params.usage != command.usage) {
    throw Error(Status::kUsage,
                fmt::format("{} needs a key with --usage {}, and {} is {}", arguments.command, command.usage,
                            arguments.key, info.params.usage),
                "a blind signer takes roots for anyone, so its key serves only blind, blind-sign, "
                "unblind and verify");
  }
  if (arguments.nist) require_nist_key(info);
  if (info.params.dummy && !arguments.dummy) {
    throw Error(
        Status::kUsage,
        arguments.key +
            " is a dummy key: what it encrypts cannot be decrypted, and what it signs does not verify",
        "use a real key, or add --dummy to rehearse the work");
  }
}

std::string path_or_stream(const std::string& path) {
  return path.empty() || is_stream(path) ? path : absolute_path(path);
}

void examine_nist(KeyUse& use, const KeyCommand& command, const KeyArguments& arguments,
                  const KeyInfo& info) {
  if (!command.reads_input()) return;
  (command.input_kind.empty() ? use.file : use.integer_file) = InputFile::of(arguments.in);
  const u64 bytes = File::open(arguments.in).size(), integer_bytes = info.params.key_bytes();
  if (command.message == KeyCommand::Message::kEncrypted && bytes > kMostGcmBytes) {
    throw Error(Status::kUsage, "the NIST format encrypts at most 64 GiB", "leave out --format nist");
  }
  if (command.message == KeyCommand::Message::kDecrypted && is_stream(use.out)) {
    throw Error(Status::kUsage,
                "the NIST format is authenticated only at its end, so it cannot be decrypted into a pipe",
                "name a file");
  }
  if (command.input_kind.empty()) return;
  if (bytes >= integer_bytes && begins_as_text(File::open(arguments.in)))
    throw Rejected(arguments.in, "it is text, and the NIST format is raw bytes",
                   "decode it first, as `xxd -r -p` does for hex");
  const u64 tail = bytes - integer_bytes;
  const bool fits = command.verifies() ? tail >= kNistRandomBytes
                                       : tail == 0 || (command.message == KeyCommand::Message::kDecrypted &&
                                                       tail >= sizeof(Tag) && tail <= kMostGcmBytes);
  if (bytes < integer_bytes || !fits) throw Rejected(arguments.in, "it is truncated or extended");
}

void examine_integer_file(KeyRequest& request, const KeyCommand& command, const std::string& path,
                          const KeyInfo& info, const Spool& spool) {
  KeyUse& use = request.use;
  const auto file = std::make_shared<const File>(File::open(path));
  const bool piped = command.message == KeyCommand::Message::kDecrypted && is_stream(path);
  if (!piped) use.integer_file = InputFile::of(path);
  const auto [fields, exponent] = read_message_file_header(*file, std::string(command.input_kind), info);
  use.exponent = exponent;
  if (fields.contains("salt")) use.salt = to_hex(fields.at("salt").bytes);
  if (!piped) return;
  const fs::path copy = spool.path();
  Output output(copy, Access::kOwner, true);
  output.file().write(bytes_of(message_file_header(kCiphertextKind, info)));
  if (copy_bytes(output.file(), *file, info.modulus_bytes(), throw_if_stopped) != info.modulus_bytes())
    throw Rejected(path, "it is truncated or extended");
  output.commit(spool.precheck);
  use.integer_file = InputFile::of(copy);
  use.in = path;
  request.pipe = file;
}

// Zero has no inverse root. The private-key operation would refuse it too, but only half way through.
void require_nonzero(const std::string& path, const KeyInfo& info) {
  const File file = File::open(path);
  std::vector<u8> piece;
  for (u64 at = 0; at < info.modulus_bytes(); at += piece.size()) {
    piece.resize(std::min(kMiB, info.modulus_bytes() - at));
    file.read_at(piece, kHeaderUnitBytes + at);
    if (std::ranges::max(piece) != 0) return;
  }
  throw Rejected(path, "its integer is zero");
}

void examine_batch(KeyUse& use, const KeyCommand& command, const KeyArguments& arguments,
                   const KeyInfo& info) {
  if (info.params.exponents.empty() || arguments.nist)
    throw Error(Status::kUsage, "only a key with several exponents takes several ciphertexts at once",
                "give one --in, or make a key with --exponents 3,5,7,11");
  for (const auto& [in, out] : arguments.others) {
    BatchMember& member = use.others.emplace_back(BatchMember{InputFile::of(in)});
    (command.message == KeyCommand::Message::kDecrypted ? member.out : member.second_out) =
        path_or_stream(out);
    member.exponent =
        read_message_file_header(File::open(in), std::string(command.input_kind), info).exponent;
  }
  std::map<u64, std::string> by_exponent;
  for (const KeyUse& member : use.members()) {
    const std::string &in = member.integer_file.path, out = member.out + member.second_out;
    if (is_stream(member.in) || is_stream(out))
      throw Error(Status::kUsage, "a batch cannot use a pipe", "name files");
    if (const auto [other, first] = by_exponent.emplace(member.exponent, in); !first) {
      throw Error(Status::kUsage,
                  fmt::format("{} and {} both have the exponent {}", other->second, in, member.exponent),
                  "those of a batch must differ: decrypt one of them in another");
    }
    require_nonzero(in, info);
  }
}

}  // namespace

// Unblinding holds the signature while it checks it.
// The NIST format pads in the memory of one rank, and reads its results as it delivers.
ScratchNeed scratch_need(const JobKind& kind, const KeyParams& params, bool nist) {
  ScratchNeed need = ScratchNeed::of_key_use(params, kind.needs_secret_key(),
                                             kind.key.value().input_kind == kReplyKind ? 1 : 0);
  if (nist) need.checkpoint_bytes = 0;
  return need;
}

KeyRequest examine(const KeyArguments& arguments, const Settings& settings, const Spool& spool) {
  const JobKind& kind = kind_named(arguments.command);
  CHECK(kind.key.has_value());
  const KeyCommand& command = *kind.key;
  InputFile key_file = InputFile::of(arguments.key, InputFile::kKey);
  KeyInfo info;
  if (kind.needs_secret_key()) {
    const SecretKey key = SecretKey::open(arguments.key);
    key.unlock(settings.seed_file);
    info = key.info();
  } else {
    info = PublicKey::open(arguments.key).info;
  }
  require_suitable(info, command, arguments);
  scratch_need(kind, info.params, arguments.nist).require(settings);
  if (arguments.nist && !settings.for_other_nodes) require_memory_to_pad(command, info, settings.memory());

  KeyRequest request{
      {.nist = arguments.nist, .key = absolute_path(arguments.key), .fingerprint = info.fingerprint},
      nullptr,
      info};
  KeyUse& use = request.use;
  key_file.digest = info.fingerprint;
  use.key_file = key_file;
  use.out = path_or_stream(arguments.out);
  use.second_out =
      path_or_stream(command.message == KeyCommand::Message::kHashed ? arguments.state : arguments.secret);
  if (command.input_kind == kReplyKind) {
    use.file = InputFile::of(arguments.state);
    read_message_file_header(File::open(arguments.state), kStateKind, info);
  }
  if (command.input_kind.empty() && command.message != KeyCommand::Message::kHashed) {
    const mpz_class exponent = info.exponent(arguments.exponent);
    if (!info.params.exponents.empty()) use.exponent = exponent.get_ui();
  }
  if (arguments.nist && arguments.others.empty()) {
    examine_nist(use, command, arguments, info);
    return request;
  }
  if (!command.input_kind.empty())
    examine_integer_file(request, command, command.verifies() ? arguments.signature : arguments.in, info,
                         spool);
  if (command.input_kind == kRequestKind) require_nonzero(arguments.in, info);
  if (!arguments.others.empty()) examine_batch(use, command, arguments, info);
  if (command.message == KeyCommand::Message::kEncrypted) {
    use.in = path_or_stream(arguments.in);
    if (is_stream(use.in)) {
      request.pipe = std::make_shared<const File>(File::open(use.in));
    } else {
      use.file = InputFile::of(use.in);
    }
  }
  if (command.message == KeyCommand::Message::kHashed) {
    // Without --run, a message may have a name that no run could record.
    if (!is_stream(arguments.in) && is_utf8(arguments.in) &&
        is_utf8(fs::weakly_canonical(fs::absolute(arguments.in)).native()))
      use.message_file = InputFile::of(arguments.in, InputFile::kMessage);
    use.digest = use.message_file.digest = digest_of_message(arguments.in);
  }
  return request;
}

void refuse_other_use(const RunView& run, const KeyUse& use) {
  const auto stored = run.manifest().params.as<KeyUse>();
  const auto require_same = [&](const char* what, const auto& a, const auto& b) {
    run.require_same(a == b, std::string("another ") + what);
  };
  require_same("format", stored.nist, use.nist);
  require_same("key", std::tie(stored.key, stored.fingerprint), std::tie(use.key, use.fingerprint));
  require_same("output", std::tie(stored.out, stored.second_out), std::tie(use.out, use.second_out));
  require_same("exponent", stored.exponent, use.exponent);
  const auto files_of = [](const KeyUse& whole) {
    std::vector<std::string> files;
    for (const BatchMember& member : whole.others)
      files.insert(files.end(), {member.integer_file.path, member.out, member.second_out});
    return files;
  };
  require_same("batch", files_of(stored), files_of(use));
  require_same("input", std::tie(stored.integer_file.path, stored.file.path, stored.in, stored.salt),
               std::tie(use.integer_file.path, use.file.path, use.in, use.salt));
  // A run that has forgotten its message's digest knows only the file, by its stamp.
  if (stored.digest.empty() && !use.message_file.path.empty())
    return require_same("input", stored.message_file.path, use.message_file.path);
  require_same("input", stored.digest, use.digest);
}

Document without_message_digest(const Document& params) {
  auto use = params.as<KeyUse>();
  use.digest = use.message_file.digest = "";
  return use;
}

// Its hashes are sequential, so one rank holds the whole block: twice to unpad it, and thrice to pad it.
void require_memory_to_pad(const KeyCommand& command, const KeyInfo& info, const RankMemory& memory) {
  if (command.message == KeyCommand::Message::kNone) return;
  const u64 needed = (command.message == KeyCommand::Message::kDecrypted ? 2 : 3) * info.params.key_bytes();
  if (needed <= memory.task_bytes()) return;
  throw Error(Status::kUsage,
              fmt::format("the NIST format needs {} of memory for its padding", format_size(needed)),
              fmt::format("give --memory {}MiB or more", memory.least_bytes_for(needed) / kMiB));
}

}  // namespace pqrsa

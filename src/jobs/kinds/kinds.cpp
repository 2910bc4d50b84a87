#include "jobs/kinds/kinds.h"

#include <algorithm>
#include <array>

#include "jobs/audit/audit.h"
#include "jobs/check/check.h"
#include "jobs/input_file.h"
#include "jobs/key_use/key_use.h"
#include "jobs/keygen/keygen.h"
#include "jobs/multiply/multiply.h"
#include "jobs/ordinary/prime_lists.h"

namespace pqrsa {
namespace {

using Seed = JobKind::Seed;
using Result = JobKind::Result;
using InRole = KeyCommand::Message;

JobFiles named_by(const PrimeList& list) { return {.outputs = {list.out}}; }
JobFiles named_by(const Multiplication& product) { return {inputs_in(product), {product.out}}; }
JobFiles named_by(const Audit& audit) { return {inputs_in(audit)}; }
JobFiles named_by(const KeyUse& use) { return {inputs_in(use), use.outputs(), use.in}; }

template <class Params>
JobFiles files_as(const Document& params) {
  return named_by(params.as<Params>());
}

constexpr JobKind with_key(std::string_view name, Seed seed, const KeyCommand& command,
                           Document (*params_once_finished)(const Document&) = nullptr) {
  return {.name = name,
          .open = key_use_job,
          .seed = seed,
          .files = files_as<KeyUse>,
          .params_once_finished = params_once_finished,
          .key = command};
}

constexpr std::array kKinds{
    JobKind{
        .name = kKeygenJob,
        .open = keygen_job,
        .seed = Seed::kOwn,
        .result = Result::kKey,
        .describe = [](const Document& params) { return KeyParams::from_json(params.json()).describe(); }},
    JobKind{.name = kUsersJob,
            .open = users_job,
            .seed = Seed::kOwn,
            .result = Result::kUserKeys,
            .submits = false},
    JobKind{.name = kPrimesJob, .open = primes_job, .seed = Seed::kOwn, .files = files_as<PrimeList>},
    JobKind{.name = kCheckJob, .open = check_job, .result = Result::kReport},
    JobKind{
        .name = kMultiplyJob,
        .open = multiply_job,
        .seals = false,
        .files = files_as<Multiplication>,
        .describe = [](const Document& params) { return "product into " + params.as<Multiplication>().out; }},
    JobKind{.name = kAuditJob,
            .open = audit_job,
            .files = files_as<Audit>,
            .on_resume = [](const TrustedRun& run) { repeat_verdict(run, std::nullopt); }},
    with_key("encap", Seed::kNone, {"standard", "", InRole::kNone, encap_job, nist_encap_job}),
    with_key("decap", Seed::kOfKey,
             {"standard", kEncapsulationKind, InRole::kNone, decap_job, nist_decap_job}),
    with_key("encrypt", Seed::kNone, {"standard", "", InRole::kEncrypted, encrypt_job, nist_encrypt_job}),
    with_key("decrypt", Seed::kOfKey,
             {"standard", kCiphertextKind, InRole::kDecrypted, decrypt_job, nist_decrypt_job}),
    with_key("sign", Seed::kOfKey, {"standard", "", InRole::kHashed, sign_job, nist_sign_job}),
    with_key("verify", Seed::kNone, {"", kSignatureKind, InRole::kHashed, verify_job, nist_verify_job}),
    with_key("blind", Seed::kNone, {"blind", "", InRole::kHashed, blind_job, nullptr},
             without_message_digest),
    with_key("blind-sign", Seed::kOfKey, {"blind", kRequestKind, InRole::kNone, blind_sign_job, nullptr}),
    with_key("unblind", Seed::kNone, {"blind", kReplyKind, InRole::kNone, unblind_job, nullptr}),
};

Job unknown_job(const JobSetup& setup) {
  throw Error(Status::kUsage, setup.run.dir().string() + " is a kind of run that this release does not know",
              "use a newer pqrsa");
}

struct Rehearsal {
  bool dummy = false;
};
PQRSA_RECORD(Rehearsal, dummy)

}  // namespace

const JobKind& kind_named(std::string_view name) {
  static constexpr JobKind kUnknown{.name = "", .open = unknown_job, .submits = false};
  const auto* kind = std::ranges::find(kKinds, name, &JobKind::name);
  return kind == kKinds.end() ? kUnknown : *kind;
}

Store JobSetup::store_of(const RunView& owner, const Secret& seed) const {
  const u64 segment_bytes = owner.manifest().layout.as<StoreLayout>().segment_size;
  return owner.store(work_secret(owner, seed), job_id,
                     {.seal = settings.seal.value_or(kind_of(owner).seals),
                      .block_limbs = ceil_div(settings.block_bytes, kLimbBytes),
                      .segment_limbs = ceil_div(segment_bytes, kLimbBytes),
                      .visibility_seconds = settings.visibility_in(owner.dir())});
}

Job open_job(const JobSetup& setup) {
  Job job = kind_of(setup.run).open(setup);
  const std::vector<InputFile> inputs = inputs_of(setup.run);
  if (inputs.empty()) return job;
  const Store store = setup.store();
  add_digest_operations(job.operations, setup.run, store);
  job.goal = [=, goal = job.goal](const Fleet& fleet) {
    return after_digests(inputs, store.options.segment_limbs * kLimbBytes, goal(fleet));
  };
  return job;
}

std::string describe_run(const RunView& run) {
  const auto describe = kind_of(run).describe;
  return describe == nullptr ? run.manifest().job : describe(run.manifest().params);
}

JobFiles files_of(const Manifest& manifest) {
  const auto files = kind_named(manifest.job).files;
  return files == nullptr ? JobFiles() : files(manifest.params);
}

RunTraits traits_of(const Manifest& manifest, const fs::path& seed_file) {
  const JobKind& kind = kind_named(manifest.job);
  return {.seed_file = kind.seed == Seed::kNone ? fs::path() : seed_file,
          .secret_key = kind.needs_secret_key() ? manifest.params.as<KeyUse>().key : "",
          .makes_key = kind.makes_key(),
          .dummy = manifest.params.as<Rehearsal>().dummy,
          .outputs = files_of(manifest).outputs};
}

bool has_secret_shards(const RunView& run) {
  const JobKind& kind = kind_of(run);
  const Document& params = run.manifest().params;
  if (!kind.key) return kind.seed == Seed::kOwn && !params.as<Rehearsal>().dummy;
  return !kind.key->verifies() && !read_key_info(params.as<KeyUse>().key).params.dummy;
}

}  // namespace pqrsa

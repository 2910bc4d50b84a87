#include "jobs/job_setup.h"

#include "jobs/audit/audit.h"
#include "jobs/check/check.h"
#include "jobs/key_use/key_commands.h"
#include "jobs/keygen/keygen.h"
#include "jobs/multiply/multiply.h"
#include "jobs/ordinary/prime_lists.h"

namespace pqrsa {
namespace {

bool uses_key(const Manifest& manifest) {
  return std::ranges::count(all_key_commands(), manifest.job, &KeyCommand::name) != 0;
}

bool searches_primes(const Manifest& manifest) {
  return manifest.makes_key() || manifest.job == kPrimesJob || manifest.job == kUsersJob;
}

}  // namespace

Store JobSetup::store_of(const RunView& owner, const Secret& seed) const {
  const u64 segment_bytes = owner.manifest().layout.at("segment_size");
  return owner.store(seed, job_id,
                     {.seal = settings.seal.value_or(owner.manifest().job != "multiply"),
                      .block_limbs = ceil_div(settings.block_bytes, kLimbBytes),
                      .segment_limbs = ceil_div(segment_bytes, kLimbBytes),
                      .visibility_seconds = settings.visibility_in(owner.dir())});
}

SeedSource seed_source(const Manifest& manifest, const fs::path& seed_file) {
  if (uses_key(manifest) && key_command(manifest.job).needs_secret)
    return {seed_file, manifest.params.at("key").get<std::string>()};
  return {searches_primes(manifest) ? seed_file : fs::path()};
}

bool has_secret_shards(const Manifest& manifest) {
  if (!uses_key(manifest)) return searches_primes(manifest) && !manifest.params.contains("dummy");
  return manifest.job != "verify" &&
         !read_key_info(manifest.params.at("key").get<std::string>()).params.dummy;
}

Job open_job(const JobSetup& setup) {
  static const std::map<std::string, Job (*)(const JobSetup&)> kKinds{
      {"keygen", keygen_job}, {"check", check_job},     {"multiply", multiply_job},
      {kAuditJob, audit_job}, {kPrimesJob, primes_job}, {kUsersJob, users_job}};
  if (uses_key(setup.run.manifest())) return key_use_job(setup);
  const auto kind = kKinds.find(setup.run.manifest().job);
  if (kind == kKinds.end()) {
    throw Error(Status::kUsage,
                setup.run.dir().string() + " is a kind of run that this release does not know",
                "use a newer pqrsa");
  }
  return kind->second(setup);
}

}  // namespace pqrsa

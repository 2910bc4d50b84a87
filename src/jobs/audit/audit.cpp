#include "jobs/audit/audit.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <mutex>

#include "base/record.h"
#include "base/threads.h"
#include "base/units.h"
#include "engine/integers/planner.h"
#include "math/arith/natural.h"
#include "math/factoring/audit_plan.h"
#include "math/factoring/methods.h"
#include "math/kernels/kernel.h"
#include "storage/formats/key_file.h"
#include "storage/run/outputs.h"

namespace pqrsa {
namespace {

constexpr const char* kTrialName =
    "work/trial.h5";  // Holds the least root of what trial division leaves of N.
constexpr const char* kAttemptsFolder = "work/attempts";
constexpr const char* kFoundFile = "work/found";
constexpr const char* kPowerMethod = "the test for a perfect power";
constexpr u64 kMostModulusBytes = kGiB, kTrialMemoryBytes = 8 * kMiB;

struct AuditLayout {
  double core_seconds = 0;
  u64 threads = 1;
};
PQRSA_RECORD(AuditLayout, core_seconds, threads)

std::string attempts_name(u64 task) { return fmt::format("{}/{:05}.h5", kAttemptsFolder, task); }

void require_room(const Audit& audit, const Settings& settings) {
  const u64 bytes = ceil_div(audit.modulus_bits, 8), needed = audit.thread_bytes() + kTrialMemoryBytes;
  if (bytes <= kMostModulusBytes && needed <= settings.memory().task_bytes()) return;
  throw Error(Status::kUsage,
              bytes > kMostModulusBytes
                  ? fmt::format("an audit takes a modulus of at most {}", format_size(kMostModulusBytes))
                  : fmt::format("this audit needs {} MiB of memory",
                                settings.memory().least_bytes_for(needed) / kMiB),
              "it works in memory; for a key that you made, `pqrsa check --full` proves more, at any size");
}

// The deepest audit that fits the time, the memory and one task's time slice.
AuditPlan usual_plan(Audit audit, const Settings& settings, double product_seconds) {
  constexpr double kUsualSeconds = 45;
  for (u64 bits = kTrialBits;; ++bits) {
    const AuditPlan last = std::exchange(audit.plan, AuditPlan::for_factors(bits + 1, settings.threads));
    const double seconds = product_seconds * std::max(audit.plan.products() / real(settings.threads),
                                                      audit.plan.longest_products());
    if (bits == kMostFactorBits || seconds > kUsualSeconds ||
        audit.thread_bytes() + kTrialMemoryBytes > settings.memory().task_bytes())
      return last;
  }
}

// Each factor in decimal, and the method that found it.
using FactorList = std::vector<std::array<std::string, 2>>;

FactorList listed(const std::vector<mpz_class>& factors, const std::string& method) {
  FactorList list;
  list.reserve(factors.size());
  for (const mpz_class& factor : factors) list.push_back({factor.get_str(), method});
  return list;
}

// A trial shard without a power was made without that test.
struct FindingsNote {
  u64 rest_limbs = 0, text_bytes = 0, curves = 0;
  std::optional<u64> power;
};
PQRSA_RECORD(FindingsNote, rest_limbs, text_bytes, curves, power)

// Findings are the text of a shard's limbs, since a note is too small for all that a dummy key has.
void publish_findings(TaskContext& context, const Store& store, const std::string& name,
                      const FactorList& findings, ConstLimbs rest, u64 curves, u64 power = 1) {
  const std::string text = bare_document(findings).text();
  std::vector<u64> limbs = as_limbs(text);
  limbs.insert(limbs.begin(), rest.begin(), rest.end());
  context.publish(*write_shard(store, name, limbs, FindingsNote{rest.size(), text.size(), curves, power}));
  if (!findings.empty() || power > 1) set_mark(store.path(kFoundFile), store.secret);
}

// Nothing is left to find in a rest that is 1 or prime. If N is a perfect power, so is the rest, whose larger
// factors leave fewer exponents to try.
void divide(const Audit& audit, const Store& store, TaskContext& context) {
  mpz_class rest = audit.read();
  FactorList findings = listed(divide_by_small_primes(rest), "trial division");
  const u64 power = take_least_root(rest, kTrialBits);
  const bool settled = rest == 1 || is_known_prime(rest);
  if (settled && power > 1) findings.push_back(listed({rest}, kPowerMethod)[0]);
  publish_findings(context, store, kTrialName, findings, settled ? ConstLimbs() : limbs_of(rest), 0, power);
}

void attempt(const Audit& audit, const Store& store, u64 memory_bytes, u64 task, TaskContext& context) {
  const ShardReader trial(store, kTrialName);
  Natural rest(trial.note().as<FindingsNote>().rest_limbs);
  trial.read(rest, 0);
  const u64 count = rest.size() == 0 ? 0 : audit.attempts_in(task);
  std::vector<FactorList> found(count);
  std::atomic<u64> next = 0, curves = 0;
  std::atomic<bool> enough = audit.stop_at_first && has_mark(store.path(kFoundFile), store.secret);
  std::mutex reporting;
  u64 done = 0;
  parallel_for(std::min({count, thread_count(), std::max<u64>(1, memory_bytes / audit.thread_bytes())}),
               [&](u64) {
                 const Ring ring(to_mpz(rest));
                 for (u64 i = next++; i < count && !enough; i = next++) {
                   const u64 place = task * audit.task_attempts + i,
                             index = audit.stop_at_first ? audit.plan.likeliest_first(place) : place;
                   found[i] = listed(audit.plan.factors_found(ring, index), AuditPlan::method_of(index));
                   curves += AuditPlan::is_curve(index) ? 1 : 0;
                   if (audit.stop_at_first && !found[i].empty()) enough = true;
                   const std::lock_guard lock(reporting);
                   context.progress(++done);
                 }
               });
  FactorList findings;
  for (const FactorList& some : found) findings.insert(findings.end(), some.begin(), some.end());
  publish_findings(context, store, attempts_name(task), findings, {}, curves);
}

// Trial division, or else the attempts of one task.
struct AuditStep {
  static constexpr const char* kOperation = "audit";
  std::optional<u64> attempts;
  Cost::Products products{};

  Cost cost() const { return {.products = {products}}; }
  void run(const Audit& audit, const Store& store, u64 memory_bytes, const Task&,
           TaskContext& context) const {
    attempts ? attempt(audit, store, memory_bytes, *attempts, context) : divide(audit, store, context);
  }
};
PQRSA_PARTIAL_RECORD(AuditStep, (products), attempts)

Verdict gather_verdict(const Audit& audit, const Store& store) {
  FoundFactors findings;
  AuditPlan tried = audit.plan;
  tried.curves = 0;
  for (u64 i = 0; i <= audit.tasks(); ++i) {
    const std::string name = i == 0 ? kTrialName : attempts_name(i - 1);
    try {
      const ShardReader shard(store, name);
      const std::vector<u64> limbs = shard.read_all();
      const auto note = shard.note().as<FindingsNote>();
      const ConstBytes text = bytes_of(limbs).subspan(kLimbBytes * note.rest_limbs, note.text_bytes);
      const auto list = Document::read<FactorList>(std::string(text.begin(), text.end()));
      CHECK(list.has_value());
      for (const auto& [factor, method] : *list) findings.emplace(mpz_class(factor), method);
      tried.curves += note.curves;
      mpz_class rest = to_mpz(std::span(limbs).first(note.rest_limbs));
      if (rest != 0 && (note.power ? *note.power : take_least_root(rest, kTrialBits)) > 1)
        findings.emplace(rest, kPowerMethod);
    } catch (const BadShard& error) {
      if (!error.absent()) FolderCatalog(store.root).set_aside(name);
      throw error.for_next_job();
    }
  }
  if (tried.curves == 0) tried = AuditPlan::for_factors(kTrialBits, 1);
  return verdict_of(audit.read(), std::move(findings), tried);
}

void announce(const Verdict& verdict, const std::string& text, bool as_json) {
  fmt::print("{}", as_json ? text : format_verdict(verdict));
  reject_if_broken(verdict);
}

}  // namespace

u64 examine_modulus_bits(const fs::path& path, bool is_key, NumberFormat format, const RankMemory& memory) {
  if (is_key) return PublicKey::open(path).info.modulus_bits;
  const u64 bytes = examine_number(path, format, memory);
  u64 bits = 8 * bytes;
  if (format.base != 0 && bytes <= kMiB) {  // Of a longer one, the bound is near enough to plan with.
    bits = bit_length(limbs_of(read_modulus(path, false, format.base)));
  } else if (format.base == 0 && bytes > 0) {
    std::array<u8, 1> top{};
    File::open(path).read_at(top, bytes - 1);
    bits -= std::countl_zero(top[0]);
  }
  if (bits < 2)
    throw Error(Status::kUsage, path.string() + " holds no number above 1", "name a file with a modulus");
  return bits;
}

mpz_class read_modulus(const fs::path& path, bool is_key, int base) {
  if (base != 0) return read_numeral(path, base).value_vartime();
  const u64 bytes = ceil_div(examine_modulus_bits(path, is_key, {.named = true}, {}), 8);
  Natural limbs(ceil_div(bytes, kLimbBytes));
  limbs[limbs.size() - 1] = 0;
  const Bytes out = writable_bytes_of(limbs).first(bytes);
  if (is_key) {
    PublicKey::open(path).modulus.read(out, 0);
  } else {
    File::open(path).read_at(out, 0);
  }
  return to_mpz(limbs);
}

Manifest audit_manifest(const AuditOptions& order, const Settings& settings, bool resumable) {
  constexpr double kTaskSeconds = 2;
  constexpr u64 kMostTasks = 1 << 14, kMostTimedBits = u64{1} << 26;
  Audit audit{InputFile::of(order.file), order.is_key, order.stop_at_first, order.as_json,
              examine_modulus_bits(order.file, order.is_key, order.format, settings.memory())};
  audit.base = order.format.base;
  audit.plan = AuditPlan::for_factors(order.factor_bits, settings.threads);
  require_room(audit, settings);
  use_kernel(find_kernel(settings.kernel));
  const u64 timed_bits = std::min(audit.modulus_bits, kMostTimedBits);
  double product_seconds = 0;
  parallel_for(settings.threads, [&](u64 thread) {  // Busy cores are slower than one alone.
    const double seconds = measure_ring_product(timed_bits) * real(audit.modulus_bits) / real(timed_bits);
    if (thread == 0) product_seconds = seconds;
  });
  if (order.factor_bits == 0) audit.plan = usual_plan(audit, settings, product_seconds);
  const AuditPlan& plan = audit.plan;
  if (const double longest = plan.longest_products() * product_seconds;
      order.factor_bits != 0 && longest > settings.task_seconds) {
    throw Error(
        Status::kUsage,
        fmt::format("one attempt would take {}, with no checkpoint within it", format_duration(longest)),
        "ask for fewer --factor-bits, or raise --task-time");
  }
  if (plan.curves != 0) {
    const double each = plan.products_of(plan.attempts() - 1) * product_seconds;
    const u64 rounds = std::clamp<u64>(static_cast<u64>(kTaskSeconds / each), 1, 16);
    audit.task_attempts = round_up(std::max(rounds * settings.threads, ceil_div(plan.attempts(), kMostTasks)),
                                   settings.threads);
  }
  if (resumable) audit.modulus.add_digest();
  return {.job = kAuditJob,
          .params = audit,
          .layout = AuditLayout{plan.products() * product_seconds, settings.threads}};
}

std::string audit_forecast(const Manifest& manifest) {
  const auto audit = manifest.params.as<Audit>();
  const AuditPlan& plan = audit.plan;
  if (plan.curves == 0)
    return fmt::format("forecast: trial division alone, to {} bits, and the test for a perfect power",
                       kTrialBits);
  const auto [seconds, threads] = manifest.layout.as<AuditLayout>();
  return fmt::format(
      "forecast: factors of up to {} bits take {} curves with B1 = {}: {} on {} thread{} like these",
      plan.factor_bits, format_count(plan.curves), format_count(plan.b1),
      format_duration(seconds / real(threads)), threads, threads > 1 ? "s" : "");
}

void refuse_other_audit(const RunView& run, const AuditOptions& order) {
  const auto audit = run.manifest().params.as<Audit>();
  run.require_same(audit.modulus.path == absolute_path(order.file) && audit.is_key == order.is_key,
                   "another input", audit.modulus.path);
  run.require_same(audit.base == order.format.base, "another --format");
  run.require_same(audit.stop_at_first == order.stop_at_first,
                   audit.stop_at_first ? "--stop-at-first" : "no --stop-at-first");
  run.require_same(
      order.factor_bits == 0 || std::max(order.factor_bits, kTrialBits) == audit.plan.factor_bits,
      "other --factor-bits", std::to_string(audit.plan.factor_bits));
}

void repeat_verdict(const TrustedRun& run, std::optional<bool> as_json) {
  if (!file_exists(run.dir() / kVerdictFile)) return;
  const auto audit = run.manifest().params.as<Audit>();
  audit.modulus.require_same_content();
  const std::string text = read_text(run.dir() / kVerdictFile, kMostModulusBytes);
  const std::optional<Verdict> verdict = Verdict::read(text);
  if (!run.vouches_for(kVerdictFile, text) || !verdict)
    throw Error(Status::kUsage, (run.dir() / kVerdictFile).string() + " is damaged or was edited",
                "name a new --run");
  if (run.finished() || !verdict->factors.empty()) announce(*verdict, text, as_json.value_or(audit.as_json));
}

Job audit_job(const JobSetup& setup) {
  const auto audit = setup.run.manifest().params.as<Audit>();
  const Store store = setup.store();
  const auto watch = watch_inputs({audit.modulus});
  const u64 limbs = ceil_div(audit.modulus_bits, kLimbBits);
  const Node trial = task_node(Task{.name = kTrialName,
                                    .stage = "trial division",
                                    .work = 1,
                                    .memory_bytes = audit.thread_bytes(),
                                    .place = Placement::kAnywhere,
                                    .is_leaf = true}
                                   .doing(AuditStep{{}, {1, limbs, limbs}}));
  Job job;
  job.goal = [=](const Fleet&) {
    const Nodes attempts(audit.tasks(), [=](u64 i) {
      const double products =
          audit.plan.products() * real(audit.attempts_in(i)) / real(audit.plan.attempts());
      return task_node(Task{.name = attempts_name(i),
                            .stage = "attempts",
                            .work = audit.attempts_in(i),
                            .memory_bytes = audit.thread_bytes(),
                            .place = Placement::kAnywhere,
                            .is_leaf = true}
                           .doing(AuditStep{i, {products, limbs, limbs}}),
                       {trial});
    });
    return group_node("all attempts", Nodes{trial} + attempts);
  };
  job.survey = [=] {
    const u64 total = audit.plan.attempts(),
              done = list_folder(store.path(kAttemptsFolder)).size() * audit.task_attempts;
    return std::vector<StageProgress>{{"trial division", "", 1, store.has(kTrialName) ? 1U : 0U},
                                      {"attempts", "attempts", total, std::min(total, done)}};
  };
  job.finish = [=, run = setup.run] {
    const Verdict verdict = gather_verdict(audit, store);
    watch();
    const std::string text = verdict.text();
    run.vouch_for(kVerdictFile, text);
    replace_text(store.path(kVerdictFile), text, Access::kOwner);
    announce(verdict, text, audit.as_json);
  };
  add_steps<AuditStep>(job.operations, audit, store, setup.settings.memory().task_bytes());
  before_each(job.operations, watch);
  return job;
}

}  // namespace pqrsa

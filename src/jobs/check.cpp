#include "jobs/check.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/threads.h"
#include "base/units.h"
#include "jobs/input_file.h"
#include "jobs/product_tree.h"
#include "primes/primality.h"

namespace pqrsa {
namespace {

constexpr u64 kMostProblemsShown = 50;

// What one task found. The residue is modulo the check's own primes, which are new each time.
struct Findings {
  std::vector<std::string> problems;
  u64 checked = 0;
  Residue residue = ResidueRing::kZero;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Findings, problems, checked, residue)

// The run under check. Its parts are batches of primes, ranges of N, and stored products.
class Inspection {
 public:
  explicit Inspection(const JobSetup& setup)
      : target_(Run::open(setup.run.manifest().params.at("run").get<std::string>())),
        layout_(KeyLayout::of(target_)),
        seed_(target_.seed(setup.settings.seed_file)),
        seed_file_(setup.settings.seed_file),
        streams_(Streams::of(seed_, layout_.params)),
        theirs_(setup.store_of(target_, seed_)),
        ours_(setup.store_of(setup.run, setup.run.seed({}))),
        full_(setup.run.manifest().params.at("full")),
        finished_(setup.run.manifest().params.at("finished")),
        range_bytes_(round_up(theirs_.store.options.segment_limbs * kLimbBytes, kHashBlockBytes)) {
    theirs_.store.options.visibility_seconds = 0;  // A job may be deleting what it has spent.
  }

  // The parts of each kind. Only the master asks.
  std::map<std::string, std::vector<Json>> parts() const {
    std::map<std::string, std::vector<Json>> parts{{"batch", {}}, {"range", {}}, {"product", {}}};
    for (u64 batch = 0; batch < layout_.batches(); ++batch) parts["batch"].push_back({batch});
    for (u64 at = 0; finished_ && at < layout_.params.key_bytes(); at += range_bytes_)
      parts["range"].push_back({at});
    for (const TreePlace place : stored_products(target_.dir(), layout_.params.primes)) {
      parts["product"].push_back({place.level, place.index});
    }
    return parts;
  }

  static std::string receipt_name(const std::string& kind, const Json& part) {
    return fmt::format("{}/{}/{}.h5", kWorkFolder, kind, fmt::join(part.get<std::vector<u64>>(), "-"));
  }

  void perform(const Task& task, TaskContext& context) const {
    const Json& part = task.args.at("part");
    Findings findings;
    note_damage(findings, [&] {
      if (task.args.at("kind") == "batch") check_batch(findings, part[0]);
      if (task.args.at("kind") == "range") check_range(findings, part[0]);
      if (task.args.at("kind") == "product") check_product(findings, {part[0], part[1]});
    });
    context.publish(*write_shard(ours_.store, task.name, {}, findings));
  }

  void conclude(const std::map<std::string, std::vector<Json>>& parts) const {
    Findings all;
    std::map<std::string, u64> checked;
    Residue of_primes = ResidueRing::kOne, of_modulus = ResidueRing::kZero;
    for (const auto& [kind, list] : parts) {
      for (const Json& part : list) {
        const Findings findings = ShardReader(ours_.store, receipt_name(kind, part)).note();
        std::ranges::copy(findings.problems, std::back_inserter(all.problems));
        checked[kind] += findings.checked;
        if (kind == "batch") of_primes = ours_.ring.multiply(of_primes, findings.residue);
        if (kind == "range") of_modulus = ours_.ring.add(of_modulus, findings.residue);
      }
    }
    if (finished_) note_damage(all, [&] { check_key_files(all); });
    if (finished_ && all.problems.empty() && of_primes != of_modulus) {
      all.problems.emplace_back("N is not the product of the key's primes");
    }
    if (!all.problems.empty()) reject(all.problems);
    const bool tested = full_ && !layout_.params.dummy;
    fmt::print(
        "ok: {} of {} {}, {}\n", format_count(checked["batch"]), format_count(layout_.params.primes),
        tested ? "primes tested again" : "hints read",
        finished_ ? "the key files are whole, and N matches the product of its factors"
                  : fmt::format("{} stored products are whole; the run is not finished", checked["product"]));
  }

 private:
  static void note_damage(Findings& findings, const std::function<void()>& work) {
    try {
      work();
    } catch (const BadShard& error) {
      findings.problems.emplace_back(error.what());
    } catch (const Error& error) {
      if (error.status() != Status::kUsage) throw;  // The others are this job's own trouble.
      findings.problems.emplace_back(error.what());
    }
  }

  void check_batch(Findings& findings, u64 batch) const {
    const PrimeRange range = layout_.batch(batch);
    const std::string name = KeyLayout::hints_name(batch);
    std::optional<std::vector<Hint>> hints;
    if (layout_.params.dummy || theirs_.store.has(name)) {
      note_damage(findings, [&] { hints = stored_hints(theirs_.store, layout_)(range.first, range.count); });
    }
    if (finished_) {
      const auto in_key = SecretKey::open(theirs_.store.path(kSecretKeyFile)).hints(range.first, range.count);
      if (hints && in_key != *hints)
        findings.problems.push_back(fmt::format("{} and {} differ", name, kSecretKeyFile));
      hints = in_key;
    }
    if (!hints) return;
    findings.checked = range.count;
    const auto some = [&](u64 first, u64 count) {
      return std::vector(hints->data() + (first - range.first),
                         hints->data() + (first - range.first + count));
    };
    findings.residue = PrimeSource::from_hints(layout_.params, seed_, some).residue(ours_.ring, range);
    if (!full_ || layout_.params.dummy) return;
    std::mutex mutex;
    parallel_for(range.count, [&](u64 i) {
      throw_if_interrupted();
      const Natural prime = regenerate_primes(streams_, range.first + i, std::span(*hints).subspan(i, 1));
      if (bit_length(prime) == streams_.prime_bits && to_mpz(prime) % 3 == 2 &&
          independent_test_vartime(prime))
        return;
      const std::lock_guard lock(mutex);
      findings.problems.push_back(
          fmt::format("{} gives a number for stream {} that is not prime", name, range.first + i));
    });
  }

  void check_range(Findings& findings, u64 first) const {
    const PublicKey key = PublicKey::open(theirs_.store.path(kPublicKeyFile));
    const u64 limbs = ceil_div(std::min(range_bytes_, key.modulus.bytes() - first), kLimbBytes);
    findings.residue = ours_.residue_of_range(first / kLimbBytes, limbs, [&](Limbs out, u64 at) {
      key.modulus.read(writable_bytes_of(out), at * kLimbBytes);
    });
  }

  void check_product(Findings& findings, TreePlace place) const {
    try {
      IntegerReader product(theirs_.store, place.name());
      const Residue residue =
          theirs_.residue_of_range(0, product.limbs(), std::bind_front(&IntegerReader::read, &product));
      const Pedigree pedigree = product.note();
      if (residue != pedigree.residue) throw BadShard(place.name(), "fails its residue check");
      if (pedigree.origin !=
          origin_of(stored_hints(theirs_.store, layout_), place.range(layout_.params.primes))) {
        throw BadShard(place.name(), "was made from hints that have changed");
      }
      findings.checked = 1;
    } catch (const BadShard&) {
      if (theirs_.store.has(place.name())) throw;
    }
  }

  void check_key_files(Findings& findings) const {
    const SecretKey secret = SecretKey::open(theirs_.store.path(kSecretKeyFile));
    secret.unlock(seed_file_);
    const KeyInfo info = PublicKey::open(theirs_.store.path(kPublicKeyFile)).info;
    if (info.to_json() != secret.info().to_json() || info.params.lines() != layout_.params.lines()) {
      findings.problems.push_back(
          fmt::format("{} and {} are not both this run's key", kPublicKeyFile, kSecretKeyFile));
    }
  }

  [[noreturn]] void reject(std::vector<std::string> problems) const {
    std::ranges::sort(problems);
    problems.erase(std::unique(problems.begin(), problems.end()), problems.end());
    for (u64 i = 0; i < std::min(problems.size(), kMostProblemsShown); ++i) fmt::print("{}\n", problems[i]);
    throw Error(
        Status::kRejected,
        fmt::format("{} failed its check, with {} problem{}", target_.dir().string(), problems.size(),
                    problems.size() == 1 ? "" : "s"),
        "delete the files named and run `pqrsa resume`, which computes them again; if a prime or N is "
        "wrong, delete key.pub and key.sec too");
  }

  Run target_;
  KeyLayout layout_;
  Secret seed_;
  fs::path seed_file_;
  Streams streams_;
  Workshop theirs_, ours_;
  bool full_, finished_;
  u64 range_bytes_;
};

}  // namespace

Manifest check_manifest(const Run& target, bool full) {
  KeyLayout::of(target);
  const fs::path& dir = target.dir();
  return {.job = "check",
          .params = {{"run", absolute_path(dir)},
                     {"id", target.manifest().id},
                     {"full", full},
                     {"finished", file_exists(dir / kPublicKeyFile) && file_exists(dir / kSecretKeyFile)}},
          .layout = {{"segment_size", kGiB}}};
}

Job check_job(const JobSetup& setup) {
  const auto inspection = std::make_shared<const Inspection>(setup);
  const auto parts = std::make_shared<std::map<std::string, std::vector<Json>>>();
  Job job;
  job.survey = [=, dir = setup.run.dir()] {
    if (parts->empty()) *parts = inspection->parts();
    Meter meter{.stage = "check", .unit = "parts"};
    for (const auto& [kind, list] : *parts) {
      meter.total += list.size();
      meter.done += list_folder(dir / kWorkFolder / kind).size();
    }
    return std::vector{meter};
  };
  job.goal = [parts](const Fleet&) {
    Nodes all;
    for (const auto& of_kind : *parts) {
      all = all + Nodes(of_kind.second.size(), [parts, kind = of_kind.first](u64 i) {
              const Json& part = parts->at(kind)[i];
              return task_node({.name = Inspection::receipt_name(kind, part),
                                .operation = "check",
                                .args = {{"kind", kind}, {"part", part}},
                                .stage = "check",
                                .work = 1,
                                .place = Place::kAnywhere});
            });
    }
    return group_node("verdict", all);
  };
  job.finish = [=] { inspection->conclude(*parts); };
  job.operations["check"] = std::bind_front(&Inspection::perform, inspection);
  return job;
}

}  // namespace pqrsa

#include "jobs/ordinary/prime_lists.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/threads.h"
#include "base/units.h"
#include "jobs/delivery.h"
#include "jobs/input_file.h"
#include "jobs/keygen/prime_batches.h"
#include "jobs/ordinary/key_conversion.h"
#include "math/factoring/attack_costs.h"
#include "math/primes/candidates.h"
#include "storage/formats/seed.h"

namespace pqrsa {
namespace {

constexpr const char* kReceiptsFolder = "work/users";
constexpr u64 kUsersInTask = 256;

struct UserKeys {
  Document key;
  u64 users = 0;
};
PQRSA_RECORD(UserKeys, key, users)

// Only the batches of such a layout mean anything.
KeyLayout search_layout(const JobSetup& setup, u64 streams) {
  return {.params = {.primes = streams},
          .batch_primes = setup.run.manifest().layout.as<SearchLayout>().batch_primes,
          .batch_parts = setup.settings.batch_parts};
}

fs::path folder_of_user(const fs::path& run_dir, u64 user) {
  return run_dir / kUsersFolder / fmt::format("{:05}", user);
}

struct WriteUserKeys {
  static constexpr const char* kOperation = "write_user_keys";
  u64 first = 0, count = 0, key_primes = 0;

  Cost cost() const { return {.items = {{kRegeneratedPrimes, 2 * count * key_primes}}}; }

  void run(const Store& store, const KeyLayout& layout, const KeyParams& params, const Secret& seed,
           const Task& task, TaskContext& context) const {
    const std::vector<Hint> hints = stored_hints(store, layout)(first * params.primes, count * params.primes);
    parallel_for(count, [&](u64 i) {
      throw_if_interrupted();
      const fs::path dir = folder_of_user(store.root, first + i);
      const Hint* own = &hints[i * params.primes];
      write_ordinary_key(dir, params, user_seed(seed, params, first + i), dir / "key.seed",
                         {own, own + params.primes});
    });
    context.publish(*write_shard(store, task.name, {}));
  }
};
PQRSA_PARTIAL_RECORD(WriteUserKeys, (key_primes), first, count)

void write_list(const File& out, const Store& store, const KeyLayout& layout, const Streams& streams) {
  constexpr u64 kPiecePrimes = 512;
  for (u64 batch = 0; batch < layout.batches(); ++batch) {
    throw_if_stopped();
    const PrimeRange range = layout.batch(batch);
    const std::vector<u64> positions =
        read_positions(ShardReader(store, KeyLayout::hints_name(batch)), streams, range.count);
    for (u64 done = 0; done < range.count; done += kPiecePrimes) {
      const u64 first = range.first + done, count = std::min(kPiecePrimes, range.count - done);
      const Natural primes = regenerate_primes(streams, first, std::span(positions).subspan(done, count));
      std::vector<std::string> lines(count);
      parallel_for(count, [&](u64 i) {
        lines[i] = to_mpz(primes.slice(i * streams.prime_limbs(), streams.prime_limbs())).get_str();
        for (const mpz_class& factor : auxiliary_primes(streams, first + i))
          lines[i] += " " + factor.get_str();
      });
      out.write(bytes_of(fmt::format("{}\n", fmt::join(lines, "\n"))));
    }
  }
}

}  // namespace

Manifest primes_manifest(PrimeListOptions order, const std::string& out, const Settings& settings) {
  constexpr u64 kUsualFactorBits = 256, kLeastFactorBits = 64;
  const u64 most_factor_bits = order.prime_bits / 4;
  const bool has_factors = order.kind == "dsa" || order.kind == "strong";
  if (has_factors && order.factor_bits == 0) order.factor_bits = std::min(kUsualFactorBits, most_factor_bits);
  if (has_factors ? order.factor_bits < kLeastFactorBits || order.factor_bits > most_factor_bits
                  : order.factor_bits != 0) {
    throw Error(Status::kUsage,
                fmt::format("{} primes of {} bits have no factors of {} bits", order.kind, order.prime_bits,
                            order.factor_bits),
                fmt::format("--factor-bits is for dsa and strong primes, and here runs from {} to {}",
                            kLeastFactorBits, most_factor_bits));
  }
  if (order.primes > kMostListedPrimes)
    throw Error(Status::kUsage, format_count(order.primes) + " primes are too many for a list",
                "the most is " + format_count(kMostListedPrimes));
  return {.job = kPrimesJob,
          .params = PrimeList{order, is_stream(out) ? out : absolute_path(out)},
          .layout = SearchLayout{KeyLayout::choose_batch(order.primes, settings), settings.segment_bytes}};
}

Job primes_job(const JobSetup& setup) {
  const PrimeListOptions order = setup.run.manifest().params.as<PrimeList>().order;
  const std::string out = setup.run.manifest().params.as<PrimeList>().out;
  const Store store = setup.store();
  const Streams streams = Streams::of_order(setup.run.secret(), order);
  const KeyLayout layout = search_layout(setup, order.primes);
  const Delivery delivery(store, {out}, setup.replacing(), [] {});
  Job job;
  job.outline = [=](const Fleet&) { return group_node("all hints", hint_nodes(layout, {0, order.primes})); };
  job.goal = [=, outline = job.outline](const Fleet& fleet) {
    delivery.check_outputs();
    return outline(fleet);
  };
  job.survey = [=] { return survey_batches(store.root, layout); };
  job.finish = [=] {
    delivery.write(out, Access::kOwner, [&](const File& file) { write_list(file, store, layout, streams); });
  };
  JobSetup searching = setup;  // Or a single prime would be searched for twice.
  if (order.primes < setup.settings.recheck_every) searching.settings.recheck_every = 0;
  add_batch_operations(job, searching, layout, store, streams);
  return job;
}

Manifest users_manifest(const KeyParams& params, u64 users, const Settings& settings) {
  params.validate();
  if (!params.is_ordinary() || params.dummy || !settings.from_run.empty()) {
    throw Error(Status::kUsage, "--users makes new, real keys of ordinary size",
                fmt::format("give --modulus-bits of at most {}, and neither --dummy nor --from",
                            format_count(kMostOrdinaryBits)));
  }
  return {.job = kUsersJob,
          .params = UserKeys{document_of(params), users},
          .layout =
              SearchLayout{KeyLayout::choose_batch(users * params.primes, settings), settings.segment_bytes}};
}

Job users_job(const JobSetup& setup) {
  const auto wanted = setup.run.manifest().params.as<UserKeys>();
  const KeyParams params = KeyParams::from_json(wanted.key.json());
  const u64 users = wanted.users;
  const Secret seed = setup.run.secret();
  const Store store = setup.store();
  const KeyLayout layout = search_layout(setup, users * params.primes);
  const u64 tasks = ceil_div(users, kUsersInTask);

  Job job;
  job.goal = [=](const Fleet&) {
    return group_node("all keys", Nodes(tasks, [=](u64 i) {
                        const u64 first = i * kUsersInTask, count = std::min(kUsersInTask, users - first);
                        const Task task{.name = fmt::format("{}/{:05}.h5", kReceiptsFolder, i),
                                        .stage = "key",
                                        .work = 1,
                                        .place = Placement::kAnywhere,
                                        .is_leaf = true};
                        return task_node(task.doing(WriteUserKeys{first, count, params.primes}),
                                         hint_nodes(layout, {first * params.primes, count * params.primes}));
                      }));
  };
  job.outline = job.goal;
  job.survey = [=] {
    std::vector<StageProgress> meters = survey_batches(store.root, layout);
    meters.push_back({"key", "", tasks, list_folder(store.path(kReceiptsFolder)).size()});
    return meters;
  };
  job.finish = [=, run = setup.run] {
    try {
      require_user_keys(run);
    } catch (const Error& error) {
      if (error.status() != Status::kUsage) throw;
      FolderCatalog(store.root).remove(kReceiptsFolder);
      throw Error(Status::kStorage, error.what(),
                  "move that user's folder away and run the command again, which writes it again");
    }
    fmt::print("{} users each have a {}\nin {} to {}\nsecurity: {}\n", format_count(users), params.describe(),
               folder_of_user(store.root, 0).string(), folder_of_user(store.root, users - 1).string(),
               security_summary(params));
  };
  add_batch_operations(job, setup, layout, store, Streams::of_users(seed, params));
  job.precheck = [precheck = job.precheck, folder = store.path(kUsersFolder)] {
    if (precheck) precheck();
    make_folders(folder);  // Now, so that it moves to any durable directory before a key is in it.
  };
  add_steps<WriteUserKeys>(job.operations, store, layout, params, seed);
  return job;
}

void require_user_keys(const RunView& run) {
  parallel_for(run.manifest().params.as<UserKeys>().users, [&](u64 user) {
    throw_if_stopped();
    const fs::path dir = folder_of_user(run.dir(), user);
    try {
      const SecretKey secret = SecretKey::open(dir / kSecretKeyFile);
      const PublicKey open = PublicKey::open(dir / kPublicKeyFile);
      if (open.info != secret.info() || !secret.is_authentic(read_seed(dir / kKeySeedFile)) ||
          !secret.body().damaged_blocks().empty() || !open.modulus.damaged_blocks().empty())
        throw Error(Status::kUsage, "its files are damaged");
    } catch (const Error& error) {
      if (error.status() != Status::kUsage) throw;
      throw Error(Status::kUsage,
                  fmt::format("the key in {} is not as it was written: {}", dir.string(), error.what()),
                  "restore that folder; or make the keys again in a new run, from the same --seed-file if "
                  "you gave one");
    }
  });
}

}  // namespace pqrsa

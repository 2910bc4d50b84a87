#include "jobs/key_use/key_use.h"

#include <fmt/format.h>

#include "engine/integers/graph.h"
#include "engine/integers/linear_passes.h"
#include "engine/integers/product.h"
#include "jobs/key_use/ordinary_use.h"
#include "jobs/kinds/kinds.h"
#include "jobs/scratch.h"
#include "storage/run/outputs.h"

namespace pqrsa {

void KeyContext::deliver(std::string_view start, const std::function<void(const File&)>& finish) const {
  delivery.complete(KeyMath::kOutputName, use.out, start, finish);
}

std::shared_ptr<const File> KeyContext::after_integer() const {
  if (pipe) return pipe;
  auto file = std::make_shared<const File>(File::open(use.integer_file.path));
  file->seek(use.integer_offset() + use.integer_bytes(info));
  return file;
}

std::pair<std::optional<Digest>, std::shared_ptr<const File>> KeyContext::after_confirmation() const {
  const std::shared_ptr<const File> in = after_integer();
  if (piped_confirmation) return {*piped_confirmation, in};
  std::optional confirmation = Digest{};
  if (in->read(*confirmation) != sizeof(Digest)) confirmation.reset();
  if (pipe) piped_confirmation.emplace(confirmation);
  return {confirmation, in};
}

Rejected KeyContext::inauthentic() const {
  return {use.integer_file_name(), "it was altered, or not made for this key"};
}

Job key_use_job(const JobSetup& setup) {
  const auto use = setup.run.manifest().params.as<KeyUse>();
  const JobKind& kind = kind_of(setup.run);
  CHECK(kind.key.has_value());
  const KeyJob parts = use.nist ? kind.key->nist_format() : kind.key->own_format();
  const Secret secret = work_secret(setup.run, setup.run.secret());
  KeyInfo info;
  std::optional<PrimeSource> primes;
  RootWay way = RootWay::kNone;
  u64 offset_bytes = 0;
  if (kind.needs_secret_key()) {
    const auto key = std::make_shared<const SecretKey>(SecretKey::open(use.key));
    info = key->info();
    primes = PrimeSource::from_key(key, key->unlock(setup.settings.seed_file));
    way = root_way(info.params, key->holds_primes());
  } else {
    const PublicKey key = PublicKey::open(use.key);
    info = key.info;
    offset_bytes = key.modulus.offset_of(0);
  }
  if (info.fingerprint != use.fingerprint)
    throw Error(Status::kUsage, use.key + " is not the key that the run began with",
                "restore it, or start a new run");

  const Store store = setup.store();
  const auto watch = watch_inputs(inputs_in(use));
  const auto context = std::make_shared<KeyContext>(
      KeyContext{use, info, TaskEnvironment(store), secret.derive("pqrsa randomness 1\n"),
                 Delivery(store, setup.run.outputs(),
                          info.params.dummy ? Replacing::kRehearsal : setup.replacing(), watch),
                 setup.pipe});
  context->env.streams[kBlindingStream] = context->randomness.derive("root blinding");
  if (parts.open) parts.open(*context);
  const TaskEnvironment& env = context->env;

  Job job{.leaves_only = setup.settings.primes_only && way == RootWay::kByTrees};
  const auto scratch =
      scratch_need(kind, info.params, use.nist).apply_to(job, setup.settings, store.options.segment_limbs);
  job.goal = [=, policy = big_node_policy(setup.settings),
              unpads = use.nist && kind.key->message == KeyCommand::Message::kDecrypted,
              memory = setup.settings.memory()](const Fleet& fleet) {
    if (is_stream(use.in) && !context->pipe)
      throw Error(Status::kUsage, "this run's input comes through a pipe",
                  "repeat the first command, with the pipe");
    if (unpads) require_memory_to_pad(*kind.key, info, memory);
    context->delivery.check_outputs();
    KeyMath math(graph_in_run(store.root, fleet, policy, scratch(fleet)), use, info, way, offset_bytes,
                 parts.confirms ? context->after_confirmation().first.value_or(Digest{}) : Digest{});
    parts.plan(math);
    return math.goal();
  };
  job.outline = [=, policy = big_node_policy(setup.settings)](const Fleet& fleet) {
    KeyMath math({Planner(fleet, policy, scratch(fleet)), std::make_shared<PlanStore>()}, use, info, way,
                 offset_bytes);
    parts.plan(math);
    return math.goal();
  };
  job.survey = [dir = store.root, way, count = info.params.primes] {
    if (way == RootWay::kByTrees) return survey_private_key(dir, count);
    return std::vector{StageProgress{"product", "", 1, KeyMath::has_result(dir) ? 1U : 0U}};
  };
  job.survey_often = true;
  job.finish = [=] {
    watch();
    try {
      if (way == RootWay::kByTrees && !store.await(kRootCheckName)) throw BadShard::missing(kRootCheckName);
      parts.finish(*context);
      if (info.params.dummy) say("the rehearsal is done, and its output means nothing");
    } catch (const BadShard& error) {  // Only the product tree is known to have no part in it.
      for (const fs::path& path : list_folder(store.path(kWorkFolder))) {
        if (path != store.path(kTreeFolder) && path != store.path(kDeliveringFolder) &&
            path != store.path(kWorkSeedFile))
          remove_tree(path);
      }
      throw error.for_next_job();
    }
  };

  add_source_operations(job.operations, env);
  add_product_operations(job.operations, env);
  add_modular_operations(job.operations, env);
  add_scan_operations(job.operations, env);
  if (primes) add_private_operations(job.operations, env, *primes);
  add_ordinary_operations(job.operations, env, info, primes);
  KeyMath::add_operations(job.operations, store);
  add_steps<SingleTask>(job.operations, parts, context);
  before_each(job.operations, watch);
  return job;
}

}  // namespace pqrsa

#include "jobs/key_use.h"

#include <fmt/format.h>

#include "huge/product.h"
#include "huge/ranges.h"
#include "huge/scans.h"
#include "huge/source.h"
#include "jobs/key_commands.h"
#include "jobs/scratch.h"

namespace pqrsa {
namespace {

constexpr const char* kOutputName = "work/output.h5";

std::string in_work(const std::string& name) { return fmt::format("{}/{}.h5", kWorkFolder, name); }

u64 integer_offset(const KeyUse& use) { return use.nist ? 0 : kHeaderUnitBytes; }
u64 integer_bytes(const KeyUse& use, const KeyInfo& info) {
  return use.nist ? info.params.key_bytes() : info.modulus_bytes();
}

Modulus public_modulus(const Graph& graph, const KeyUse& use, const KeyInfo& info) {
  Source source = Source::in_file(use.key, PublicKey::body_offset_bytes(info.params), info.modulus_bytes());
  source.is_key = true;
  return {graph, kWorkFolder, from_source(in_work("modulus"), "residues", source, graph.range_limbs())};
}

Recipe in_order(const std::shared_ptr<const std::vector<Node>>& steps, u64 first) {
  if (first == steps->size()) return {};
  return {.inputs = {(*steps)[first]}, .then = [=] { return in_order(steps, first + 1); }};
}

void require_sign(const Store& store, const Task& task, TaskContext& context) {
  if (compared(store, task.args.at("comparison")) != task.args.at("sign")) {
    throw Rejected(task.args.at("path").get<std::string>(), task.args.at("problem"),
                   "check that the files and the key belong together");
  }
  context.publish(*write_shard(store, task.name, {}, Json::object()));
}

// A spooled pipe is known to the user by its own name.
std::string carrier_name(const KeyUse& use) { return use.in.empty() ? use.carrier.path : use.in; }

}  // namespace

KeyMath::KeyMath(const Graph& graph, const KeyUse& use, const KeyInfo& info, bool has_secret, u64 tree_bytes)
    : graph_(graph),
      use_(use),
      info_(info),
      private_key_(has_secret ? std::optional(PrivateKey(graph, info, tree_bytes)) : std::nullopt),
      modulus_(private_key_ ? private_key_->modulus() : public_modulus(graph, use, info)) {}

std::string KeyMath::stream_name(const std::string& name) { return in_work(name); }

Stored KeyMath::stream(const std::string& name, u64 bits) const {
  return kept(from_source(in_work(name), "residues", {.bits = bits, .stream = name}, graph_.range_limbs()));
}

Stored KeyMath::input() {
  const Source source = Source::in_file(use_.carrier.path, integer_offset(use_), integer_bytes(use_, info_));
  Stored x = kept(from_source(in_work("input"), "residues", source, graph_.range_limbs()));
  require(comparison(graph_.in_stage("compare"), in_work("reduced"), x, modulus_.n()), -1,
          "its integer is not below N");
  x.limbs = info_.modulus_limbs();
  return x;
}

Stored KeyMath::product(const std::vector<std::optional<Stored>>& factors, const std::string& name) const {
  return kept(modulus_.product(graph_.in_stage("product"), in_work(name), factors));
}

Stored KeyMath::root(const Stored& c, bool inverse) {
  const PrivateKey::Root root = private_key_.value().root(c, inverse);
  then(modulus_.n().node);  // The whole tree first, so that the stages come one after another.
  then(root.value.node);
  then(root.check);
  return root.value;
}

void KeyMath::require(const Node& comparison, int sign, const std::string& problem) {
  const Json args{
      {"comparison", comparison.name}, {"sign", sign}, {"path", carrier_name(use_)}, {"problem", problem}};
  then(task_node(graph_.in_stage("compare").task(comparison.name + ".passed.h5", "require_sign", args),
                 {comparison}));
}

void KeyMath::require_equal(const Stored& a, const Stored& b, const std::string& problem) {
  require(comparison(graph_.in_stage("compare"), in_work("equal"), a, b), 0, problem);
}

void KeyMath::write_out(const Stored& x) {
  then(writing(graph_.in_stage("write"), kOutputName, x, Delivery::part_folder(use_.out),
               integer_offset(use_), integer_bytes(use_, info_)));
}

Node KeyMath::goal() const {
  return {
      .name = "result",
      .recipe = [steps = std::make_shared<const std::vector<Node>>(steps_)] { return in_order(steps, 0); },
      .stored = false};
}

void KeyContext::deliver(std::string_view start, const std::function<void(const File&)>& finish) const {
  delivery.complete(kOutputName, use.out, start, finish);
}

std::shared_ptr<const File> KeyContext::after_integer() const {
  if (pipe) return pipe;
  auto file = std::make_shared<const File>(File::open(use.carrier.path));
  file->seek(integer_offset(use) + integer_bytes(use, info));
  return file;
}

Rejected KeyContext::inauthentic() const {
  return {carrier_name(use), "it was altered, or not made for this key"};
}

// With key.sec the shards hold factors of N, so the run's own secret must not be enough to open them.
Secret key_use_secret(const JobSetup& setup) {
  Secret own = setup.run.seed({});
  if (!key_command(setup.run.manifest().job).needs_secret) return own;
  const KeyUse use = setup.run.manifest().params;
  return SecretKey::open(use.key)
      .unlock(setup.settings.seed_file)
      .derive(fmt::format("pqrsa private run 1\nsecret={}\n", to_hex(own.bytes)));
}

Job key_use_job(const JobSetup& setup) {
  const KeyUse use = setup.run.manifest().params;
  const KeyCommand& command = key_command(setup.run.manifest().job);
  const KeyJob parts = command.job(use.nist);
  const Secret secret = key_use_secret(setup);
  KeyInfo info;
  std::optional<PrimeSource> primes;
  if (command.needs_secret) {
    const auto key = std::make_shared<const SecretKey>(SecretKey::open(use.key));
    info = key->info();
    primes = PrimeSource::from_key(key, key->unlock(setup.settings.seed_file));
  } else {
    info = PublicKey::open(use.key).info;
  }
  if (info.fingerprint != use.fingerprint)
    throw Error(Status::kUsage, use.key + " is not the key that the run began with",
                "restore it, or start a new run");

  const Store store = setup.store_of(setup.run, secret);
  std::vector<std::string> outputs{use.out, use.second_out};
  std::erase(outputs, "");
  const auto watch = watch_inputs({use.carrier.path, use.file.path});
  const auto context = std::make_shared<KeyContext>(
      KeyContext{use, info, Workshop(store), secret.derive("pqrsa randomness 1\n"),
                 Delivery(store, outputs, setup.may_replace(), watch), setup.pipe});
  context->workshop.streams[kBlindingStream] = context->randomness.derive("root blinding");
  if (parts.open) parts.open(*context);
  const Workshop& workshop = context->workshop;

  const ScratchShares shares =
      ScratchNeed::of_key_use(info.params, command.needs_secret).share_out(setup.settings.scratch_bytes);
  Job job{.scratch_bytes = shares.product_bytes};
  job.goal = [=, policy = setup.settings.big_node_policy(), has_secret = command.needs_secret,
              memory_bytes = setup.settings.memory_bytes](const Fleet& fleet) {
    if (is_stream(use.in) && !context->pipe)
      throw Error(Status::kUsage, "this run's input comes through a pipe",
                  "repeat the first command, with the pipe");
    if (use.nist && has_secret && !use.out.empty() && 2 * info.params.key_bytes() > memory_bytes) {
      throw Error(Status::kStorage, "the NIST format needs twice the key's size in memory on rank 0",
                  "give more --memory");
    }
    context->delivery.check_outputs();
    const Planner planner(fleet, policy, store.root, {shares.product_bytes, store.options.segment_limbs});
    KeyMath math(Graph(planner, store.options.segment_limbs), use, info, has_secret, shares.tree_bytes);
    parts.plan(math, *context);
    return math.goal();
  };
  job.survey = [dir = store.root, has_secret = command.needs_secret, primes = info.params.primes] {
    if (has_secret) return survey_private_key(dir, primes);
    const bool done = file_exists(dir / in_work("cube")) || file_exists(dir / in_work("result"));
    return std::vector{Meter{"product", "", 1, done ? 1U : 0U}};
  };
  job.survey_often = true;
  job.finish = [=, has_secret = command.needs_secret] {
    try {
      if (has_secret && !store.await(kRootCheckName)) throw BadShard::missing(kRootCheckName);
      parts.finish(*context);
    } catch (const BadShard& error) {  // Only the product tree is known to have no part in it.
      for (const fs::path& path : list_folder(store.path(kWorkFolder))) {
        if (path != store.path(kTreeFolder) && path != store.path(kDeliveringFile)) fs::remove_all(path);
      }
      throw Error(Status::kStorage, error.what(), "run the command again, which computes it again");
    }
  };

  add_source_operations(job.operations, workshop);
  add_product_operations(job.operations, workshop);
  add_modular_operations(job.operations, workshop);
  add_scan_operations(job.operations, workshop);
  if (primes) add_private_operations(job.operations, workshop, *primes);
  job.operations["require_sign"] = std::bind_front(require_sign, store);
  job.operations["own"] = [=](const Task& task, TaskContext& task_context) {
    parts.own_task(*context, task, task_context);
  };
  before_each(job.operations, watch);
  return job;
}

}  // namespace pqrsa

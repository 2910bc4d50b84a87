// The commands that turn files into files, with or without a run to resume: multiply, primes, audit, and all
// that use a key.
#include "campaign/forecast/footprint.h"
#include "campaign/launch/launch.h"
#include "campaign/launch/run_access.h"
#include "jobs/audit/audit.h"
#include "jobs/key_use/key_use.h"
#include "jobs/multiply/multiply.h"
#include "jobs/ordinary/prime_lists.h"
#include "mpi/resources.h"
#include "storage/formats/seed.h"

namespace pqrsa {
namespace {

// The directory of --run, or a temporary one that is made when it is first needed and goes unless a run takes
// it.
class RunLocation {
 public:
  RunLocation(const Invocation& invocation, bool one_node)
      : invocation_(invocation), dir_(invocation.argument("--run")), temporary_(dir_.empty()) {
    if (!temporary_) found_ = look_for_run(dir_, invocation);
    if (!temporary_ || (one_node && !settings().init_only)) return;
    throw Error(
        Status::kUsage,
        one_node ? "--init-only needs a run" : "ranks on several nodes need a run directory that all can see",
        "add --run DIR");
  }
  RunLocation(const RunLocation&) = delete;
  ~RunLocation() {
    if (temporary_ && !taken_ && !dir_.empty()) remove_tree(dir_);
  }

  const Settings& settings() const { return invocation_.settings; }
  bool resumable() const { return !temporary_; }
  bool has_run() const { return found_ || (!temporary_ && RunView::exists(dir_)); }

  const fs::path& dir() {
    if (dir_.empty()) dir_ = make_temporary_folder();
    return dir_;
  }

  void propose(Manifest manifest) {
    manifest.layout = manifest.layout.with(StoreLayout{settings().segment_bytes});
    manifest.settings = remembered(invocation_.given);
    if (settings().force) manifest.settings["force"] = "true";
    examine_new_run(dir_, manifest, settings(), invocation_.submitted);
    proposed_ = std::move(manifest);
  }

  // `refuse_other` throws unless a run of the command's kind computes what the command asks for.
  void examine(std::function<void(const RunView&)> refuse_other) {
    refuse_other_ = std::move(refuse_other);
    if (!found_) return;
    found_->require_job(invocation_.command);
    refuse_other_(*found_);
    examine_run(*found_, invocation_, Adoption::kCommand);
  }

  PreparedRun take() {
    if (proposed_ && temporary_) set_unstored_seed(dir() / kRunSeedFile, Secret::random());
    if (proposed_) create_run(dir(), *proposed_, settings());
    const RunView run = open_found_run(dir_, invocation_);
    if (!found_) {  // Another job may have been quicker to make it.
      run.require_job(invocation_.command);
      refuse_other_(run);
    }
    PreparedRun prepared{take_run(run, invocation_, Adoption::kCommand),
                         temporary_ ? Lifetime::kTemporary : Lifetime::kKept};
    taken_ = true;
    return prepared;
  }

 private:
  const Invocation& invocation_;
  fs::path dir_;
  bool temporary_, taken_ = false;
  std::optional<RunView> found_;
  std::optional<Manifest> proposed_;
  std::function<void(const RunView&)> refuse_other_;
};

// Another ciphertext must not replace the one that a run is working on.
Spool spool_in(RunLocation& place) {
  return {[&place] {
            make_folders(place.dir());
            return place.dir() / kSpoolFile;
          },
          [&place](const fs::path& copy) {
            if (!place.has_run()) return;
            const RunView run = RunView::open(place.dir());
            InputFile piped = InputFile::of(copy);
            piped.add_digest();
            if (run.marked_finished())
              throw Error(
                  Status::kUsage,
                  run.dir().string() + " is finished, and cannot tell whether the pipe holds the same input",
                  "name a new --run");
            run.require_same(run.manifest().params.as<KeyUse>().integer_file.digest == piped.digest,
                             "another input", "the pipe's has changed");
          }};
}

KeyArguments key_arguments(const Invocation& invocation, const KeyCommand& command) {
  KeyArguments arguments{
      .command = invocation.command,
      .nist = invocation.argument("--format") == "nist",
      .dummy = invocation.has("--dummy") || invocation.key.dummy,
      .key = invocation.argument("--key"),
      .in = invocation.argument("--in") == "-" ? kStandardInput : invocation.argument("--in"),
      .out = invocation.argument("--out"),
      .secret = invocation.argument("--secret"),
      .signature = invocation.argument("--signature"),
      .state = invocation.argument("--state"),
      .exponent = invocation.count("--exponent")};
  if (const fs::path& seed = invocation.settings.seed_file;
      arguments.in == kStandardInput && (seed == "-" || seed == kStandardInput || seed == "/dev/fd/0")) {
    throw Error(Status::kUsage, "the seed and the input cannot both come from stdin",
                "give the seed a pipe of its own, as in --seed-file <(command)");
  }
  if (invocation.repeats.contains("--in")) {
    const std::string output = invocation.has("--secret") ? "--secret" : "--out";
    const std::vector<std::string>&ins = invocation.repeats.at("--in"), &outs = invocation.repeats.at(output);
    if (ins.size() != outs.size() ||
        (!ins.empty() && std::ranges::count(ins, "-") + std::ranges::count(outs, kStandardOutput) != 0))
      throw Error(Status::kUsage, "each --in of a batch needs its " + output + ", and none may be a pipe",
                  "name files, in the same order");
    for (u64 i = 0; i < ins.size(); ++i) arguments.others.emplace_back(ins[i], outs[i]);
  }
  if (command.verifies() &&
      (arguments.signature.empty() != arguments.nist || arguments.out.empty() == arguments.nist)) {
    throw Error(Status::kUsage,
                arguments.nist ? "verify --format nist takes --out, and no --signature"
                               : "verify takes --signature, and no --out",
                "see `pqrsa verify --help`");
  }
  return arguments;
}

}  // namespace

Preparation prepare_multiply(const Invocation& invocation) {
  return [&](bool one_node) -> Commitment {
    const fs::path a = invocation.argument("A"), b = invocation.argument("B"),
                   out = invocation.argument("--out");
    const auto place = std::make_shared<RunLocation>(invocation, one_node);
    const NumberFormat format = NumberFormat::of(invocation.argument("--format"));
    if (!place->has_run())
      place->propose(
          multiply_manifest(a, b, out, format, with_resources(invocation.settings), place->resumable()));
    place->examine([=](const RunView& run) { refuse_other_operands(run, a, b, out, format); });
    return [place] { return place->take(); };
  };
}

Preparation prepare_primes(const Invocation& invocation) {
  return [&](bool one_node) -> Commitment {
    const KeyParams& key = invocation.key;
    const PrimeListOptions order{invocation.has("--kind") ? invocation.argument("--kind") : "plain",
                                 std::max<u64>(1, key.primes), key.prime_bits,
                                 invocation.count("--factor-bits"), key.sampler};
    const std::string out = invocation.has("--out") ? invocation.argument("--out") : kStandardOutput;
    const auto place = std::make_shared<RunLocation>(invocation, one_node);
    const Manifest manifest = primes_manifest(order, out, place->settings());
    if (!place->has_run()) {
      require_memory_to_search(manifest, with_resources(invocation.settings));
      place->propose(manifest);
    }
    place->examine([=](const RunView& run) { run.require_same_work(manifest); });
    return [place] { return place->take(); };
  };
}

Preparation prepare_audit(const Invocation& invocation) {
  const bool is_key = invocation.has("--key");
  if (is_key == invocation.has("--modulus"))
    throw Error(Status::kUsage, "audit takes one of --key and --modulus", "see `pqrsa audit --help`");
  if (is_key && invocation.has("--format"))
    throw Error(Status::kUsage, "--format is for --modulus, and --key takes a key.pub", "leave it out");
  const AuditOptions order{invocation.argument(is_key ? "--key" : "--modulus"),
                           is_key,
                           NumberFormat::of(invocation.argument("--format")),
                           invocation.count("--factor-bits"),
                           invocation.has("--stop-at-first"),
                           invocation.has("--json")};
  return [&invocation, order](bool one_node) -> Commitment {
    const auto place = std::make_shared<RunLocation>(invocation, one_node);
    if (!place->has_run()) {
      const Manifest manifest = audit_manifest(order, with_resources(place->settings()), place->resumable());
      say(audit_forecast(manifest));
      place->propose(manifest);
    }
    place->examine([=](const RunView& run) { refuse_other_audit(run, order); });
    return [=] {
      PreparedRun prepared = place->take();
      repeat_verdict(prepared.run, order.as_json);
      return prepared;
    };
  };
}

Preparation prepare_key_use(const Invocation& invocation) {
  const JobKind& kind = kind_named(invocation.command);
  const std::optional<KeyCommand>& command = kind.key;
  CHECK(command.has_value());
  const KeyArguments arguments = key_arguments(invocation, *command);
  return [&invocation, &kind, arguments,
          encrypts = command->message == KeyCommand::Message::kEncrypted](bool one_node) -> Commitment {
    const auto place = std::make_shared<RunLocation>(invocation, one_node);
    const Settings settings = with_resources(invocation.settings);
    KeyRequest request = examine(arguments, settings, spool_in(*place));
    if (!place->has_run()) {
      Manifest manifest{.job = arguments.command, .params = request.use};
      if (request.info.params.dummy) std::ranges::for_each(request.use.outputs(), refuse_rehearsal_over);
      require_memory_for(kind.needs_secret_key() ? JobWork::kPrivate : JobWork::kPublic, request.info,
                         settings);
      std::vector<InputFile*> inputs{&request.use.integer_file, &request.use.file};
      for (BatchMember& member : request.use.others) inputs.push_back(&member.integer_file);
      for (InputFile* input : inputs) {
        // A plaintext's digest would confirm a guess at it, so that file is known by its stamp alone.
        // A pipe's copy is compared with the pipe when the command is repeated.
        if (place->resumable() && !input->path.empty() && !encrypts)
          input->add_digest(is_stream(arguments.in) ? UINT64_MAX : settings.segment_bytes);
      }
      manifest.params = request.use;
      if (place->resumable() && !kind.needs_secret_key()) manifest.layout = WorkSeedLayout{true};
      place->propose(manifest);
    }
    place->examine([use = request.use](const RunView& run) { refuse_other_use(run, use); });
    return [place, pipe = request.pipe] {
      PreparedRun prepared = place->take();
      prepared.pipe = pipe;
      return prepared;
    };
  };
}

}  // namespace pqrsa

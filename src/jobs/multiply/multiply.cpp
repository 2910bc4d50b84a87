#include "jobs/multiply/multiply.h"

#include <fmt/format.h>

#include "base/units.h"
#include "engine/integers/graph.h"
#include "engine/integers/linear_passes.h"
#include "engine/integers/part_file.h"
#include "engine/integers/product.h"
#include "engine/integers/stored.h"
#include "jobs/delivery.h"
#include "jobs/input_file.h"
#include "jobs/scratch.h"
#include "math/arith/ntt_plan.h"

namespace pqrsa {
namespace {

constexpr const char* kProductName = "work/product.h5";
constexpr const char* kPartName = "work/part.h5";
constexpr std::array kOperandNames{"work/a.h5", "work/b.h5"};

// An operand that is text.
struct ReadOperand {
  static constexpr const char* kOperation = "read_operand";
  std::string path;
  int base = 0;
  u64 limbs = 0;

  Cost cost() const { return {.passed_limbs = limbs, .written_limbs = limbs}; }

  void run(const TaskEnvironment& env, const Task& task, TaskContext& context) const {
    Natural value(std::max<u64>(1, limbs));
    assign(value, {});
    if (limbs != 0) assign(value, limbs_of(read_numeral(path, base).value_vartime()));
    env.publish(task, context, value);
  }
};
PQRSA_RECORD(ReadOperand, path, base, limbs)

void write_text(const Multiplication& job, const TaskEnvironment& env, const Delivery& delivery) {
  Natural value;
  try {
    Operand product(env, kProductName);
    value = product.read(0, job.limbs());
    env.check(kProductName, value, product.expected_residue());
  } catch (const BadShard& error) {
    FolderCatalog(env.store.root).remove(kWorkFolder);
    throw error.for_next_job();
  }
  delivery.write(job.out, Access::kUmask, [&](const File& out) { write_number_line(out, value, job.base); });
}

Node product_node(const Multiplication& job, const Graph& graph) {
  const auto operand = [&](u64 i) {
    const u64 limbs = ceil_div(job.bytes[i], kLimbBytes);
    if (job.base != 0) {
      const Task task{
          .name = kOperandNames[i], .stage = "residues", .work = limbs, .place = Placement::kAnywhere};
      return Stored{task_node(task.doing(ReadOperand{job.operands[i].path, job.base, limbs})), limbs};
    }
    return from_source(kOperandNames[i], "residues", Source::in_file(job.operands[i].path, 0, job.bytes[i]),
                       graph.segment_limbs());
  };
  ProductSpec spec{.task = {.name = kProductName, .stage = "product", .level = 1, .work = job.limbs() + 1},
                   .product = Product::of(operand(0), operand(1), job.limbs()),
                   .for_big_node = graph.planner().policy().levels > 0};
  if (job.base == 0) spec.part = part_file_node(kPartName, "product", job.out, job.limbs() * kLimbBytes);
  Node product{.name = kProductName, .recipe = [=] { return product_recipe(graph, spec); }};
  if (!spec.part) return product;
  return with_output_leaves(reading_back({product, job.limbs()}, "write", graph.range_limbs()), kProductName,
                            job.limbs() * kLimbBytes, graph.segment_limbs() * kLimbBytes);
}

}  // namespace

Manifest multiply_manifest(const fs::path& a, const fs::path& b, const fs::path& out, NumberFormat format,
                           const Settings& settings, bool resumable) {
  Multiplication job{
      .operands = {InputFile::of(a), InputFile::of(b)}, .out = absolute_path(out), .base = format.base};
  job.bytes = {examine_number(a, format, settings.memory()), examine_number(b, format, settings.memory())};
  if (job.bytes[0] == 0 || job.bytes[1] == 0) job.bytes = {};
  if (job.bytes[0] + job.bytes[1] > kMostProductBits / 8) {
    throw Error(Status::kUsage,
                fmt::format("the product would have {}", format_size(job.bytes[0] + job.bytes[1])),
                fmt::format("the largest is {}", format_size(kMostProductBits / 8)));
  }
  if (job.base != 0) require_text_room("the product", job.bytes[0] + job.bytes[1], settings.memory());
  if (is_stream(out))
    throw Error(Status::kUsage, "the product is written in place, so a pipe will not do", "name a file");
  ScratchNeed{.product_limbs = job.limbs()}.share_out(settings);
  const auto [shorter, longer] = std::minmax(job.bytes[0], job.bytes[1]);
  require_memory_for({ceil_div(longer, kLimbBytes), ceil_div(shorter, kLimbBytes), job.limbs()}, settings);
  for (InputFile& operand : job.operands) {
    if (resumable) operand.add_digest(settings.segment_bytes);
  }
  return {.job = kMultiplyJob, .params = job};
}

void refuse_other_operands(const RunView& run, const fs::path& a, const fs::path& b, const fs::path& out,
                           NumberFormat format) {
  const auto job = run.manifest().params.as<Multiplication>();
  run.require_same(job.operands[0].path == absolute_path(a) && job.operands[1].path == absolute_path(b),
                   "other operands", job.operands[0].path + " and " + job.operands[1].path);
  run.require_same(job.out == absolute_path(out), "another output", job.out);
  run.require_same(job.base == format.base, "another --format");
}

Job multiply_job(const JobSetup& setup) {
  const auto multiplication = setup.run.manifest().params.as<Multiplication>();
  const TaskEnvironment env(setup.store());
  const u64 range_limbs = env.store.options.segment_limbs;
  const fs::path dir = setup.run.dir();
  const auto watch = watch_inputs(inputs_in(multiplication));
  const Delivery delivery(env.store, {multiplication.out}, setup.replacing(), watch);

  Job job;
  const auto scratch =
      ScratchNeed{.product_limbs = multiplication.limbs()}.apply_to(job, setup.settings, range_limbs);
  job.goal = [=, policy = big_node_policy(setup.settings)](const Fleet& fleet) {
    delivery.check_outputs();
    return product_node(multiplication, graph_in_run(dir, fleet, policy, scratch(fleet)));
  };
  job.outline = [=, policy = big_node_policy(setup.settings)](const Fleet& fleet) {
    return product_node(multiplication,
                        {Planner(fleet, policy, scratch(fleet)), std::make_shared<PlanStore>()});
  };
  job.survey = [=] {
    const u64 limbs = multiplication.limbs();
    StageProgress residues{.stage = "residues", .total = limbs};
    for (u64 i = 0; i < 2; ++i)
      residues.done +=
          ranges_progress(dir, kOperandNames[i], ceil_div(multiplication.bytes[i], kLimbBytes), range_limbs);
    return std::vector{residues, StageProgress{.stage = "product",
                                               .total = limbs + 1,
                                               .done = product_progress(dir, kProductName, limbs + 1)}};
  };
  job.finish = [=] {
    if (multiplication.base != 0) return write_text(multiplication, env, delivery);
    delivery.complete(kProductName, multiplication.out, "",
                      [](const File& part) { part.resize(significant_bytes(File::open(part.path()))); });
  };

  add_steps<ReadOperand>(job.operations, env);
  add_source_operations(job.operations, env);
  add_product_operations(job.operations, env);
  add_part_file_operations(job.operations, env);
  add_output_digest_operations(job.operations, env.store);
  before_each(job.operations, watch);
  return job;
}

}  // namespace pqrsa

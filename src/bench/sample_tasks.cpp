#include "bench/sample_tasks.h"

#include "engine/integers/planner.h"
#include "engine/integers/tile_store.h"

namespace pqrsa {
namespace {

u64 input_slices(const TilePlan& plan, Pass pass, u64 input) {
  return plan.lines_of(pass == Pass::kRows ? 0 : input).count;
}

u64 sample_bytes(const TilePlan& plan, Pass pass) {
  const u64 in = pass == Pass::kRows ? 2 * plan.slices(pass, 0) : (pass == Pass::kRuns ? plan.lines() : 0);
  return plan.memory_bytes(pass) + plan.held_bytes(in + plan.slices(pass, 0));
}

TilePlan cut_down(TilePlan plan, Pass pass, u64 memory_bytes) {
  NttPlan& matrix = plan.matrix;
  plan.rounds = 1;
  if (pass != Pass::kRows) matrix.row_values = plan.block_values;
  while (sample_bytes(plan, pass) > memory_bytes) {
    if (plan.task_lines > 1) {
      plan.task_lines /= 2;
    } else if (plan.blocks() > 1) {
      matrix.row_values /= 2;
    } else if (pass != Pass::kRows && matrix.rows > 2) {
      matrix.rows /= 2;
      matrix.used_rows = ceil_div(matrix.used_rows, 2);
    } else {
      matrix.row_values = plan.block_values /= 2;
    }
  }
  const u64 half = matrix.used_rows * matrix.row_limbs() / 2;
  plan.sizes = {half, half, 2 * half};
  return plan;
}

void fill_with_noise(Limbs out, u64 at) { Keystream(Secret{}).read_limbs(out, 0, at); }

}  // namespace

SampleRank::SampleRank() : env({.root = make_temporary_folder(), .job = "sample"}) {
  rank_store_.set_limits({.memory_bytes = UINT64_MAX});
  rank_store_.make_room();
}

TilePlan plan_at_level(u64 level) {
  constexpr u64 kNodes = 32, kPrimeLimbs = 64;
  const RankMemory memory{u64{512'000'000'000} / 5 * 4, 128};
  const Fleet fleet(
      kNodes,
      {.threads = memory.threads(), .memory_bytes = memory.task_bytes(), .local_bytes = 2'000'000'000'000});
  const u64 limbs = kPrimeLimbs << level;
  return Planner(fleet, {}, {.exchange = ExchangePolicy::kAlways})
      .way({limbs / 2, limbs / 2, limbs}, {}, false)
      .exchange.value();
}

// The first task of the columns also leaves a mark, so this is the second.
SampleTile::SampleTile(const TilePlan& whole, Pass pass, u64 memory_bytes)
    : tile_{{.name = "work/product.h5", .plan = cut_down(whole, pass, memory_bytes)},
            pass,
            pass == Pass::kColumns ? 1U : 0U} {
  const Store& store = rank_.env.store;
  const u64 half = plan().sizes.long_limbs;
  TiledProduct& product = tile_.product;
  product.formula = {.factors = {{"work/a.h5", 0, half}, {"work/b.h5", 0, half}}, .limbs = 2 * half};
  task_ = {.name = product.names().tile(pass, tile_.index), .memory_bytes = plan().memory_bytes(pass)};
  ExchangeRole& exchange = task_.exchange.emplace(tile_.exchange());
  exchange.holders.resize(exchange.inputs.values);
  if (pass == Pass::kColumns) {
    Natural operand(half);
    fill_with_noise(operand, 0);
    write_integer(store, "work/b.h5", operand, ExpectedResidue{})->publish();
  }
  for (u64 i = 0; i < exchange.inputs.values; ++i) {
    const Task maker{.name = product.names().tile(pass == Pass::kRows ? Pass::kColumns : Pass::kRows, i),
                     .exchange = ExchangeRole{.tile = exchange.inputs.first_value + i}};
    const u64 slices = input_slices(plan(), pass, i);
    TileSink::open(store, plan(), slices, maker, rank_)->append(slices, [](Limbs out, u64 at) {
      for (u64& limb : out) limb = 0x9e3779b97f4a7c15 * ++at;
    });
  }
}

void SampleTile::run() { tile_.run(rank_.env, task_, rank_); }

void SampleTile::clear() {
  remove_tree(rank_.env.store.path(task_.name));
  rank_.rank_store().forget({0, task_.exchange.value().tile, 1});
  rank_.rank_store().make_room(task_.memory_bytes, tile_bytes());
}

}  // namespace pqrsa

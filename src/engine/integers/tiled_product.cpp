// What the master knows of the tasks of tile_tasks.h: their names, their inputs and their costs.
#include <fmt/format.h>

#include "engine/integers/tile_tasks.h"
#include "engine/scheduling/leases.h"

namespace pqrsa {
namespace {

// Of a transform's work, the share that goes down the columns, forward and back.
constexpr double kForwardColumnsShare = 0.4, kInverseColumnsShare = 0.55;

struct KeptTiles {
  u64 scheme = 0;
  LimbSlice operand;
  bool completed = false;
  NttPlan matrix;
  u64 block_values = 0;
};
PQRSA_RECORD(KeptTiles, scheme, operand, completed, matrix, block_values)

}  // namespace

std::vector<LimbSlice> TiledProduct::operands() const {
  std::vector<LimbSlice> all = formula.operands();
  if (formula.part == ProductPart::kRest) {
    all.at(1).limbs = plan.matrix.limbs();
    all.at(1).complement = true;
  }
  return all;
}

std::string TiledProduct::kept_folder(const LimbSlice& operand) const {
  if (operand.kept_in.empty() || plan.exchanged) return "";
  const bool completed = formula.part == ProductPart::kMiddle && operand == formula.factors[0];
  const Document all = KeptTiles{plan.scheme, operand, completed, plan.matrix, plan.block_values};
  return operand.kept_in + "/" + short_digest(all.text());
}

std::function<std::string(u64)> TiledProduct::column_names() const {
  std::vector<std::string> folders;
  for (const LimbSlice& operand : operands()) folders.push_back(kept_folder(operand));
  return [folders, own = names(), blocks = plan.blocks()](u64 task) {
    const std::string& folder = folders[task / blocks % folders.size()];
    return folder.empty() ? own.tile(Pass::kColumns, task)
                          : fmt::format("{}/{:05}.h5", folder, task % blocks);
  };
}

// A tile's limbs are packed once, and unpacked once.
Cost Tile::cost() const {
  const TilePlan& plan = product.plan;
  const ProductSizes& sizes = plan.sizes;
  if (const u64 reach = sizes.short_limbs; plan.chunk_limbs != 0) {
    return product.target().with_segment({.products = {{1, plan.chunk_limbs, reach}, {2, reach, reach}},
                                          .read_limbs = plan.chunk_limbs + 2 * reach,
                                          .read_files = 2},
                                         index);
  }
  const u64 slice_limbs = plan.slice_limbs() + sizeof(Tag) / kLimbBytes,
            out = plan.slices(pass, index) * slice_limbs;
  u64 in = 0, tiles_in = 0;
  Cost cost;
  if (pass == Pass::kColumns) {
    const u64 limbs = product.formula.operands()[index / plan.blocks() % sizes.operands].limbs;
    cost = {.products = {sizes.work(kForwardColumnsShare / real(plan.blocks() * plan.rounds))},
            .read_limbs = limbs / plan.blocks()};
  } else if (pass == Pass::kRows) {
    const double transforms = real(sizes.operands) * (1 - kForwardColumnsShare) + 1 - kInverseColumnsShare;
    cost = {.products = {sizes.work(transforms * real(plan.lines_of(index).count) / real(plan.lines()))},
            .read_files = 0};
    in = sizes.operands * out;
    tiles_in = plan.round_tasks(Pass::kColumns);
  } else {
    const u64 added = limbs_within(product.formula.addends, UINT64_MAX / 2) / plan.blocks();
    cost =
        product.target().with_segment({.products = {sizes.work(kInverseColumnsShare / real(plan.blocks()))},
                                       .passed_limbs = added,
                                       .read_limbs = added},
                                      index);
    in = plan.lines() * slice_limbs;
    tiles_in = plan.tasks(Pass::kRows);
  }
  cost.passed_limbs += in + out;
  if (plan.exchanged) {
    cost.sealed_limbs = in + out;
    cost.fetched_limbs = in;
    cost.fetched_parcels = in / slice_limbs * plan.slice_parcels();
    cost.pooled_bytes = plan.pooled_bytes(Pass::kColumns);
  } else {
    cost.read_limbs += in;
    cost.written_limbs += out;
    cost.read_files += tiles_in;
  }
  return cost;
}

std::vector<std::string> Tile::operands() const {
  const TilePlan& plan = product.plan;
  if (plan.chunk_limbs != 0) return product.formula.names();
  if (pass == Pass::kColumns)
    return {product.formula.operands()[index / plan.blocks() % plan.sizes.operands].name};
  return pass == Pass::kRuns ? names_of(product.formula.addends) : std::vector<std::string>();
}

std::vector<std::string> JoinTiles::operands() const {
  std::vector<std::string> names = product.formula.names();
  names.push_back(product.name);
  return names;
}

ExchangeRole Tile::exchange() const {
  const TilePlan& plan = product.plan;
  const u64 columns = plan.tasks(Pass::kColumns);
  ExchangeRole part{product.name, index, plan.held_bytes(plan.slices(pass, index))};
  if (pass == Pass::kRows) {
    const auto [first, count] = plan.lines_of(index);
    const u64 tiles = plan.round_tasks(Pass::kColumns), parcels = plan.slice_parcels();
    part.tile += columns;
    part.inputs = {0, first / plan.round_lines() * tiles, tiles, first % plan.round_lines() * parcels,
                   count * parcels};
    part.spent_bytes = plan.held_bytes(count);
  } else if (pass == Pass::kRuns) {
    part.tile += columns + plan.tasks(Pass::kRows);
    part.inputs = {0, columns, plan.tasks(Pass::kRows)};
  }
  return part;
}

}  // namespace pqrsa

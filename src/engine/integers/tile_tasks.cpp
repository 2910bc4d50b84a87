#include "engine/integers/tile_tasks.h"

#include "base/threads.h"
#include "engine/integers/formula.h"
#include "engine/integers/tile_store.h"
#include "math/arith/multiply.h"
#include "math/kernels/kernel.h"

namespace pqrsa {
namespace {

class TileTask {
 public:
  TileTask(const TaskEnvironment& env, const Tile& tile, const Task& task, TaskContext& context)
      : env_(env),
        task_(task),
        context_(context),
        product_(tile.product),
        formula_(product_.formula),
        plan_(product_.plan),
        names_(product_.names()),
        pass_(tile.pass),
        index_(tile.index) {}

  void perform() {
    const Store& store = env_.store;
    const std::string folder = TileNames::all_of(product_.name) + "/";
    if (plan_.exchanged && pass_ == Pass::kColumns && index_ == 0)
      leave_mark(store, folder + TileNames::kAttempt + store.job);
    try {
      double_check_.watch(
          store, formula_.part == ProductPart::kWhole ? names_.double_check_mark() : kDoubleCheckEstimates,
          [&] {
            if (plan_.chunk_limbs != 0) return multiply_chunk();
            pass_ == Pass::kColumns ? columns() : (pass_ == Pass::kRows ? rows() : runs());
          });
    } catch (const BadShard& error) {  // A silent rank is left out of the next exchange.
      if (error.name().starts_with(folder) && error.scope.rank && !error.scope.silent)
        leave_mark(store, folder + TileNames::kTrouble);
      throw;
    }
  }

 private:
  // Where a slice lies in memory, and its line of the matrix.
  struct Slice {
    double* values;
    u64 line;
  };
  using Slices = std::function<Slice(u64)>;

  // The values that begin at that limb of some slices, and their prime.
  std::pair<double*, const NttPrime&> locate(const Slices& slices, u64 at) const {
    const Slice slice = slices(at / plan_.slice_limbs());
    return {slice.values + values_in(at % plan_.slice_limbs()),
            ntt_prime(slice.line / plan_.matrix.used_rows)};
  }
  static u64 values_in(u64 limbs) { return limbs / kNttPrimeBits * kNttGroup; }

  void write_slices(TileSink& tile, u64 count, const Slices& slices) {
    const u64 place = slices(0).line * plan_.slice_limbs();
    tile.append(count, [&](Limbs out, u64 at) {
      const auto [values, prime] = locate(slices, at);
      active_kernel().code->ntt.pack(writable_bytes_of(out).data(), values, values_in(out.size()), prime);
      double_check_.see(out, place + at);
    });
  }

  void read_slices(TileSource& source, u64 count, const Slices& slices) const {
    source.read(count, [&](ConstLimbs in, u64 at) {
      const auto [values, prime] = locate(slices, at);
      active_kernel().code->ntt.unpack(values, bytes_of(in).data(), values_in(in.size()), kNttPrimeBits,
                                       prime);
    });
  }

  void write_tile(const std::function<void(TileSink&)>& fill) {
    const auto tile = TileSink::open(env_.store, plan_, plan_.slices(pass_, index_), task_, context_);
    fill(*tile);
    if (double_check_.may_publish(task_.name)) tile->publish();
  }

  // Tasks start at different tiles, so that they do not all turn to the same holder at once.
  u64 in_turn(u64 i, u64 tiles) const { return (i + index_ * tiles / plan_.round_tasks(pass_)) % tiles; }

  // The tile holds this block of every line of its round.
  void columns() {
    const NttPlan block = plan_.block();
    const u64 which = index_ / plan_.blocks() % plan_.sizes.operands, primes = block.primes / plan_.rounds;
    const LimbSlice window = product_.operands().at(which);
    Operand operand(env_, window.name);
    const u64 rows = ceil_div(window.limbs, plan_.matrix.row_limbs());
    Natural digits(rows * block.row_limbs());
    // Where a row is cut, a block of the operand may be read twice.
    const u64 limbs = block.row_limbs(),
              parts = std::clamp<u64>(limbs / env_.store.options.block_limbs / 2, 1,
                                      std::max<u64>(1, thread_count() / std::max<u64>(1, rows)));
    parallel_for(rows * parts, [&](u64 i) {
      const u64 row = i / parts, from = i % parts * limbs / parts, to = (i % parts + 1) * limbs / parts;
      window.read(digits.slice(row * limbs + from, to - from),
                  row * plan_.matrix.row_limbs() + index_ % plan_.blocks() * limbs + from, operand);
    });
    Buffer<double> plane(block.used_values());
    write_tile([&](TileSink& tile) {
      for (u64 i = 0, prime = index_ / plan_.round_tasks(pass_) * primes; i < primes; ++i, ++prime) {
        transform_columns(plane.data(), {digits, 0, formula_.part == ProductPart::kMiddle && which == 0},
                          block, prime);
        write_slices(tile, block.used_rows, [&](u64 row) {
          return Slice{&plane[row * block.row_values], prime * block.used_rows + row};
        });
      }
    });
  }

  // The tile holds these lines block by block. In an exchange, a step takes enough of them to give each
  // thread a parcel, and is multiplied while the next arrives. Files are opened only once, for all the lines.
  void rows() {
    const u64 first = plan_.lines_of(index_).first, count = plan_.lines_of(index_).count;
    const u64 length = plan_.matrix.row_values, blocks = plan_.blocks(),
              tiles = plan_.round_tasks(Pass::kColumns);
    const u64 step =
        plan_.exchanged ? std::min(count, ceil_div(thread_count(), tiles * plan_.slice_parcels())) : count;
    std::vector<std::string> inputs(tiles);
    std::ranges::generate(inputs, [name = product_.column_names(),
                                   i = first / plan_.round_lines() * tiles]() mutable { return name(i++); });
    std::vector<SliceRange> ranges;
    for (u64 from = 0; from < count; from += step) {
      for (u64 i = 0; i < tiles; ++i)
        ranges.push_back(
            {in_turn(i, tiles), first % plan_.round_lines() + from, std::min(step, count - from)});
    }
    const auto source = TileSource::open(env_.store, plan_, inputs, ranges, task_, context_);

    // The first operand's lines become the product's. The others' are needed only for one step.
    Buffer<double> values((count + (plan_.sizes.operands - 1) * step) * length);
    const auto row_of = [&](u64 operand, u64 line) {
      return &values[(operand == 0 ? line : count + (operand - 1) * step + line % step) * length];
    };
    for (u64 from = 0; from < count; from += step) {
      const u64 lines = std::min(step, count - from);
      read_slices(*source, tiles * lines, [&](u64 i) {
        const u64 tile = in_turn(i / lines, tiles), line = from + i % lines;
        return Slice{row_of(tile / blocks, line) + tile % blocks * plan_.block_values, first + line};
      });
      for (u64 line = from, rows = plan_.matrix.used_rows; line < from + lines; ++line) {
        std::vector<double*> factors(formula_.factors.size());
        for (u64 i = 0; i < factors.size(); ++i) factors[i] = row_of(formula_.operand_of(i), line);
        convolve_long_row(factors, length, (first + line) % rows, (first + line) / rows);
      }
    }
    write_tile([&](TileSink& tile) {
      write_slices(tile, blocks * count, [&](u64 i) {
        return Slice{row_of(0, i % count) + i / count * plan_.block_values, first + i % count};
      });
    });
  }

  Buffer<double> read_block(u64 block) const {
    const u64 tiles = plan_.tasks(Pass::kRows);
    std::vector<std::string> inputs;
    std::vector<SliceRange> ranges;
    for (u64 i = 0; i < tiles; ++i) {
      inputs.push_back(names_.tile(Pass::kRows, i));
      const u64 tile = in_turn(i, tiles), count = plan_.lines_of(tile).count;
      ranges.push_back({tile, block * count, count});
    }
    const auto source = TileSource::open(env_.store, plan_, inputs, ranges, task_, context_);
    Buffer<double> planes(plan_.lines() * plan_.block_values);
    read_slices(*source, plan_.lines(), [&, start = plan_.lines_of(in_turn(0, tiles)).first](u64 i) {
      const u64 line = (start + i) % plan_.lines();
      return Slice{&planes[line * plan_.block_values], line};
    });
    return planes;
  }

  // In a rest, the addend is folded as the product is.
  std::vector<Summand> addends() const {
    std::vector<Summand> all = formula_.addends;
    for (u64 at = plan_.matrix.limbs(); formula_.part == ProductPart::kRest && at < all[0].limbs;
         at += plan_.matrix.limbs())
      all.push_back({all[0].name, all[0].limbs, -static_cast<i64>(at)});
    return all;
  }

  // Segment 0 begins with the plan's first run, in whichever block and row that lies.
  //
  // Modulo B^m - 1, a rest comes out as itself plus k (B^m - 1). It is below B^(m - 1), so the last run's
  // carry and top limb give k, and adding that to the first run leaves the rest.
  void runs() {
    const NttPlan block = plan_.block();
    const SpanTarget target = product_.target();
    const SegmentLayout& layout = target.layout;
    const u64 blocks = plan_.blocks(), first = plan_.first_run() + index_,
              stride = layout.run_limbs + kNttCarryLimbs;
    const bool wraps = formula_.part == ProductPart::kRest && index_ + 1 == blocks;
    const u64 count = wraps ? block.rows : ceil_div(layout.limbs_of_segment(index_), layout.run_limbs);
    Natural runs(count * stride);
    if (count != 0) {
      recombine({runs, first / blocks * stride, stride, plan_.matrix.length(),
                 formula_.part == ProductPart::kMiddle},
                read_block(first % blocks).data(), block);
    }
    Adder adder(env_, addends(), formula_.constant);
    parallel_or_within(count, layout.run_limbs * kLimbBytes / kMiB, [&](u64 i) {
      const u64 at = (index_ + i * blocks) * layout.run_limbs, from = std::max(at, layout.skip);
      if (from >= at + layout.run_limbs) return;
      const u64 carry =
          adder.add_to(runs.slice(i * stride + from - at, at + layout.run_limbs - from), from - layout.skip);
      add_to(runs.slice(i * stride + layout.run_limbs, kNttCarryLimbs), {&carry, 1});
    });
    double_check_.see(runs);
    if (!double_check_.may_publish(task_.name)) return;
    std::vector<LimbSpan> list;
    for (u64 end = stride; end <= runs.size(); end += stride)
      list.push_back({runs.slice(end - stride, layout.run_limbs), u128{runs[end - 1]} << 64 | runs[end - 2]});
    std::optional<u128> around;
    if (wraps) around = list.back().carry + (list.back().limbs.back() >> (kLimbBits - 1));
    publish_spans(env_, target, index_, list, context_, around);
  }

  // A chunk's product reaches into the next run by as many limbs as the short operand has. That overhang is
  // the high half of the product with the chunk's top limbs alone, plus 0 or 1. So the next task can compute
  // the high half for itself, and only a small carry passes between the two.
  void multiply_chunk() {
    const u64 size = plan_.chunk_limbs, reach = plan_.sizes.short_limbs, first = index_ * size;
    const u64 shorter = formula_.factors[0].limbs < formula_.factors[1].limbs ? 0 : 1;
    Operand long_operand(env_, formula_.factors[1 - shorter].name);
    const Natural b = Operand(env_, formula_.factors[shorter].name).read(0, reach);
    Natural run(size + reach), edge(2 * reach);
    {
      const Natural chunk = long_operand.read(first, size);
      multiply(run, chunk, b);
      multiply(edge, chunk.slice(size - reach, reach), b);
    }
    u64 carry = run[size] - edge[reach];
    if (index_ > 0) {
      multiply(edge, long_operand.read(first - reach, reach), b);
      carry += add_to(run.slice(0, size), edge.slice(reach, reach));
    }
    double_check_.see(run.slice(0, size));
    double_check_.see({&carry, 1}, size);
    if (!double_check_.may_publish(task_.name)) return;
    publish_spans(env_, product_.target(), index_, {{run.slice(0, size), carry}}, context_);
  }

  const TaskEnvironment& env_;
  const Task& task_;
  TaskContext& context_;
  const TiledProduct& product_;
  const Formula& formula_;
  const TilePlan& plan_;
  TileNames names_;
  Pass pass_;
  u64 index_;
  DoubleCheck double_check_;
};

}  // namespace

void Tile::run(const TaskEnvironment& env, const Task& task, TaskContext& context) const {
  TileTask(env, *this, task, context).perform();
}

// No tile can be checked alone, so a product that fails is done again from its operands.
void JoinTiles::run(const TaskEnvironment& env, const Task& task, TaskContext& context) const {
  const Store& store = env.store;
  const CheckEquation identity = product.formula.identity();
  if (const auto head = join_runs(env, product.target(), identity.expected_residue(env))) {
    return context.publish(*head, {.products = 1,
                                   .tiles = product.plan.all_tasks(),
                                   .exchange = way.empty() ? std::nullopt : std::optional(way)});
  }

  // In the order of the passes, so that a kill here cannot leave a wrong tile with nothing made from it.
  const TileNames names = product.names();
  leave_mark(store, names.double_check_mark());
  std::vector<std::string> suspects;
  for (const LimbSlice& factor : product.formula.factors) {
    if (!factor.kept_in.empty()) suspects.push_back(factor.kept_in);
  }
  suspects.insert(suspects.end(),
                  {names.folder(Pass::kColumns), names.folder(Pass::kRows), parts_of(task.name)});
  throw identity.investigate(env, failed_check(task.name).with(suspects));
}

}  // namespace pqrsa

#include "huge/tile_tasks.h"

#include "arith/multiply.h"
#include "base/threads.h"
#include "huge/doubt.h"
#include "huge/tile_store.h"
#include "kernels/kernel.h"

namespace pqrsa {
namespace {

class TileTask {
 public:
  TileTask(const Workshop& workshop, const Tile& tile, const Task& task, TaskContext& context)
      : workshop_(workshop),
        task_(task),
        context_(context),
        product_(tile.product),
        formula_(product_.formula),
        plan_(product_.plan),
        names_(product_.names()),
        pass_(tile.pass),
        index_(tile.index) {}

  void perform() {
    const Store& store = workshop_.store;
    const std::string folder = TileNames::all_of(product_.name) + "/";
    if (plan_.exchanged && pass_ == Pass::kColumns && index_ == 0)
      leave_mark(store, folder + TileNames::kAttempt + store.job);
    try {
      witness_.watch(store, formula_.part == ProductPart::kWhole ? names_.doubt() : kDoubtOfEstimates, [&] {
        if (plan_.chunk_limbs != 0) return multiply_chunk();
        pass_ == Pass::kColumns ? columns() : (pass_ == Pass::kRows ? rows() : runs());
      });
    } catch (const TileLost&) {
      leave_mark(store, folder + TileNames::kTrouble);
      throw;
    }
  }

 private:
  // Lines of a block, `stride` values apart in memory, from line `first` of the matrix on.
  struct Lines {
    double* values;
    u64 stride, first, count;
  };

  const NttPrime& prime_of(u64 line) const { return ntt_prime(line / plan_.matrix.used_rows); }

  // Small lines go a few at a time, which keeps their packed form in the cache.
  u64 lines_at_once(u64 count) const {
    return std::clamp<u64>(thread_count() * workshop_.store.options.block_limbs / plan_.slice_limbs(), 1,
                           std::min(count, plan_.task_lines));
  }

  template <class Convert>
  void for_each_piece(const Lines& lines, u64 from, u64 count, Natural& packed, Convert convert) const {
    const u64 groups = plan_.block_values / kNttGroup;
    parallel_ranges(count * groups, [&](u64 first, u64 last) {
      for (u64 group = first, size = 0; group < last; group += size) {
        const u64 line = from + group / groups;
        size = std::min(last - group, groups - group % groups);
        convert(lines.values + line * lines.stride + group % groups * kNttGroup,
                writable_bytes_of(packed).data() + group * kNttPrimeBits * kLimbBytes, size * kNttGroup,
                prime_of(lines.first + line));
      }
    });
  }

  void write_lines(TileSink& tile, const Lines& lines) {
    const u64 step = lines_at_once(lines.count);
    Natural packed(step * plan_.slice_limbs());
    for (u64 from = 0; from < lines.count; from += step) {
      throw_if_interrupted();
      const u64 count = std::min(step, lines.count - from);
      for_each_piece(lines, from, count, packed,
                     [](double* values, u8* bytes, u64 size, const NttPrime& prime) {
                       active_kernel().code->ntt.pack(bytes, values, size, prime);
                     });
      tile.append(witness_.see(packed.slice(0, count * plan_.slice_limbs())));
    }
  }

  void read_lines(const Lines& lines, TileSource& source) const {
    const u64 step = lines_at_once(lines.count);
    Natural packed(step * plan_.slice_limbs() + kNttSlackBytes / kLimbBytes);
    for (u64 from = 0; from < lines.count; from += step) {
      const u64 count = std::min(step, lines.count - from);
      source.read(packed.slice(0, count * plan_.slice_limbs()));
      for_each_piece(lines, from, count, packed,
                     [](double* values, const u8* bytes, u64 size, const NttPrime& prime) {
                       active_kernel().code->ntt.unpack(values, bytes, size, kNttPrimeBits, prime);
                     });
    }
  }

  void write_tile(const std::function<void(TileSink&)>& fill) {
    const auto tile = TileSink::open(workshop_.store, plan_, plan_.slices(pass_, index_), task_, context_);
    fill(*tile);
    if (witness_.may_publish(task_.name)) tile->publish();
  }

  // Tasks start at different tiles, so that they do not all turn to the same holder at once.
  u64 in_turn(u64 i, u64 tiles) const { return (i + index_ * tiles / plan_.round_tasks(pass_)) % tiles; }

  // The tile holds this block of every line of its round.
  void columns() {
    const NttPlan block = plan_.block();
    const u64 which = index_ / plan_.blocks() % plan_.sizes.operands, primes = block.primes / plan_.rounds;
    const Window window = product_.operands().at(which);
    Operand operand(workshop_, window.name);
    const u64 rows = ceil_div(window.limbs, plan_.matrix.row_limbs());
    Natural digits(rows * block.row_limbs());
    for (u64 row = 0; row < rows; ++row) {
      window.read(digits.slice(row * block.row_limbs(), block.row_limbs()),
                  row * plan_.matrix.row_limbs() + index_ % plan_.blocks() * block.row_limbs(), operand);
    }
    Buffer<double> plane(block.used_values());
    write_tile([&](TileSink& tile) {
      for (u64 i = 0, prime = index_ / plan_.round_tasks(pass_) * primes; i < primes; ++i, ++prime) {
        transform_columns(plane.data(), {digits, 0, formula_.part == ProductPart::kMiddle && which == 0},
                          block, prime);
        write_lines(tile, {plane.data(), block.row_values, prime * block.used_rows, block.used_rows});
      }
    });
  }

  // The tile holds these lines block by block. In an exchange, each line is multiplied while the next
  // arrives. Files are opened only once, for all the lines.
  void rows() {
    const u64 first = plan_.lines_of(index_).first, count = plan_.lines_of(index_).count;
    const u64 length = plan_.matrix.row_values, blocks = plan_.blocks(),
              tiles = plan_.round_tasks(Pass::kColumns);
    const u64 step = plan_.exchanged ? 1 : count;
    std::vector<std::string> inputs(tiles);
    std::ranges::generate(inputs, [name = product_.column_names(),
                                   i = first / plan_.round_lines() * tiles]() mutable { return name(i++); });
    std::vector<SliceRange> ranges;
    for (u64 from = 0; from < count; from += step) {
      for (u64 i = 0; i < tiles; ++i)
        ranges.push_back({in_turn(i, tiles), first % plan_.round_lines() + from, step});
    }
    const auto source = TileSource::open(workshop_.store, plan_, inputs, ranges, task_, context_);

    // The first operand's lines become the product's. The others' are needed only for one step.
    Buffer<double> values((count + (plan_.sizes.operands - 1) * step) * length);
    const auto row_of = [&](u64 operand, u64 line) {
      return &values[(operand == 0 ? line : count + (operand - 1) * step + line % step) * length];
    };
    for (u64 from = 0; from < count; from += step) {
      for (u64 i = 0; i < tiles; ++i) {
        const u64 tile = in_turn(i, tiles);
        read_lines(
            {row_of(tile / blocks, from) + tile % blocks * plan_.block_values, length, first + from, step},
            *source);
      }
      for (u64 line = from, rows = plan_.matrix.used_rows; line < from + step; ++line) {
        std::vector<double*> factors(formula_.factors.size());
        for (u64 i = 0; i < factors.size(); ++i) factors[i] = row_of(formula_.operand_of(i), line);
        convolve_long_row(factors, length, (first + line) % rows, (first + line) / rows);
      }
    }
    write_tile([&](TileSink& tile) {
      for (u64 block = 0; block < blocks; ++block)
        write_lines(tile, {&values[block * plan_.block_values], length, first, count});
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
    const auto source = TileSource::open(workshop_.store, plan_, inputs, ranges, task_, context_);
    Buffer<double> planes(plan_.lines() * plan_.block_values);
    for (const SliceRange& range : ranges) {
      const u64 first = plan_.lines_of(range.input).first;
      read_lines({&planes[first * plan_.block_values], plan_.block_values, first, range.count}, *source);
    }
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
    const RunTarget target = product_.target();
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
    Adder adder(workshop_, addends(), formula_.constant);
    for (u64 i = 0; i < count; ++i) {
      const u64 at = (index_ + i * blocks) * layout.run_limbs, from = std::max(at, layout.skip);
      if (from >= at + layout.run_limbs) continue;
      const u64 carry =
          adder.add_to(runs.slice(i * stride + from - at, at + layout.run_limbs - from), from - layout.skip);
      add_to(runs.slice(i * stride + layout.run_limbs, kNttCarryLimbs), {&carry, 1});
    }
    witness_.see(runs);
    if (!witness_.may_publish(task_.name)) return;
    RunWriter writer(workshop_, target, index_);
    for (u64 end = stride; end <= runs.size(); end += stride) {
      const u128 carry = u128{runs[end - 1]} << 64 | runs[end - 2];
      writer.add(runs.slice(end - stride, layout.run_limbs), carry);
      if (wraps && end == runs.size()) writer.carry_around(carry + (runs[end - 3] >> (kLimbBits - 1)));
    }
    writer.publish(context_);
  }

  // A chunk's product reaches into the next run by as many limbs as the short operand has. That overhang is
  // the high half of the product with the chunk's top limbs alone, plus 0 or 1. So the next task can compute
  // the high half for itself, and only a small carry passes between the two.
  void multiply_chunk() {
    const u64 size = plan_.chunk_limbs, reach = plan_.sizes.short_limbs, first = index_ * size;
    const u64 shorter = formula_.factors[0].limbs < formula_.factors[1].limbs ? 0 : 1;
    Operand long_operand(workshop_, formula_.factors[1 - shorter].name);
    const Natural b = Operand(workshop_, formula_.factors[shorter].name).read(0, reach);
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
    witness_.see(run.slice(0, size));
    witness_.see({&carry, 1});
    if (!witness_.may_publish(task_.name)) return;
    RunWriter writer(workshop_, product_.target(), index_);
    writer.add(run.slice(0, size), carry);
    writer.publish(context_);
  }

  const Workshop& workshop_;
  const Task& task_;
  TaskContext& context_;
  const TiledProduct& product_;
  const Formula& formula_;
  const TilePlan& plan_;
  TileNames names_;
  Pass pass_;
  u64 index_;
  Witness witness_;
};

}  // namespace

void Tile::run(const Workshop& workshop, const Task& task, TaskContext& context) const {
  TileTask(workshop, *this, task, context).perform();
}

// No tile can be checked alone, so a product that fails is done again from its operands.
void JoinTiles::run(const Workshop& workshop, const Task& task, TaskContext& context) const {
  const Store& store = workshop.store;
  const Identity identity = product.formula.identity();
  if (const auto head = join_runs(workshop, product.target(), identity.pedigree(workshop))) {
    return context.publish(*head, {.products = 1,
                                   .tiles = product.plan.all_tasks(),
                                   .exchange = way.empty() ? std::nullopt : std::optional(way)});
  }

  // In the order of the passes, so that a kill here cannot leave a wrong tile with nothing made from it.
  FolderShelf shelf(store.root);
  const TileNames names = product.names();
  leave_mark(store, names.doubt());
  for (const Window& factor : product.formula.factors) {
    if (!factor.kept_in.empty()) shelf.remove(factor.kept_in);
  }
  shelf.remove(names.folder(Pass::kColumns));
  shelf.remove(names.folder(Pass::kRows));
  for (u64 k = 0; k < product.plan.tasks(Pass::kRuns); ++k) shelf.remove(names.tile(Pass::kRuns, k));
  identity.investigate(workshop);
  throw BadShard::missing(task.name, "failed its residue check");
}

}  // namespace pqrsa

#include "huge/tile_tasks.h"

#include "arith/multiply.h"
#include "arith/ntt_passes.h"
#include "base/threads.h"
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
        plan_(product_.plan),
        names_(product_.names()),
        pass_(tile.pass),
        index_(tile.index) {}

  // A product's check cannot tell which tile was wrong. So when it is done again, each tile is computed
  // twice, once without the vector units, and a node that disagrees with itself is found out.
  void perform() {
    if (!workshop_.store.has(names_.doubt())) return compute();
    const std::unique_ptr<const Kernel, void (*)(const Kernel*)> usual(
        &active_kernel(), [](const Kernel* kernel) { use_kernel(*kernel); });
    use_kernel(find_kernel("portable"));
    seen_.emplace();
    compute();
    use_kernel(*usual);
    seen_.emplace();
    compute();
  }

 private:
  void compute() {
    if (plan_.chunk_limbs != 0) return multiply_chunk();
    pass_ == Pass::kColumns ? columns() : (pass_ == Pass::kRows ? rows() : runs());
  }

  ConstLimbs witnessed(ConstLimbs limbs) const {
    if (seen_) seen_->add(bytes_of(limbs));
    return limbs;
  }

  bool may_publish() const {
    if (!seen_) return true;
    const Digest digest = seen_->finish();
    const std::optional<Digest> first = std::exchange(first_digest_, digest);
    if (first && digest != *first) throw WrongResult(task_.name + " came out two ways");
    return first.has_value();
  }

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

  void write_lines(ShardWriter& tile, const Lines& lines) const {
    const u64 step = lines_at_once(lines.count);
    Natural packed(step * plan_.slice_limbs());
    for (u64 from = 0; from < lines.count; from += step) {
      throw_if_interrupted();
      const u64 count = std::min(step, lines.count - from);
      for_each_piece(lines, from, count, packed,
                     [](double* values, u8* bytes, u64 size, const NttPrime& prime) {
                       active_kernel().code->ntt.pack(bytes, values, size, prime);
                     });
      tile.append(witnessed(packed.slice(0, count * plan_.slice_limbs())));
    }
  }

  void read_lines(const Lines& lines, const std::string& name, u64 first_slice) const {
    const ShardReader tile(workshop_.store, name);
    const u64 step = lines_at_once(lines.count);
    Natural packed(step * plan_.slice_limbs() + kNttSlackBytes / kLimbBytes);
    for (u64 from = 0; from < lines.count; from += step) {
      const u64 count = std::min(step, lines.count - from);
      tile.read(packed.slice(0, count * plan_.slice_limbs()), (first_slice + from) * plan_.slice_limbs());
      for_each_piece(lines, from, count, packed,
                     [](double* values, const u8* bytes, u64 size, const NttPrime& prime) {
                       active_kernel().code->ntt.unpack(values, bytes, size, kNttPrimeBits, prime);
                     });
    }
  }

  void write_tile(u64 slices, const std::function<void(ShardWriter&)>& fill) const {
    const Store store = aligned_to(workshop_.store, plan_.slice_limbs());
    ShardWriter tile(store, task_.name, slices * plan_.slice_limbs());
    fill(tile);
    if (!may_publish()) return;
    tile.close({});
    context_.publish(tile);
  }

  // The tile holds this block of every line. The long operand's blocks are numbered first.
  void columns() const {
    const NttPlan block = plan_.block();
    Operand operand(workshop_, index_ < plan_.blocks() ? product_.long_operand : product_.short_operand);
    const u64 rows =
        ceil_div(index_ < plan_.blocks() ? plan_.long_limbs : plan_.short_limbs, plan_.matrix.row_limbs());
    Natural digits(rows * block.row_limbs());
    for (u64 row = 0; row < rows; ++row) {
      operand.read(digits.slice(row * block.row_limbs(), block.row_limbs()),
                   row * plan_.matrix.row_limbs() + index_ % plan_.blocks() * block.row_limbs());
    }
    Buffer<double> plane(block.used_values());
    write_tile(plan_.lines(), [&](ShardWriter& tile) {
      for (u64 prime = 0; prime < block.primes; ++prime) {
        transform_columns(plane.data(), {digits}, block, prime);
        write_lines(tile, {plane.data(), block.row_values, prime * block.used_rows, block.used_rows});
      }
    });
  }

  // The tile holds these lines block by block.
  void rows() const {
    const u64 length = plan_.matrix.row_values, first = index_ * plan_.task_lines,
              count = plan_.lines_of_task(index_);
    Buffer<double> values(2 * count * length);
    const auto block_of = [&](u64 operand, u64 block) {
      return Lines{&values[operand * count * length + block * plan_.block_values], length, first, count};
    };
    for (u64 tile = 0; tile < plan_.tasks(Pass::kColumns); ++tile) {
      read_lines(block_of(tile / plan_.blocks(), tile % plan_.blocks()), names_.tile(Pass::kColumns, tile),
                 first);
    }
    for (u64 i = 0; i < count; ++i) {
      const u64 line = first + i, rows = plan_.matrix.used_rows;
      convolve_long_row(std::array{&values[i * length], &values[(count + i) * length]}, length, line % rows,
                        line / rows);
    }
    write_tile(count * plan_.blocks(), [&](ShardWriter& tile) {
      for (u64 block = 0; block < plan_.blocks(); ++block) write_lines(tile, block_of(0, block));
    });
  }

  void runs() const {
    const NttPlan block = plan_.block();
    Buffer<double> planes(plan_.lines() * block.row_values);
    for (u64 tile = 0; tile < plan_.tasks(Pass::kRows); ++tile) {
      const u64 first = tile * plan_.task_lines, count = plan_.lines_of_task(tile);
      read_lines({&planes[first * block.row_values], block.row_values, first, count},
                 names_.tile(Pass::kRows, tile), index_ * count);
    }
    const u64 run_limbs = block.row_limbs(), stride = run_limbs + kNttCarryLimbs;
    Natural runs(block.used_rows * stride);
    recombine({runs, 0, stride, plan_.matrix.length()}, planes.data(), block);
    witnessed(runs);
    if (!may_publish()) return;
    RunWriter writer(workshop_, product_.target(), index_);
    for (u64 at = 0; at < runs.size(); at += stride) {
      writer.add(runs.slice(at, run_limbs), u128{runs[at + run_limbs + 1]} << 64 | runs[at + run_limbs]);
    }
    writer.publish(context_);
  }

  // A chunk's product reaches into the next run by as many limbs as the short operand has. That overhang is
  // the high half of the product with the chunk's top limbs alone, plus 0 or 1. So the next task can compute
  // the high half for itself, and only a small carry passes between the two.
  void multiply_chunk() const {
    const u64 size = plan_.chunk_limbs, reach = plan_.short_limbs, first = index_ * size;
    Operand long_operand(workshop_, product_.long_operand);
    const Natural b = Operand(workshop_, product_.short_operand).read(0, reach);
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
    witnessed(run.slice(0, size));
    witnessed({&carry, 1});
    if (!may_publish()) return;
    RunWriter writer(workshop_, product_.target(), index_);
    writer.add(run.slice(0, size), carry);
    writer.publish(context_);
  }

  const Workshop& workshop_;
  const Task& task_;
  TaskContext& context_;
  TiledProduct product_;
  const TilePlan& plan_;
  TileNames names_;
  Pass pass_;
  u64 index_;
  mutable std::optional<Sha256> seen_;
  mutable std::optional<Digest> first_digest_;
};

}  // namespace

// The passes share the arithmetic of the whole product evenly. A tile's limbs are packed once, and unpacked
// once.
Cost Tile::cost() const {
  const TilePlan& plan = product.plan;
  const u64 reach = plan.short_limbs;
  if (plan.chunk_limbs != 0) {
    return product.target().with_segment({.products = {{1, plan.chunk_limbs, reach}, {2, reach, reach}},
                                          .read_limbs = plan.chunk_limbs + 2 * reach,
                                          .read_files = 2},
                                         index);
  }
  const u64 slice_limbs = plan.slice_limbs() + sizeof(Tag) / kLimbBytes;
  const u64 tasks = plan.tasks(pass), block_limbs = plan.lines() * slice_limbs;
  Cost cost{.products = {{1 / (3 * real(tasks)), plan.long_limbs, reach}}};
  if (pass == Pass::kColumns) {
    cost.read_limbs = (plan.long_limbs + reach) / tasks;
    cost.passed_limbs = cost.written_limbs = block_limbs;
  } else if (pass == Pass::kRows) {
    cost.written_limbs = plan.lines_of_task(index) * plan.blocks() * slice_limbs;
    cost.read_limbs = 2 * cost.written_limbs;
    cost.passed_limbs = 3 * cost.written_limbs;
    cost.read_files = plan.tasks(Pass::kColumns);
  } else {
    cost.passed_limbs = cost.read_limbs = block_limbs;
    cost.read_files = plan.tasks(Pass::kRows);
    cost = product.target().with_segment(cost, index);
  }
  return cost;
}

void Tile::run(const Workshop& workshop, const Task& task, TaskContext& context) const {
  TileTask(workshop, *this, task, context).perform();
}

// No tile can be checked alone, so a product that fails is done again from its operands.
void JoinTiles::run(const Workshop& workshop, const Task& task, TaskContext& context) const {
  const Store& store = workshop.store;
  const Pedigree pedigree = workshop.of_product(pedigree_of(store, product.long_operand),
                                                pedigree_of(store, product.short_operand));
  if (const auto head = join_runs(workshop, product.target(), pedigree))
    return context.publish(*head, {.products = 1, .tiles = product.plan.all_tasks()});

  // In the order of the passes, so that a kill here cannot leave a wrong tile with nothing made from it.
  FolderShelf shelf(store.root);
  const TileNames names = product.names();
  publish_text(store.path(names.doubt()), "", Access::kUmask);
  shelf.remove(names.folder(Pass::kColumns));
  shelf.remove(names.folder(Pass::kRows));
  for (u64 k = 0; k < product.plan.tasks(Pass::kRuns); ++k) shelf.remove(names.tile(Pass::kRuns, k));
  workshop.suspect(product.long_operand, product.plan.long_limbs);
  workshop.suspect(product.short_operand, product.plan.short_limbs);
  throw BadShard::missing(task.name, "failed its residue check");
}

}  // namespace pqrsa

#include "huge/product.h"

#include "arith/multiply.h"

namespace pqrsa {
namespace {

void multiply_in_memory(const Workshop& workshop, const Task& task, TaskContext& context) {
  IntegerReader a(workshop.store, task.args.at("a")), b(workshop.store, task.args.at("b"));
  Natural product(a.limbs() + b.limbs());
  {
    Natural x(a.limbs()), y(b.limbs());
    a.read(x, 0);
    b.read(y, 0);
    multiply(product, x, y);
  }
  const Pedigree left = a.note(), right = b.note();
  workshop.publish_checked(context, task.name, product.slice(0, task.args.at("limbs")),
                           {workshop.ring.multiply(left.residue, right.residue), left.origin + right.origin},
                           {{"products", 1}});
}

}  // namespace

Recipe product_recipe(const Planner& planner, const ProductSpec& spec, const Stored& a, const Stored& b) {
  Task task = spec.task;
  task.operation = "multiply";
  task.args = {{"a", a.node.name}, {"b", b.node.name}, {"limbs", spec.limbs}};
  task.memory_bytes = 2 * (a.limbs + b.limbs) * kLimbBytes + multiply_scratch_bytes(a.limbs, b.limbs);
  task.place = planner.place(task.memory_bytes, spec.for_big_node);
  return {.inputs = {a.node, b.node}, .task = task};
}

void add_product_operations(Operations& operations, const Workshop& workshop) {
  operations["multiply"] = std::bind_front(multiply_in_memory, workshop);
}

}  // namespace pqrsa

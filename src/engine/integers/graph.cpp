#include "engine/integers/graph.h"

#include "engine/integers/product.h"

namespace pqrsa {

Product Product::middle(const Stored& x, const View& factor, i64 first, u64 limbs) {
  const u64 start = factor.limbs + kWindowGuardLimbs;
  return {ProductPart::kMiddle, {{x, first - static_cast<i64>(start), start + limbs}, factor}, start, limbs};
}

Formula Product::formula() const {
  Formula formula{.part = part, .first = first, .limbs = limbs, .constant = constant, .estimates = estimates};
  for (const View& factor : factors) formula.factors.push_back(factor.window());
  for (const Term& addend : addends) formula.addends.push_back(addend.summand());
  return formula;
}

std::vector<Stored> Product::inputs() const {
  std::vector<Stored> all;
  all.reserve(addends.size() + factors.size());
  for (const Term& addend : addends) all.push_back(addend.value);
  for (const View& factor : factors) all.push_back(factor.value);
  return all;
}

Graph Graph::in_stage(const std::string& stage, u64 level, u64 abreast) const {
  Graph graph = *this;
  graph.stage_ = stage;
  graph.level_ = level;
  graph.abreast_ = abreast;
  return graph;
}

Task Graph::task(const std::string& name, u64 memory_bytes) const {
  return {.name = name,
          .stage = stage_,
          .level = level_,
          .memory_bytes = memory_bytes,
          .place = Placement::kAnywhere};
}

Task Graph::integer_task(const std::string& name, u64 memory_bytes) const {
  Task own = task(name, memory_bytes);
  own.place = planner_->ordinary_place();
  own.may_hold = name != file_;
  if (!saved_) own.unsaved = {name};
  return own;
}

Graph Graph::unbounded() const {
  Graph graph = *this;
  graph.planner_ = std::make_shared<const Planner>(planner_->unbounded());
  return graph;
}

Graph Graph::saved_from(u64 spare_lengths) const {
  Graph graph = *this;
  graph.saved_ = spare_lengths <= planner_->scratch().spare_lengths;
  return graph;
}

Graph Graph::with_file(const std::string& name) const {
  Graph graph = *this;
  graph.file_ = name;
  return graph;
}

Recipe::Scratch Graph::reservation(u64 bytes) const {
  return planner_->scratch().bounded() ? Recipe::Scratch{bytes, bytes} : Recipe::Scratch();
}

Stored Graph::product(const std::string& name, const Product& product) const {
  const auto recipe = std::make_shared<const Recipe>(product_recipe(*this, {integer_task(name), product}));
  return {{.name = name,
           .recipe = [recipe] { return *recipe; },
           .spent = [spent = product_scratch(name) + spent_of(product.inputs())] { return spent; }},
          product.limbs};
}

Stored Graph::slice(const std::string& name, const Stored& x, u64 first, u64 count) const {
  return sum(name, {.limbs = count, .terms = {{x, -static_cast<i64>(first)}}});
}

Nodes nodes_of(const std::vector<Stored>& values) {
  return {values.size(),
          [list = std::make_shared<const std::vector<Stored>>(values)](u64 i) { return (*list)[i].node; }};
}

Nodes spent_of(const std::vector<Stored>& values) {
  std::vector<Stored> spent = values;
  std::erase_if(spent, std::mem_fn(&Stored::keep));
  return nodes_of(spent);
}

Stored after(const Nodes& before, Stored x) {
  x.node.recipe = [before, recipe = x.node.recipe] { return Recipe{.inputs = before, .then = recipe}; };
  return x;
}

Stored also_spending(Stored x, const Nodes& spent) {
  x.node.spent = [all = x.node.spent() + spent] { return all; };
  return x;
}

}  // namespace pqrsa

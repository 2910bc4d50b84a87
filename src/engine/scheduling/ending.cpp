#include "engine/scheduling/ending.h"

#include <algorithm>
#include <array>

namespace pqrsa {
namespace {

constexpr std::array<std::string_view, 4> kWords{"work", "big-node", "stopped", "done"};

}  // namespace

template <>
void json_nodes::write(Json& node, const Next& value) {
  set(node, std::string(kWords.at(static_cast<u64>(value))));
}

template <>
void json_nodes::read(Next& value, const Json& node) {
  std::string word;
  get(word, node);
  const auto found = std::ranges::find(kWords, word);
  value = found == kWords.end() ? Next::kWork : static_cast<Next>(found - kWords.begin());
}

}  // namespace pqrsa

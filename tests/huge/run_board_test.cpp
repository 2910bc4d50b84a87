#include "huge/run_board.h"

#include <gtest/gtest.h>

#include "files/system.h"
#include "tests/support/folder.h"

namespace pqrsa {
namespace {

// Another job clears the folder of tiles just as this one is about to publish its plan there.
struct Rival : System {
  int link(const fs::path& from, const fs::path& to) override {
    if (to.filename() == "plan.json" && !std::exchange(has_cleared, true)) fs::remove_all(to.parent_path());
    return System::link(from, to);
  }

  bool has_cleared = false;
};

TEST(RunBoard, TheFirstPlanStandsThoughItsFolderWasCleared) {
  const TestFolder folder;
  const ProductSizes sizes{kMiB, kMiB, 2 * kMiB};
  const auto settle = [&](u64 memory_bytes) {
    const Graph graph = graph_in_run(folder.path(), {{.memory_bytes = memory_bytes}}, {});
    return graph.board().settle_plan(graph.planner(), graph.task("work/c.h5"), sizes).value().digest();
  };
  Rival rival;
  use_system(&rival);
  std::string first;
  EXPECT_NO_THROW(first = settle(kMiB));
  use_system(nullptr);
  EXPECT_TRUE(rival.has_cleared);
  EXPECT_EQ(settle(16 * kMiB), first);
}

}  // namespace
}  // namespace pqrsa

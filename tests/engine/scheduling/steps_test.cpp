#include <gtest/gtest.h>

#include "engine/scheduling/task.h"

namespace pqrsa {
namespace {

TEST(Steps, WorkersCanDoEveryKindThatIsPlanned) {
  const StepKinds& kinds = StepKinds::all();
  EXPECT_TRUE(kinds.planned.contains("tile"));
  for (const std::string_view kind : kinds.planned) EXPECT_TRUE(kinds.added.contains(kind)) << kind;
}

}  // namespace
}  // namespace pqrsa

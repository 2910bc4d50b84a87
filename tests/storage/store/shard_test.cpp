#include <thread>

#include "base/clock.h"
#include "storage/store/integer.h"
#include "tests/support/folder.h"
#include "tests/support/numbers.h"

namespace pqrsa {
namespace {

struct Answer {
  u64 answer = 0;
};
PQRSA_RECORD(Answer, answer)

class Shards : public testing::TestWithParam<bool> {
 protected:
  TestFolder folder_;
  Store store_{
      folder_.path(), Secret::random(), "job", {.seal = GetParam(), .block_limbs = 8, .segment_limbs = 50}};
  Natural value_ = random_limbs(37, 1);

  void put(const std::string& name, ConstLimbs limbs) {
    write_shard(store_, name, limbs, Answer{42})->publish();
  }
  bool holds_value(const std::string& name) {
    return std::ranges::equal(ShardReader(store_, name).read_all(), value_);
  }
};
INSTANTIATE_TEST_SUITE_P(, Shards, testing::Bool(),
                         [](const auto& each) { return each.param ? "sealed" : "plain"; });

TEST_P(Shards, EveryRangeReadsBackWhateverPiecesWereAppended) {
  ShardWriter writer(store_, "a/b.h5", value_.size());
  for (u64 at = 0, size = 1; at < value_.size(); at += size, size += 4)
    writer.append(clipped(value_, at, size));
  writer.close(Answer{42});
  EXPECT_FALSE(store_.has("a/b.h5"));
  writer.publish();
  const ShardReader reader(store_, "a/b.h5");
  EXPECT_EQ(reader.note().as<Answer>().answer, 42);
  for (u64 first = 0; first <= value_.size(); ++first) {
    for (u64 count = 0; first + count <= value_.size(); ++count) {
      Natural part(count);
      reader.read(part, first);
      ASSERT_TRUE(std::ranges::equal(part, value_.slice(first, count)));
    }
  }
}

TEST_P(Shards, TheFirstPublicationWinsAndIsPrivate) {
  put("x.h5", value_);
  put("x.h5", random_limbs(5, 2));
  EXPECT_TRUE(holds_value("x.h5"));
  EXPECT_EQ(fs::status(store_.path("x.h5")).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  const std::string bytes = read_text(store_.path("x.h5"), kMiB);
  const bool in_the_clear = !std::ranges::search(bytes_of(bytes), bytes_of(value_.slice(0, 2))).empty();
  EXPECT_EQ(in_the_clear, !GetParam());
  EXPECT_EQ(bytes.find("answer"), std::string::npos);
}

TEST_P(Shards, AnotherNameOrRunDoesNotOpenIt) {
  put("x.h5", value_);
  fs::copy_file(store_.path("x.h5"), store_.path("y.h5"));
  EXPECT_THROW(holds_value("y.h5"), BadShard);
  store_.secret = Secret::random();
  EXPECT_THROW(holds_value("x.h5"), BadShard);
}

TEST_P(Shards, NoFlippedBitOrTruncationGivesOtherLimbs) {
  put("x.h5", value_);
  const File file = File::open_for_update(store_.path("x.h5"));
  std::string bytes = read_text(file.path(), kMiB);
  u64 refused = 0;
  const auto refuses_or_is_right = [&] {
    try {
      return holds_value("x.h5");
    } catch (const BadShard&) {
      ++refused;
      return true;
    }
  };
  for (u64 at = 0; at < bytes.size(); ++at) {
    file.write_at(std::array<u8, 1>{static_cast<u8>(bytes[at] ^ (1 << at % 8))}, at);
    ASSERT_TRUE(refuses_or_is_right()) << at;
    file.write_at(bytes_of(bytes).subspan(at, 1), at);
  }
  EXPECT_GT(refused, value_.size() * kLimbBytes);
  for (u64 size = bytes.size(); size > 0; size -= std::min<u64>(size, 61)) {
    fs::resize_file(file.path(), size - 1);
    ASSERT_THROW(holds_value("x.h5"), BadShard) << size;
  }
}

TEST_P(Shards, AFileThatShowsLateIsWaitedFor) {
  EXPECT_THROW(holds_value("late.h5"), BadShard);
  const auto writer = write_shard(store_, "late.h5", value_, {});
  store_.options.visibility_seconds = 60;
  const std::jthread other_node([&] {
    sleep_seconds(0.2);
    writer->publish();
  });
  EXPECT_TRUE(holds_value("late.h5"));
}

TEST_P(Shards, IntegersOnBothSidesOfTheSegmentSize) {
  for (const u64 size : {0, 49, 50, 51, 100, 333}) {
    const Natural value = random_limbs(size, size);
    const std::string name = std::to_string(size) + ".h5";
    write_integer(store_, name, value, {})->publish();
    EXPECT_EQ(list_folder(store_.path(parts_of(name))).size(), size <= 50 ? 0 : ceil_div(size, 50));
    IntegerReader reader(store_, name);
    Natural back(size + 9);
    for (const u64 first : {0, 7, 60, 400}) {
      reader.read(back, first);
      EXPECT_EQ(compare(back, clipped(value, first)), 0) << size << " " << first;
    }
  }
}

TEST(SegmentLayout, CountsLimbsAt2To43Bits) {
  const SegmentLayout layout{.limbs = (u64{1} << 37) - 5, .run_limbs = 83 << 16, .segments = 100};
  u64 total = 0;
  for (u64 k = 0; k < layout.segments; ++k) total += layout.limbs_of_segment(k);
  EXPECT_EQ(total, layout.limbs);
}

}  // namespace
}  // namespace pqrsa

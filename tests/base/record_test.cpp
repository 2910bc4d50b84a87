#include "base/record.h"

#include <gtest/gtest.h>

#include <array>
#include <map>
#include <set>

namespace pqrsa {
namespace {

enum class Colour { kRed, kGreen };

struct Inner {
  i64 below = 0;
  std::array<u8, 2> pair{};
};
PQRSA_RECORD(Inner, below, pair)

struct Outer {
  u64 wide = 7;
  bool flag = false;
  Colour colour = Colour::kRed;
  std::optional<double> share;
  std::vector<Inner> list;
  std::map<std::string, std::set<std::string>> names;
};
PQRSA_RECORD(Outer, wide, flag, colour, share, list, names)

TEST(Records, AreWrittenAsJsonAndReadBack) {
  const std::string text =
      R"({"colour":1,"flag":true,"list":[{"below":-3,"pair":[1,255]}],"names":{"a":["b"]},)"
      R"("share":0.5,"wide":18446744073709551615})";
  EXPECT_EQ(Document(Outer{UINT64_MAX, true, Colour::kGreen, 0.5, {{-3, {1, 255}}}, {{"a", {"b"}}}}).text(),
            text);
  EXPECT_EQ(Document(Document::read<Outer>(text).value()).text(), text);
}

TEST(Records, MayLackFieldsOrHaveOthers) {
  const Outer outer = Document::read<Outer>(R"({"flag":true,"later":1})").value();
  EXPECT_TRUE(outer.flag && outer.wide == 7 && !outer.share);
  EXPECT_EQ(Document(outer).text().find("share"), std::string::npos);
}

TEST(Records, OfTheWrongShapeAreNone) {
  for (const char* text : {"", "{", "[]", R"({"wide":"7"})", R"({"list":{}})", R"({"list":[{"pair":[1]}]})"})
    EXPECT_FALSE(Document::read<Outer>(text)) << text;
}

}  // namespace
}  // namespace pqrsa

// Seeded mutations of valid input for every parser. Each must succeed or throw an Error, and nothing else.
#include <gtest/gtest.h>

#include <fstream>
#include <random>

#include "base/units.h"
#include "campaign/report/file_info.h"
#include "campaign/settings/config.h"
#include "storage/formats/message_file.h"
#include "storage/formats/nist.h"
#include "storage/formats/seed.h"
#include "storage/run/manifest.h"
#include "tests/support/folder.h"

namespace pqrsa {
namespace {

constexpr u64 kRounds = 3000;
const fs::path kFixtures = source_folder() / "tests/fixtures/format1";

// Edits within a header keep its length half of the time, so that they get past the first checks.
std::string mutate(std::string text, std::mt19937_64& random) {
  static const std::vector<std::string> kTokens{"0",   "-1",   "1e400",    "18446744073709551615",
                                                "2.5", "null", "true",     "[]",
                                                "{}",  "\"\"", "\"",       ",",
                                                "\n",  "\xff", "[[[[[[[[", " "};
  for (u64 edits = 1 + random() % 3; edits > 0 && !text.empty(); --edits) {
    const u64 at = random() % (random() % 2 == 0 ? text.size() : std::min<u64>(text.size(), 400)),
              before = text.size();
    const u64 value_end = std::min(text.find_first_of(",}\n", at), text.size());
    const std::string& token = kTokens[random() % kTokens.size()];
    switch (random() % 6) {
      case 0:
        text[at] = static_cast<char>(text[at] ^ 1 << random() % 8);
        break;
      case 1:
        text.resize(at);
        break;
      case 2:
        text.insert(at, token);
        break;
      case 3:
        text.erase(at, random() % 20);
        break;
      default:
        if (const u64 colon = text.rfind(':', at); colon != std::string::npos)
          text.replace(colon + 1, value_end - colon - 1, token);
        if (const u64 padding = text.find("  "); padding != std::string::npos) {
          text.size() > before ? text.erase(padding, text.size() - before)
                               : text.insert(padding, before - text.size(), ' ');
        }
    }
  }
  return text;
}

// Returns how many changed inputs were accepted.
u64 fuzz(const std::string& valid, const std::function<void(const fs::path&)>& parse,
         const char* name = "input") {
  const TestFolder folder;
  const fs::path path = folder.path() / name;
  u64 accepted = 0;
  for (u64 seed = 0; seed <= kRounds; ++seed) {
    std::mt19937_64 random(seed);
    const std::string input = seed == 0 ? valid : mutate(valid, random);
    fs::remove(path);
    std::ofstream(path, std::ios::binary) << input;
    try {
      parse(path);
      accepted += input != valid ? 1 : 0;
    } catch (const Error& error) {
      EXPECT_NE(input, valid) << error.what();
      EXPECT_NE(error.status(), Status::kStorage) << "seed " << seed;
    } catch (const std::exception& error) {
      ADD_FAILURE() << "seed " << seed << ": " << error.what();
    }
  }
  return accepted;
}

std::string fixture(const char* name) { return read_text(kFixtures / name, kMiB); }

TEST(Fuzz, NoChangedKeyIsAccepted) {
  for (const char* name : {"key.pub", "key.sec", "imported.sec"}) {
    const u64 accepted = fuzz(fixture(name), [](const fs::path& path) {
      const FileInfo info = file_info(path, true);
      format_info(info, false);
      if (!info.damaged_blocks.value().empty()) throw Error(Status::kRejected, "damaged");
      if (info.kind == kSecretKeyKind) SecretKey::open(path).unlock(kFixtures / "test.seed");
    });
    EXPECT_EQ(accepted, 0U) << name;
  }
}

TEST(Fuzz, Carriers) {
  const KeyInfo key = PublicKey::open(kFixtures / "key.pub").info;
  for (const auto& entry : std::map<std::string, const char*>{{kCiphertextKind, "message.enc"},
                                                              {kSignatureKind, "message.sig"},
                                                              {kEncapsulationKind, "kem.bin"}}) {
    EXPECT_LT(fuzz(fixture(entry.second),
                   [&](const fs::path& path) {
                     format_info(file_info(path, false), false);
                     read_message_file_header(File::open(path), entry.first, key);
                   }),
              kRounds / 4);
  }
}

TEST(Fuzz, NoChangedStreamOpens) {
  const TestFolder folder;
  const Secret shared = Secret::random();
  seal_stream(File::create(folder.path() / "sealed", Access::kOwner), File::open(kFixtures / "key.pub"),
              shared, [] {});
  const File sink = File::open_for_update("/dev/null");
  EXPECT_EQ(fuzz(read_text(folder.path() / "sealed", kMiB),
                 [&](const fs::path& path) {
                   if (!open_stream(sink, File::open(path), shared, [] {}))
                     throw Error(Status::kRejected, "altered");
                 }),
            0U);
}

TEST(Fuzz, NoChangedNistBlockUnpads) {
  constexpr u64 kBlockBytes = 300;
  std::string block(kBlockBytes + 3, '\0');
  nist_pad(writable_bytes_of(block).first(kBlockBytes), bytes_of(std::string_view("abc")), std::nullopt,
           Secret::random());
  EXPECT_EQ(fuzz(block,
                 [&](const fs::path& path) {
                   std::string root = read_text(path, kMiB);
                   if (root.size() != block.size() || !nist_unpad(writable_bytes_of(root), kBlockBytes).valid)
                     throw Error(Status::kRejected, "altered");
                 }),
            0U);
}

TEST(Fuzz, ManifestsSeedsConfigsAndUnits) {
  EXPECT_LT(fuzz(
                fixture("run/run.json"), [](const fs::path& path) { RunView::open(path.parent_path()); },
                "run.json"),
            kRounds / 4);
  EXPECT_LT(fuzz(fixture("test.seed"), read_seed), kRounds / 2);
  EXPECT_LT(
      fuzz("key_size = \"1.5GiB\"\nprime_bits = \"2^12\"\nmax_time = \"1-02:00:00\"\ntask_time = \"1h30m\"\n",
           read_config),
      kRounds / 2);
}

}  // namespace
}  // namespace pqrsa

// The direction of the NIST vectors that needs their randomness. tests/e2e/test_nist.py does the other.
#include "storage/formats/nist.h"

#include <gtest/gtest.h>

#include "base/json.h"
#include "tests/support/folder.h"

namespace pqrsa {
namespace {

std::vector<u8> bytes_from(const Json& hex) {
  std::vector<u8> bytes(hex.get<std::string>().size() / 2);
  CHECK(bytes.empty() || from_hex(bytes, hex.get<std::string>()));
  return bytes;
}

Secret secret_from(const Json& hex) {
  Secret secret;
  CHECK(from_hex(secret.bytes, hex.get<std::string>()));
  return secret;
}

mpz_class number_of(ConstBytes bytes) {
  mpz_class x;
  mpz_import(x.get_mpz_t(), bytes.size(), -1, 1, 0, 0, bytes.data());
  return x;
}

TEST(NistVectors, PaddingGivesEachCiphertext) {
  const fs::path path = source_folder() / "../shared/vectors/pqrsa15.json";
  if (!file_exists(path)) GTEST_SKIP() << "../shared/vectors is absent";
  const Json vectors = Json::parse(read_text(path, 4 * kMiB));
  const std::vector<u8> key = bytes_from(vectors.at("pk"));
  const mpz_class n = number_of(key);
  ASSERT_EQ(vectors.at("encrypt").size(), 5U);
  for (const Json& vector : vectors.at("encrypt")) {
    std::vector<u8> message(vector.at("mlen").get<u64>()), block(vectors.at("n_bytes").get<u64>() - 1);
    for (u64 i = 0; i < message.size(); ++i) message[i] = i % 251;
    const bool has_tail = nist_has_tail(message.size(), block.size());
    const auto tail_key = has_tail ? std::optional(secret_from(vector.at("aes_key"))) : std::nullopt;
    const u64 head_bytes = nist_head_bytes(message.size(), block.size());
    nist_pad(block, Bytes(message).first(head_bytes), tail_key, secret_from(vector.at("r")));
    const std::vector<u8> expected = bytes_from(vector.at("ct"));
    const mpz_class x = number_of(block);
    EXPECT_TRUE(x * x * x % n == number_of(ConstBytes(expected).first(key.size())));

    std::vector<u8> tail(message.begin() + static_cast<i64>(head_bytes), message.end());
    if (tail_key) std::ranges::copy(BlockSeal(*tail_key).seal(tail, tail, 0), std::back_inserter(tail));
    EXPECT_TRUE(std::ranges::equal(tail, ConstBytes(expected).subspan(key.size())));
  }
}

}  // namespace
}  // namespace pqrsa

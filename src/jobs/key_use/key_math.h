// The parameters of a job that uses a key, and the arithmetic that it is written in.
#pragma once

#include "jobs/input_file.h"
#include "jobs/key_use/private_key.h"
#include "storage/formats/message_file.h"

namespace pqrsa {

// A further ciphertext of a batch.
struct BatchMember {
  static constexpr std::array kStoredAs{StoredName{"integer_file", "carrier"}};

  InputFile integer_file;
  std::string out, second_out;
  u64 exponent = 0;
};
PQRSA_RECORD(BatchMember, integer_file, out, second_out, exponent)

// The parameters of such a run. Paths are absolute, and empty where the command has none.
struct KeyUse {
  static constexpr std::array kStoredAs{StoredName{"integer_file", "carrier"}};

  bool nist = false;
  std::string key, fingerprint;
  InputFile integer_file;  // Holds the integer that comes in.
  InputFile file;          // The message, where the job reads it more than once, or a blind state.
  std::string in;          // What rank 0 reads from start to end while it delivers.
  std::string out, second_out;
  std::string digest;  // Of a message that is signed.
  std::string salt;    // Of a signature that is verified.
  u64 exponent = 0;    // Of a ciphertext under a batch key.
  std::vector<BatchMember> others;
  InputFile key_file, message_file;  // Only so that a later job can tell whether they have changed.

  // One for each ciphertext.
  std::vector<KeyUse> members() const;
  std::vector<std::string> outputs() const;

  // Where the integer lies in the integer file, or in the output.
  u64 integer_offset() const { return nist ? 0 : kHeaderUnitBytes; }
  u64 integer_bytes(const KeyInfo& info) const {
    return nist ? info.params.key_bytes() : info.modulus_bytes();
  }

  // A spooled pipe is known to the user by its own name.
  std::string integer_file_name() const { return in.empty() ? integer_file.path : in; }
};
PQRSA_RECORD(KeyUse, nist, key, fingerprint, integer_file, file, in, out, second_out, digest, salt, exponent,
             others, key_file, message_file)

// How the job takes roots.
enum class RootWay { kNone, kByTrees, kInOneTask };
RootWay root_way(const KeyParams& params, bool imported);

// The arithmetic that a job is written in, on the master.
class KeyMath {
 public:
  // Without a way to take roots, N is read from the key's file, from this offset on. `confirmation` is
  // what follows the integer of a ciphertext.
  KeyMath(const Graph& graph, const KeyUse& use, const KeyInfo& info, RootWay way, u64 modulus_offset_bytes,
          const Digest& confirmation = {});

  static constexpr const char* kOutputName = "work/output.h5";

  static void add_operations(Operations& operations, const Store& store);

  // Whether the last product of a job without trees is there.
  static bool has_result(const fs::path& run);

  const Graph& graph() const { return graph_; }
  const KeyInfo& info() const { return info_; }

  // The first bits of a keystream in the task environment.
  Stored stream(const std::string& name, u64 bits) const;
  static std::string stream_name(const std::string& name);

  // The integer file's integer. The job rejects it unless it is below N.
  Stored input(u64 member = 0);

  Stored product(const PowerTerms<Stored>& terms, const std::string& name = "result") const;

  // x^e, which is x^3 by default.
  Stored power(const Stored& x) const;

  // Checked before anything later is begun.
  Stored root(const Stored& c, bool inverse = false);

  // The roots of all the integer files' integers, for about the cost of one. They are only ever hashed, each
  // into the shard hash_name(member), before `confirm_roots` is called.
  std::vector<Stored> input_roots();
  static std::string hash_name(u64 member);
  // A root whose hash gives the confirmation is right. Only one that does not is raised to its power, which
  // tells a fault from a bad ciphertext.
  void confirm_roots();

  // Ends the job, rejecting the integer file with `problem`, unless the two are equal.
  void require_equal(const Stored& a, const Stored& b, const std::string& problem);

  void write_out(const Stored& x);
  void then(const Node& node) { steps_.push_back(node); }

  // All that was asked for, each step after the one before.
  Node goal() const;

 private:
  Stored root_by_trees(const Stored& c, const mpz_class& e, bool inverse, bool checked = true);
  void require(const Node& comparison, int sign, const std::string& problem, u64 member = 0);

  Graph graph_;
  KeyUse use_;
  KeyInfo info_;
  RootWay way_;
  std::optional<PrivateKey> private_key_;
  Modulus modulus_;
  Digest confirmation_;
  std::optional<Node> deferred_check_;
  std::vector<Node> steps_;
};

}  // namespace pqrsa

#include "run/outputs.h"

#include "files/mark.h"

namespace pqrsa {
namespace {

// The fields in which the parameters of any kind of job name its outputs. A batch has others.
struct NamedOutputs {
  std::string out, second_out;
  std::vector<Document> others;
};
PQRSA_RECORD(NamedOutputs, out, second_out, others)

fs::path claim_of(const Store& store, const fs::path& out, const fs::path& file) {
  const Digest name = Sha256().add(out.string() + "\n" + File::open(file).identity()).finish();
  return store.path(kDeliveringFolder) / to_hex(name);
}

bool is_file(const fs::path& out) { return !is_stream(out) && file_exists(out); }

}  // namespace

std::vector<std::string> outputs_of(const Manifest& manifest) {
  std::vector<Document> members = manifest.params.as<NamedOutputs>().others;
  members.push_back(manifest.params);
  std::vector<std::string> outputs;
  for (const Document& member : members) {
    const auto named = member.as<NamedOutputs>();
    outputs.insert(outputs.end(), {named.out, named.second_out});
  }
  std::erase(outputs, "");
  return outputs;
}

void claim_output(const Store& store, const fs::path& out, const fs::path& file) {
  if (!is_stream(out)) set_mark(claim_of(store, out, file), store.secret);
}

bool is_own_output(const Store& store, const fs::path& out) {
  return file_exists(store.path(kDeliveringFolder)) && is_file(out) &&
         has_mark(claim_of(store, out, out), store.secret);
}

std::string stamps_of_outputs(const Manifest& manifest) {
  std::string stamps;
  for (const std::string& out : outputs_of(manifest))
    stamps += (is_file(out) ? File::open(out).stamp() : "") + "\n";
  return stamps;
}

bool was_written_by(const fs::path& out, const fs::path& mark) {
  return is_file(out) && file_exists(mark) && fs::last_write_time(out) <= fs::last_write_time(mark);
}

void remove_unfinished_outputs(const Manifest& manifest) {
  for (const std::string& out : outputs_of(manifest)) {
    if (!is_stream(out)) remove_temporaries_of(manifest.id, folder_of(out));
  }
}

}  // namespace pqrsa

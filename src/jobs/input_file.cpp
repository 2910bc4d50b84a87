#include "jobs/input_file.h"

#include <fmt/format.h>
#include "jobs/delivery.h"
#include "store/flat_file.h"

namespace pqrsa {
namespace {

std::string digest_of(const fs::path& path) {
  return to_hex(HashTree{"pqrsa input 1"}.of_stream(File::open(path), throw_if_signalled));
}

Error changed(const std::string& path) {
  return {Status::kUsage, path + " has changed since the run began", "restore it, or start a new run"};
}

void for_each_input(const Json& params, const std::function<void(const InputFile&)>& visit) {
  if (params.contains("stamp")) {
    if (const InputFile input = params; !input.path.empty()) visit(input);
  } else if (params.is_structured()) {
    for (const Json& part : params) for_each_input(part, visit);
  }
}

}  // namespace

std::string absolute_path(const fs::path& path) {
  const fs::path whole = fs::absolute(path);
  std::string text = fs::weakly_canonical(whole.parent_path()) / whole.filename();
  if (Json::parse(to_text(text)) != text) {
    throw Error(Status::kUsage, "the path " + text + " is not valid UTF-8", "rename it");
  }
  return text;
}

InputFile InputFile::of(const fs::path& path) {
  if (!file_exists(path)) throw FileError("read", path, ENOENT);
  if (is_stream(path) || fs::is_directory(path)) {
    throw Error(Status::kUsage, path.string() + " is not a regular file",
                "it is read in place, so a pipe or folder will not do");
  }
  return {.path = absolute_path(path), .stamp = File::open(path).stamp()};
}

void InputFile::add_digest() { digest = digest_of(path); }

void InputFile::require_untouched() const {
  if (File::open_as_seen(path).stamp() != stamp) throw changed(path);
}

std::function<void()> watch_inputs(const std::vector<std::string>& paths) {
  std::vector<InputFile> files;
  for (const std::string& path : paths) {
    if (!path.empty()) files.push_back(InputFile::of(path));
  }
  return [files] { std::ranges::for_each(files, &InputFile::require_untouched); };
}

std::vector<InputFile> current_inputs(const Json& params) {
  std::vector<InputFile> inputs;
  for_each_input(params, [&](const InputFile& input) {
    inputs.push_back({input.path, InputFile::of(input.path).stamp, input.digest});
  });
  return inputs;
}

void refuse_changed_inputs(const Json& params) { for_each_input(params, &InputFile::require_same_content); }

void InputFile::require_same_content() const {
  if (of(path).stamp != stamp && (digest.empty() || digest_of(path) != digest)) throw changed(path);
}

}  // namespace pqrsa

#include "engine/scheduling/notices.h"

#include <algorithm>

#include "storage/run/manifest.h"

namespace pqrsa {
namespace {

constexpr const char* kStopFile = "jobs/stopped";

void post(const fs::path& path, const std::string& text) {
  make_folders(path.parent_path());
  try {
    publish_text(path, text + "\n", Access::kUmask);
  } catch (const Error&) {  // A full disk still takes an empty file, and must not keep a run from stopping.
    File::open_for_append(path);
  }
}

std::string first_line(const std::string& text) { return text.substr(0, text.find('\n')); }

}  // namespace

void post_stop(const fs::path& run_dir, const std::string& reason) { post(run_dir / kStopFile, reason); }

void lift_stop(const fs::path& run_dir) {
  if (file_exists(run_dir / kStopFile)) fs::remove(run_dir / kStopFile);
}

std::optional<std::string> stop_reason(const fs::path& run_dir) {
  const std::optional<std::string> text = read_note(run_dir / kStopFile);
  if (!text) return std::nullopt;
  return text->empty() ? "stopped" : first_line(*text);
}

void bar_host(const fs::path& run_dir, const std::string& host, const std::string& reason) {
  std::string name = host.substr(0, 200);
  std::ranges::replace(name, '/', '-');
  post(run_dir / kBarredFolder / name, reason);
}

std::map<std::string, std::string> barred_hosts(const fs::path& run_dir) {
  std::map<std::string, std::string> hosts;
  for (const fs::path& path : list_folder(run_dir / kBarredFolder)) {
    if (path.filename().string().starts_with('.')) continue;
    if (const std::optional<std::string> text = read_note(path)) hosts[path.filename()] = first_line(*text);
  }
  return hosts;
}

}  // namespace pqrsa

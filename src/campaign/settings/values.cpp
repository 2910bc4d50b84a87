#include "campaign/settings/values.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/units.h"

namespace pqrsa {

u64 count_in(Text text, u64 least, u64 most) {
  const u64 value = parse_count(text);
  if (value >= least && value <= most) return value;
  throw Error(Status::kUsage, fmt::format("{} is out of range", value),
              fmt::format("choose from {} to {}", least, most));
}

u64 size_in(Text text, u64 least, u64 most) {
  const u64 value = parse_size(text);
  if (value >= least && value <= most) return value;
  throw Error(
      Status::kUsage, fmt::format("{} is too {}", format_size(value), value < least ? "small" : "large"),
      value < least ? fmt::format("give at least {}, and a unit: a plain number is bytes", format_size(least))
                    : fmt::format("give at most {}", format_size(most)));
}

double positive_duration(Text text) {
  const double seconds = parse_duration(text);
  if (seconds == 0) throw Error(Status::kUsage, "the duration is zero", "give a longer one, or leave it out");
  return seconds;
}

std::string one_of(Text text, const std::vector<std::string>& allowed) {
  if (std::ranges::count(allowed, text) != 0) return text;
  throw Error(Status::kUsage, fmt::format("'{}' is unknown", text),
              fmt::format("choose one of {}", fmt::join(allowed, ", ")));
}

bool truth(Text text) { return one_of(text, {"true", "false"}) == "true"; }

std::string not_empty(Text text) {
  if (text.empty()) throw Error(Status::kUsage, "the value is empty", "give one, or leave the setting out");
  return text;
}

u64 bytes_a_second(Text text) {
  for (const std::string_view bits : {"bit/s", "bps"}) {
    if (text.ends_with(bits)) return size_in(text.substr(0, text.size() - bits.size()) + "B", 8 * kKiB) / 8;
  }
  return size_in(text.ends_with("/s") ? text.substr(0, text.size() - 2) : text, kKiB);
}

std::string one_line(Text text) {
  if (std::ranges::none_of(text, [](unsigned char c) { return std::iscntrl(c) != 0; }))
    return not_empty(text);
  throw Error(Status::kUsage, "the value has a line break or another control character", "remove it");
}

std::map<std::string, u64> uses_in(Text text) {
  std::map<std::string, u64> uses;
  for (std::string use : split_at(',', not_empty(text))) {
    std::erase(use, ' ');
    const u64 sign = use.find('=');
    uses[one_of(use.substr(0, sign), {"encrypt", "decrypt", "sign", "verify"})] +=
        sign == std::string::npos ? 1 : count_in(use.substr(sign + 1), 0, 1'000'000'000);
  }
  return uses;
}

SbatchOptions sbatch_options_in(Text text) {
  const Words words =
      text.ends_with('\n') ? split_at('\n', text) : split_at_spaces(text.empty() ? text : one_line(text));
  for (const std::string& word : words) one_line(word);
  SbatchOptions options = parse_sbatch_options(words);
  refuse_reserved(options);
  return options;
}

}  // namespace pqrsa

#include "base/units.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <optional>
#include <regex>

#include "base/error.h"

namespace pqrsa {
namespace {

constexpr u64 kLongestValue = 64;
constexpr u128 kLargestValue = u128{1} << 62;

// Lower case, without the spaces and underscores that people put inside numbers.
std::string squeeze(std::string_view text) {
  if (text.size() > kLongestValue) throw Error(Status::kUsage, "the value is too long");
  std::string result;
  for (const unsigned char c : text) {
    if (std::isspace(c) == 0 && c != '_') result += static_cast<char>(std::tolower(c));
  }
  return result;
}

// floor(whole.fraction * unit), exactly. Both parts hold at most 19 digits.
u64 scale(const std::string& whole, const std::string& fraction, u64 unit, std::string_view text) {
  u128 value = u128{std::stoull("0" + whole)} * unit;
  u128 denominator = 1;
  for (u64 i = 0; i < fraction.size(); ++i) denominator *= 10;
  value += u128{std::stoull("0" + fraction)} * unit / denominator;
  if (value > kLargestValue) throw Error(Status::kUsage, fmt::format("'{}' is too large", text));
  return static_cast<u64>(value);
}

std::optional<double> parse_clock_time(const std::string& text) {
  static const std::regex kClock(R"((?:(\d{1,5})-)?(\d{1,6}):([0-5]\d):([0-5]\d))");
  std::smatch match;
  if (!std::regex_match(text, match, kClock)) return std::nullopt;
  const auto part = [&](int i) { return match.length(i) == 0 ? 0 : std::stod(match.str(i)); };
  return ((part(1) * 24 + part(2)) * 60 + part(3)) * 60 + part(4);
}

}  // namespace

u64 parse_count(std::string_view text) {
  static const std::regex kPlain(R"(\d{1,19})");
  static const std::regex kPower(R"(2\^([0-5]?\d))");
  const std::string value = squeeze(text);
  std::smatch match;
  if (std::regex_match(value, match, kPower)) return u64{1} << std::stoi(match.str(1));
  if (std::regex_match(value, kPlain)) return scale(value, "", 1, text);
  throw Error(Status::kUsage, fmt::format("'{}' is not a whole number", text),
              "write digits without commas, such as 2048, or a power of two, such as 2^31");
}

u64 parse_size(std::string_view text) {
  static const std::regex kSize(R"((\d{1,19})(?:\.(\d{1,19}))?([a-z]*))");
  static const std::map<std::string, u64> kUnits{
      {"", 1},       {"b", 1},      {"kb", 1'000}, {"mb", 1'000'000}, {"gb", 1'000'000'000},
      {"kib", kKiB}, {"mib", kMiB}, {"gib", kGiB}, {"tib", kTiB},     {"tb", 1'000'000'000'000}};
  const std::string hint =
      "write a number and one of B, kB, MB, GB, TB, KiB, MiB, GiB or TiB, such as 1.5GiB";
  const std::string value = squeeze(text);
  std::smatch match;
  if (!std::regex_match(value, match, kSize)) {
    throw Error(Status::kUsage, fmt::format("'{}' is not a size", text), hint);
  }
  const auto unit = kUnits.find(match.str(3));
  if (unit == kUnits.end()) throw Error(Status::kUsage, fmt::format("'{}' has an unknown unit", text), hint);
  // The paper writes Tb for terabits, so "Mb" could mean either.
  static const std::regex kBits(R"([KMGT]i?b)");
  if (std::regex_search(text.begin(), text.end(), kBits)) {
    throw Error(Status::kUsage, fmt::format("'{}' could mean bits or bytes", text), hint);
  }
  return scale(match.str(1), match.str(2), unit->second, text);
}

double parse_duration(std::string_view text) {
  static const std::regex kTerm(R"((\d{1,9}(?:\.\d{1,9})?)(ms|s|sec|m|min|h|d)(?![a-z]))");
  static const std::map<std::string, double> kUnits{{"ms", 1e-3}, {"s", 1},    {"sec", 1},  {"m", 60},
                                                    {"min", 60},  {"h", 3600}, {"d", 86400}};
  std::string rest = squeeze(text);
  if (rest == "0") return 0;
  if (const auto seconds = parse_clock_time(rest)) return *seconds;
  double seconds = 0;
  do {
    std::smatch match;
    if (!std::regex_search(rest, match, kTerm, std::regex_constants::match_continuous)) {
      throw Error(Status::kUsage, fmt::format("'{}' is not a duration", text),
                  "give a unit (ms, s, m, h or d), such as 90s or 1h30m, or write [days-]hh:mm:ss");
    }
    seconds += std::stod(match.str(1)) * kUnits.at(match.str(2));
    rest = match.suffix();
  } while (!rest.empty());
  return seconds;
}

std::string format_count(u64 count) {
  std::string text = std::to_string(count);
  for (u64 end = text.size(); end > 3; end -= 3) text.insert(end - 3, 1, ',');
  return text;
}

std::string format_size(u64 bytes) {
  constexpr std::array kNames{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  u64 unit = 0;
  double value = real(bytes);
  for (; value >= 1024; value /= 1024) ++unit;
  const int decimals = value == std::floor(value) || value >= 100 ? 0 : (value >= 10 ? 1 : 2);
  return fmt::format("{:.{}f} {}", value, decimals, kNames.at(unit));
}

std::string format_duration(double seconds) {
  if (seconds < 59.95) return fmt::format("{:.1f}s", seconds);
  const auto whole = static_cast<u64>(std::llround(std::min(seconds, 1e15)));
  if (whole < 3600) return fmt::format("{}m{:02}s", whole / 60, whole % 60);
  if (whole < 86400) return fmt::format("{}h{:02}m", whole / 3600, whole / 60 % 60);
  return fmt::format("{}d{:02}h", whole / 86400, whole / 3600 % 24);
}

}  // namespace pqrsa

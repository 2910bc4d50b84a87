#include "storage/formats/text.h"

#include <iconv.h>

#include <algorithm>
#include <cstdint>

#include "base/error.h"

namespace pqrsa {
namespace {

// Nothing unless all of it converts. `growth` bounds the bytes that come out for each that goes in.
std::optional<std::string> converted(std::string text, const char* from, const char* to, u64 growth) {
  iconv_t converter = iconv_open(to, from);
  if (reinterpret_cast<std::intptr_t>(converter) == -1)
    throw refused_by_system(std::string("cannot load the converter from ") + from);
  std::string result(growth * text.size(), '\0');
  char *in = text.data(), *out = result.data();
  std::size_t in_bytes = text.size(), out_bytes = result.size();
  iconv(converter, &in, &in_bytes, &out, &out_bytes);
  iconv_close(converter);
  if (in_bytes != 0) return std::nullopt;
  result.resize(result.size() - out_bytes);
  return result;
}

bool has_wide_mark(std::string_view bytes) {
  return bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
}

bool is_plain(char c) { return (c >= ' ' && c <= '~') || (c >= '\t' && c <= '\r'); }

// As in UTF-16 without its mark, in either order.
bool alternates_with_zeros(std::string_view bytes) {
  for (u64 i = 1; i < bytes.size(); ++i) {
    if ((bytes[i] == 0) == (bytes[i - 1] == 0)) return false;
  }
  return bytes.size() >= 4;
}

}  // namespace

bool is_utf8(std::string_view text) {
  return converted(std::string(text), "UTF-8", "UTF-32LE", 4).has_value();
}

std::string from_utf16(std::string bytes) {
  if (!has_wide_mark(bytes)) return bytes;
  std::optional<std::string> text = converted(bytes, "UTF-16", "UTF-8", 2);
  return text ? *std::move(text) : std::move(bytes);
}

std::optional<std::string> as_text(std::string_view start) {
  constexpr u64 kManyBytes = 32;
  std::string text(start.substr(0, kTellingBytes));
  if (has_wide_mark(text) || alternates_with_zeros(text)) {
    text = from_utf16(text);
    std::erase(text, '\0');
  }
  const u64 plain = std::ranges::count_if(text, is_plain);
  const u64 high = std::ranges::count_if(text, [](u8 c) { return c >= 0x80; });
  // The sample may end within a character.
  const u64 whole = start.size() < kTellingBytes
                        ? text.size()
                        : text.rend() - std::find_if(text.rbegin(), text.rend(), is_plain);
  const bool clean = plain != 0 && plain + high == text.size() && is_utf8(text.substr(0, whole)) &&
                     (text.size() < kManyBytes || 10 * plain >= text.size());
  const bool nearly = text.size() >= kManyBytes && 10 * plain >= 9 * text.size();
  return clean || nearly ? std::optional(text) : std::nullopt;
}

}  // namespace pqrsa

// Text as people save it, and how to tell it from raw bytes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/types.h"

namespace pqrsa {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

bool is_utf8(std::string_view text);

// UTF-16 that begins with its mark becomes UTF-8. Anything else stays as it is.
std::string from_utf16(std::string bytes);

// How much of a file the next function needs.
constexpr u64 kTellingBytes = 256;

// The characters that a file begins with, if it is text in any usual encoding. Random bytes pass for text
// less than once in 10^9 from 32 of them on, and more often below that.
std::optional<std::string> as_text(std::string_view start);

}  // namespace pqrsa

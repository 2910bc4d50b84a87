#include "jobs/number_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/units.h"
#include "engine/integers/linear_passes.h"
#include "math/arith/natural.h"
#include "storage/formats/text.h"

namespace pqrsa {
namespace {

// What typesetters put within a long number: spaces that do not break, thin ones, and places for a break.
constexpr std::array<std::string_view, 8> kWideSpaces{"\u00A0", "\u00AD", "\u2007", "\u2009",
                                                      "\u200A", "\u200B", "\u202F", kByteOrderMark};

int digit_value(char c) {
  if (c >= '0' && c <= '9') return c - '0';
  return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : 16;
}

void check_conversion(const std::string& digits, int base, const mpz_class& x) {
  constexpr u64 kPrime = (u64{1} << 59) - 55;  // So that 16 times a residue fits a word.
  u64 residue = 0;
  for (const char c : digits) residue = (residue * base + digit_value(c)) % kPrime;
  if (residue != mpz_fdiv_ui(x.get_mpz_t(), kPrime)) throw WrongResult("a number and its digits disagree");
}

class Scanner {
 public:
  Scanner(std::string_view text, int base, const std::string& source)
      : rest_(text), source_(source), numeral_{base} {}

  Numeral scan() {
    skip_blanks();
    skip_label();
    take("+");
    if (is_hex() && !take("0x")) take("0X");
    numeral_.digits.reserve(rest_.size());
    for (u64 last_line = 0; skip_blanks(), !rest_.empty(); rest_.remove_prefix(1)) {
      if (digit_value(rest_[0]) >= numeral_.base) {
        end_group();
        continue;
      }
      if (rest_[0] != '0' || !numeral_.digits.empty()) numeral_.digits += rest_[0];
      if (std::exchange(last_line, line_) != line_) ++numeral_.lines;
      ++group_digits_;
    }
    if (numeral_.lines == 0) throw Error(Status::kUsage, source_ + " holds no digits", "check the path");
    if (grouped_ && group_digits_ != group_size()) throw bad_group();
    return std::move(numeral_);
  }

 private:
  bool is_hex() const { return numeral_.base == 16; }
  u64 group_size() const { return is_hex() ? 2 : 3; }

  bool take(std::string_view word) {
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  // bc ends a line that goes on with a backslash.
  void skip_blanks() {
    while (!rest_.empty() && digit_value(rest_[0]) == 16) {
      if (take("\r\n") || take("\n") || take("\r") || take("\\\r\n") || take("\\\n")) {
        ++line_;
      } else if (rest_[0] == '#') {
        rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_of("\r\n")));
      } else if (!take(" ") && !take("\t") && !take("_") &&
                 std::ranges::none_of(kWideSpaces, [&](std::string_view space) { return take(space); })) {
        return;
      }
    }
  }

  // As in "RSA-100 =" or "Modulus:". In hex, "ab:" is a byte.
  void skip_label() {
    constexpr u64 kMostLabelBytes = 64;
    const u64 end = rest_.substr(0, kMostLabelBytes).find_first_of("=:\r\n");
    if (end == std::string_view::npos || std::isalpha(static_cast<u8>(rest_[0])) == 0) return;
    const bool is_byte = is_hex() && rest_.find_first_not_of("0123456789abcdefABCDEF ") == end;
    if (rest_[end] != '=' && (rest_[end] != ':' || is_byte)) return;
    rest_.remove_prefix(end + 1);
    skip_blanks();
  }

  // Groups of any other length may be a list, a fraction, or bytes that have lost their zeros.
  void end_group() {
    if (is_hex() ? rest_[0] != ':' : rest_[0] != ',' && rest_[0] != '\'') throw stray();
    if (group_digits_ == 0 || group_digits_ > group_size() || (grouped_ && group_digits_ != group_size()))
      throw bad_group();
    grouped_ = true;
    group_digits_ = 0;
  }

  Error fault(const std::string& problem, const std::string& hint) const {
    return {Status::kUsage, fmt::format("{}:{}: {}", source_, line_, problem), hint};
  }

  Error bad_group() const {
    return fault(
        fmt::format("a group has {} digits, where {} belong", group_digits_, group_size()),
        "the file must hold one whole number; copy it again, or remove the marks between its digits");
  }

  Error stray() const {
    const char c = rest_[0];
    const bool shows = c > ' ' && c <= '~';
    const char* hint = "the file must hold one whole number, written out, and nothing else";
    if (!is_hex() && (digit_value(c) < 16 || c == 'x' || c == 'X' || c == ':'))
      hint = "if the number is in hex, give --format hex; the file must hold nothing else";
    if (!shows) hint = "save it as text in UTF-8, or give --format raw for bytes";
    if (rest_.starts_with("----")) hint = "if this is a key in PEM, `pqrsa import --format pem` reads it";
    return fault(fmt::format("{} is not a {} digit",
                             shows ? fmt::format("'{}'", c) : fmt::format("byte {:#04x}", static_cast<u8>(c)),
                             is_hex() ? "hex" : "decimal"),
                 hint);
  }

  std::string_view rest_;
  const std::string& source_;
  Numeral numeral_;
  u64 line_ = 1, group_digits_ = 0;
  bool grouped_ = false;
};

// For each byte of a file that is read, and of a number that is written: the copies, and GMP's scratch.
constexpr u64 kReadingGrowth = 8, kWritingGrowth = 18;

std::string start_of(const File& file) {
  std::string start(kTellingBytes, '\0');
  start.resize(file.read_at(writable_bytes_of(start), 0));
  return start;
}

// A sequence whose length, in two bytes, is that of the rest of the file.
bool is_der(const std::string& start, u64 bytes) {
  return start.size() >= 4 && start.starts_with("\x30\x82") &&
         bytes == 4U + 256U * static_cast<u8>(start[2]) + static_cast<u8>(start[3]);
}

// Any short number may happen to be printable. Without a digit, it cannot be a number in text.
void refuse_other_forms(const File& file) {
  const std::string start = start_of(file), name = file.path();
  const std::optional<std::string> text = as_text(start);
  if (text && text->find_first_of("0123456789abcdefABCDEF") == std::string::npos)
    return say(name + " is printable but begins with no digit, so it is read as raw bytes");
  if (start.starts_with("pqrsa ")) {
    throw Error(Status::kUsage, name + " is one of pqrsa's own files, and not a number",
                "`audit` takes a key.pub as --key, and `export --format modulus` writes its number");
  }
  if (is_der(start, file.size()) || (text && text->find("-----BEGIN") != std::string::npos)) {
    throw Error(Status::kUsage, fmt::format("{} is {}, and not a number", name, text ? "text in PEM" : "DER"),
                "`pqrsa import --format pem` makes a key.pub from it");
  }
  if (!text) return;
  throw Error(Status::kUsage, name + " is text, and no --format is given",
              "give --format decimal or --format hex; --format raw reads it as little-endian bytes even so");
}

// The least budget has room for a small need.
void require_memory(const std::string& what, u64 needed_bytes, const RankMemory& memory) {
  if (needed_bytes <= std::max(memory.task_bytes(), 4 * kMiB)) return;
  throw Error(
      Status::kUsage,
      fmt::format("as text, {} needs {} MiB of memory", what, memory.least_bytes_for(needed_bytes) / kMiB),
      "give that much --memory, or use raw little-endian bytes");
}

}  // namespace

Numeral Numeral::scan(std::string text, int base, const std::string& source) {
  text = from_utf16(std::move(text));
  Numeral numeral = Scanner(text, base, source).scan();
  if (numeral.most_bytes() <= kMostTextNumberBytes + (base == 16 ? 0 : 1)) return numeral;
  throw Error(Status::kUsage,
              fmt::format("{} has {} digits, and a number in text may have at most {}", source,
                          format_count(numeral.digits.size()), format_size(kMostTextNumberBytes)),
              "give it as raw little-endian bytes");
}

u64 Numeral::most_bytes() const {
  constexpr double kDecimalBits = 3.321928095;  // Just above log2(10).
  return static_cast<u64>(std::ceil(real(digits.size()) * (base == 16 ? 4 : kDecimalBits) / 8));
}

mpz_class Numeral::value_vartime() const {
  mpz_class x = digits.empty() ? mpz_class(0) : mpz_class(digits, base);
  check_conversion(digits, base, x);
  return x;
}

std::string text_of_vartime(const mpz_class& x, int base) {
  std::string digits(mpz_sizeinbase(x.get_mpz_t(), base) + 2, '\0');
  digits.resize(std::strlen(mpz_get_str(digits.data(), base, x.get_mpz_t())));
  check_conversion(digits, base, x);
  return digits;
}

NumberFormat NumberFormat::of(const std::string& name) {
  return {name == "decimal" ? 10 : (name == "hex" ? 16 : 0), !name.empty()};
}

bool begins_as_text(const File& file) { return as_text(start_of(file)).has_value(); }

u64 examine_number(const fs::path& path, NumberFormat format, const RankMemory& memory) {
  const File file = File::open(path);
  if (!format.named) refuse_other_forms(file);
  if (format.base == 0) return significant_bytes(file);
  if (file.size() > kMostNumberTextBytes) {
    throw Error(Status::kUsage,
                fmt::format("{} has {}, and text may have at most {}", path.string(),
                            format_size(file.size()), format_size(kMostNumberTextBytes)),
                "give the number as raw little-endian bytes");
  }
  require_memory(path, kReadingGrowth * file.size(), memory);
  const Numeral numeral = read_numeral(path, format.base);
  if (numeral.lines > 1)  // A list of numbers looks just the same.
    say(fmt::format("the {} lines of {} are read as one number, of {} digits", format_count(numeral.lines),
                    path.string(), format_count(numeral.digits.size())));
  return numeral.most_bytes();
}

Numeral read_numeral(const fs::path& path, int base) {
  return Numeral::scan(read_text(path, kMostNumberTextBytes), base, path);
}

void require_text_room(const std::string& what, u64 number_bytes, const RankMemory& memory) {
  if (number_bytes > kMostTextNumberBytes) {
    throw Error(Status::kUsage,
                fmt::format("{} has {}, and a number in text may have at most {}", what,
                            format_size(number_bytes), format_size(kMostTextNumberBytes)),
                "raw little-endian bytes have no such limit");
  }
  require_memory(what, kWritingGrowth * number_bytes, memory);
}

void write_number_line(const File& out, ConstLimbs x, int base) {
  std::string line = text_of_vartime(to_mpz(x), base);
  line += '\n';
  out.write(bytes_of(line));
}

}  // namespace pqrsa

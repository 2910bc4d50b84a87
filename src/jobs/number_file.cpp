#include "jobs/number_file.h"

#include <fmt/format.h>

#include "base/units.h"
#include "engine/integers/source.h"
#include "math/arith/natural.h"
#include "storage/formats/text.h"

namespace pqrsa {
namespace {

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

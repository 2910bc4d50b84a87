#include "jobs/audit/audit_modulus.h"

#include <bit>

#include "math/arith/natural.h"
#include "storage/formats/key_file.h"

namespace pqrsa {

u64 examine_modulus_bits(const fs::path& path, bool is_key, NumberFormat format, const RankMemory& memory) {
  if (is_key) return PublicKey::open(path).info.modulus_bits;
  const u64 bytes = examine_number(path, format, memory);
  u64 bits = 8 * bytes;
  if (format.base != 0 && bytes <= kMiB) {  // Of a longer one, the bound is near enough to plan with.
    bits = bit_length(limbs_of(read_modulus(path, false, format.base)));
  } else if (format.base == 0 && bytes > 0) {
    std::array<u8, 1> top{};
    File::open(path).read_at(top, bytes - 1);
    bits -= std::countl_zero(top[0]);
  }
  if (bits < 2)
    throw Error(Status::kUsage, path.string() + " holds no number above 1", "name a file with a modulus");
  return bits;
}

mpz_class read_modulus(const fs::path& path, bool is_key, int base) {
  if (base != 0) return read_numeral(path, base).value_vartime();
  const u64 bytes = ceil_div(examine_modulus_bits(path, is_key, {.named = true}, {}), 8);
  Natural limbs(ceil_div(bytes, kLimbBytes));
  limbs[limbs.size() - 1] = 0;
  const Bytes out = writable_bytes_of(limbs).first(bytes);
  if (is_key) {
    PublicKey::open(path).modulus.read(out, 0);
  } else {
    File::open(path).read_at(out, 0);
  }
  return to_mpz(limbs);
}

}  // namespace pqrsa

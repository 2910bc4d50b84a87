#include "storage/formats/key_file.h"

#include <fmt/format.h>

#include "base/json.h"
#include "base/types.h"
#include "storage/files/output.h"
#include "storage/files/temporaries.h"
#include "storage/formats/seed.h"

namespace pqrsa {
namespace {

std::string public_context(const KeyInfo& info) {
  const std::string exponent =
      info.long_exponent != 0 ? fmt::format("exponent={}\n", info.long_exponent.get_str(16)) : "";
  return fmt::format("{}modulus_bits={}\n{}", exponent, info.modulus_bits, info.params.lines());
}

KeyInfo with_fingerprint(KeyInfo info, std::span<const Digest> leaves) {
  info.fingerprint =
      to_hex(PublicKey::hash_tree().root(public_context(info), info.params.key_bytes(), leaves));
  return info;
}

// N at the key's nominal size, and its leaves. A long N is used where it lies.
class PaddedModulus {
 public:
  PaddedModulus(const KeyParams& params, ConstLimbs modulus) : bytes_(params.key_bytes()), limbs_(modulus) {
    if (modulus.size_bytes() >= bytes_) return;
    copy_ = Natural(ceil_div(bytes_, kLimbBytes));
    assign(copy_, modulus);
    limbs_ = copy_;
  }

  ConstBytes body() const { return bytes_of(limbs_).first(bytes_); }
  std::vector<Digest> leaves() const { return PublicKey::hash_tree().leaves(0, body()); }

 private:
  u64 bytes_;
  ConstLimbs limbs_;
  Natural copy_;
};

// As key.sec and a run's manifest both have it.
struct SeedRecord {
  std::string seed_check, seed_file;
};
PQRSA_RECORD(SeedRecord, seed_check, seed_file)

HashTree secret_tree() { return {"pqrsa secret key 1"}; }

// Every field but the two that are made from this.
std::string secret_context(Json fields) {
  fields.erase("digest");
  fields.erase("mac");
  return to_text(fields);
}

std::string secret_mac(const Secret& seed, const std::string& digest) {
  return to_hex(seed.derive(fmt::format("pqrsa secret key mac 1\ndigest={}\n", digest)).bytes);
}

// XORs limbs [first, first + limbs.size()) of an imported key's primes with their keystream.
void mask_primes(Limbs limbs, u64 first, const Secret& seed, const std::string& salt) {
  Natural mask(limbs.size());
  Keystream(seed.derive(fmt::format("pqrsa imported primes 1\nsalt={}\n", salt))).read_limbs(mask, 0, first);
  std::ranges::transform(limbs, mask, limbs.begin(), std::bit_xor<u64>());
}

// `block` gives the body, kHashBlockBytes at a time.
void write_secret(const File& file, Json fields, const Secret& seed, const fs::path& seed_file,
                  u64 body_bytes, const std::function<std::vector<u64>(u64 first_byte, u64 bytes)>& block) {
  fields["seed_check"] = seed_check(seed);
  fields["seed_file"] = seed_file.string();
  fields["digest"] = fields["mac"] = to_hex(Digest{});  // Their length fixes where the body starts.
  const u64 header_bytes = format_header(kSecretKeyKind, fields).size();
  std::vector<Digest> leaves;
  for (u64 at = 0; at < body_bytes; at += kHashBlockBytes) {
    const u64 size = std::min(kHashBlockBytes, body_bytes - at);
    const std::vector<u64> limbs = block(at, size);
    leaves.push_back(secret_tree().leaf(leaves.size(), bytes_of(limbs).first(size)));
    file.write_at(bytes_of(limbs).first(size), header_bytes + HashedBody::table_bytes(body_bytes) + at);
  }
  fields["digest"] = to_hex(secret_tree().root(secret_context(fields), body_bytes, leaves));
  fields["mac"] = secret_mac(seed, fields["digest"]);
  file.write_at(bytes_of(format_header(kSecretKeyKind, fields)), 0);
  file.write_at(bytes_of(leaves), header_bytes);
}

template <class Make>
auto open_key(const fs::path& path, const std::string& kind, Make make) {
  File file = File::open(path);
  const FlatHeader header = read_header(file, Status::kUsage);
  if (header.kind != kind) {
    throw Error(Status::kUsage,
                fmt::format("{} is a {}, and a {} is needed", path.string(), header.kind, kind),
                fmt::format("give the file {}", kind == kPublicKeyKind ? kPublicKeyFile : kSecretKeyFile));
  }
  try {
    return make(std::move(file), header, KeyInfo::from_json(header.fields.json()));
  } catch (const Json::exception&) {
    throw DamagedFile(path, "a field of its header is missing or wrong");
  }
}

// Whether the folder has this half of the key already. Any other file of that name is never replaced.
bool has_half(const fs::path& path, const KeyInfo& info, const std::function<bool()>& is_whole) {
  if (!file_exists(path)) return false;
  const std::string hint =
      "name another folder, or move that file away yourself; not even --force replaces a key";
  try {
    if (read_key_info(path).fingerprint == info.fingerprint && is_whole()) return true;
  } catch (const Error& error) {
    if (error.status() != Status::kUsage) throw;
    throw Error(Status::kUsage, error.what(), hint);
  }
  throw Error(Status::kUsage, path.string() + " is another key's, or is damaged", hint);
}

}  // namespace

mpz_class KeyInfo::exponent(u64 chosen) const {
  const mpz_class first = params.crt_bits != 0
                              ? long_exponent
                              : (params.exponents.empty() ? params.exponent : params.exponents[0]);
  if (chosen == 0 || first == chosen || std::ranges::count(params.exponents, chosen) != 0)
    return chosen == 0 ? first : chosen;
  throw Error(Status::kUsage, fmt::format("{} is not an exponent of this {}", chosen, params.describe()),
              "leave out --exponent, or name one that the key has");
}

bool KeyInfo::has_modulus(ConstLimbs modulus) const {
  return bit_length(modulus) == modulus_bits &&
         with_fingerprint(*this, PaddedModulus(params, modulus).leaves()).fingerprint == fingerprint;
}

Json KeyInfo::to_json() const {
  Json json{{"params", params.to_json()}, {"modulus_bits", modulus_bits}, {"fingerprint", fingerprint}};
  if (params.crt_bits != 0) json["exponent"] = long_exponent.get_str(16);
  return json;
}

KeyInfo KeyInfo::from_json(const Json& json) {
  KeyInfo info{KeyParams::from_json(json.at("params")), json.at("modulus_bits"), json.at("fingerprint")};
  if (info.params.crt_bits != 0) info.long_exponent.set_str(json.at("exponent").get<std::string>(), 16);
  return info;
}

bool KeyInfo::operator==(const KeyInfo& other) const { return to_json() == other.to_json(); }

bool is_secret_key(const fs::path& path) {
  return read_header(File::open(path), Status::kUsage).kind == kSecretKeyKind;
}

KeyHeader KeyHeader::of(const fs::path& path) {
  return read_header(File::open(path), Status::kUsage).fields.as<KeyHeader>();
}

KeyInfo read_key_info(const fs::path& path) {
  return is_secret_key(path) ? SecretKey::open(path).info() : PublicKey::open(path).info;
}

HashTree PublicKey::hash_tree() { return {"pqrsa public key 1"}; }

u64 PublicKey::body_offset_bytes(const KeyParams& params) {
  return kHeaderUnitBytes + HashedBody::table_bytes(params.key_bytes());
}

PublicKey PublicKey::open(const fs::path& path) {
  return open_key(path, kPublicKeyKind, [&](File file, const FlatHeader& header, const KeyInfo& found) {
    const KeyParams& params = found.params;
    if (found.to_json() != header.fields.json() || !params.admits(found.modulus_bits) ||
        found.exponent() < 3 || found.exponent() % 2 == 0) {
      throw DamagedFile(path, "its header does not describe a key");
    }
    return PublicKey{found, HashedBody(std::move(file), header.bytes, params.key_bytes(), hash_tree(),
                                       public_context(found), found.fingerprint)};
  });
}

KeyInfo PublicKey::write(const File& file, const KeyParams& params, ConstLimbs modulus,
                         const mpz_class& long_exponent) {
  const PaddedModulus padded(params, modulus);
  const std::vector<Digest> leaves = padded.leaves();
  KeyInfo info = with_fingerprint({params, bit_length(modulus), {}, long_exponent}, leaves);
  file.write(bytes_of(format_header(kPublicKeyKind, info.to_json())));
  file.write(bytes_of(leaves));
  file.write(padded.body());
  return info;
}

KeyInfo PublicKey::complete(const File& file, const KeyParams& params, u64 modulus_bits,
                            std::span<const Digest> leaves) {
  KeyInfo info = with_fingerprint({params, modulus_bits, {}}, leaves);
  const std::string header = format_header(kPublicKeyKind, info.to_json());
  CHECK(header.size() + leaves.size_bytes() == body_offset_bytes(params));
  file.write_at(bytes_of(header), 0);
  file.write_at(bytes_of(leaves), header.size());
  return info;
}

SecretKey SecretKey::open(const fs::path& path) {
  return open_key(path, kSecretKeyKind, [](File file, const FlatHeader& header, const KeyInfo& info) {
    for (const char* name : {"seed_check", "seed_file", "mac"})
      header.fields.json().at(name).get<std::string>();
    const u64 entry_bytes =
        header.fields.json().contains("salt")
            ? ceil_div(std::min(kMostOrdinaryBits,
                                header.fields.json().value("longest_prime_bits", info.params.prime_bits)),
                       kLimbBits) *
                  kLimbBytes
            : sizeof(Hint);
    return SecretKey(
        info, header.fields,
        HashedBody(std::move(file), header.bytes, info.params.primes * entry_bytes, secret_tree(),
                   secret_context(header.fields.json()), header.fields.json().at("digest")));
  });
}

void SecretKey::write(const File& file, const KeyInfo& info, const Secret& seed, const fs::path& seed_file,
                      const HintSource& hints) {
  write_secret(file, info.to_json(), seed, seed_file, info.params.primes * sizeof(Hint),
               [&](u64 at, u64 bytes) { return as_limbs(hints(at / sizeof(Hint), bytes / sizeof(Hint))); });
}

void SecretKey::write_primes(const File& file, const KeyInfo& info, const Secret& seed,
                             const fs::path& seed_file, ConstLimbs primes, u64 prime_bits) {
  Json fields = info.to_json();
  if (prime_bits != info.params.prime_bits) fields["longest_prime_bits"] = prime_bits;
  fields["salt"] = random_hex(sizeof(Digest));
  write_secret(file, fields, seed, seed_file, primes.size_bytes(), [&](u64 at, u64 bytes) {
    std::vector<u64> block = as_limbs(primes.subspan(at / kLimbBytes, bytes / kLimbBytes));
    mask_primes(block, at / kLimbBytes, seed, fields["salt"]);
    return block;
  });
}

bool SecretKey::holds_primes() const { return fields_.json().contains("salt"); }

u64 SecretKey::longest_prime_bits() const {
  return fields_.json().value("longest_prime_bits", info_.params.prime_bits);
}

Natural SecretKey::primes(const Secret& seed, u64 first, u64 count) const {
  const u64 width = ceil_div(longest_prime_bits(), kLimbBits);
  Natural primes(count * width);
  body_.read(writable_bytes_of(primes), first * width * kLimbBytes);
  mask_primes(primes, first * width, seed, fields_.json().at("salt"));
  return primes;
}

std::vector<Hint> SecretKey::hints(u64 first, u64 count) const {
  std::vector<Hint> result(count);
  body_.read(writable_bytes_of(result), first * sizeof(Hint));
  return result;
}

// If the key lies in a run, that run's durable directory may have moved since, or the run may have been
// restored with a seed in another place.
std::vector<fs::path> SecretKey::seed_places() const {
  const fs::path folder = body_.path().parent_path();
  std::vector<fs::path> places{folder / kKeySeedFile, folder / "durable" / kKeySeedFile};
  const auto own = fields_.as<SeedRecord>();
  const auto of_run = Document::read<SeedRecord>(read_unsynced(folder / "run.json").value_or(""));
  if (of_run && of_run->seed_check == own.seed_check) places.emplace_back(of_run->seed_file);
  places.emplace_back(own.seed_file);
  return places;
}

Secret SecretKey::unlock(const fs::path& seed_file) const {
  const fs::path& path = body_.path();
  const FoundSeed found = find_seed(seed_file, seed_places(), fields_.json().at("seed_check"), path);
  if (!is_authentic(found.seed)) throw DamagedFile(path, "it fails authentication by its seed");
  warn_if_exposed(found.path);
  return found.seed;
}

bool SecretKey::is_authentic(const Secret& seed) const {
  return equal_secrets(bytes_of(fields_.json().at("mac").get<std::string>()),
                       bytes_of(secret_mac(seed, fields_.json().at("digest"))));
}

KeyInfo write_key_folder(const fs::path& dir, const KeyParams& params, ConstLimbs modulus,
                         const mpz_class& long_exponent, const fs::path& seed_file,
                         const std::function<void(const File&, const KeyInfo&)>& write_secret) {
  const fs::path public_path = dir / kPublicKeyFile, secret_path = dir / kSecretKeyFile;
  const NewFolders folders(dir);
  KeyInfo info;
  despite_passing_faults(dir, [&] {
    Output public_file(public_path, Access::kUmask, true);
    info = PublicKey::write(public_file.file(), params, modulus, long_exponent);
    const bool has_public = has_half(
        public_path, info, [&] { return PublicKey::open(public_path).modulus.damaged_blocks().empty(); });
    const bool has_secret = has_half(secret_path, info, [&] {
      const SecretKey key = SecretKey::open(secret_path);
      if (write_secret) key.unlock(seed_file);
      return key.body().damaged_blocks().empty();
    });
    if (write_secret && !has_secret) {
      Output secret_file(secret_path, Access::kOwner, false);
      write_secret(secret_file.file(), info);
      secret_file.commit();
    }
    if (has_secret) remove_temporaries_beside(secret_path);
    if (!has_public) public_file.commit();
  });
  return info;
}

KeyInfo write_imported_key(const fs::path& dir, const KeyParams& params, ConstLimbs modulus,
                           const mpz_class& long_exponent, ConstLimbs primes, u64 prime_bits,
                           const fs::path& seed_file) {
  if (primes.empty()) return write_key_folder(dir, params, modulus, long_exponent, seed_file, {});
  return write_key_folder(
      dir, params, modulus, long_exponent, seed_file, [&](const File& file, const KeyInfo& info) {
        const fs::path path = seed_file.empty() ? dir / kKeySeedFile : seed_file;
        require_private_seed(path);
        if (create_seed(path))
          say("wrote a new seed to " + path.string() + "; key.sec is useless without it");
        SecretKey::write_primes(file, info, read_seed(path), recorded_seed_path(path), primes, prime_bits);
      });
}

}  // namespace pqrsa

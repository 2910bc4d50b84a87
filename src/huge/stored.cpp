#include "huge/stored.h"

#include "base/threads.h"

namespace pqrsa {

void Workshop::check(const std::string& name, ConstLimbs value, const Pedigree& pedigree) const {
  if (ring.of(value) != pedigree.residue) throw WrongResult(name + " failed its residue check");
}

void Workshop::suspect(const std::string& name, u64 limbs) const {
  Operand operand(store, name);
  if (residue_of_range(0, limbs, [&](Limbs out, u64 first) { operand.read(out, first); }) !=
      operand.pedigree().residue) {
    FolderShelf(store.root).remove(parts_of(name));
    throw BadShard(name, "does not have the residue that it was stored with");
  }
}

Residue Workshop::residue_of_range(u64 first, u64 count, const std::function<void(Limbs, u64)>& read) const {
  Natural piece(std::min(count, thread_count() * kMiB / kLimbBytes));
  Residue residue = ResidueRing::kZero;
  for (u64 at = first; at < first + count; at += piece.size()) {
    throw_if_interrupted();
    const Limbs limbs = piece.slice(0, std::min(piece.size(), first + count - at));
    read(limbs, at);
    residue = ring.add(residue, ring.shift(ring.of(limbs), at));
  }
  return residue;
}

Json file_note(const Pedigree& pedigree, const fs::path& path, u64 bytes) {
  Json note = pedigree;
  note.update({{"file", fs::absolute(path).string()}, {"bytes", bytes}});
  return note;
}

Operand::Operand(const Store& store, const std::string& name) : shards_(store, name) {
  const Json& note = shards_.note();
  if (!note.contains("file")) return;
  file_.emplace(File::open(note.at("file").get<std::string>()));
  file_bytes_ = note.at("bytes");
}

void Operand::read(Limbs out, u64 first) {
  file_ ? read_limbs(out, *file_, file_bytes_, first) : shards_.read(out, first);
}

Natural Operand::read(u64 first, u64 count) {
  Natural x(count);
  read(x, first);
  return x;
}

void read_limbs(Limbs out, const File& file, u64 bytes, u64 first) {
  const Bytes all = writable_bytes_of(out);
  const u64 present = std::min(all.size(), bytes - std::min(bytes, first * kLimbBytes));
  if (file.read_at(all.first(present), first * kLimbBytes) != present) {
    throw Error(Status::kUsage, file.path().string() + " became shorter while it was read",
                "restore it, and run the command again");
  }
  std::ranges::fill(all.subspan(present), 0);
}

}  // namespace pqrsa

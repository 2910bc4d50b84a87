#include "storage/formats/flat_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

#include "base/buffer.h"
#include "base/json.h"
#include "base/threads.h"

namespace pqrsa {
namespace {

constexpr u64 kMostHeaderBytes = 32 * kKiB;
constexpr int kMostHeaderDepth = 4;
constexpr std::string_view kMagic = "pqrsa ";

}  // namespace

std::string format_header(const std::string& kind, const Json& fields) {
  std::string text = fmt::format("{}{} {}\n{}", kMagic, kind, kFlatFormat, to_text(fields));
  text.resize(round_up(text.size() + 1, kHeaderUnitBytes) - 1, ' ');
  return text + "\n";
}

FlatHeader read_header(const File& file, Status status) {
  const auto refuse = [&](const std::string& problem, const std::string& hint) {
    return Error(status, file.path().string() + " " + problem, hint);
  };
  const auto damaged = [&] { return refuse("has a damaged header", "copy it again, as a binary file"); };
  std::string text, unit(kHeaderUnitBytes, '\0');
  while (std::ranges::count(text, '\n') < 2) {
    const u64 size = file.read(writable_bytes_of(unit));
    text.append(unit, 0, size);
    if (!text.starts_with(kMagic))
      throw refuse("is not a pqrsa file",
                   "check the path; a key in another format needs `pqrsa import` first");
    if (size < unit.size() || text.size() > kMostHeaderBytes) throw damaged();
  }
  const u64 line_end = text.find('\n');
  const u64 space = text.rfind(' ', line_end);
  const std::string version = text.substr(space + 1, line_end - space - 1);
  const std::string kind = text.substr(kMagic.size(), space - kMagic.size());
  if (version.empty() || version.size() > 4 || version.find_first_not_of("0123456789") != std::string::npos ||
      kind.size() > 32 || kind.find_first_not_of("abcdefghijklmnopqrstuvwxyz ") != std::string::npos) {
    throw damaged();
  }
  if (version != std::to_string(kFlatFormat)) throw refuse("has format " + version, "use a newer pqrsa");
  const auto shallow = [](int depth, Json::parse_event_t, Json&) { return depth <= kMostHeaderDepth; };
  const Json fields = Json::parse(text.substr(line_end + 1), shallow, false);
  if (!fields.is_object() || format_header(kind, fields) != text) throw damaged();
  return {.kind = kind, .fields = Document::of_json(fields), .bytes = text.size()};
}

Digest HashTree::leaf(u64 index, ConstBytes block) const {
  return Sha256().add(label).add(" leaf\n").add_word(index).add(block).finish();
}

std::vector<Digest> HashTree::leaves(u64 first, ConstBytes bytes) const {
  std::vector<Digest> digests(ceil_div(bytes.size(), kHashBlockBytes));
  parallel_for(digests.size(), [&](u64 i) {
    const ConstBytes rest = bytes.subspan(i * kHashBlockBytes);
    digests[i] = leaf(first + i, rest.first(std::min(rest.size(), kHashBlockBytes)));
  });
  return digests;
}

std::vector<Digest> HashTree::leaves_in(const File& file, u64 offset, u64 bytes,
                                        const std::function<void()>& poll) const {
  std::vector<Digest> digests(ceil_div(bytes, kHashBlockBytes));
  parallel_for(digests.size(), [&](u64 i) {
    poll();
    Buffer<u8> block(std::min(kHashBlockBytes, bytes - i * kHashBlockBytes));
    const u64 at = offset + i * kHashBlockBytes;
    digests[i] = leaf(at / kHashBlockBytes, block.slice(0, file.read_at(block, at)));
  });
  return digests;
}

Digest HashTree::root(std::string_view context, u64 body_bytes, std::span<const Digest> leaves) const {
  Sha256 hash;
  hash.add(label).add(" root\n").add_word(context.size()).add(context).add_word(body_bytes);
  return hash.add(bytes_of(leaves)).finish();
}

Digest HashTree::of_stream(const File& file, const std::function<void()>& poll) const {
  constexpr u64 kMostBlocksAtOnce = 8;
  Buffer<u8> piece(std::min(thread_count(), kMostBlocksAtOnce) * kHashBlockBytes);
  std::vector<Digest> all;
  u64 bytes = 0;
  for (u64 size = piece.size(); size == piece.size(); bytes += size) {
    poll();
    size = file.read(piece);
    std::ranges::copy(leaves(all.size(), piece.slice(0, size)), std::back_inserter(all));
  }
  return root("", bytes, all);
}

HashedBody::HashedBody(File file, u64 header_bytes, u64 body_bytes, HashTree tree, std::string_view context,
                       const std::string& root_hex)
    : file_(std::move(file)),
      offset_bytes_(header_bytes + table_bytes(body_bytes)),
      body_bytes_(body_bytes),
      tree_(std::move(tree)) {
  if (file_.size() != offset_bytes_ + body_bytes) {
    throw DamagedFile(
        path(), fmt::format("it has {} bytes and should have {}", file_.size(), offset_bytes_ + body_bytes));
  }
  table_.resize(ceil_div(body_bytes, kHashBlockBytes));
  file_.read_at(writable_bytes_of(table_), header_bytes);
  if (to_hex(tree_.root(context, body_bytes, table_)) != root_hex) {
    throw DamagedFile(path(), "its header and its table of blocks do not match");
  }
}

bool HashedBody::read_block(Bytes out, u64 block) const {
  throw_if_interrupted();
  return file_.read_at(out, offset_of(block)) == out.size() && tree_.leaf(block, out) == table_[block];
}

void HashedBody::read(Bytes out, u64 first) const {
  const IoTimer timer;
  const u64 present = std::min(out.size(), body_bytes_ - std::min(first, body_bytes_));
  std::ranges::fill(out.subspan(present), 0);
  if (present == 0) return;
  const u64 end = first + present;
  const u64 first_block = first / kHashBlockBytes;
  parallel_for(ceil_div(end, kHashBlockBytes) - first_block, [&](u64 i) {
    const u64 block = first_block + i;
    const u64 low = block * kHashBlockBytes, high = low + block_bytes(block);
    const bool inside = low >= first && high <= end;
    Buffer<u8> whole(inside ? 0 : high - low);
    if (!read_block(inside ? out.subspan(low - first, high - low) : Bytes(whole), block)) {
      throw DamagedFile(path(), fmt::format("block {} does not match its hash", block));
    }
    const u64 start = std::max(low, first);
    if (!inside) std::copy_n(&whole[start - low], std::min(high, end) - start, &out[start - first]);
  });
}

void HashedBody::copy_to(const File& out, u64 bytes) const {
  Buffer<u8> piece(std::min(bytes, 16 * kHashBlockBytes));
  for (u64 at = 0; at < bytes; at += piece.size()) {
    const Bytes part = piece.slice(0, std::min(piece.size(), bytes - at));
    read(part, at);
    out.write(part);
  }
}

std::vector<u64> HashedBody::damaged_blocks() const {
  std::vector<u64> damaged;
  std::mutex mutex;
  parallel_for(table_.size(), [&](u64 i) {
    Buffer<u8> block(block_bytes(i));
    if (read_block(block, i)) return;
    const std::lock_guard lock(mutex);
    damaged.push_back(i);
  });
  std::ranges::sort(damaged);
  return damaged;
}

}  // namespace pqrsa

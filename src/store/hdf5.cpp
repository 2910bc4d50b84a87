#include "store/hdf5.h"

#include <fmt/format.h>
#include <hdf5.h>

#include <mutex>

namespace pqrsa {
namespace {

struct CallFailed {
  int code;
};

template <class Result>
Result must(Result result) {
  if (result < 0) throw CallFailed{errno};
  return result;
}

class Handle {
 public:
  Handle(hid_t id, herr_t (*closer)(hid_t)) : id_(must(id)), closer_(closer) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)), closer_(other.closer_) {}
  ~Handle() {
    if (id_ >= 0) closer_(id_);
  }

  hid_t id() const { return id_; }
  void close() { must(closer_(std::exchange(id_, H5I_INVALID_HID))); }

 private:
  hid_t id_;
  herr_t (*closer_)(hid_t);
};

// HDF5 2 can overwrite errno on its way out, so the file itself is asked, with a write of its own.
int cause_of_failed_write(const fs::path& path, int reported) {
  try {
    const File file = File::open_for_update(path);
    file.write_at(std::vector<u8>(64 * kKiB), file.size());
  } catch (const FileError& error) {
    return error.code();
  }
  return reported == 0 || reported == ENOENT ? EIO : reported;
}

// Default builds of HDF5 are not thread-safe, and after a failed write it can crash at any later call or at
// exit. So calls take one lock, its exit handler is off, and a failed write ends its use by this process.
class Library {
 public:
  static Library& instance() {
    static Library library;
    return library;
  }

  template <class Work>
  auto call(const fs::path& path, bool writes, Work work) {
    const std::lock_guard lock(mutex_);
    if (write_error_ != 0) throw FileError("use", path, write_error_);
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);  // This is per thread in thread-safe builds.
    errno = 0;
    try {
      return work();
    } catch (const CallFailed& failure) {
      if (!writes) throw;
      const int code = cause_of_failed_write(path, failure.code);
      if (code != ENOENT) write_error_ = code;
      throw FileError("write", path, code);
    }
  }

 private:
  Library() { H5dont_atexit(); }

  std::mutex mutex_;
  int write_error_ = 0;
};

Handle file_access() {
  Handle list(H5Pcreate(H5P_FILE_ACCESS), H5Pclose);
  // The 1.8 format has checksums on its metadata, and every HDF5 in use reads it.
  must(H5Pset_libver_bounds(list.id(), H5F_LIBVER_V18, H5F_LIBVER_V18));
  must(H5Pset_file_locking(list.id(), false, true));
  must(H5Pset_alignment(list.id(), 64 * kKiB, 4 * kKiB));
  return list;
}

Handle array_space(hsize_t size) { return {H5Screate_simple(1, &size, nullptr), H5Sclose}; }

Handle create_dataset(const Handle& file, const char* name, hid_t type, u64 size) {
  const Handle list(H5Pcreate(H5P_DATASET_CREATE), H5Pclose);
  must(H5Pset_alloc_time(list.id(), H5D_ALLOC_TIME_EARLY));
  must(H5Pset_fill_time(list.id(), H5D_FILL_TIME_NEVER));
  return {H5Dcreate2(file.id(), name, type, array_space(size).id(), H5P_DEFAULT, list.id(), H5P_DEFAULT),
          H5Dclose};
}

u64 dataset_size(const Handle& dataset) {
  return must(H5Sget_simple_extent_npoints(Handle(H5Dget_space(dataset.id()), H5Sclose).id()));
}

void write_bytes(const Handle& file, const char* name, ConstBytes bytes) {
  Handle dataset = create_dataset(file, name, H5T_STD_U8LE, bytes.size());
  if (!bytes.empty())
    must(H5Dwrite(dataset.id(), H5T_NATIVE_UINT8, H5S_ALL, H5S_ALL, H5P_DEFAULT, bytes.data()));
  dataset.close();
}

template <class Item>
std::vector<Item> read_items(const Handle& file, const char* name, u64 file_bytes) {
  const Handle dataset(H5Dopen2(file.id(), name, H5P_DEFAULT), H5Dclose);
  const u64 bytes = dataset_size(dataset);
  if (bytes > file_bytes || bytes % sizeof(Item) != 0) throw CallFailed{0};
  std::vector<Item> items(bytes / sizeof(Item));
  if (bytes != 0) must(H5Dread(dataset.id(), H5T_NATIVE_UINT8, H5S_ALL, H5S_ALL, H5P_DEFAULT, items.data()));
  return items;
}

void write_number(const Handle& file, const char* name, u64 value) {
  const Handle space(H5Screate(H5S_SCALAR), H5Sclose);
  const Handle attribute(H5Acreate2(file.id(), name, H5T_STD_U64LE, space.id(), H5P_DEFAULT, H5P_DEFAULT),
                         H5Aclose);
  must(H5Awrite(attribute.id(), H5T_NATIVE_UINT64, &value));
}

u64 read_number(const Handle& file, const char* name) {
  const Handle attribute(H5Aopen(file.id(), name, H5P_DEFAULT), H5Aclose);
  if (H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute.id()), H5Sclose).id()) != 1)
    throw CallFailed{0};
  u64 value = 0;
  must(H5Aread(attribute.id(), H5T_NATIVE_UINT64, &value));
  return value;
}

ShardHeader read_header(const fs::path& path, u64 file_bytes) {
  const Handle file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, file_access().id()), H5Fclose);
  ShardHeader header;
  header.format = read_number(file, "format");
  if (header.format != kShardFormat) return header;
  header.block_limbs = read_number(file, "block_limbs");
  header.sealed = read_number(file, "sealed") != 0;
  header.tags = read_items<Tag>(file, "tags", file_bytes);
  header.note = read_items<u8>(file, "note", file_bytes);
  const std::vector<Digest> salt = read_items<Digest>(file, "salt", file_bytes);
  const Handle limbs(H5Dopen2(file.id(), "limbs", H5P_DEFAULT), H5Dclose);
  header.limbs = dataset_size(limbs);
  header.offset_bytes = header.limbs == 0 ? 0 : H5Dget_offset(limbs.id());
  if (salt.size() != 1 || header.offset_bytes > file_bytes || header.limbs > file_bytes / kLimbBytes ||
      header.block_limbs == 0 || header.tags.size() != ceil_div(header.limbs, header.block_limbs) + 1) {
    throw CallFailed{0};
  }
  header.salt = salt[0];
  return header;
}

}  // namespace

u64 begin_container(const fs::path& path, u64 limbs) {
  return Library::instance().call(path, true, [&] {
    Handle file(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, file_access().id()), H5Fclose);
    Handle dataset = create_dataset(file, "limbs", H5T_STD_U64LE, limbs);
    const u64 offset = limbs == 0 ? 0 : H5Dget_offset(dataset.id());
    CHECK(offset != HADDR_UNDEF);
    dataset.close();
    file.close();
    return offset;
  });
}

void finish_container(const fs::path& path, const ShardHeader& header) {
  Library::instance().call(path, true, [&] {
    Handle file(H5Fopen(path.c_str(), H5F_ACC_RDWR, file_access().id()), H5Fclose);
    write_number(file, "format", header.format);
    write_number(file, "block_limbs", header.block_limbs);
    write_number(file, "sealed", header.sealed ? 1 : 0);
    write_bytes(file, "salt", header.salt);
    write_bytes(file, "tags", bytes_of(header.tags));
    write_bytes(file, "note", header.note);
    file.close();
  });
}

std::optional<ShardHeader> read_container(const fs::path& path, u64 file_bytes) {
  try {
    return Library::instance().call(path, false, [&] { return read_header(path, file_bytes); });
  } catch (const CallFailed& failure) {
    // These say nothing about the file, which must not be set aside for them.
    if (failure.code == EMFILE || failure.code == ENFILE || failure.code == ENOMEM) {
      throw FileError("read", path, failure.code);
    }
    return std::nullopt;
  }
}

std::string hdf5_version() { return fmt::format("{}.{}.{}", H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE); }

}  // namespace pqrsa

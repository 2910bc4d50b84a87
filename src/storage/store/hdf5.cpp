#include "storage/store/hdf5.h"

#include <fmt/format.h>
#include <hdf5.h>

#include <algorithm>
#include <exception>
#include <iterator>
#include <mutex>

#include "storage/files/files.h"

namespace pqrsa {
namespace {

// The file driver through which HDF5 sees a shard. The library never touches the filesystem itself: it would
// take locks that fail on Lustre and NFS, hide the cause of a failed read, and can crash after a failed
// write.

// What the driver opens, whatever name HDF5 is given. Nothing that HDF5 does with it fails.
struct Hdf5Image {
  const File* source = nullptr;                         // What HDF5 reads. Null for a file that it creates.
  std::exception_ptr failure;                           // Of a read, for which HDF5 got zeros.
  std::vector<std::pair<u64, std::vector<u8>>> writes;  // Each with its offset, in order.
  u64 file_bytes = 0, allocated_bytes = 0;

  // The bytes from `offset` on, as HDF5 has left them.
  void read(Bytes out, u64 offset);
};

Hdf5Image* current = nullptr;

H5FD_class_t describe_driver() {
  H5FD_class_t driver{};
#if H5_VERSION_GE(1, 13, 2)
  driver.version = H5FD_CLASS_VERSION;
  driver.value = 511;  // The last of those that HDF5 leaves to drivers that are not registered with it.
#endif
  driver.name = "pqrsa";
  driver.maxaddr = INT64_MAX;
  driver.fc_degree = H5F_CLOSE_STRONG;
  const H5FD_mem_t free_lists[] = H5FD_FLMAP_DICHOTOMY;
  std::ranges::copy(free_lists, std::begin(driver.fl_map));
  driver.open = [](const char*, unsigned, hid_t, haddr_t) { return new H5FD_t{}; };
  driver.close = [](H5FD_t* file) { return delete file, 0; };
  driver.query = [](const H5FD_t*, unsigned long* features) {
    *features = H5FD_FEAT_AGGREGATE_METADATA | H5FD_FEAT_ACCUMULATE_METADATA | H5FD_FEAT_AGGREGATE_SMALLDATA;
    return 0;
  };
  driver.get_eoa = [](const H5FD_t*, H5FD_mem_t) -> haddr_t { return current->allocated_bytes; };
  driver.set_eoa = [](H5FD_t*, H5FD_mem_t, haddr_t end) { return current->allocated_bytes = end, 0; };
  driver.get_eof = [](const H5FD_t*, H5FD_mem_t) -> haddr_t { return current->file_bytes; };
  driver.truncate = [](H5FD_t*, hid_t, hbool_t) { return current->file_bytes = current->allocated_bytes, 0; };
  driver.read = [](H5FD_t*, H5FD_mem_t, hid_t, haddr_t offset, size_t size, void* out) {
    return current->read({static_cast<u8*>(out), size}, offset), 0;
  };
  driver.write = [](H5FD_t*, H5FD_mem_t, hid_t, haddr_t offset, size_t size, const void* data) {
    const auto* bytes = static_cast<const u8*>(data);
    current->writes.emplace_back(offset, std::vector(bytes, bytes + size));
    current->file_bytes = std::max<u64>(current->file_bytes, offset + size);
    return 0;
  };
  return driver;
}

void Hdf5Image::read(Bytes out, u64 offset) {
  std::ranges::fill(out, 0);
  try {
    if (source != nullptr && !failure && offset < file_bytes) source->read_at(out, offset);
  } catch (...) {  // It may not unwind through HDF5.
    failure = std::current_exception();
  }
  for (const auto& [at, bytes] : writes) {
    const u64 first = std::max(at, offset), end = std::min(at + bytes.size(), offset + out.size());
    if (first < end) std::copy_n(&bytes[first - at], end - first, &out[first - offset]);
  }
}

// Makes files that are opened with this access list use `image`, which must outlive them. One image is in use
// at a time.
herr_t use_image(hid_t access_list, Hdf5Image& image) {
  static const H5FD_class_t driver = describe_driver();
  static const hid_t id = H5FDregister(&driver);
  current = &image;
  return H5Pset_driver(access_list, id, nullptr);
}

struct CallFailed {};

template <class Result>
Result must(Result result) {
  if (result < 0) throw CallFailed{};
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

// Default builds of HDF5 are not thread-safe, so calls take one lock. Its exit handler is off, since a task
// that was left behind may still be in it.
class Library {
 public:
  explicit Library(Hdf5Image& image) : lock_(mutex()), access_(H5Pcreate(H5P_FILE_ACCESS), H5Pclose) {
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);  // This is per thread in thread-safe builds.
    // The 1.8 format has checksums on its metadata, and every HDF5 in use reads it.
    must(H5Pset_libver_bounds(access_.id(), H5F_LIBVER_V18, H5F_LIBVER_V18));
    must(H5Pset_alignment(access_.id(), 64 * kKiB, 4 * kKiB));
    must(use_image(access_.id(), image));
  }

  Handle create() const { return {H5Fcreate(kName, H5F_ACC_TRUNC, H5P_DEFAULT, access_.id()), H5Fclose}; }
  Handle open() const { return {H5Fopen(kName, H5F_ACC_RDONLY, access_.id()), H5Fclose}; }

 private:
  static constexpr const char* kName = "shard";

  static std::mutex& mutex() {
    static std::mutex* const one = (H5dont_atexit(), new std::mutex);
    return *one;
  }

  std::lock_guard<std::mutex> lock_;
  Handle access_;
};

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
  if (bytes > file_bytes || bytes % sizeof(Item) != 0) throw CallFailed{};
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
    throw CallFailed{};
  u64 value = 0;
  must(H5Aread(attribute.id(), H5T_NATIVE_UINT64, &value));
  return value;
}

ShardHeader header_in(const Handle& file, u64 file_bytes) {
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
    throw CallFailed{};
  }
  header.salt = salt[0];
  return header;
}

// Lays out a container in memory, and returns where its limbs go. They come first, so that place depends on
// their number alone.
u64 lay_out(Hdf5Image& image, u64 limbs, const ShardHeader* header) try {
  const Library library(image);
  Handle file = library.create();
  Handle dataset = create_dataset(file, "limbs", H5T_STD_U64LE, limbs);
  const u64 offset = limbs == 0 ? 0 : H5Dget_offset(dataset.id());
  CHECK(offset != HADDR_UNDEF);
  dataset.close();
  if (header != nullptr) {
    write_number(file, "format", header->format);
    write_number(file, "block_limbs", header->block_limbs);
    write_number(file, "sealed", header->sealed ? 1 : 0);
    write_bytes(file, "salt", header->salt);
    write_bytes(file, "tags", bytes_of(header->tags));
    write_bytes(file, "note", header->note);
  }
  file.close();
  return offset;
} catch (const CallFailed&) {
  throw out_of_memory();  // Nothing else can fail there.
}

}  // namespace

u64 limbs_offset_bytes(u64 limbs) {
  Hdf5Image image;
  return lay_out(image, limbs, nullptr);
}

void write_container(const File& file, const ShardHeader& header) {
  Hdf5Image image;
  CHECK(lay_out(image, header.limbs, &header) == header.offset_bytes);
  const u64 limbs_end = header.offset_bytes + header.limbs * kLimbBytes;
  for (const auto& [first, end] : {std::pair(u64{0}, header.offset_bytes), {limbs_end, image.file_bytes}}) {
    std::vector<u8> bytes(end - first);
    image.read(bytes, first);
    file.write_at(bytes, first);
  }
}

std::optional<ShardHeader> read_container(const File& file) {
  Hdf5Image image{.source = &file, .file_bytes = file.size()};
  std::optional<ShardHeader> header;
  errno = 0;
  try {
    const Library library(image);
    header = header_in(library.open(), image.file_bytes);
  } catch (const CallFailed&) {
    if (errno == ENOMEM) throw out_of_memory();  // That says nothing about the file.
  }
  if (image.failure) std::rethrow_exception(image.failure);
  return header;
}

std::string hdf5_version() { return fmt::format("{}.{}.{}", H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE); }

}  // namespace pqrsa

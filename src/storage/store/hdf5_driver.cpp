#include "storage/store/hdf5_driver.h"

#include <algorithm>
#include <iterator>

namespace pqrsa {
namespace {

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

}  // namespace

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

herr_t use_image(hid_t access_list, Hdf5Image& image) {
  static const H5FD_class_t driver = describe_driver();
  static const hid_t id = H5FDregister(&driver);
  current = &image;
  return H5Pset_driver(access_list, id, nullptr);
}

}  // namespace pqrsa

// The file driver through which HDF5 sees a shard. The library never touches the filesystem itself: it would
// take locks that fail on Lustre and NFS, hide the cause of a failed read, and can crash after a failed
// write.
#pragma once

#include <hdf5.h>

#include <exception>

#include "storage/files/files.h"

namespace pqrsa {

// What the driver opens, whatever name HDF5 is given. Nothing that HDF5 does with it fails.
struct Hdf5Image {
  const File* source = nullptr;                         // What HDF5 reads. Null for a file that it creates.
  std::exception_ptr failure;                           // Of a read, for which HDF5 got zeros.
  std::vector<std::pair<u64, std::vector<u8>>> writes;  // Each with its offset, in order.
  u64 file_bytes = 0, allocated_bytes = 0;

  // The bytes from `offset` on, as HDF5 has left them.
  void read(Bytes out, u64 offset);
};

// Makes files that are opened with this access list use `image`, which must outlive them. One image is in use
// at a time.
herr_t use_image(hid_t access_list, Hdf5Image& image);

}  // namespace pqrsa

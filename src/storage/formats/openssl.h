// Ownership of OpenSSL's objects.
#pragma once

#include <memory>

#include "base/error.h"

namespace pqrsa {

// Null stays null.
template <auto Free, class Type>
auto if_any(Type* pointer) {
  return std::unique_ptr<Type, decltype(Free)>(pointer, Free);
}

template <auto Free, class Type>
auto owned(Type* pointer) {
  CHECK(pointer != nullptr);
  return if_any<Free>(pointer);
}

}  // namespace pqrsa

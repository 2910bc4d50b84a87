// A Document of a value that is no record: a list, a map or a string.
#pragma once

#include "base/record.h"

namespace pqrsa {

template <class T>
struct Boxed {
  T value;
};

template <class T, class Self, class Visit>
void visit_fields(std::type_identity<Boxed<T>> /*type*/, Self& box, Visit visit) {
  visit("value", box.value);
}

template <class T>
Document bare_document(const T& value) {
  return Document(Boxed<T>{value}).as<Boxed<Document>>().value;
}

}  // namespace pqrsa

// The JSON library, for the few files that read or print JSON of no fixed shape. Others use base/record.h.
#pragma once

#include <nlohmann/json.hpp>

#include "base/record.h"

namespace pqrsa {

// Host names and paths need not be valid UTF-8, and a log line must never fail for that.
inline std::string to_text(const Json& value, int indent = -1) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace pqrsa

template <pqrsa::Record T>
struct nlohmann::adl_serializer<T> {
  static void to_json(pqrsa::Json& json, const T& record) { pqrsa::json_nodes::write(json, record); }
  static void from_json(const pqrsa::Json& json, T& record) { pqrsa::json_nodes::read(record, json); }
};

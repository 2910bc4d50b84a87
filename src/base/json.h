#pragma once

#include <nlohmann/json.hpp>

namespace pqrsa {

using Json = nlohmann::json;

// Host names and paths need not be valid UTF-8, and a log line must never fail for that.
inline std::string to_text(const Json& value, int indent = -1) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace pqrsa

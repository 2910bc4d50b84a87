#include "base/record.h"

#include "base/json.h"

namespace pqrsa {

Document::Document() {
  static const auto kEmpty = std::make_shared<const Json>(Json::object());
  json_ = kEmpty;
}

Document::Document(const std::function<void(Json&)>& write) {
  auto json = std::make_shared<Json>();
  write(*json);
  json_ = std::move(json);
}

Document Document::of_json(const Json& json) {
  return Document(std::function<void(Json&)>([&](Json& node) { node = json; }));
}

std::optional<Document> Document::parse(std::string_view text) {
  const Document document(
      std::function<void(Json&)>([&](Json& node) { node = Json::parse(text, nullptr, false); }));
  return document.json().is_discarded() ? std::nullopt : std::optional(document);
}

std::string Document::text(int indent) const { return to_text(json(), indent); }

Document Document::with(const Document& more) const {
  return Document(std::function<void(Json&)>([&](Json& node) { (node = json()).update(more.json()); }));
}

bool Document::operator==(const Document& other) const { return json() == other.json(); }

bool Document::is_well_typed(const std::function<void()>& read) {
  try {
    read();
    return true;
  } catch (const Json::exception&) {
    return false;
  }
}

namespace json_nodes {

void set_object(Json& node) { node = Json::object(); }
void set_array(Json& node) { node = Json::array(); }
Json& add_member(Json& node, const std::string& name) { return node[name]; }
Json& add_element(Json& node) { return node.emplace_back(); }
void set(Json& node, bool value) { node = value; }
void set(Json& node, u64 value) { node = value; }
void set(Json& node, i64 value) { node = value; }
void set(Json& node, double value) { node = value; }
void set(Json& node, const std::string& value) { node = value; }
void set(Json& node, const Document& value) { node = value.json(); }

const Json* find_member(const Json& node, const char* name) {
  const auto& members = node.get_ref<const Json::object_t&>();
  const auto found = members.find(name);
  return found == members.end() ? nullptr : &found->second;
}

void for_each_member(const Json& node, const std::function<void(const std::string&, const Json&)>& visit) {
  for (const auto& [name, member] : node.get_ref<const Json::object_t&>()) visit(name, member);
}

u64 count_elements(const Json& node) { return node.get_ref<const Json::array_t&>().size(); }
const Json& element(const Json& node, u64 index) { return node.at(index); }
void get(bool& value, const Json& node) { node.get_to(value); }
void get(u64& value, const Json& node) { node.get_to(value); }
void get(i64& value, const Json& node) { node.get_to(value); }
void get(double& value, const Json& node) { node.get_to(value); }
void get(std::string& value, const Json& node) { node.get_to(value); }
void get(Document& value, const Json& node) { value = Document::of_json(node); }

}  // namespace json_nodes

}  // namespace pqrsa

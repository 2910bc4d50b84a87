// Records are structs that can be written down as JSON, by code that does not see the JSON library.
//
// A field that the text lacks keeps its default, and one that the struct lacks is passed over. An empty
// optional is left out. A value of the wrong type throws.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>

#include "base/types.h"

// After a struct, in its namespace: names its fields, of which there may be 64. It fails to compile unless it
// names all.
#define PQRSA_RECORD(Type, ...) PQRSA_PARTIAL_RECORD(Type, (), __VA_ARGS__)
// The same, where the fields in the parentheses are not written down.
// NOLINTBEGIN(bugprone-macro-parentheses): these take names and statements.
#define PQRSA_PARTIAL_RECORD(Type, left_out, ...)                                          \
  [[maybe_unused]] inline void name_each_field([[maybe_unused]] const Type& whole_record){ \
      PQRSA_BIND(Type, PQRSA_EACH left_out PQRSA_COMMA_BETWEEN(left_out, __VA_ARGS__)      \
                           __VA_ARGS__)} PQRSA_DERIVED_RECORD(Type, __VA_ARGS__)
// For a struct that adds fields to those of its base. C++ cannot bind names to those, so nothing checks this
// one.
#define PQRSA_DERIVED_RECORD(Type, ...)                                                                      \
  template <class Self, class Visit>                                                                         \
  void visit_fields(std::type_identity<Type>, [[maybe_unused]] Self& record, [[maybe_unused]] Visit visit) { \
    __VA_OPT__(PQRSA_64_TIMES(PQRSA_VISIT(__VA_ARGS__)))                                                     \
  }
#define PQRSA_BIND(Type, ...)                                            \
  __VA_OPT__([[maybe_unused]] const auto& [__VA_ARGS__] = whole_record;) \
  static_assert(__VA_OPT__(true ||) std::is_empty_v<Type>);
#define PQRSA_EACH(...) __VA_ARGS__
#define PQRSA_COMMA_BETWEEN(first, ...) __VA_OPT__(PQRSA_COMMA_IF_ANY first)
#define PQRSA_COMMA_IF_ANY(...) __VA_OPT__(, )
#define PQRSA_VISIT(field, ...) \
  visit(#field, record.field);  \
  __VA_OPT__(PQRSA_VISIT_LATER PQRSA_NO_ARGUMENTS(__VA_ARGS__))
#define PQRSA_VISIT_LATER() PQRSA_VISIT
#define PQRSA_NO_ARGUMENTS ()
#define PQRSA_64_TIMES(...) PQRSA_16_TIMES(PQRSA_16_TIMES(PQRSA_16_TIMES(PQRSA_16_TIMES(__VA_ARGS__))))
#define PQRSA_16_TIMES(...) PQRSA_4_TIMES(PQRSA_4_TIMES(PQRSA_4_TIMES(PQRSA_4_TIMES(__VA_ARGS__))))
#define PQRSA_4_TIMES(...) PQRSA_ONCE(PQRSA_ONCE(PQRSA_ONCE(PQRSA_ONCE(__VA_ARGS__))))
#define PQRSA_ONCE(...) __VA_ARGS__
// NOLINTEND(bugprone-macro-parentheses)

namespace pqrsa {

using Json = nlohmann::json;

template <class T>
concept Record = requires(T& value) { visit_fields(std::type_identity<T>(), value, nullptr); };

using StoredName = std::pair<const char*, const char*>;

// A record as it is written down, for code that stores or carries it without knowing its type.
class Document {
 public:
  Document();  // With no fields.
  template <Record T>
  Document(const T& record);

  static Document of_json(const Json& json);
  const Json& json() const { return *json_; }

  // Nothing if the text is no JSON.
  static std::optional<Document> parse(std::string_view text);
  std::string text(int indent = -1) const;

  template <class T>
  T as() const;
  // The same for text that may be torn or edited: nothing if it is no JSON, or not such a record.
  template <class T>
  static std::optional<T> read(std::string_view text);

  // The fields of both. The second's win.
  Document with(const Document& more) const;
  bool operator==(const Document& other) const;

 private:
  explicit Document(const std::function<void(Json&)>& write);
  static bool is_well_typed(const std::function<void()>& read);

  std::shared_ptr<const Json> json_;
};

namespace json_nodes {

void set_object(Json& node);
void set_array(Json& node);
Json& add_member(Json& node, const std::string& name);
Json& add_element(Json& node);
void set(Json& node, bool value);
void set(Json& node, u64 value);
void set(Json& node, i64 value);
void set(Json& node, double value);
void set(Json& node, const std::string& value);
void set(Json& node, const Document& value);

const Json* find_member(const Json& node, const char* name);
void for_each_member(const Json& node, const std::function<void(const std::string&, const Json&)>& visit);
u64 count_elements(const Json& node);
const Json& element(const Json& node, u64 index);
void get(bool& value, const Json& node);
void get(u64& value, const Json& node);
void get(i64& value, const Json& node);
void get(double& value, const Json& node);
void get(std::string& value, const Json& node);
void get(Document& value, const Json& node);

template <class T>
concept Optional = requires(T value) { value.has_value(); };
template <class T>
concept Text = std::is_convertible_v<T, std::string>;
template <class T>
concept Whole = (std::is_integral_v<T> && !std::is_same_v<T, bool>) || std::is_enum_v<T>;
template <class T>
using Widest = std::conditional_t<std::is_unsigned_v<T>, u64, i64>;

// A record's kStoredAs lists the fields that are written down under another name, each with that name.
template <class T>
const char* stored_name(const char* field) {
  if constexpr (requires { T::kStoredAs; }) {
    for (const auto& [own, stored] : T::kStoredAs) field = std::string_view(field) == own ? stored : field;
  }
  return field;
}

template <class T>
void write(Json& node, const T& value) {
  if constexpr (Record<T>) {
    set_object(node);
    visit_fields(std::type_identity<T>(), value, [&]<class Field>(const char* name, const Field& field) {
      if constexpr (!Optional<Field>) {
        write(add_member(node, stored_name<T>(name)), field);
      } else if (field) {
        write(add_member(node, stored_name<T>(name)), *field);
      }
    });
  } else if constexpr (Whole<T>) {
    set(node, static_cast<Widest<T>>(value));
  } else if constexpr (Text<T>) {
    set(node, std::string(value));
  } else if constexpr (requires { typename T::mapped_type; }) {
    set_object(node);
    for (const auto& [name, member] : value) write(add_member(node, name), member);
  } else if constexpr (requires { value.begin(); }) {
    set_array(node);
    for (const auto& each : value) write(add_element(node), each);
  } else {
    set(node, value);
  }
}

template <class T>
void read(T& value, const Json& node) {
  if constexpr (Record<T>) {
    visit_fields(std::type_identity<T>(), value, [&](const char* name, auto& field) {
      if (const Json* member = find_member(node, stored_name<T>(name))) read(field, *member);
    });
  } else if constexpr (Optional<T>) {
    read(value.emplace(), node);
  } else if constexpr (Whole<T> || Text<T>) {
    std::conditional_t<Whole<T>, Widest<T>, std::string> wide{};
    get(wide, node);
    value = static_cast<T>(wide);
  } else if constexpr (requires { typename T::mapped_type; }) {
    value.clear();
    for_each_member(node, [&](const std::string& name, const Json& member) { read(value[name], member); });
  } else if constexpr (requires { value.clear(); }) {
    value.clear();
    for (u64 i = 0, count = count_elements(node); i < count; ++i) {
      typename T::value_type each{};
      read(each, element(node, i));
      value.insert(value.end(), std::move(each));
    }
  } else if constexpr (requires { value.size(); }) {
    for (u64 i = 0; i < value.size(); ++i) read(value[i], element(node, i));
  } else {
    get(value, node);
  }
}

}  // namespace json_nodes

template <Record T>
Document::Document(const T& record)
    : Document(std::function<void(Json&)>([&](Json& node) { json_nodes::write(node, record); })) {}

template <class T>
T Document::as() const {
  T value{};
  json_nodes::read(value, json());
  return value;
}

template <class T>
std::optional<T> Document::read(std::string_view text) {
  const std::optional<Document> document = parse(text);
  T value{};
  if (document && is_well_typed([&] { value = document->as<T>(); })) return value;
  return std::nullopt;
}

template <class T>
struct Boxed {
  T value;
};

template <class T, class Self, class Visit>
void visit_fields(std::type_identity<Boxed<T>> /*type*/, Self& box, Visit visit) {
  visit("value", box.value);
}

// Of a value that is no record: a list, a map or a string.
template <class T>
Document bare_document(const T& value) {
  return Document(Boxed<T>{value}).as<Boxed<Document>>().value;
}

}  // namespace pqrsa

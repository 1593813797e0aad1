#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <type_traits>
#include <typeinfo>

#include "core/json.h"
#include "options/shape.h"

// TRANSITIONAL. JSON Schemas from the records' own types, so that the two cannot disagree.
namespace shakedown {

// "Distribution", for $defs.
std::string short_type_name(const std::type_info& type);

Json array_schema(const Json& items);
Json map_schema(const Json& values);
Json nullable_schema(Json schema);

// SHAKEDOWN_FIELDS's to_json takes this for a JSON object, and so tells it each member's type.
class ObjectSchema {
 public:
  // `definitions` collects the records that are referred to.
  explicit ObjectSchema(Json& definitions) : definitions_(&definitions) {}

  template <typename T>
  Json schema_of();

  template <typename T, typename... Keys>
  ObjectSchema& with(const Keys&... keys) {
    (add(keys, schema_of<T>()), ...);
    return *this;
  }
  template <typename Record>
  ObjectSchema& with_members_of() {
    Json members;
    write_schema(members, shape_of<Record>(), *definitions_);
    for (const auto& item : members["properties"].items()) add(item.key(), item.value());
    return *this;
  }
  ObjectSchema& add(const std::string& key, const Json& schema);
  // The key is there only with some flags, or some answers.
  ObjectSchema& sometimes(const std::string& key);
  ObjectSchema& without(const std::string& key);
  ObjectSchema& other_keys(const Json& schema);

  ObjectSchema nested() const { return ObjectSchema(*definitions_); }
  const Json& json() const { return json_; }

  struct Member {
    ObjectSchema& object;
    std::string key;

    template <typename T>
    Member& operator=(const T&) {
      object.with<T>(key);
      return *this;
    }
  };
  Member operator[](const char* key) { return {*this, key}; }

 private:
  Json* definitions_;
  Json json_ = {{"type", "object"}, {"required", Json::array()}, {"properties", Json::object()}};
};

template <typename Enum>
Json enum_schema() {
  // A value beyond the last reads as the first.
  constexpr int most_values = 32;
  Json names = Json::array();
  for (int value = 0; value < most_values; ++value) {
    const Json name = static_cast<Enum>(value);
    if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
  }
  return {{"enum", names}};
}

template <typename T>
Json ObjectSchema::schema_of() {
  Json schema;
  write_schema(schema, make_shape(Shape::Kind::list, {shape_of<T>}), *definitions_);
  return schema["items"];
}

}  // namespace shakedown

#include "options/object_schema.h"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

#include "core/json.h"

namespace shakedown {

std::string short_type_name(const std::type_info& type) {
  const std::unique_ptr<char, void (*)(void*)> demangled{
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free};
  const std::string name = demangled.get();
  return name.substr(name.rfind(':') + 1);
}

Json array_schema(const Json& items) { return {{"type", "array"}, {"items", items}}; }

Json map_schema(const Json& values) {
  return {{"type", "object"}, {"additionalProperties", values}};
}

Json nullable_schema(Json schema) {
  if (!schema.contains("type")) return {{"anyOf", {schema, {{"type", "null"}}}}};
  schema["type"] = Json::array({schema["type"], "null"});
  return schema;
}

ObjectSchema& ObjectSchema::add(const std::string& key, const Json& schema) {
  sometimes(key);
  json_["required"].push_back(key);
  json_["properties"][key] = schema;
  return *this;
}

ObjectSchema& ObjectSchema::sometimes(const std::string& key) {
  Json& required = json_["required"];
  required.erase(std::remove(required.begin(), required.end(), Json(key)), required.end());
  return *this;
}

ObjectSchema& ObjectSchema::without(const std::string& key) {
  json_["properties"].erase(key);
  return sometimes(key);
}

ObjectSchema& ObjectSchema::other_keys(const Json& schema) {
  json_["additionalProperties"] = schema;
  return *this;
}

}  // namespace shakedown

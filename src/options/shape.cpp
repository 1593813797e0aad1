#include "options/shape.h"

#include <boost/core/demangle.hpp>

#include "core/json.h"

namespace shakedown {
namespace {

Json schema_or_reference(Shape::Of of, Json& definitions) {
  const Shape shape = of();
  Json schema;
  write_schema(schema, shape, definitions);
  if (shape.kind != Shape::Kind::record) return schema;
  std::string name = boost::core::demangle(shape.record_type->name());
  name.erase(0, name.rfind(':') + 1);
  // Records of two features may have one name.
  while (definitions.value(name, schema) != schema) name += '_';
  definitions[name] = schema;
  return {{"$ref", "#/$defs/" + name}};
}

Json or_null(Json schema) {
  if (!schema.contains("type")) return {{"anyOf", {schema, {{"type", "null"}}}}};
  schema["type"] = Json::array({schema["type"], "null"});
  return schema;
}

Json record_schema(const Shape& shape, Json& definitions) {
  Json schema = {{"type", "object"}, {"required", Json::array()}, {"properties", Json::object()}};
  for (const Shape::Field& field : shape.fields) {
    if (field.is_required) schema["required"].push_back(field.key);
    schema["properties"][field.key] = schema_or_reference(field.shape, definitions);
  }
  if (!shape.inner.empty()) {
    schema["additionalProperties"] = schema_or_reference(shape.inner[0], definitions);
  }
  return schema;
}

Json schema_from(const Shape& shape, Json& definitions) {
  using Kind = Shape::Kind;
  Json inner = Json::array();
  for (const Shape::Of of : shape.inner) inner.push_back(schema_or_reference(of, definitions));
  // clang-format off
  switch (shape.kind) {
    case Kind::anything: break;
    case Kind::boolean: return {{"type", "boolean"}};
    case Kind::integer: return {{"type", "integer"}};
    case Kind::number: return {{"type", "number"}};
    case Kind::text: return {{"type", "string"}};
    case Kind::name: return {{"enum", shape.names}};
    case Kind::maybe: return or_null(inner[0]);
    case Kind::list: return {{"type", "array"}, {"items", inner[0]}};
    case Kind::map: return {{"type", "object"}, {"additionalProperties", inner[0]}};
    case Kind::record: return record_schema(shape, definitions);
    case Kind::forms: return {{"anyOf", inner}};
  }
  // clang-format on
  return Json::object();
}

}  // namespace

void Shape::add_field(std::string_view name, std::string_view suffix, Of shape, bool is_required) {
  const std::string key = std::string(name).append(suffix);
  std::erase_if(fields, [&](const Field& field) { return field.key == key; });
  fields.push_back({key, shape, is_required});
}

void Shape::add_fields_of(Of record) {
  const Shape other = record();
  for (const Field& field : other.fields) add_field(field.key, "", field.shape, field.is_required);
  // A Flat map gives a record further keys, whose names vary.
  if (!other.inner.empty()) inner = other.inner;
}

Shape make_shape(Shape::Kind kind, std::initializer_list<Shape::Of> inner) {
  return {.kind = kind, .inner = inner};
}

void write_schema(Json& schema, const Shape& shape, Json& definitions) {
  schema = schema_from(shape, definitions);
}

}  // namespace shakedown

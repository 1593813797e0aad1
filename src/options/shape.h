#pragma once

#include <typeinfo>
#include <variant>

#include "core/record_json.h"

namespace shakedown {

// What the JSON of a type looks like. A schema is this in other words.
struct Shape {
  enum class Kind {
    anything,
    boolean,
    integer,
    number,
    text,
    name,
    maybe,
    list,
    map,
    record,
    forms
  };
  using Of = Shape (*)();
  struct Field {
    std::string key;
    Of shape = nullptr;
    bool is_required = true;
  };

  Kind kind = Kind::anything;
  // What a maybe, a list or a map holds; or each of the forms.
  std::vector<Of> inner;
  std::vector<std::string> names;
  const std::type_info* record_type = nullptr;
  std::vector<Field> fields;

  void add_field(std::string_view name, std::string_view suffix, Of shape, bool is_required);
  void add_fields_of(Of record);
};

Shape make_shape(Shape::Kind kind, std::initializer_list<Shape::Of> inner = {});

// The JSON Schema of `shape`'s own keys. The records inside it are added to `definitions`.
void write_schema(Json& schema, const Shape& shape, Json& definitions);

template <typename T>
Shape shape_of();

struct FieldShaper {
  template <typename Field>
  void operator()(const char* name, const Field& /*field*/) const {
    if constexpr (is_a<Field, Flat>) {
      shape.add_fields_of(shape_of<Field>);
    } else {
      shape.add_field(name, unit_suffix<Field>(), shape_of<Field>, !is_a<Field, Sometimes>);
    }
  }

  Shape& shape;
};

template <typename T>
Shape shape_of() {
  using Kind = Shape::Kind;
  if constexpr (HasFields<T>) {
    Shape shape = make_shape(Kind::record);
    shape.record_type = &typeid(T);
    const T record{};
    for_each_field(record, FieldShaper{shape});
    return shape;
  } else if constexpr (std::is_same_v<T, Json>) {
    return make_shape(Kind::anything);
  } else if constexpr (std::is_same_v<T, bool>) {
    return make_shape(Kind::boolean);
  } else if constexpr (std::is_integral_v<T> || std::is_same_v<T, Bytes>) {
    return make_shape(Kind::integer);
  } else if constexpr (std::is_floating_point_v<T> || std::is_same_v<T, Seconds> ||
                       std::is_same_v<T, Bandwidth>) {
    return make_shape(Kind::number);
  } else if constexpr (HasNames<T>) {
    Shape shape = make_shape(Kind::name);
    shape.names = names_of(T{});
    return shape;
  } else if constexpr (std::is_convertible_v<T, std::string>) {
    return make_shape(Kind::text);
  } else if constexpr (is_a<T, Sometimes>) {
    return shape_of<typename T::value_type>();
  } else if constexpr (is_a<T, std::optional>) {
    return make_shape(Kind::maybe, {shape_of<typename T::value_type>});
  } else if constexpr (is_a<T, std::variant>) {
    return []<typename... Forms>(const std::variant<Forms...>*) {
      return make_shape(Kind::forms, {shape_of<Forms>...});
    }(static_cast<const T*>(nullptr));
  } else if constexpr (json_step::KeyedByText<T>) {
    return make_shape(Kind::map, {shape_of<typename T::mapped_type>});
  } else {
    return make_shape(Kind::list, {shape_of<typename T::value_type>});
  }
}

}  // namespace shakedown

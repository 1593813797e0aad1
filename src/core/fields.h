#pragma once

#include <array>
#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/units.h"

// A record lists its fields once. Its JSON, its reader (core/record_json.h) and its schema
// (options/shape.h) follow from that list.

// After a struct: these members are its keys. A key that is missing leaves the member's default,
// so a stored record still opens after members are added.
#define SHAKEDOWN_FIELDS(Type, ...)                                                  \
  [[maybe_unused]] constexpr auto fields_of(const Type*) {                           \
    return [](auto& record, const auto& visit) { SHAKEDOWN_VISIT_ALL(__VA_ARGS__) }; \
  }

// An enum whose values have names, with dashes for underscores. The first value also stands for
// any name that is not known. A value that is a C++ keyword takes a last underscore.
#define SHAKEDOWN_ENUM(Type, ...)                                                        \
  enum class Type { __VA_ARGS__ };                                                       \
  [[maybe_unused]] inline const std::vector<std::string>& names_of(Type) {               \
    static const std::vector<std::string> names = ::shakedown::enum_names(#__VA_ARGS__); \
    return names;                                                                        \
  }

// The preprocessor has no loops. These take up to 64 fields.
#define SHAKEDOWN_VISIT_ALL(...) SHAKEDOWN_SCAN_64(SHAKEDOWN_VISIT(__VA_ARGS__))
#define SHAKEDOWN_VISIT(field, ...) \
  visit(#field, record.field);      \
  __VA_OPT__(SHAKEDOWN_VISIT_NEXT SHAKEDOWN_CALL(__VA_ARGS__))
#define SHAKEDOWN_VISIT_NEXT() SHAKEDOWN_VISIT
#define SHAKEDOWN_CALL ()
#define SHAKEDOWN_SCAN_64(...) SHAKEDOWN_SCAN_16(SHAKEDOWN_SCAN_16(SHAKEDOWN_SCAN_16(__VA_ARGS__)))
#define SHAKEDOWN_SCAN_16(...) \
  SHAKEDOWN_SCAN_4(SHAKEDOWN_SCAN_4(SHAKEDOWN_SCAN_4(SHAKEDOWN_SCAN_4(__VA_ARGS__))))
#define SHAKEDOWN_SCAN_4(...) \
  SHAKEDOWN_SCAN(SHAKEDOWN_SCAN(SHAKEDOWN_SCAN(SHAKEDOWN_SCAN(__VA_ARGS__))))
#define SHAKEDOWN_SCAN(...) __VA_ARGS__

namespace shakedown {

// Only declared here. Code that takes JSON apart includes core/json.h.
using Json = nlohmann::ordered_json;

// A field whose key is left out while it is empty. An empty std::optional is null.
template <typename T>
struct Sometimes : std::optional<T> {
  using std::optional<T>::optional;
  Sometimes(std::optional<T> value) : std::optional<T>(std::move(value)) {}
};

// A record whose keys stand among those of the record that holds it.
template <typename T>
struct Flat : T {
  Flat() = default;
  Flat(T record) : T(std::move(record)) {}
};

template <typename T, template <typename...> typename Template>
constexpr bool is_a = false;
template <template <typename...> typename Template, typename... Arguments>
constexpr bool is_a<Template<Arguments...>, Template> = true;

template <typename T>
concept HasFields = std::is_class_v<T> && requires(const T* record) {
  fields_of(record);
};

template <typename T>
concept HasNames = std::is_enum_v<T> && requires(T value) {
  names_of(value);
};

// Calls visit(name, member) for each field.
template <typename Record, typename Visit>
void for_each_field(Record& record, const Visit& visit) {
  fields_of (&record)(record, visit);
}

// A quantity's key ends with its unit: the field `Seconds wait` has the key "wait_s".
template <typename T>
constexpr std::string_view unit_suffix() {
  if constexpr (std::is_same_v<T, Seconds>) {
    return "_s";
  } else if constexpr (std::is_same_v<T, Bytes>) {
    return "_bytes";
  } else if constexpr (std::is_same_v<T, Bandwidth>) {
    return "_bits_per_s";
  } else if constexpr (is_a<T, std::optional> || is_a<T, Sometimes> || is_a<T, std::vector>) {
    return unit_suffix<typename T::value_type>();
  } else {
    return "";
  }
}

std::vector<std::string> enum_names(std::string_view declared);
std::optional<std::size_t> place_of_name(const std::vector<std::string>& names,
                                         std::string_view name);

template <HasNames Enum>
const std::string& name_of(Enum value) {
  return names_of(value).at(static_cast<std::size_t>(value));
}

template <HasNames Enum>
std::optional<Enum> named(std::string_view name) {
  const std::optional<std::size_t> place = place_of_name(names_of(Enum{}), name);
  return place ? std::optional(static_cast<Enum>(*place)) : std::nullopt;
}

}  // namespace shakedown

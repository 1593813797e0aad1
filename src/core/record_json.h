#pragma once

#include <memory>
#include <variant>

#include "core/fields.h"

// Records to JSON and back. The steps are compiled once, so that these templates stay small.
namespace shakedown {

namespace json_step {

void set(Json& json, bool value);
void set(Json& json, double value);
void set(Json& json, std::int64_t value);
void set(Json& json, std::uint64_t value);
void set(Json& json, const std::string& value);
void set(Json& json, const Json& value);
void make_array(Json& json);
void make_object(Json& json);
Json& add_item(Json& array);
Json& add_member(Json& object, std::string_view name, std::string_view suffix = "");
// For a key that is known to be new: add_member searches all the keys before it.
Json& append_member(Json& object, const std::string& key);

// Each throws a Json::exception if `json` is of another type.
void get(const Json& json, bool& value);
void get(const Json& json, double& value);
void get(const Json& json, std::int64_t& value);
void get(const Json& json, std::uint64_t& value);
void get(const Json& json, std::string& value);
void get(const Json& json, Json& value);
std::vector<const Json*> items(const Json& array);
std::vector<std::pair<std::string, const Json*>> members(const Json& object);
const Json& item(const Json& array, std::size_t index);
const Json* find(const Json& object, std::string_view name, std::string_view suffix);
bool is_null(const Json& json);

template <typename T>
using Widened = std::conditional_t<
    std::is_same_v<T, bool>, bool,
    std::conditional_t<std::is_floating_point_v<T>, double,
                       std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>>>;

template <typename T>
concept KeyedByText = std::is_same_v<typename T::key_type, std::string> && requires {
  typename T::mapped_type;
};

}  // namespace json_step

template <typename T>
void write_json(Json& json, const T& value);
template <typename T>
void read_json(const Json& json, T& value);

// Unlike lambdas, these two are compiled once for a type of field, whatever record holds it.
struct FieldWriter {
  template <typename Field>
  void operator()(const char* name, const Field& field) const {
    if constexpr (is_a<Field, Sometimes>) {
      if (!field) return;
    }
    write_json(is_a<Field, Flat> ? json : json_step::add_member(json, name, unit_suffix<Field>()),
               field);
  }

  Json& json;
};

struct FieldReader {
  template <typename Field>
  void operator()(const char* name, Field& field) const {
    const Json* member =
        is_a<Field, Flat> ? &json : json_step::find(json, name, unit_suffix<Field>());
    if (member) read_json(*member, field);
  }

  const Json& json;
};

template <typename T>
void write_json(Json& json, const T& value) {
  if constexpr (HasFields<T>) {
    json_step::make_object(json);
    for_each_field(value, FieldWriter{json});
  } else if constexpr (std::is_same_v<T, Json> || std::is_same_v<T, std::string>) {
    json_step::set(json, value);
  } else if constexpr (std::is_arithmetic_v<T>) {
    json_step::set(json, static_cast<json_step::Widened<T>>(value));
  } else if constexpr (HasNames<T>) {
    json_step::set(json, name_of(value));
  } else if constexpr (std::is_enum_v<T>) {
    json_step::set(json, static_cast<std::int64_t>(value));
  } else if constexpr (std::is_same_v<T, Seconds>) {
    json_step::set(json, value.count());
  } else if constexpr (std::is_same_v<T, Bytes>) {
    json_step::set(json, value.count);
  } else if constexpr (std::is_same_v<T, Bandwidth>) {
    json_step::set(json, value.bits_per_s);
  } else if constexpr (is_a<T, std::optional> || is_a<T, Sometimes>) {
    if (value) write_json(json, *value);
  } else if constexpr (is_a<T, std::variant>) {
    std::visit([&](const auto& form) { write_json(json, form); }, value);
  } else if constexpr (is_a<T, std::pair>) {
    json_step::make_array(json);
    write_json(json_step::add_item(json), value.first);
    write_json(json_step::add_item(json), value.second);
  } else if constexpr (std::is_convertible_v<T, std::string>) {
    json_step::set(json, std::string(value));
  } else if constexpr (json_step::KeyedByText<T>) {
    json_step::make_object(json);
    for (const auto& [key, member] : value) write_json(json_step::append_member(json, key), member);
  } else if constexpr (requires { value.begin(); }) {
    json_step::make_array(json);
    for (const auto& item : value) write_json(json_step::add_item(json), item);
  } else {
    to_json(json, value);
  }
}

template <typename T>
void read_json(const Json& json, T& value) {
  if constexpr (HasFields<T>) {
    for_each_field(value, FieldReader{json});
  } else if constexpr (std::is_same_v<T, Json> || std::is_same_v<T, std::string>) {
    json_step::get(json, value);
  } else if constexpr (HasNames<T>) {
    std::string name;
    json_step::get(json, name);
    value = named<T>(name).value_or(T{});
  } else if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
    json_step::Widened<T> number{};
    json_step::get(json, number);
    value = static_cast<T>(number);
  } else if constexpr (std::is_same_v<T, Seconds>) {
    double count = 0;
    json_step::get(json, count);
    value = Seconds{count};
  } else if constexpr (std::is_same_v<T, Bytes>) {
    json_step::get(json, value.count);
  } else if constexpr (std::is_same_v<T, Bandwidth>) {
    json_step::get(json, value.bits_per_s);
  } else if constexpr (is_a<T, std::optional> || is_a<T, Sometimes>) {
    value.reset();
    if (!json_step::is_null(json)) read_json(json, value.emplace());
  } else if constexpr (is_a<T, std::pair>) {
    read_json(json_step::item(json, 0), value.first);
    read_json(json_step::item(json, 1), value.second);
  } else if constexpr (std::is_convertible_v<T, std::string>) {
    std::string text;
    json_step::get(json, text);
    value = text;
  } else if constexpr (json_step::KeyedByText<T>) {
    value.clear();
    for (const auto& [key, member] : json_step::members(json)) read_json(*member, value[key]);
  } else if constexpr (requires { typename T::mapped_type; }) {
    std::vector<std::pair<typename T::key_type, typename T::mapped_type>> pairs;
    read_json(json, pairs);
    value = T(pairs.begin(), pairs.end());
  } else if constexpr (requires { typename T::key_type; }) {
    std::vector<typename T::key_type> keys;
    read_json(json, keys);
    value = T(keys.begin(), keys.end());
  } else if constexpr (requires { value.emplace_back(); }) {
    const std::vector<const Json*> items = json_step::items(json);
    value = T(items.size());
    for (std::size_t i = 0; i < items.size(); ++i) read_json(*items[i], value[i]);
  } else if constexpr (requires { value.begin(); }) {
    for (std::size_t i = 0; i < value.size(); ++i) read_json(json_step::item(json, i), value[i]);
  } else {
    from_json(json, value);
  }
}

// A record of any type, kept to be written later. A std::function would need code to copy it.
class AnyRecord {
 public:
  AnyRecord() = default;
  template <typename Record>
  explicit AnyRecord(Record record)
      : record_(
            static_cast<const void*>(new Record(std::move(record))),
            +[](const void* kept) { delete static_cast<const Record*>(kept); }),
        write_([](Json& json, const void* kept) {
          write_json(json, *static_cast<const Record*>(kept));
        }) {}

  // Does nothing where there is no record.
  void write(Json& json) const {
    if (record_) write_(json, record_.get());
  }

 private:
  std::shared_ptr<const void> record_;
  void (*write_)(Json&, const void*) = nullptr;
};

}  // namespace shakedown

#include "core/json.h"

#include <algorithm>

#include "core/text.h"

namespace shakedown {

std::string to_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json parse_json_text(std::string_view text) { return Json::parse(text); }
Json try_json_text(std::string_view text) { return Json::parse(text, nullptr, false); }

std::vector<std::string> enum_names(std::string_view declared) {
  std::vector<std::string> names;
  for (std::string_view name : split(declared, ',')) {
    name = trim(name);
    if (name.ends_with('_')) name.remove_suffix(1);
    if (!name.empty()) names.push_back(replace_all(std::string(name), "_", "-"));
  }
  return names;
}

std::optional<std::size_t> place_of_name(const std::vector<std::string>& names,
                                         std::string_view name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) return std::nullopt;
  return found - names.begin();
}

namespace json_step {

void set(Json& json, bool value) { json = value; }
void set(Json& json, double value) { json = value; }
void set(Json& json, std::int64_t value) { json = value; }
void set(Json& json, std::uint64_t value) { json = value; }
void set(Json& json, const std::string& value) { json = value; }
void set(Json& json, const Json& value) { json = value; }
void make_array(Json& json) { json = Json::array(); }

void make_object(Json& json) {
  if (!json.is_object()) json = Json::object();
}

Json& add_item(Json& array) { return array.emplace_back(); }

Json& add_member(Json& object, std::string_view name, std::string_view suffix) {
  return object[std::string(name).append(suffix)] = nullptr;
}

Json& append_member(Json& object, const std::string& key) {
  return object.get_ref<Json::object_t&>().emplace_back(key, nullptr).second;
}

void get(const Json& json, bool& value) { json.get_to(value); }
void get(const Json& json, double& value) { json.get_to(value); }
void get(const Json& json, std::int64_t& value) { json.get_to(value); }
void get(const Json& json, std::uint64_t& value) { json.get_to(value); }
void get(const Json& json, std::string& value) { json.get_to(value); }
void get(const Json& json, Json& value) { value = json; }

std::vector<const Json*> items(const Json& array) {
  std::vector<const Json*> all;
  for (const Json& each : array.get_ref<const Json::array_t&>()) all.push_back(&each);
  return all;
}

std::vector<std::pair<std::string, const Json*>> members(const Json& object) {
  std::vector<std::pair<std::string, const Json*>> all;
  for (const auto& [key, each] : object.get_ref<const Json::object_t&>()) {
    all.emplace_back(key, &each);
  }
  return all;
}

const Json& item(const Json& array, std::size_t index) { return array.at(index); }

const Json* find(const Json& object, std::string_view name, std::string_view suffix) {
  const auto member = object.find(std::string(name).append(suffix));
  return member == object.end() ? nullptr : &*member;
}

bool is_null(const Json& json) { return json.is_null(); }

}  // namespace json_step
}  // namespace shakedown

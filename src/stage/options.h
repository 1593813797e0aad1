#pragma once

#include <any>
#include <map>
#include <optional>
#include <string>

#include "options/setting.h"

namespace shakedown::stage {

// The options of the stages that are turned on. Each stage has a type of its own, by which it and
// others find them.
class Options {
 public:
  void turn_on(const std::string& stage, std::any options) {
    by_stage_[stage] = std::move(options);
  }
  bool is_on(const std::string& stage) const { return by_stage_.contains(stage); }

  // Nothing where that stage is turned off.
  template <typename T>
  std::optional<T> find() const {
    for (const auto& [stage, options] : by_stage_) {
      if (const T* found = std::any_cast<T>(&options)) return *found;
    }
    return std::nullopt;
  }

  template <typename T>
  T or_default() const {
    return find<T>().value_or(T{});
  }

 private:
  std::map<std::string, std::any> by_stage_;
};

// A Stage::read_options for a type that has a settings_of().
template <typename T>
std::any read_settings(const std::optional<OptionValue>& table) {
  T options;
  if (table) read_table(settings_of(options), *table, {"enabled"});
  return options;
}

}  // namespace shakedown::stage

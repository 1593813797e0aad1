#include "checkpoints/host/names.h"

#include <re2/re2.h>

#include <algorithm>
#include <cmath>

namespace shakedown::checkpoints {

bool may_be_checkpoint(const std::string& name, bool is_folder) {
  static const RE2 log{R"((?i)\.(log|csv|jsonl|out|err|pid|lock|prom)$|tfevents|request)"};
  static const RE2 saved{R"((?i)ckpt|chkpt|checkpoint|snapshot|(step|iter|epoch)\D{0,7}\d|)"
                         R"(^\d+(\.|$)|\.(pth?|bin|safetensors|nemo|distcp|pkl|np[yz]|h5)(\.|$))"};
  static const RE2 saved_folder{R"((?i)\d|^(last|latest|best|final|release|model|state)$)"};
  if (RE2::PartialMatch(name, log)) return false;
  if (is_temporary_name(name)) return is_folder || RE2::PartialMatch(name, saved);
  if (name.starts_with('.')) return false;
  return RE2::PartialMatch(name, saved) || (is_folder && RE2::PartialMatch(name, saved_folder));
}

bool is_temporary_name(const std::string& name) {
  static const RE2 temporary{
      R"((?i)(^|[._-])(te?mp|partial|incomplete|in[_-]?progress|writing)([._\d-]|$)|\.part$)"};
  return RE2::PartialMatch(name, temporary);
}

bool is_marker_name(const std::string& name, const std::vector<std::string>& markers) {
  static const RE2 common{
      R"((?i)[._]*(completed?|done|success|finished|commit(ted)?)(\.(txt|marker|flag|json))?)"};
  if (markers.empty()) return RE2::FullMatch(name, common);
  return std::ranges::any_of(
      markers, [&](const std::string& marker) { return marker == name || marker == "." + name; });
}

std::string last_part_of(const std::string& name) { return name.substr(name.rfind('/') + 1); }

std::optional<std::int64_t> step_in_name(const std::string& path) {
  const std::string name = last_part_of(path);
  static const RE2 named{R"((?i)(?:steps?|iter(?:ation)?)[=_-]?(\d{1,12})(?:\D|$))"};
  static const RE2 numbered{R"((?i)^(?:(?:checkpoint|ckpt|chkpt)[._-]?)?(\d{1,9})(?:\.\D.*)?$)"};
  static const RE2 shortened{
      R"((?i)(?:steps?|iter(?:ation)?)[=_-]?(\d{1,6}(?:\.\d{1,6})?)([km])(?:[^a-z]|$))"};
  double count = 0;
  char unit = 0;
  if (RE2::PartialMatch(name, shortened, &count, &unit)) {
    return std::llround(count * (unit == 'k' || unit == 'K' ? 1e3 : 1e6));
  }
  std::int64_t step = 0;
  if (RE2::PartialMatch(name, named, &step) || RE2::FullMatch(name, numbered, &step)) return step;
  return std::nullopt;
}

std::optional<std::int64_t> epoch_in_name(const std::string& name) {
  static const RE2 named{R"((?i)(?:epoch|(?:^|[^a-z])ep)[=_-]?(\d{1,9})(?:\D|$))"};
  std::int64_t epoch = 0;
  if (step_in_name(name) && RE2::PartialMatch(name, named, &epoch)) return epoch;
  return std::nullopt;
}

std::optional<std::int64_t> rank_in_name(const std::string& name) {
  static const RE2 random_state{R"((?:rng_state|random_states)_(\d{1,9})\.(?:pth|pkl))"};
  std::int64_t rank = 0;
  return RE2::FullMatch(name, random_state, &rank) ? std::optional(rank) : std::nullopt;
}

std::string shape_of_name(std::string name) {
  static const RE2 number{R"(\d+)"};
  RE2::GlobalReplace(&name, number, "#");
  return name;
}

}  // namespace shakedown::checkpoints

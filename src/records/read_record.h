#pragma once

#include <optional>

#include "core/json.h"
#include "os/files.h"

namespace shakedown {

// From a file of its own. Nothing if that is missing, or holds something else.
template <typename Record>
std::optional<Record> read_record(const os::Path& path) {
  try {
    const Json json = parse_json_text(os::read_file(path).value_or(""));
    return json.is_object() ? std::optional(json.get<Record>()) : std::nullopt;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

}  // namespace shakedown

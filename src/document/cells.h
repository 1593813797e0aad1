#pragma once

#include <optional>
#include <string>

#include "core/units.h"
#include "document/table.h"

// Figures that may be unknown, as text.
namespace shakedown {

inline std::string duration_or_unknown(const std::optional<double>& seconds) {
  return seconds ? format_duration(Seconds{*seconds}) : unknown;
}

inline std::string microseconds_or_unknown(const std::optional<double>& us) {
  return us ? format_duration(Seconds{*us / 1e6}) : unknown;
}

inline std::string rate_or_unknown(const std::optional<double>& per_s) {
  return per_s ? format_number(*per_s) : unknown;
}

}  // namespace shakedown

#include "core/calendar.h"

#include <fmt/chrono.h>

#include <algorithm>

namespace shakedown {

std::string format_utc(double seconds) {
  constexpr double end_of_year_9999 = 253402300799;
  const auto time = static_cast<std::time_t>(std::clamp(seconds, 0.0, end_of_year_9999));
  return fmt::format("{:%FT%TZ}", fmt::gmtime(time));
}

}  // namespace shakedown

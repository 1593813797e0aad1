#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "formats/steps/timeline.h"

// The values in step lines, which every format spells alike.
namespace shakedown::formats {

using Word = std::optional<std::string_view>;

std::optional<double> number_in(Word word);
// "12" or "12.0", from 0 up.
std::optional<std::int64_t> count_in(Word word);
// "nan", "-inf", "Infinity" and the like.
bool is_not_finite(Word word);

// Throws at a negative, NaN or infinite time. Warns and gives nothing where there is no number,
// as when two ranks write into each other's lines.
std::optional<double> step_time_in(Word word, const JobLine& line, Timeline& timeline);

// False unless `status` is empty, "ok", "failed" or "retried".
bool apply_status(std::string_view status, Sighting& sighting);

// Seconds, from an ISO 8601 time or from a count of s, ms, us or ns since 1970.
std::optional<double> timestamp_in(std::string_view word);

// "bf16" for "bfloat16", "bf16-mixed" and so on. Other names only lose their capitals.
std::string canonical_precision(std::string_view name);
// "every 500 steps", or "none" without a positive interval.
std::string checkpoint_policy_of(Word interval);

}  // namespace shakedown::formats

#pragma once

#include <optional>
#include <string_view>

namespace shakedown {

// Of parameters or tokens: 70e9, 70B, 350M or 1.5T.
std::optional<double> parse_large_count(std::string_view text);

}  // namespace shakedown

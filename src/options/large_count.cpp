#include "options/large_count.h"

#include <map>
#include <string>

#include "core/text.h"

namespace shakedown {

std::optional<double> parse_large_count(std::string_view text) {
  static const std::map<char, double> factors = {{'k', 1e3}, {'m', 1e6}, {'b', 1e9}, {'t', 1e12}};
  std::string digits = to_lower(trim(text));
  if (digits.empty() || !factors.contains(digits.back())) return parse_finite(digits);
  const double factor = factors.at(digits.back());
  digits.pop_back();
  const std::optional<double> number = parse_finite(trim(digits));
  return number ? std::optional(*number * factor) : std::nullopt;
}

}  // namespace shakedown

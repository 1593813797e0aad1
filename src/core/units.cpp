#include "core/units.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>
#include <vector>

#include "core/error.h"
#include "core/text.h"

namespace shakedown {
namespace {

struct Unit {
  std::string_view name;
  double factor;
};
using Units = std::vector<Unit>;

std::optional<double> factor_of(std::string_view name, const Units& units) {
  const auto unit = std::ranges::find(units, name, &Unit::name);
  return unit == units.end() ? std::nullopt : std::optional(unit->factor);
}

std::optional<double> seconds_in(std::string_view unit) {
  static const Units units = {{"ns", 1e-9},    {"us", 1e-6},      {"µs", 1e-6},   {"μs", 1e-6},
                              {"ms", 1e-3},    {"s", 1},          {"sec", 1},     {"second", 1},
                              {"m", 60},       {"min", 60},       {"minute", 60}, {"h", 3600},
                              {"hr", 3600},    {"hour", 3600},    {"d", 86400},   {"day", 86400},
                              {"w", 604800.0}, {"week", 604800.0}};
  const std::string name = to_lower(unit);
  if (const std::optional<double> factor = factor_of(name, units)) return factor;
  const bool plural = name.size() > 2 && name.ends_with('s');
  return plural ? factor_of(name.substr(0, name.size() - 1), units) : std::nullopt;
}

std::optional<double> prefix_factor(std::string_view prefix) {
  static const Units prefixes = {{"", 1},        {"k", 1e3},     {"m", 1e6},     {"g", 1e9},
                                 {"t", 1e12},    {"p", 1e15},    {"ki", 0x1p10}, {"mi", 0x1p20},
                                 {"gi", 0x1p30}, {"ti", 0x1p40}, {"pi", 0x1p50}};
  return factor_of(to_lower(prefix), prefixes);
}

std::optional<double> bytes_in(std::string_view unit) {
  // "Gb" is a gigabit to some and a gigabyte to others; "gb" and "Gib" are only lazy typing.
  const bool could_be_bits = unit.size() == 2 && unit[1] == 'b' && unit[0] < 'a';
  if (could_be_bits || !to_lower(unit).ends_with('b')) return std::nullopt;
  return prefix_factor(unit.substr(0, unit.size() - 1));
}

std::optional<double> bits_per_s_in(std::string_view unit) {
  static const Units endings = {{"bit", 1}, {"bits", 1}, {"bit/s", 1}, {"bits/s", 1}, {"Bit", 1},
                                {"BIT", 1}, {"bps", 1},  {"b/s", 1},   {"B/s", 8},    {"Bps", 8}};
  for (const auto& [ending, bits] : endings) {
    if (!unit.ends_with(ending)) continue;
    const auto prefix = prefix_factor(unit.substr(0, unit.size() - ending.size()));
    if (prefix) return *prefix * bits;
  }
  return std::nullopt;
}

std::optional<double> share_in(std::string_view unit) {
  return factor_of(unit, {{"", 1}, {"%", 0.01}});
}

double parse_quantity(std::string_view typed, std::string_view noun,
                      std::optional<double> (*factor_in)(std::string_view), double most,
                      const std::string& examples) {
  const auto refusal = [&](std::string_view why) {
    return bad_input({}, fmt::format("{} {} {}", noun, in_quotes(typed), why),
                     "write it like " + examples);
  };
  const std::string_view text = trim(typed);
  double number = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || !std::isfinite(number)) throw refusal("does not start with a number");
  if (number < 0) throw refusal("is negative");
  const std::string_view unit = trim(text.substr(stop - text.data()));
  if (unit.empty() && number == 0) return 0;
  if (unit.starts_with(',')) throw refusal("has a comma; write decimals with a point");
  const std::optional<double> factor = factor_in(unit);
  if (!factor) throw refusal(unit.empty() ? "has no unit" : "has an unknown unit");
  if (number * *factor > most) throw refusal("is too large");
  return number * *factor;
}

// `units` are in rising order.
std::string format_in(double value, const Units& units) {
  const Unit* best = units.data();
  for (const Unit& unit : units) {
    if (std::abs(value) >= unit.factor * 0.9995) best = &unit;
  }
  return fmt::format("{} {}", format_number(value / best->factor), best->name);
}

}  // namespace

Seconds parse_duration(std::string_view text) {
  return Seconds{
      parse_quantity(text, "duration", seconds_in, 3.2e9, "250us, 5ms, 30s, 10min, 4h or 5.5d")};
}

Bytes parse_size(std::string_view text) {
  const double size =
      parse_quantity(text, "size", bytes_in, 9e18, "8B, 256KiB, 16MiB, 16GB or 6TB");
  return Bytes{static_cast<std::uint64_t>(std::round(size))};
}

Bandwidth parse_bandwidth(std::string_view text) {
  return {parse_quantity(text, "rate", bits_per_s_in, 1e18, "100Mbit, 3200Gbit or 20GB/s")};
}

double parse_share(std::string_view text) {
  return parse_quantity(text, "share", share_in, 1, "5% or 0.05, at most 100%");
}

std::string format_number(double value) {
  if (std::abs(value) < 999.5) return fmt::format("{:.3g}", value);
  std::string digits = fmt::format("{:.0f}", std::abs(value));
  for (std::size_t at = digits.size(); at > 3; at -= 3) digits.insert(at - 3, ",");
  return value < 0 ? "-" + digits : digits;
}

std::string format_duration(Seconds time) {
  if (time.count() == 0) return "0 s";
  if (std::abs(time.count()) < 120) {
    return format_in(time.count(), {{"us", 1e-6}, {"ms", 1e-3}, {"s", 1}});
  }
  return format_in(time.count(), {{"min", 60}, {"h", 3600}, {"d", 86400}});
}

std::string format_size(Bytes size) {
  const auto count = static_cast<double>(size.count);
  // Message sizes are round in binary units, measured volumes in neither.
  if (size.count % 1024 == 0 && size.count % 1000 != 0) {
    return format_in(count, {{"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40}});
  }
  return format_in(count,
                   {{"B", 1}, {"kB", 1e3}, {"MB", 1e6}, {"GB", 1e9}, {"TB", 1e12}, {"PB", 1e15}});
}

std::string format_bandwidth(Bandwidth rate) {
  return format_in(rate.bits_per_s,
                   {{"bit/s", 1}, {"kbit/s", 1e3}, {"Mbit/s", 1e6}, {"Gbit/s", 1e9}});
}

}  // namespace shakedown

#include "models/plan_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/json.h"
#include "core/text.h"
#include "core/units.h"
#include "document/table.h"

namespace shakedown::models {
namespace {

const char* origin_name(Origin origin) {
  if (origin == Origin::measured) return "measured";
  return origin == Origin::given ? "given" : "assumed";
}

std::string plan_share_text(double share) {
  // Rounding must not promise certainty.
  if (share > 0.999 && share < 1) return "over 99.9%";
  if (share > 0 && share < 0.001) return "under 0.1%";
  return format_number(share * 100) + "%";
}

std::string plan_figure_text(const Figure& figure) {
  if (!figure.value) return figure.text.value_or(unknown);
  std::string value = quantity_text(*figure.value, figure.unit);
  if (!figure.range) return value;
  return fmt::format("{} ({} to {})", value, quantity_text(figure.range->low, figure.unit),
                     quantity_text(figure.range->high, figure.unit));
}

Json plan_figure_json(const Figure& figure) {
  if (!figure.value) return figure.text;
  const double value = *figure.value;
  if (figure.unit == Unit::yes_no) return value != 0;
  const bool whole = figure.unit == Unit::count || figure.unit == Unit::bytes;
  return whole && value < 9e18 ? Json(std::llround(value)) : Json(value);
}

std::string plan_note_text(const std::string& note) {
  constexpr std::size_t width = 100;
  std::string text;
  std::string line = "-";
  for (const std::string_view word : split_words(note)) {
    if (line.size() + word.size() >= width) text += std::exchange(line, " ") + "\n";
    line += fmt::format(" {}", word);
  }
  return text + line + "\n";
}

}  // namespace

std::string quantity_text(double value, Unit unit) {
  const auto size = [&] {
    if (value >= 9e18) return fmt::format("{:.3g} B", value);
    // Large volumes stand side by side, so all are shown in decimal units.
    const bool decimal = value >= 1e9 && std::fmod(value, 0x1p30) != 0;
    const double rounded = decimal ? std::round(value / 1000) * 1000 : std::round(value);
    return format_size(Bytes{static_cast<std::uint64_t>(rounded)});
  };
  switch (unit) {
    case Unit::share:
      return plan_share_text(value);
    case Unit::seconds:
      return value < 1e12 ? format_duration(Seconds{value}) : fmt::format("{:.3g} s", value);
    case Unit::bytes:
      return size();
    case Unit::bytes_per_s:
      return size() + "/s";
    case Unit::bits_per_s:
      return format_bandwidth(Bandwidth{value});
    case Unit::usd:
      if (value >= 1e-4 && value < 0.01) return fmt::format("${:.2g}", value);
      if (value > 0 && value < 1e-4) return "under $0.0001";
      return "$" + (value < 999.5 ? fmt::format("{:.2f}", value) : format_number(value));
    case Unit::yes_no:
      return value != 0 ? "yes" : "no";
    default:
      return value < 1e9 ? format_number(value) : fmt::format("{:.4g}", value);
  }
}

Table comparison_table(const Comparison& comparison) {
  Table table;
  for (const std::vector<Figure>& row : comparison.rows) {
    table.header.clear();
    table.rows.emplace_back();
    for (const Figure& figure : row) {
      if (figure.label.empty()) continue;
      table.header.push_back(figure.label);
      table.rows.back().push_back(plan_figure_text(figure));
    }
  }
  return table;
}

Table inputs_table(const Worksheet& sheet) {
  Table table;
  for (const Input& input : sheet.inputs) {
    const std::string source = input.source.empty() ? "" : ": " + input.source;
    table.rows.push_back(
        {input.figure.label, plan_figure_text(input.figure), origin_name(input.origin) + source});
  }
  return table;
}

Table results_table(const Worksheet& sheet) {
  Table table;
  for (const Figure& figure : sheet.results) {
    table.rows.push_back({figure.label, plan_figure_text(figure)});
  }
  return table;
}

std::string worksheet_text(const Worksheet& sheet) {
  std::string text = "Formula\n";
  for (const std::string& formula : sheet.formulas) text += "  " + formula + "\n";
  text += "\nInputs\n" + to_terminal(inputs_table(sheet));
  text += "\nResults, from the model and not measured\n" + to_terminal(results_table(sheet));
  for (const Comparison& comparison : sheet.comparisons) {
    text += "\n" + to_terminal(comparison_table(comparison));
  }
  if (!sheet.notes.empty()) text += "\n";
  for (const std::string& note : sheet.notes) text += plan_note_text(note);
  return text;
}

std::string cost_summary(const Worksheet& cost) {
  std::string text;
  const auto tariff = std::ranges::find_if(
      cost.inputs, [](const Input& input) { return input.figure.key == "tariff"; });
  std::vector<std::string> bills;
  for (const auto& [key, words] :
       {std::pair{"per_run_usd", "a run"}, {"probes_usd", "for probes"}, {"total_usd", "in all"}}) {
    const auto bill = std::ranges::find(cost.results, key, &Figure::key);
    if (bill == cost.results.end() || !bill->value) continue;
    bills.push_back(quantity_text(*bill->value, Unit::usd) + " " + words);
  }
  if (!bills.empty() && tariff != cost.inputs.end()) {
    text = fmt::format("Transfer: {} ({}: {})\n", join(bills, ", "), origin_name(tariff->origin),
                       plan_figure_text(tariff->figure));
  }
  for (const Comparison& comparison : cost.comparisons) {
    if (comparison.key != "choices") continue;
    text += to_terminal(comparison_table(comparison));
    for (const std::string& warning : cost.warnings) text += plan_note_text(warning);
  }
  return text;
}

Json worksheet_json(const Worksheet& sheet) {
  Json json = {{"basis", "model"}};
  Json ranges = Json::object();
  const auto note_range = [&](const Figure& figure) {
    if (!figure.range) return;
    ranges[figure.key] = {{"low", figure.range->low}, {"high", figure.range->high}};
  };
  for (const Figure& figure : sheet.results) {
    json[figure.key] = plan_figure_json(figure);
    note_range(figure);
  }
  for (const Comparison& comparison : sheet.comparisons) {
    Json& rows = json[comparison.key] = Json::array();
    for (const std::vector<Figure>& figures : comparison.rows) {
      Json& row = rows.emplace_back();
      for (const Figure& figure : figures) {
        row[figure.key] = plan_figure_json(figure);
        if (!figure.range) continue;
        row["low_" + figure.key] = figure.range->low;
        row["high_" + figure.key] = figure.range->high;
      }
    }
  }
  Json inputs = Json::object();
  for (const Input& input : sheet.inputs) {
    inputs[input.figure.key] = {{"value", plan_figure_json(input.figure)},
                                {"origin", origin_name(input.origin)},
                                {"source", input.source}};
    note_range(input.figure);
  }
  json["ranges"] = ranges;
  json["inputs"] = inputs;
  json["formulas"] = sheet.formulas;
  json["notes"] = sheet.notes;
  return json;
}

}  // namespace shakedown::models

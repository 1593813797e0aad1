#include "models/plan_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/text.h"
#include "core/units.h"

namespace shakedown::models {
namespace {

std::string plan_figure_text(const Figure& figure) {
  if (!figure.value) return figure.text.value_or(unknown);
  std::string value = quantity_text(*figure.value, figure.unit);
  if (!figure.range) return value;
  return fmt::format("{} ({} to {})", value, quantity_text(figure.range->low, figure.unit),
                     quantity_text(figure.range->high, figure.unit));
}

FigureValue value_of(const Figure& figure) {
  if (!figure.value) return figure.text;
  const double value = *figure.value;
  if (figure.unit == Unit::yes_no) return value != 0;
  const bool whole = figure.unit == Unit::count || figure.unit == Unit::bytes;
  if (whole && value < 9e18) return std::int64_t{std::llround(value)};
  return value;
}

FigureRows rows_of(const Comparison& comparison) {
  FigureRows rows;
  for (const std::vector<Figure>& figures : comparison.rows) {
    InOrder<FigureValue>& row = rows.emplace_back();
    for (const Figure& figure : figures) {
      row.emplace_back(figure.key, value_of(figure));
      if (!figure.range) continue;
      row.emplace_back("low_" + figure.key, figure.range->low);
      row.emplace_back("high_" + figure.key, figure.range->high);
    }
  }
  return rows;
}

Lines wrapped_notes(const std::vector<std::string>& notes) {
  constexpr std::size_t width = 100;
  Lines lines;
  for (const std::string& note : notes) {
    lines.items.emplace_back("-");
    for (const std::string_view word : split_words(note)) {
      if (lines.items.back().size() + word.size() >= width) lines.items.emplace_back(" ");
      lines.items.back() += fmt::format(" {}", word);
    }
  }
  return lines;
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
      // Rounding must not promise certainty.
      if (value > 0.999 && value < 1) return "over 99.9%";
      if (value > 0 && value < 0.001) return "under 0.1%";
      return format_number(value * 100) + "%";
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
        {input.figure.label, plan_figure_text(input.figure), name_of(input.origin) + source});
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

Blocks worksheet_blocks(const std::string& answer, const Worksheet& sheet) {
  Lines formulas;
  for (const std::string& formula : sheet.formulas) formulas.items.push_back("  " + formula);
  Blocks blocks = {Paragraph{answer}, Subheading{"Results, from the model and not measured"},
                   results_table(sheet)};
  for (const Comparison& each : sheet.comparisons) blocks.emplace_back(comparison_table(each));
  blocks.insert(blocks.end(), {wrapped_notes(sheet.notes), Subheading{"Inputs"},
                               inputs_table(sheet), Subheading{"Formula"}, formulas});
  return blocks;
}

std::string bills_text(const Worksheet& cost) {
  std::vector<std::string> bills;
  for (const auto& [key, words] :
       {std::pair{"per_run_usd", "a run"}, {"probes_usd", "for probes"}, {"total_usd", "in all"}}) {
    const auto bill = std::ranges::find(cost.results, key, &Figure::key);
    if (bill == cost.results.end() || !bill->value) continue;
    bills.push_back(quantity_text(*bill->value, Unit::usd) + " " + words);
  }
  return join(bills, ", ");
}

Blocks cost_blocks(const Worksheet& cost) {
  Blocks blocks;
  const std::string bills = bills_text(cost);
  for (const auto& [figure, origin, source] : cost.inputs) {
    if (figure.key != "tariff" || bills.empty()) continue;
    blocks.emplace_back(Paragraph{
        fmt::format("Transfer: {} ({}: {})", bills, name_of(origin), plan_figure_text(figure))});
  }
  const auto choices = std::ranges::find(cost.comparisons, "choices", &Comparison::key);
  if (choices != cost.comparisons.end()) {
    blocks.insert(blocks.end(), {comparison_table(*choices), wrapped_notes(cost.warnings)});
  }
  return blocks;
}

WorksheetRecord record_of(const Worksheet& sheet) {
  WorksheetRecord record{.formulas = sheet.formulas, .notes = sheet.notes};
  for (const Figure& figure : sheet.results) {
    record.results.emplace_back(figure.key, value_of(figure));
    if (figure.range) record.ranges.emplace_back(figure.key, *figure.range);
  }
  for (const Comparison& comparison : sheet.comparisons) {
    record.results.emplace_back(comparison.key, rows_of(comparison));
  }
  for (const auto& [figure, origin, source] : sheet.inputs) {
    record.inputs.emplace_back(figure.key, InputRecord{value_of(figure), origin, source});
    if (figure.range) record.ranges.emplace_back(figure.key, *figure.range);
  }
  return record;
}

}  // namespace shakedown::models

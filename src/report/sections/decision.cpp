#include <fmt/format.h>

#include "core/text.h"
#include "models/plan_text.h"
#include "report/sections/sections.h"
#include "report/wording.h"

namespace shakedown::report {
namespace {

Plot threshold_plot(const Threshold& threshold, const Estimate& estimate) {
  RangeChart::Row row{.value = estimate.value,
                      .hover = fmt::format("{} {}, bounds {}", threshold.name,
                                           threshold.value_text(), threshold.interval_text())};
  if (estimate.low && estimate.high) row.bar = Span{*estimate.low, *estimate.high};
  RangeChart chart{
      .axis = {.label = threshold.is_ratio ? "candidate ÷ baseline" : threshold.name},
      .rows = {row},
      .limit = RangeChart::Limit{threshold.limit, threshold.is_floor, threshold.limit_text()}};
  if (threshold.is_ratio) chart.parity = 1;
  return {.title = threshold.name,
          .figure = threshold.value_text(),
          .remark = threshold.standing_text(),
          .caption = fmt::format("{}Grey fails the threshold.{}", row.bar ? "Bar: bounds. " : "",
                                 threshold.is_ratio ? " Dashes: baseline." : ""),
          .half_width = true,
          .chart = chart};
}

std::string rule_in_words(const Verdict& verdict) {
  const std::string failures =
      fmt::format("Unexplained failures allowed: {}.", verdict.policy.max_unexplained_failures);
  if (verdict.policy.rule == JudgingRule::plain) {
    return "Medians over runs against the thresholds, without regard to the bounds. " + failures;
  }
  std::string rule =
      "To accept, the bounds must meet every threshold; to reject, both must miss one. " + failures;
  if (verdict.plain_verdict == verdict.verdict) return rule;
  return fmt::format("{} The medians alone would say {}.", rule, name_of(verdict.plain_verdict));
}

}  // namespace

Section decision_section(const Evidence& evidence, const Verdict& verdict) {
  Section section{"Decision"};
  for (const Threshold& threshold : thresholds_of(verdict)) {
    if (threshold.estimate) section.add(threshold_plot(threshold, *threshold.estimate));
  }
  Table facts;
  for (const Reason& reason : verdict.reasons) {
    if (names_a_host(reason)) continue;
    facts.rows.push_back({facts.rows.empty() ? "Why" : "", reason.text});
  }
  if (const auto next = next_step_of(evidence, verdict)) facts.rows.push_back({"Next step", *next});
  if (const auto gaps = unchecked_text(evidence, verdict))
    facts.rows.push_back({"Unchecked", *gaps});
  if (const auto rare = missed_failures(verdict)) facts.rows.push_back({"Could miss", *rare});
  if (verdict.window) facts.rows.push_back({"Compared", *verdict.window});
  facts.rows.push_back({"Size", measured_size(evidence, verdict)});
  if (const auto links = zone_links(evidence); !links.empty()) {
    facts.rows.push_back({"Zone link", join(links, "; ")});
  }
  facts.rows.push_back({"Rule", rule_in_words(verdict)});
  section.add(std::move(facts));
  if (evidence.runs.empty()) return section;
  if (Table table = threshold_table(verdict); !table.rows.empty()) section.add(std::move(table));
  section.add(sides_table(verdict));
  return section;
}

Section cost_section(const std::optional<models::Worksheet>& sheet) {
  Section section{"Money and time"};
  if (!sheet) return section;
  section.add(Paragraph{"Dollars and dates are worked out from the bytes and rates measured."});
  section.add(models::results_table(*sheet));
  for (const models::Comparison& comparison : sheet->comparisons) {
    if (comparison.rows.empty()) continue;
    const Table table = models::comparison_table(comparison);
    section.add(comparison.key == "flows" ? Block{FoldedTable{"Traffic by purpose", table}}
                                          : table);
  }
  for (const std::string& warning : sheet->warnings) section.add(Paragraph{warning});
  Table inputs = models::inputs_table(*sheet);
  inputs.header = {"input", "value", "origin"};
  section.add(std::move(inputs));
  section.add(List{sheet->notes});
  return section;
}

Section cause_section(const verdict::Cause& cause) {
  Section section{"Cause"};
  if (cause.kind == verdict::CauseKind::none) return section;
  section.add(Table{.rows = {{"Cause", cause_headline(cause)},
                             {"Evidence", cause.evidence},
                             {"Next experiment", cause.next_experiment}}});
  if (cause.suspects.empty()) return section;
  Table suspects{.header = {"suspect", "a step, by the model", "share", "what was measured"}};
  for (const verdict::Suspect& suspect : cause.suspects) {
    const std::optional<double>& share = suspect.explained_share;
    suspects.rows.push_back(
        {name_of(suspect.kind), format_duration(Seconds{suspect.modelled_step_s}),
         share ? fmt::format("{:.0f}%", 100 * *share) : unknown, suspect.evidence});
  }
  section.add(std::move(suspects));
  section.add(Paragraph{
      "Times and shares are a model's, from what the layers below the job measured. Where "
      "computing hides traffic the times add up to more than was lost, and the shares are scaled "
      "down to fit. Only the next experiment can confirm a cause."});
  return section;
}

Section comparability_section(const Evidence& evidence, const Verdict& verdict) {
  Section section{"Comparability"};
  if (evidence.runs.empty()) return section;
  Table table{{"setting", "baseline", "candidate", "effect"}, {}};
  for (const Difference& difference : verdict.differences) {
    table.rows.push_back({difference.setting, difference.baseline, difference.candidate,
                          difference.allowed ? "allowed" : "blocks the verdict"});
  }
  section.add(Paragraph{table.rows.empty()
                            ? "No difference was found in the settings that could be seen."
                            : "These settings are not the same in every run."});
  if (!table.rows.empty()) section.add(table);
  if (const auto gaps = unchecked_text(evidence, verdict)) {
    section.add(Paragraph{"Not every run shows these, so they are unchecked: " + *gaps + "."});
  }
  return section;
}

}  // namespace shakedown::report

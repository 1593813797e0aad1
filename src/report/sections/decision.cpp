#include <fmt/format.h>

#include "core/text.h"
#include "report/sections/sections.h"
#include "report/thresholds.h"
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
  if (verdict.policy.rule == "plain") {
    return "Medians over runs against the thresholds, without regard to the bounds. " + failures;
  }
  std::string rule =
      "To accept, the bounds must meet every threshold; to reject, both must miss one. " + failures;
  if (verdict.plain_verdict == verdict.verdict) return rule;
  return fmt::format("{} The medians alone would say {}.", rule,
                     outcome_name(verdict.plain_verdict));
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
  if (!verdict.unchecked.empty() && !evidence.runs.empty()) {
    facts.rows.push_back({"Unchecked", join(verdict.unchecked, ", ")});
  }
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

}  // namespace shakedown::report

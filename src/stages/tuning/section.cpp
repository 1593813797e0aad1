#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"
#include "document/cells.h"
#include "stages/tuning/stage.h"

namespace shakedown::tuning {
namespace {

constexpr std::size_t most_plotted_settings = 24;
constexpr std::size_t longest_row_label = 60;
constexpr std::size_t longest_label_at_half_width = 24;

// All the trials of one adjustment.
struct TrialGroup {
  Adjustment settings;
  std::vector<double> rates;
  double median = 0;
};

// The fastest first.
std::vector<TrialGroup> groups_of(const std::vector<Trial>& trials, const std::string& placement,
                                  bool on_collectives) {
  std::vector<TrialGroup> groups;
  for (const Trial& trial : trials) {
    if (trial.placement != placement || trial.on_collectives != on_collectives ||
        trial.phase == Phase::control || !trial.throughput_per_s) {
      continue;
    }
    auto group = std::ranges::find(groups, trial.settings, &TrialGroup::settings);
    if (group == groups.end()) group = groups.insert(group, {trial.settings});
    group->rates.push_back(*trial.throughput_per_s);
    group->median = median_of(group->rates).value_or(0);
  }
  std::ranges::stable_sort(groups, std::greater{}, &TrialGroup::median);
  return groups;
}

std::optional<Plot> plot_of_trials(const std::vector<Trial>& trials, const std::string& placement,
                                   bool on_collectives) {
  const std::vector<TrialGroup> groups = groups_of(trials, placement, on_collectives);
  if (groups.size() < 2) return std::nullopt;
  const auto plain = std::ranges::find(groups, Adjustment{}, &TrialGroup::settings);
  const bool has_plain = plain != groups.end();
  const double unit = (has_plain ? plain->median : groups.front().median) / 100;
  RangeChart chart{
      .axis = {.label = has_plain ? "throughput, % of untuned" : "throughput, % of the best"},
      .parity = 100};
  for (const TrialGroup& group : groups) {
    if (chart.rows.size() >= most_plotted_settings && !group.settings.empty()) continue;
    const std::string text = adjustment_text(group.settings);
    std::string label = group.settings.empty() ? "untuned" : replace_all(text, "NCCL_", "");
    if (label.size() > longest_row_label) label = label.substr(0, longest_row_label - 3) + "...";
    const auto [low, high] = std::ranges::minmax(group.rates);
    chart.rows.push_back(
        {.label = label,
         .series = placement == baseline_name ? Series::baseline : Series::candidate,
         .value = group.median / unit,
         .whisker = Span{low / unit, high / unit},
         .hover = fmt::format("{}: {:.1f}% in {}", text, group.median / unit,
                              counted(group.rates.size(), "trial"))});
  }
  return Plot{.title = fmt::format("Trials of {} on the {}",
                                   on_collectives ? "the job's collectives" : "the job", placement),
              .caption = "A mark is the median of a setting's trials, and a line their range.",
              .half_width = std::ranges::all_of(chart.rows,
                                                [](const RangeChart::Row& row) {
                                                  return row.label.size() <=
                                                         longest_label_at_half_width;
                                                }),
              .chart = chart};
}

Table table_of_trials(const std::vector<Trial>& trials) {
  Table table{
      .header = {"trial", "placement", "phase", "settings", "throughput", "took", "result"}};
  for (const Trial& trial : trials) {
    table.rows.push_back({std::to_string(table.rows.size() + 1), trial.placement,
                          name_of(trial.phase) + (trial.on_collectives ? ", collectives" : ""),
                          adjustment_text(trial.settings), rate_or_unknown(trial.throughput_per_s),
                          format_duration(trial.duration),
                          name_of(trial.result) + (trial.why ? ": " + *trial.why : "")});
  }
  return table;
}

Section tuning_section(const Evidence& evidence) {
  const std::vector<Trial> trials = trials_in(evidence);
  Section section{section_title};
  if (trials.empty()) return section;
  const Conclusion conclusion = conclusion_in(evidence);
  section.add(Paragraph{finding_text(conclusion)});
  for (const Block& block : advice_blocks(evidence)) section.add(block);
  for (const std::string& placement : {candidate_name, baseline_name}) {
    for (const bool on_collectives : {false, true}) {
      if (const auto plot = plot_of_trials(trials, placement, on_collectives)) section.add(*plot);
    }
  }
  if (conclusion.ending > Ending::nothing_to_try) {
    section.add(Paragraph{conclusion.basis + " The stages before the job ran without them."});
  }
  section.add(FoldedTable{"All " + counted(trials.size(), "trial"), table_of_trials(trials)});
  return section;
}

}  // namespace

stage::Stage tuning_stage() { return {.name = "tuning", .section = tuning_section}; }

}  // namespace shakedown::tuning

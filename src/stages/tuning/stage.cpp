#include "stages/tuning/stage.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/json.h"
#include "core/text.h"
#include "document/cells.h"
#include "stage/section_parts.h"

namespace shakedown::tuning {
namespace {

std::string gain_text(const Estimate& gain) {
  std::string text = fmt::format("{:+.1f}%", 100 * (gain.value - 1));
  if (!gain.low || !gain.high) return text;
  return fmt::format("{} ({:+.1f}% to {:+.1f}%)", text, 100 * (*gain.low - 1),
                     100 * (*gain.high - 1));
}

void add_side_tables(const std::string& side, const Adjustment& adjustment, std::string& text) {
  if (adjustment.hosts) text += fmt::format("[{}]\nhosts = {}\n", side, to_text(*adjustment.hosts));
  if (!adjustment.env.empty()) text += fmt::format("[{}.env]\n", side);
  for (const auto& [name, value] : adjustment.env) text += name + " = " + to_text(value) + "\n";
}

std::string recipe_text(const Evidence& evidence, const Conclusion& conclusion) {
  std::string text;
  add_side_tables(candidate_name, conclusion.candidate, text);
  add_side_tables(baseline_name, conclusion.baseline, text);
  if (const auto& values = conclusion.candidate.placeholders) {
    text += "[tune.placeholders]\n";
    for (const auto& [name, value] : *values) text += name + " = [" + to_text(value) + "]\n";
  }
  // Without this line, a pilot with the pasted settings would decide nothing.
  const std::vector<std::string>& allowed = evidence.plan.policy.allow;
  const auto is_tuned = [&](const std::string& name) {
    return name.starts_with("env.") && (conclusion.candidate.env.contains(name.substr(4)) ||
                                        conclusion.baseline.env.contains(name.substr(4)));
  };
  if (std::ranges::any_of(allowed, is_tuned))
    text += "[policy]\nallow = " + to_text(allowed) + "\n";
  return text;
}

std::string failed_trials_text(const std::vector<Trial>& trials) {
  std::vector<std::string> failed;
  for (const Trial& trial : trials) {
    if (trial.result == TrialResult::ran) continue;
    const std::string text =
        fmt::format("{} on the {} ({})", adjustment_text(trial.settings), trial.placement,
                    replace_all(name_of(trial.result), "-", " "));
    if (std::ranges::count(failed, text) == 0) failed.push_back(text);
  }
  return failed.empty() ? "" : "These trials failed: " + list_briefly(failed, 4) + ".";
}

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
    chart.rows.push_back({.label = label,
                          .series = stage::series_of(placement),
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
      .header = {"trial", "placement", "purpose", "settings", "throughput", "took", "result"}};
  for (const Trial& trial : trials) {
    table.rows.push_back({std::to_string(table.rows.size() + 1), trial.placement,
                          purpose_of(trial.phase) + (trial.on_collectives ? ", collectives" : ""),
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

std::vector<Trial> trials_in(const Evidence& evidence) {
  std::vector<Trial> trials;
  for (const TrialRecord& each : records_of<TrialRecord>(evidence)) trials.push_back(each.trial);
  return trials;
}

Conclusion conclusion_in(const Evidence& evidence) {
  const std::vector<Conclusion> all = records_of<Conclusion>(evidence);
  return all.empty() ? Conclusion{} : all.back();
}

std::string adjustment_text(const Adjustment& adjustment) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : adjustment.env) parts.push_back(name + "=" + shell_quote(value));
  for (const auto& [name, value] : adjustment.placeholders.value_or(Environment{})) {
    parts.push_back("{" + name + "}=" + shell_quote(value));
  }
  if (adjustment.hosts) {
    parts.push_back((parts.empty() ? "the order " : "and the order ") +
                    list_briefly(*adjustment.hosts, 4));
  }
  return parts.empty() ? "the recipe's own settings" : join(parts, " ");
}

std::string finding_text(const Conclusion& conclusion) {
  const std::string leader = adjustment_text(conclusion.leader);
  const std::string gain = conclusion.gain ? gain_text(*conclusion.gain) : "unknown";
  switch (conclusion.ending) {
    case Ending::faster:
      return fmt::format("Use {}. It changes the candidate's throughput by {}.", leader, gain);
    case Ending::ends_failures:
      return fmt::format("Use {}. Every trial without it failed, and none with it.", leader);
    case Ending::no_gain:
      return "No setting was shown to make the candidate faster, so none is recommended.";
    case Ending::not_confirmed:
      return fmt::format(
          "No setting is recommended. {} led the search, but fresh trials put its effect at {}.",
          leader, gain);
    case Ending::failed_in_full_run:
      return fmt::format(
          "No setting is recommended. {} passed its short trials, but the job failed with it in a "
          "full run.",
          leader);
    case Ending::no_gain_in_full_run:
      return fmt::format(
          "No setting is recommended. {} won its short trials, but a full run without it was as "
          "fast.",
          leader);
    case Ending::nothing_to_try:
      return "There was no setting to try. " + conclusion.basis;
    case Ending::unfinished:
      break;
  }
  return "The search has not ended, so no setting is recommended.";
}

Blocks advice_blocks(const Evidence& evidence) {
  const Conclusion conclusion = conclusion_in(evidence);
  Blocks blocks;
  Lines notes;
  if (conclusion.untried > 0) {
    notes.items.push_back(fmt::format("The budget left {} untried; raise tune.budget to try more.",
                                      counted(conclusion.untried, "setting")));
  }
  if (conclusion.recommends()) {
    blocks = {Subheading{"In the recipe:"}, Preformatted{recipe_text(evidence, conclusion)}};
    if (!conclusion.candidate.env.empty()) {
      blocks.insert(blocks.end(),
                    {Subheading{"In a shell, on every host:"},
                     Preformatted{"export " + adjustment_text({conclusion.candidate.env}) + "\n"}});
    }
    if (evidence.plan.baseline) {
      notes.items.push_back(
          conclusion.baseline.empty()
              ? "The baseline ran as the recipe has it: no setting that applies to it did better."
              : "The baseline had the same chance, and ran with " +
                    adjustment_text(conclusion.baseline) + ".");
    }
  }
  notes.items.push_back(failed_trials_text(trials_in(evidence)));
  if (!notes.text().empty()) blocks.emplace_back(notes);
  return blocks;
}

std::string purpose_of(Phase phase) {
  constexpr std::array words = {"starting point",      "trying each setting",
                                "comparing the best",  "dropping needless settings",
                                "confirming the best", "full run without it"};
  return words.at(static_cast<std::size_t>(phase));
}

stage::Stage tuning_stage() { return {.name = "tuning", .section = tuning_section}; }

}  // namespace shakedown::tuning

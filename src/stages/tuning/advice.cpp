#include <fmt/format.h>

#include <algorithm>

#include "core/json.h"
#include "core/text.h"
#include "stages/tuning/stage.h"

namespace shakedown::tuning {
namespace {

std::string gain_text(const Estimate& gain) {
  std::string text = fmt::format("{:+.1f}%", 100 * (gain.value - 1));
  if (!gain.low || !gain.high) return text;
  return fmt::format("{} ({:+.1f}% to {:+.1f}%)", text, 100 * (*gain.low - 1),
                     100 * (*gain.high - 1));
}

std::string toml_text(const std::string& value) { return to_text(Json(value)); }

void add_side_tables(const std::string& side, const Adjustment& adjustment, std::string& text) {
  if (adjustment.hosts) text += fmt::format("[{}]\nhosts = {}\n", side, to_text(*adjustment.hosts));
  if (!adjustment.env.empty()) text += fmt::format("[{}.env]\n", side);
  for (const auto& [name, value] : adjustment.env) text += name + " = " + toml_text(value) + "\n";
}

std::string recipe_text(const Evidence& evidence, const Conclusion& conclusion) {
  std::string text;
  add_side_tables(candidate_name, conclusion.candidate, text);
  add_side_tables(baseline_name, conclusion.baseline, text);
  if (const auto& values = conclusion.candidate.placeholders) {
    text += "[tune.placeholders]\n";
    for (const auto& [name, value] : *values) text += name + " = [" + toml_text(value) + "]\n";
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

std::string export_text(const Environment& env) {
  std::string text = "export";
  for (const auto& [name, value] : env) text += " " + name + "=" + shell_quote(value);
  return text + "\n";
}

std::string baseline_text(const Conclusion& conclusion) {
  if (conclusion.baseline.empty()) {
    return "The baseline ran as the recipe has it: no setting that applies to it did better.";
  }
  return "The baseline had the same chance, and ran with " + adjustment_text(conclusion.baseline) +
         ".";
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
      blocks.insert(blocks.end(), {Subheading{"In a shell, on every host:"},
                                   Preformatted{export_text(conclusion.candidate.env)}});
    }
    if (evidence.plan.baseline) notes.items.push_back(baseline_text(conclusion));
  }
  if (const std::string failed = failed_trials_text(trials_in(evidence)); !failed.empty()) {
    notes.items.push_back(failed);
  }
  if (!notes.items.empty()) blocks.emplace_back(notes);
  return blocks;
}

}  // namespace shakedown::tuning

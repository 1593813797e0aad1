#include <fmt/format.h>

#include <algorithm>

#include "core/interval.h"
#include "core/text.h"
#include "verdict/rules.h"

namespace shakedown::verdict {
namespace {

struct Threshold {
  ReasonCode code = ReasonCode::throughput;
  const char* subject = "useful throughput";
  // Of an absolute target; a ratio to the baseline has none.
  const char* unit = nullptr;
  double limit = 0;
  bool is_minimum = true;
  Estimate estimate;
  // Each candidate run, on the scale of the limit.
  std::vector<double> runs;
  // Where `runs` are windows: the figure of all of them together.
  std::optional<double> whole;

  // A figure exactly at a limit meets it, whatever rounding did.
  bool fails(double figure) const {
    return is_minimum ? figure < limit * (1 - 1e-9) : figure > limit * (1 + 1e-9);
  }
  std::string scale() const {
    return unit != nullptr ? std::string(unit) + " a second" : "of the baseline's";
  }
};

// With as many digits as it takes to tell the figure from the limit.
std::string show_figure(const Threshold& threshold, double figure) {
  const double scale = threshold.unit != nullptr ? 1 : 100;
  int digits = figure * scale >= 1000 ? 0 : 1;
  const auto shown = [&](double value) { return fmt::format("{:.{}f}", value * scale, digits); };
  while (digits < 4 && figure != threshold.limit && shown(figure) == shown(threshold.limit)) {
    ++digits;
  }
  return shown(figure) + (threshold.unit != nullptr ? "" : "%");
}

std::string state_threshold(const Threshold& threshold) {
  const bool absolute = threshold.unit != nullptr;
  return fmt::format("The candidate's {} is {} {}; the policy asks for {} {:.12g}{}.",
                     threshold.subject, show_figure(threshold, threshold.estimate.value),
                     threshold.scale(), threshold.is_minimum ? "at least" : "at most",
                     threshold.limit * (absolute ? 1 : 100), absolute ? "" : "%");
}

// Windows hold equal work, so their times add up.
std::optional<double> rate_of_whole(const std::vector<double>& rates, const Policy& policy) {
  if (policy.windows < 2 || rates.empty()) return std::nullopt;
  double time = 0;
  for (const double rate : rates) time += 1 / rate;
  return static_cast<double>(rates.size()) / time;
}

// A stall in one window is no outlier: it is time that the run lost, and the median hides it.
void weigh_whole_run(Threshold& threshold, Findings& findings) {
  if (!threshold.whole) return;
  Estimate& estimate = threshold.estimate;
  if (estimate.low) estimate.low = std::min(*estimate.low, *threshold.whole);
  if (estimate.high) estimate.high = std::max(*estimate.high, *threshold.whole);
  if (!threshold.fails(*threshold.whole) || threshold.fails(estimate.value)) return;
  Threshold whole = threshold;
  whole.subject = "useful throughput over all windows together";
  whole.estimate.value = *threshold.whole;
  findings.add(Effect::bars_accept,
               {threshold.code, state_threshold(whole) + " The loss lies in a few windows."},
               "Compare separate runs, to learn whether such stalls recur.");
}

Estimate weigh_threshold(Threshold threshold, const Look& look, Findings& findings) {
  weigh_whole_run(threshold, findings);
  const auto& [value, low, high] = threshold.estimate;
  const auto misses = static_cast<std::size_t>(
      std::ranges::count_if(threshold.runs, [&](double run) { return threshold.fails(run); }));
  const bool most_miss = 2 * misses > threshold.runs.size();
  const bool median_misses = threshold.fails(value);
  const std::optional<double> best = threshold.is_minimum ? high : low;
  const std::optional<double> worst = threshold.is_minimum ? low : high;
  const bool surely_misses = best && threshold.fails(*best);
  const bool rejects = most_miss && surely_misses && !look.between;
  const std::string more_runs =
      look.next ? fmt::format(
                      "Go on to {} runs a side with pilot --resume, and raise the recipe's "
                      "job.budget if it is spent.",
                      *look.next)
                : "Compare again with more runs a side, or with longer ones, to narrow the bounds.";

  if (most_miss || median_misses) {
    const std::string text =
        fmt::format("{} It missed that in {} of {}.", state_threshold(threshold), misses,
                    counted(threshold.runs.size(), "run"));
    findings.all.push_back(
        {{threshold.code, text},
         rejects ? Effect::threshold_rejects : Effect::bars_accept,
         most_miss && median_misses ? Effect::threshold_rejects : Effect::bars_accept,
         best ? more_runs : ""});
  }
  if (!surely_misses && worst && threshold.fails(*worst)) {
    const std::string text = fmt::format(
        "The runs vary too much to settle the {}: it lies between {} and {} {}, and the limit is "
        "{}.",
        threshold.subject, show_figure(threshold, low.value_or(0)),
        show_figure(threshold, high.value_or(0)), threshold.scale(),
        show_figure(threshold, threshold.limit));
    findings.all.push_back(
        {{ReasonCode::too_noisy, text}, Effect::bars_accept, Effect::none, more_runs});
  }
  return threshold.estimate;
}

std::optional<Estimate> weigh_ratio(Threshold threshold, const std::vector<double>& baseline,
                                    const Look& look, Findings& findings) {
  const std::optional<Estimate> ratio = estimate_ratio(baseline, threshold.runs, look.confidence);
  const std::optional<double> reference = median_of(baseline);
  if (!ratio || !reference) return std::nullopt;
  threshold.estimate = *ratio;
  for (double& run : threshold.runs) run /= *reference;
  return weigh_threshold(threshold, look, findings);
}

std::optional<Estimate> weigh_rate(const char* unit, const std::optional<double>& target,
                                   std::optional<double> RunSummary::*rate, const Verdict& verdict,
                                   const Look& look, Findings& findings) {
  const SideSummary& candidate = verdict.candidate;
  const std::vector<double> runs = rates_of(candidate, rate);
  if (runs.size() < rates_of(candidate).size()) {
    if (!target) return std::nullopt;
    findings.add(
        Effect::bars_accept,
        {ReasonCode::work_unknown,
         fmt::format("The target is in {0} a second, but the logs do not count {0}.", unit)},
        fmt::format("Log the {} of each step, or set the target in a unit that is logged.", unit));
    return std::nullopt;
  }
  const std::optional<Estimate> level = estimate_level(runs, look.confidence);
  if (!level || !target) return level;
  const std::optional<double> whole = rate_of_whole(runs, verdict.policy);
  return weigh_threshold(
      {.unit = unit, .limit = *target, .estimate = *level, .runs = runs, .whole = whole}, look,
      findings);
}

}  // namespace

void apply_thresholds(const Look& look, Verdict& verdict, Findings& findings) {
  const Policy& policy = verdict.policy;
  if (verdict.baseline) {
    const std::vector<double> baseline = rates_of(*verdict.baseline);
    Threshold throughput{.limit = policy.min_throughput_ratio, .runs = rates_of(verdict.candidate)};
    const std::optional<double> above = rate_of_whole(throughput.runs, policy);
    const std::optional<double> below = rate_of_whole(baseline, policy);
    if (above && below) throughput.whole = *above / *below;
    verdict.throughput_ratio = weigh_ratio(throughput, baseline, look, findings);
    verdict.p95_ratio = weigh_ratio({.code = ReasonCode::p95,
                                     .subject = "p95 step time",
                                     .limit = policy.max_p95_ratio,
                                     .is_minimum = false,
                                     .runs = p95_steps_of(verdict.candidate)},
                                    p95_steps_of(*verdict.baseline), look, findings);
  }
  verdict.tokens_per_s = weigh_rate("tokens", policy.min_tokens_per_s, &RunSummary::tokens_per_s,
                                    verdict, look, findings);
  verdict.samples_per_s = weigh_rate("samples", policy.min_samples_per_s,
                                     &RunSummary::samples_per_s, verdict, look, findings);
}

}  // namespace shakedown::verdict

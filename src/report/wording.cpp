#include "report/wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "core/text.h"
#include "stages/tuning/stage.h"
#include "verdict/rules.h"

namespace shakedown::report {
namespace {

std::string why_accepted(const Verdict& verdict) {
  std::string text =
      verdict.baseline ? "The candidate meets every threshold" : "The placement meets its target";
  if (verdict.baseline && !verdict.p95_ratio) text += " but p95, which was waived";
  return text + (verdict.policy.rule == JudgingRule::plain ? ", judged without intervals." : ".");
}

// The reason that decided comes first. Those after it may be less than certain.
std::string sentence_for(const Verdict& verdict, const std::map<ReasonCode, std::string>& sentences,
                         const std::string& otherwise) {
  if (verdict.reasons.empty() || !sentences.contains(verdict.reasons.front().code))
    return otherwise;
  return sentences.at(verdict.reasons.front().code);
}

std::string why_rejected(const Verdict& verdict) {
  static const std::map<ReasonCode, std::string> sentences = {
      {ReasonCode::throughput, "delivers too little throughput."},
      {ReasonCode::p95, "has too many slow steps."},
      {ReasonCode::failures, "failed without an explanation."},
      {ReasonCode::drill, "did not recover from the drill as the policy asks."}};
  return (verdict.baseline ? "The candidate " : "The placement ") +
         sentence_for(verdict, sentences, "does not meet the policy.");
}

std::string why_undecided(const Evidence& evidence, const Verdict& verdict) {
  if (evidence.gate && verdict::is_early_stop(*evidence.gate)) {
    return "Lower layers rule the candidate out, so the job was not run.";
  }
  if (evidence.gate) {
    return fmt::format("The pilot stopped at its {} stage, before it could decide.",
                       evidence.gate->stage);
  }
  if (evidence.runs.empty() && !finished_drills(evidence).empty()) {
    return fmt::format("The candidate {}. Only the drill ran, which decides nothing alone.",
                       drill_in_brief(*finished_drills(evidence).front()));
  }
  if (evidence.runs.empty()) return "No run of the job has finished, so nothing is decided.";
  static const std::map<ReasonCode, std::string> sentences = {
      {ReasonCode::not_comparable, "The runs are not comparable."},
      {ReasonCode::failures, "A run failed, so the comparison cannot be trusted."},
      {ReasonCode::unfinished, "A run stops early, and its log does not say why."},
      {ReasonCode::unhealthy_baseline, "The baseline is not healthy, so it is no fair measure."},
      {ReasonCode::wrong_sums, "Collectives gave wrong results."},
      {ReasonCode::link_unused, "The job did not use the link between its hosts."},
      {ReasonCode::too_few_repetitions, "There are too few runs to decide."},
      {ReasonCode::too_few_steps, "The logs time too few steps to decide."},
      {ReasonCode::drill, "The job did not pass the drill, and may itself be at fault."},
      {ReasonCode::drill_not_run, "The drill has not run, so nothing can be accepted."},
      {ReasonCode::too_noisy, "The runs vary too much to decide."},
      {ReasonCode::no_target, "There is no baseline or target to judge by."},
      {ReasonCode::work_unknown, "The logs do not count the work that the target asks for."},
      {ReasonCode::throughput, "A threshold was missed, but not clearly enough to reject."},
      {ReasonCode::p95, "A threshold was missed, but not clearly enough to reject."}};
  return sentence_for(verdict, sentences, "The evidence neither accepts nor rejects.");
}

std::string hosts_by_zone(const Hosts& hosts) {
  const std::vector<std::string> zones = zones_of(hosts);
  std::string text = counted(hosts.size(), "host");
  if (zones.empty() || std::ranges::any_of(hosts, [](const Host& host) { return !host.zone; })) {
    return text;
  }
  if (zones.size() == 1) return text + " in zone " + zones.front();
  std::vector<std::string> counts(zones.size());
  for (std::size_t i = 0; i < zones.size(); ++i) {
    counts[i] = std::to_string(std::ranges::count(hosts, std::optional(zones[i]), &Host::zone));
  }
  return fmt::format("{} hosts in zones {}", join(counts, " + "), join(zones, ", "));
}

std::string size_in_logs(const std::vector<JobRun>& runs) {
  std::set<std::string> sizes;
  bool all_say = true;
  for (const JobRun& run : runs) {
    const bool says = run.log.settings.contains(setting::world_size);
    if (says) sizes.insert(run.log.settings.at(setting::world_size));
    all_say = all_say && says;
  }
  if (sizes.empty()) return "unknown: the logs do not give their world size";
  return fmt::format("world size {}, as {} say", join({sizes.begin(), sizes.end()}, " and "),
                     all_say ? "the logs" : "some of the logs");
}

// The slowest round trip and the lowest throughput among the links inside, or between, zones.
std::optional<std::string> worst_of_links(const std::vector<Link>& links, bool inside) {
  std::optional<double> rtt_us;
  std::optional<double> bits_per_s;
  for (const Link& link : links) {
    if ((link.from == link.to) != inside) continue;
    if (link.rtt_us) rtt_us = std::max(rtt_us.value_or(0), link.rtt_us->median);
    if (const std::optional<double> rate = link.throughput_bits_per_s) {
      bits_per_s = std::min(bits_per_s.value_or(*rate), *rate);
    }
  }
  std::vector<std::string> parts;
  if (rtt_us) parts.push_back(microseconds_or_unknown(rtt_us) + " round trip");
  if (bits_per_s) parts.push_back(format_bandwidth(Bandwidth{*bits_per_s}));
  if (parts.empty()) return std::nullopt;
  return join(parts, ", ");
}

std::vector<std::string> side_row(const std::string& name, const SideSummary& side) {
  const bool has_steps =
      std::ranges::any_of(side.runs, [](const RunSummary& run) { return run.records > 0; });
  return {name,
          std::to_string(side.runs.size()),
          rate_or_unknown(side.throughput_per_s),
          duration_or_unknown(side.median_step_s),
          duration_or_unknown(side.p95_step_s),
          has_steps ? std::to_string(side.failed_steps) : unknown,
          has_steps ? std::to_string(side.retried_steps) : unknown};
}

// The fewest decimals from `decimals` on with which the printed value is still `faithful`.
template <typename Faithful>
std::string faithfully_rounded(double value, int decimals, const Faithful& faithful) {
  std::string text = fmt::format("{:.{}f}", value, decimals);
  while (decimals < 20 && !faithful(parse_finite(text).value_or(value))) {
    text = fmt::format("{:.{}f}", value, ++decimals);
  }
  for (std::size_t at = std::min(text.find('.'), text.size()); at > 3; at -= 3) {
    text.insert(at - 3, ",");
  }
  return text;
}

}  // namespace

std::string headline(const Evidence& evidence, const Verdict& verdict) {
  if (verdict.verdict == Outcome::accept) return why_accepted(verdict);
  if (verdict.verdict == Outcome::reject) return why_rejected(verdict);
  return why_undecided(evidence, verdict);
}

bool names_a_host(const Reason& reason) {
  return reason.code == ReasonCode::unhealthy_baseline || reason.code == ReasonCode::suspect_host;
}

std::optional<std::string> host_notice(const Verdict& verdict) {
  std::vector<std::string> texts;
  for (const Reason& reason : verdict.reasons) {
    if (names_a_host(reason)) texts.push_back(reason.text);
  }
  return texts.empty() ? std::nullopt : std::optional(join(texts, " "));
}

std::optional<std::string> missed_failures(const Verdict& verdict) {
  if (!verdict.missed_failure_interval) return std::nullopt;
  return fmt::format(
      "failures rarer than one in {} of training, which the runs were too short to show",
      format_duration(*verdict.missed_failure_interval));
}

std::optional<std::string> unchecked_text(const Evidence& evidence, const Verdict& verdict) {
  if (verdict.unchecked.empty() || evidence.runs.empty()) return std::nullopt;
  namespace key = verdict::unchecked;
  static const std::map<std::string, std::string> words = {
      {key::link_use, "whether hosts exchanged data"},
      {key::slow_hosts, "whether a host is slow"},
      {key::planned_end, "whether runs reached their end"},
      {key::checkpoint_time, "the time that checkpoints take"},
      {key::p95, "the p95 step time"}};
  std::vector<std::string> parts;
  std::vector<std::string> settings;
  for (const std::string& name : verdict.unchecked) {
    if (words.contains(name)) {
      parts.push_back(words.at(name));
    } else {
      settings.push_back(replace_all(name, "_", " "));
    }
  }
  if (!settings.empty()) parts.push_back("whether runs had the same " + join(settings, ", "));
  return join(parts, "; ");
}

Tone tone_of(Outcome outcome) {
  if (outcome == Outcome::accept) return Tone::good;
  return outcome == Outcome::reject ? Tone::bad : Tone::undecided;
}

ExitCode exit_code_of(Outcome outcome) {
  if (outcome == Outcome::accept) return ExitCode::done;
  return outcome == Outcome::reject ? ExitCode::rejected : ExitCode::inconclusive;
}

std::string outcome_word(Outcome outcome, bool colour) {
  std::string word = name_of(outcome);
  for (char& c : word) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  const int hue = outcome == Outcome::accept ? 32 : outcome == Outcome::reject ? 31 : 33;
  return colour ? fmt::format("\x1b[1;{}m{}\x1b[0m", hue, word) : word;
}

std::optional<std::string> stand_in_notice(const PilotPlan& plan) {
  if (!plan.stand_in) return std::nullopt;
  return fmt::format("Measured on {}, not on real hosts.", *plan.stand_in);
}

std::string measured_size(const Evidence& evidence, const Verdict& verdict) {
  const PilotPlan& plan = evidence.plan;
  if (plan.candidate.hosts.empty()) return size_in_logs(evidence.runs);
  std::string text = hosts_by_zone(plan.candidate.hosts);
  if (plan.baseline) text = hosts_by_zone(plan.baseline->hosts) + " against " + text;
  if (evidence.runs.empty()) return "planned: " + text;
  if (const std::optional<std::int64_t> ranks = verdict.measured_at.accelerators) {
    text += "; " + counted(static_cast<std::size_t>(*ranks), "rank");
    if (plan.baseline) {
      const bool differ = std::ranges::count(verdict.differs, setting::world_size) > 0;
      text += differ ? " in the candidate" : " each";
    }
  }
  return text;
}

std::vector<std::string> zone_links(const Evidence& evidence) {
  std::vector<std::string> lines;
  if (!evidence.net) return lines;
  for (const bool inside : {false, true}) {
    if (const auto worst = worst_of_links(evidence.net->zone_pairs, inside)) {
      lines.push_back(*worst + (inside ? " inside a zone" : " between zones"));
    }
  }
  return lines;
}

std::optional<std::string> next_step_of(const Evidence& evidence, const Verdict& verdict) {
  if (verdict.next_step) return verdict.next_step;
  if (evidence.gate) return evidence.gate->next_step;
  // No setting helps a slow host, and imported logs have no recipe to tune.
  if (verdict.verdict != Outcome::reject || host_notice(verdict) || evidence.plan.recipe.empty() ||
      !tuning::trials_in(evidence).empty()) {
    return std::nullopt;
  }
  return "`shakedown tune RECIPE --out DIR` searches for settings that close the gap.";
}

std::string cause_headline(const verdict::Cause& cause) {
  std::string text = name_of(cause.kind);
  if (!cause.hosts.empty()) text += " (" + list_briefly(cause.hosts) + ")";
  if (!cause.explained_share) return text + ".";
  return fmt::format("{}: {:.0f}% of the lost step time, by a model.", text,
                     100 * *cause.explained_share);
}

std::string rate_name(const Verdict& verdict) { return name_of(verdict.work_unit) + "/s"; }

Table sides_table(const Verdict& verdict) {
  const char* runs = verdict.policy.windows > 1 ? "windows" : "runs";
  Table table{
      {"placement", runs, rate_name(verdict), "median step", "p95 step", "failed steps", "retried"},
      {}};
  if (verdict.baseline) table.rows.push_back(side_row(baseline_name, *verdict.baseline));
  table.rows.push_back(side_row(candidate_name, verdict.candidate));
  return table;
}

std::string Threshold::standing_text() const {
  if (!estimate) return waived ? "waived" : "not measured";
  if (!estimate->low || !estimate->high) return "too few runs";
  const bool low_passes = passes(*estimate->low);
  if (low_passes == passes(*estimate->high)) return low_passes ? "met" : "missed";
  return passes(estimate->value) ? "too close to call" : "missed, within noise";
}

std::string Threshold::format(double value) const {
  const int decimals = is_ratio || value < 10 ? 3 : value < 1000 ? 1 : 0;
  return faithfully_rounded(value, decimals, [&](double shown) {
    return passes(shown) == passes(value) && (shown == 0) == (value == 0);
  });
}

std::string Threshold::value_text() const { return estimate ? format(estimate->value) : unknown; }

std::string Threshold::interval_text() const {
  if (!estimate || !estimate->low || !estimate->high) return unknown;
  return format(*estimate->low) + " to " + format(*estimate->high);
}

std::string Threshold::limit_text() const {
  return (is_floor ? "at least " : "at most ") +
         faithfully_rounded(limit, is_ratio ? 2 : 0, [&](double shown) { return shown == limit; });
}

std::vector<Threshold> thresholds_of(const Verdict& verdict) {
  const Policy& policy = verdict.policy;
  std::vector<Threshold> thresholds;
  if (verdict.baseline) {
    thresholds.push_back({.name = "throughput ratio",
                          .estimate = verdict.throughput_ratio,
                          .limit = policy.min_throughput_ratio});
    thresholds.push_back({.name = "p95 step ratio",
                          .estimate = verdict.p95_ratio,
                          .limit = policy.max_p95_ratio,
                          .is_floor = false,
                          .waived = std::ranges::count(policy.allow, std::string("p95")) > 0});
  }
  const auto add_target = [&](const char* name, const std::optional<Estimate>& rate,
                              const std::optional<double>& target) {
    if (!target) return;
    thresholds.push_back({.name = name, .estimate = rate, .limit = *target, .is_ratio = false});
  };
  add_target("tokens/s", verdict.tokens_per_s, policy.min_tokens_per_s);
  add_target("samples/s", verdict.samples_per_s, policy.min_samples_per_s);
  return thresholds;
}

Table threshold_table(const Verdict& verdict) {
  Table table{{"measure", "value", fmt::format("{:.3g}% bounds", verdict.confidence * 100),
               "threshold", "result"},
              {}};
  for (const Threshold& threshold : thresholds_of(verdict)) {
    table.rows.push_back({threshold.name, threshold.value_text(), threshold.interval_text(),
                          threshold.limit_text(), threshold.standing_text()});
  }
  return table;
}

}  // namespace shakedown::report

#include "compare/offer.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "core/interval.h"
#include "core/text.h"
#include "models/pilot_facts.h"
#include "models/transfer.h"
#include "pilot/tariff.h"
#include "verdict/acceptance/judge.h"
#include "verdict/host_doubts.h"
#include "verdict/judge.h"
#include "verdict/rules.h"
#include "verdict/throughput.h"

namespace shakedown::compare {
namespace {

template <typename Record>
std::vector<Record> as_candidate(std::vector<Record> records, const std::string& side) {
  std::erase_if(records, [&](const Record& record) { return record.placement != side; });
  for (Record& record : records) record.placement = candidate_name;
  return records;
}

Evidence evidence_of_side(const Evidence& whole, const std::string& side) {
  Evidence evidence{.plan = whole.plan, .gate = whole.gate};
  evidence.runs = as_candidate(whole.runs, side);
  evidence.drills = as_candidate(whole.drills, side);
  evidence.sweeps = as_candidate(whole.sweeps, side);
  evidence.adopted_doubts = as_candidate(verdict::host_doubts(whole), side);
  PilotPlan& plan = evidence.plan;
  if (side == baseline_name) plan.candidate = plan.baseline.value();
  plan.candidate.name = candidate_name;
  plan.baseline.reset();
  // Whether it met its own policy is not the question here.
  plan.policy.min_tokens_per_s = plan.policy.min_samples_per_s = plan.policy.max_recovery_s = {};
  plan.drill = false;
  plan.policy.explanations.clear();
  for (const auto& [run, text] : whole.plan.policy.explanations) {
    if (run.starts_with(side))
      plan.policy.explanations[candidate_name + run.substr(side.size())] = text;
  }
  return evidence;
}

std::optional<std::string> why_runs_tell_nothing(const Evidence& evidence, const Verdict& verdict) {
  if (evidence.runs.empty() && !evidence.gate)
    return "It holds no finished run of a job; an acceptance needs --command.";
  for (const Reason& reason : verdict.reasons) {
    if (reason.code != ReasonCode::no_target && reason.code != ReasonCode::suspect_host)
      return reason.text;
  }
  return std::nullopt;
}

// Means of a step.
verdict::Work work_of_a_step(const Evidence& evidence) {
  verdict::Work all{.samples = 0.0, .tokens = 0.0};
  for (const verdict::Stretch& run : verdict::compared_runs(evidence)) {
    if (run.empty()) continue;
    const verdict::Work work = verdict::useful_work(run, false, !run.records().front().tokens);
    all = {all.steps + work.steps, all.samples.value_or(0) + work.samples.value_or(0),
           all.tokens.value_or(0) + work.tokens.value_or(0)};
  }
  return {1, all.samples.value_or(0) / all.steps, all.tokens.value_or(0) / all.steps};
}

void note_limits_of_offer(const Evidence& evidence, const Verdict& verdict, OfferFacts& facts) {
  const PilotPlan& plan = evidence.plan;
  for (const Reason& reason : verdict.reasons) {
    if (reason.code == ReasonCode::suspect_host) facts.notes.push_back(reason.text);
  }
  if (std::ranges::any_of(verdict.candidate.runs,
                          [](auto& run) { return !run.failures.empty(); })) {
    facts.notes.emplace_back("A run failed, which its policy allows or its user explained.");
  }
  const std::vector<int> meant = plan.decision.value_or(Decision{}).hosts_per_zone;
  if (const int hosts = std::accumulate(meant.begin(), meant.end(), 0);
      hosts > 0 && hosts != facts.hosts) {
    facts.notes.push_back(
        fmt::format("Its figures are for the {} that ran, not the {} of its recipe.",
                    counted(plan.candidate.hosts.size(), "host"), hosts));
  }
}

std::optional<std::string> confirmed_fault_in(const Evidence& evidence) {
  if (!acceptance::agreement_in(evidence)) return std::nullopt;
  const acceptance::JudgedCluster judged = acceptance::judge_cluster(evidence);
  if (!judged.has_confirmed_fault()) return std::nullopt;
  const stage::Finding& finding = judged.findings.front();
  return fmt::format("Its acceptance found a fault ({}); see that report.",
                     finding.check + (finding.host.empty() ? "" : " on " + finding.host));
}

std::string own_name_of(const std::string& folder) {
  const os::Path path = std::filesystem::absolute(folder).lexically_normal();
  return (path.has_filename() ? path : path.parent_path()).filename().string();
}

}  // namespace

Source read_source(const std::string& typed) {
  Source source{.folder = typed};
  const std::size_t equals = typed.find('=');
  if (equals != std::string::npos && equals > 0 && !is_run_directory(typed) &&
      !is_run_directory(typed.substr(0, typed.rfind(':')))) {
    source = {.name = typed.substr(0, equals), .folder = typed.substr(equals + 1)};
  }
  std::string side = candidate_name;
  for (const std::string& each : {baseline_name, candidate_name}) {
    if (!source.folder.ends_with(":" + each) || is_run_directory(source.folder)) continue;
    side = each;
    source.folder.resize(source.folder.size() - each.size() - 1);
  }
  const Evidence whole = read_run_directory(source.folder);
  if (side == baseline_name && !whole.plan.baseline) {
    throw bad_input({source.folder}, "this run has no baseline", "leave out :baseline");
  }
  if (source.name.empty()) {
    source.name = own_name_of(source.folder) + (side == baseline_name ? ":" + side : "");
  }
  source.evidence = evidence_of_side(whole, side);
  source.fault = confirmed_fault_in(whole);
  source.frozen = read_frozen_inputs(source.folder);
  source.folder = std::filesystem::canonical(source.folder).string();
  return source;
}

OfferFacts facts_of(const Source& source, const std::optional<Tariff>& tariff,
                    const std::optional<double>& tokens_per_step) {
  const Evidence& evidence = source.evidence;
  const Hosts& hosts = evidence.plan.candidate.hosts;
  const Decision decision = evidence.plan.decision.value_or(Decision{});
  const Verdict verdict = verdict::judge(evidence);
  OfferFacts facts{
      .name = source.name,
      .run_directory = source.folder,
      .hosts = static_cast<int>(hosts.size()),
      .problem = source.fault ? source.fault : why_runs_tell_nothing(evidence, verdict),
      .has_zones = !zones_of(hosts).empty(),
      .given_goodput = decision.goodput,
      .host_hour_usd = decision.host_hour_usd,
      .tariff = tariff.value_or(evidence.plan.tariff.value_or(pilot::assumed_tariff()))};
  if (facts.problem) return facts;
  note_limits_of_offer(evidence, verdict, facts);

  const verdict::Work step = work_of_a_step(evidence);
  const bool logs_tokens = verdict.work_unit == WorkUnit::tokens;
  if (!logs_tokens && !tokens_per_step) {
    facts.problem = "Its job logs no tokens; give --tokens-per-step.";
    return facts;
  }
  const double step_tokens = (logs_tokens ? step.tokens : tokens_per_step).value_or(0);
  const double step_units = logs_tokens                              ? step_tokens
                            : verdict.work_unit == WorkUnit::samples ? step.samples.value_or(0)
                                                                     : 1;
  std::vector<double> rates = verdict::rates_of(verdict.candidate);
  for (double& rate : rates) rate *= step_tokens / step_units;
  facts.tokens_per_s = estimate_level(rates, 0.95);

  if (zones_of(hosts).size() < 2) {
    facts.wire_bytes_per_token.emplace();
  } else if (const auto sent = models::metered_bytes(evidence, candidate_name, facts.tariff);
             sent && sent->per_step) {
    const double wire = (1 + facts.tariff.header_allowance) / step_tokens;
    facts.wire_bytes_per_token = {sent->per_step->low * wire, sent->per_step->high * wire};
  }
  if (const auto drilled = models::drilled_restart(evidence)) {
    facts.restart = Seconds{drilled->restart_s + drilled->image_pull_s.value_or(0)};
  }
  return facts;
}

}  // namespace shakedown::compare

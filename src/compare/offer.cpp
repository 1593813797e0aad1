#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "compare/offers.h"
#include "core/interval.h"
#include "core/text.h"
#include "models/pilot_facts.h"
#include "models/transfer.h"
#include "pilot/input_topics.h"
#include "pilot/tariff.h"
#include "records/recipe_secrets.h"
#include "verdict/acceptance/judge.h"
#include "verdict/judge.h"
#include "verdict/policy.h"
#include "verdict/rules.h"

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

struct Unlike {
  // What --allow calls it.
  std::string name;
  std::string text;
  bool changes_work = true;
};

Unlike unlike_variable(const std::string& name) {
  return {verdict::variable_prefix + name, "the variable " + name + " differs",
          verdict::names_the_work(name)};
}

// Each provider keeps the scripts somewhere else.
FrozenInputs without_script_folders(const FrozenInputs& inputs) {
  static const RE2 script(R"([\w./+-]*/([\w.+-]+\.(?:py|sh|ya?ml|gin))\b)");
  FrozenInputs plain;
  for (const auto& input : inputs) {
    std::string name = input.first;
    std::string value = input.second;
    RE2::GlobalReplace(name == "job.command" ? &value : &name, script, "\\1");
    plain[name] = value;
  }
  return plain;
}

// Changes are worded for a before and an after.
std::string side_by_side(std::string text) {
  static const RE2 changed("(?s)^(.*?) was (.*) and is now (.*)$");
  static const RE2 added("(?s)^(.*?) is new: (.*)$");
  RE2::Replace(&text, added, R"(\1 was absent and is now \2)");
  RE2::Replace(&text, changed, R"(\1 is \2 in one and \3 in the other)");
  return replace_all(text, " gone in the other", " absent in the other");
}

void add_unlike_recipes(const Source& one, const Source& other, std::vector<Unlike>& found) {
  static const RE2 assignment(R"(in the command, (\w+) .*)");
  static const RE2 follows_hardware(R"(job\.(directory|trace|parallel\..*|replay\.backend))");
  const FrozenInputs left = without_script_folders(one.frozen);
  const FrozenInputs right = without_script_folders(other.frozen);
  for (const pilot::InputChange& change : pilot::sort_changes(left, right)) {
    const std::string& input = change.input;
    if (std::string name;
        change.topic == pilot::topic::software && RE2::FullMatch(change.text, assignment, &name)) {
      found.push_back(unlike_variable(name));
    }
    const bool is_work =
        change.topic == pilot::topic::model || change.topic == pilot::topic::collective_sizes;
    if (!is_work || contains(input, "settings.") || RE2::FullMatch(input, follows_hardware))
      continue;
    const bool is_unseen_script =
        input.starts_with("the digest of") && !(left.contains(input) && right.contains(input));
    if (is_unseen_script) continue;
    // A replay's compute time stands for the accelerator.
    found.push_back(input == "job.replay.compute"
                        ? Unlike{input, "the replays' compute times differ", false}
                        : Unlike{verdict::allow_other_job, side_by_side(change.text)});
  }
}

void add_unlike_runs(const Source& one, const Source& other, std::vector<Unlike>& found) {
  static const std::set<std::string> may_differ = {setting::warmup, setting::world_size,
                                                   setting::gradient_accumulation,
                                                   setting::storage_location, setting::software};
  Evidence pair{
      .plan = {.baseline = one.evidence.plan.candidate, .candidate = other.evidence.plan.candidate},
      .runs = one.evidence.runs};
  for (JobRun& run : pair.runs) run.placement = baseline_name;
  pair.runs.insert(pair.runs.end(), other.evidence.runs.begin(), other.evidence.runs.end());
  for (const Difference& difference : verdict::judge(pair).differences) {
    const std::string& name = difference.setting;
    if (difference.allowed || may_differ.contains(name)) continue;
    if (!name.starts_with(verdict::variable_prefix)) {
      // Without samples, the verdict takes all tokens of a step for its sequence length.
      const std::string subject =
          difference.baseline.ends_with("a step") ? "work" : replace_all(name, "_", " ");
      found.push_back({name, fmt::format("the {} is {} in one and {} in the other", subject,
                                         difference.baseline, difference.candidate)});
    } else if (are_same_but_for_seals(difference.baseline, difference.candidate) != true) {
      Unlike variable = unlike_variable(name.substr(name.find('.') + 1));
      if (!are_same_but_for_seals(difference.baseline, difference.candidate).has_value()) {
        variable = {name, name + " was withheld under two keys, and may differ", false};
      }
      found.push_back(variable);
    }
  }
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

std::vector<std::string> require_like_work(const Source& one, const Source& other,
                                           const std::vector<std::string>& allowed) {
  // An offer without runs gets no figures, so there is nothing to hold against it.
  if (one.evidence.runs.empty() || other.evidence.runs.empty()) return {};
  std::vector<Unlike> found;
  add_unlike_runs(one, other, found);
  add_unlike_recipes(one, other, found);
  std::vector<std::string> others;
  for (const Unlike& unlike : found) {
    if (unlike.changes_work && std::ranges::count(allowed, unlike.name) == 0) {
      throw bad_input(
          {other.folder},
          fmt::format("{} and {} did not do the same work: {}", one.name, other.name, unlike.text),
          "run the same job on each; or, if that does not change what a token is worth, "
          "pass --allow " +
              unlike.name);
    }
    others.push_back(unlike.text);
  }
  return others;
}

}  // namespace shakedown::compare

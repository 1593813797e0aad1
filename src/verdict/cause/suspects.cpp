#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "verdict/cause/case.h"

namespace shakedown::verdict::cause {
namespace {

// A fault that can be repaired comes before the link's own nature, once it explains this much.
constexpr double least_share_of_fault = 0.25;
constexpr double least_share = 1.0 / 3;
// A job whose calls nobody saw may make many more than the one assumed.
constexpr double least_share_with_assumed_calls = 0.15;
constexpr double least_lead = 1.2;
constexpr double least_share_listed = 0.02;

bool is_fault(const Suspect& suspect) {
  return suspect.kind != CauseKind::latency && suspect.kind != CauseKind::jitter &&
         suspect.kind != CauseKind::bandwidth && suspect.kind != CauseKind::unknown;
}

// A short stream may end before TCP has found the link's rate, the more so the farther it goes. Its
// rate is then only a floor, so bandwidth gets no more of the loss than the other suspects leave.
void hold_back_short_streams(const Evidence& evidence, double lost_s, Suspects& suspects) {
  constexpr double settled_s = 2;
  const auto is_short = [](const Link& link) {
    return link.alone && link.alone->duration_s < settled_s;
  };
  const auto bandwidth = std::ranges::find(suspects, CauseKind::bandwidth, &Suspect::kind);
  if (bandwidth == suspects.end() || !evidence.net ||
      std::ranges::none_of(evidence.net->zone_pairs, is_short)) {
    return;
  }
  for (const Suspect& other : suspects) {
    if (&other != &*bandwidth) lost_s -= std::max(0.0, other.modelled_step_s);
  }
  bandwidth->modelled_step_s = std::min(bandwidth->modelled_step_s, lost_s);
}

// Computing hides some traffic, so the models together may give more than was lost.
Suspects suspects_with_shares(const Case& given, double lost_s) {
  Suspects suspects;
  add_link_suspects(given, suspects);
  add_host_suspects(given, suspects);
  add_other_suspects(given, suspects);
  hold_back_short_streams(given.evidence, lost_s, suspects);
  double modelled_s = 0;
  for (const Suspect& suspect : suspects) modelled_s += std::max(0.0, suspect.modelled_step_s);
  for (Suspect& suspect : suspects) {
    suspect.explained_share = suspect.modelled_step_s / std::max(lost_s, modelled_s);
  }
  std::erase_if(suspects,
                [](const Suspect& one) { return !(one.explained_share >= least_share_listed); });
  std::ranges::stable_sort(suspects, std::greater(), &Suspect::modelled_step_s);
  return suspects;
}

// What is in the way of naming the costliest suspect.
std::optional<std::string> doubt_about_first(const Case& given, const Suspects& suspects) {
  if (suspects.empty()) {
    const bool looked = given.evidence.net || !given.evidence.sweeps.empty();
    return looked ? "Nothing that was measured below the job explains it."
                  : "The network and the collectives were not measured.";
  }
  const Suspect& first = suspects.front();
  if (first.kind == CauseKind::unknown) return first.evidence;
  const double needed = given.step.assumed ? least_share_with_assumed_calls : least_share;
  if (first.explained_share < needed) {
    return fmt::format("The layers below the job explain little of it: {} the most, at {:.0f}%.",
                       name_of(first.kind), 100 * first.explained_share.value_or(0));
  }
  if (suspects.size() > 1 && first.modelled_step_s < least_lead * suspects[1].modelled_step_s) {
    return fmt::format("No one cause stands out. {} {}", first.evidence, suspects[1].evidence);
  }
  // Probes alone name nothing: the collectives, where they were swept, must be slower too.
  const std::optional<double> candidate_s = given.swept_s(candidate_name);
  const std::optional<double> baseline_s = given.swept_s(baseline_name, &Distribution::min);
  if (candidate_s && baseline_s && *candidate_s <= *baseline_s) {
    return first.evidence + " But the collectives are no slower on the candidate.";
  }
  return std::nullopt;
}

std::string next_experiment_when_unknown(const Case& given, const Suspects& suspects) {
  const Evidence& evidence = given.evidence;
  if (!suspects.empty() && suspects.front().explained_share >= least_share) {
    return suspects.front().next_experiment;
  }
  if (!evidence.net) return "Run a pilot with its net and collectives stages on these hosts.";
  if (evidence.profiles.empty()) {
    return "Trace the job on both sides (job.trace in the recipe), to see where the candidate's "
           "steps wait.";
  }
  return "Swap the candidate's hosts for others, half at a time, and repeat.";
}

std::string collectives_sentence(const Case& given) {
  const std::optional<double> candidate_s = given.swept_s(candidate_name);
  const std::optional<double> baseline_s = given.swept_s(baseline_name);
  if (!candidate_s || !baseline_s) return "";
  return fmt::format(
      " On their own, {} {} on the candidate and {} on the baseline.",
      given.step.assumed ? "a step's bytes as one all-reduce take" : "a step's collectives take",
      time_text(*candidate_s), time_text(*baseline_s));
}

}  // namespace

void name_suspect(const Suspect& suspect, Cause& cause) {
  cause.kind = suspect.kind;
  cause.evidence = suspect.evidence;
  cause.next_experiment = suspect.next_experiment;
  cause.hosts = suspect.hosts;
  if (!suspect.hosts.empty()) cause.host = suspect.hosts.front();
}

Cause weigh_suspects(const Case& given, double lost_s) {
  Cause cause{.suspects = suspects_with_shares(given, lost_s)};
  auto named = std::ranges::find_if(cause.suspects, is_fault);
  if (named == cause.suspects.end() || named->explained_share < least_share_of_fault) {
    if (const std::optional<std::string> doubt = doubt_about_first(given, cause.suspects)) {
      cause.evidence = *doubt + collectives_sentence(given);
      cause.next_experiment = next_experiment_when_unknown(given, cause.suspects);
      return cause;
    }
    named = cause.suspects.begin();
  }
  name_suspect(*named, cause);
  if (cause.kind != CauseKind::storage) cause.evidence += collectives_sentence(given);
  cause.explained_share = named->explained_share;
  cause.explained_share_origin = "model";
  return cause;
}

}  // namespace shakedown::verdict::cause

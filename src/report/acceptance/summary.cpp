#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "core/text.h"
#include "document/cells.h"
#include "os/progress.h"
#include "report/acceptance/pages.h"
#include "report/wording.h"
#include "stage/section_parts.h"
#include "stages/preflight/table.h"

namespace shakedown::acceptance {
namespace {

constexpr std::size_t most_findings_shown = 8;

std::vector<std::string> hosts_in(const JudgedCluster& judged, HealthState state) {
  std::vector<std::string> names;
  for (const JudgedHost& host : judged.hosts) {
    if (host.state == state) names.push_back(host.name);
  }
  return names;
}

std::string why_rejected(const JudgedCluster& judged) {
  const std::vector<std::string> failed = hosts_in(judged, HealthState::fail);
  const std::string all = counted(judged.hosts.size(), "host");
  if (failed.size() == judged.hosts.size() && failed.size() > 1) return "All " + all + " failed.";
  if (!failed.empty()) {
    return fmt::format("{} of {} failed: {}.", failed.size(), all, list_briefly(failed));
  }
  if (judged.has_confirmed_fault()) {
    return "The cluster failed, though no one host could be blamed.";
  }
  return fmt::format("The job failed in {}, though no fault of a host was confirmed.",
                     counted(judged.failed_runs(), "run"));
}

std::string why_undecided(const JudgedCluster& judged) {
  if (judged.gate) {
    return fmt::format("The {} stage stopped: {}.", judged.gate->stage, judged.gate->cause);
  }
  if (!judged.findings.empty()) return "A fault was seen, but no second measurement confirmed it.";
  const std::vector<std::string> unseen = hosts_in(judged, HealthState::unchecked);
  if (unseen.empty()) {
    return judged.failed_runs() > 0
               ? "The hosts passed, but the job failed in one of its runs."
               : "The hosts passed, but the job has not been measured in full.";
  }
  return fmt::format("{} of {} could not be checked in full: {}.", unseen.size(),
                     counted(judged.hosts.size(), "host"), list_briefly(unseen));
}

// In full what bars an accept or leaves out a yardstick, and the rest by name.
std::vector<std::string> unchecked_lines(const JudgedCluster& judged) {
  std::vector<std::string> lines;
  std::vector<std::string> names;
  for (std::size_t i = 0; i < judged.gaps.size(); ++i) {
    const stage::Unchecked& gap = judged.gaps[i];
    if ((gap.is_essential && lines.size() < 4) || gap.check == "type" || gap.check == "rail") {
      lines.push_back("Not checked: " + judged.unchecked[i] + ".");
    } else if (std::ranges::count(names, gap.check) == 0) {
      names.push_back(gap.check);
    }
  }
  if (names.empty()) return lines;
  lines.push_back(fmt::format("Not checked{}: {}. The report says why.",
                              lines.empty() ? "" : " either", join(names, ", ")));
  return lines;
}

// "gpu7, GPU 3: computes at ... [the compute check, against its peers]".
std::string finding_line(const stage::Finding& finding) {
  return fmt::format("{}: {} [the {} check, {}{}]", culprit_of(finding), finding.text,
                     finding.check, yardstick_text(finding.yardstick),
                     finding.confirmed ? "" : ", not confirmed");
}

Blocks cluster_summary(const Evidence& evidence, const JudgedCluster& judged) {
  std::vector<std::string> findings(judged.findings.size());
  std::ranges::transform(judged.findings, findings.begin(), finding_line);
  Lines opening{{report::outcome_word(judged.verdict, os::progress::wants_colour(STDOUT_FILENO)) +
                 ": " + printable(cluster_headline(judged))}};
  for (const std::string& line : stage::short_list(findings, most_findings_shown).items) {
    opening.items.push_back("  " + printable(line));
  }
  opening.items.push_back("Next: " + printable(cluster_next_step(judged)));
  for (const std::string& line : unchecked_lines(judged)) opening.items.push_back(printable(line));
  opening.items.push_back(cluster_notice(evidence, judged).value_or(""));
  Table details = terms_table(judged);
  if (judged.soak) details.rows.push_back({"Soak", soak_text(*judged.soak)});
  if (judged.job) details.rows.push_back({"Job", job_text(judged, *judged.job)});
  if (judged.report) details.rows.push_back({"Report", *judged.report});
  if (judged.claim && judged.has_confirmed_fault()) {
    details.rows.push_back({"Claim", *judged.claim});
  }
  if (judged.good_hosts) details.rows.push_back({"Good hosts", *judged.good_hosts});
  return {opening, details};
}

}  // namespace

std::string cluster_headline(const JudgedCluster& judged) {
  if (judged.verdict == Outcome::reject) return why_rejected(judged);
  if (judged.verdict == Outcome::inconclusive) return why_undecided(judged);
  const std::vector<std::string> warned = hosts_in(judged, HealthState::warn);
  return (judged.hosts.size() == 1 ? "The host passed"
                                   : fmt::format("All {} hosts passed", judged.hosts.size())) +
         (warned.empty() ? "." : fmt::format(", {} with a warning.", warned.size()));
}

std::string cluster_next_step(const JudgedCluster& judged) {
  const std::string again = "run the same command with a new --out, and this folder as --after";
  if (judged.has_confirmed_fault()) {
    return "send the claim to the provider. Once it has acted, " + again + ".";
  }
  if (judged.gate) return judged.gate->next_step + ".";
  if (judged.verdict == Outcome::accept) {
    return judged.terms.level == stage::Level::soak
               ? "keep this folder as the record of what was delivered."
               : "start the job, or look for rarer faults with --level soak.";
  }
  if (judged.failed_runs() > 0) return "read the job's output, in this folder's output/.";
  if (!judged.findings.empty()) return "to measure those hosts again, " + again + ".";
  return "go on with --resume if it was interrupted. Otherwise fix what kept the checks from being "
         "made, and " +
         again + ".";
}

std::optional<std::string> cluster_notice(const Evidence& evidence, const JudgedCluster& judged) {
  if (auto notice = report::stand_in_notice(evidence.plan)) return notice;
  if (judged.terms.accelerators == 0) return std::nullopt;
  return "This release's GPU and NCCL measurements have not yet been tried on real GPUs.";
}

std::string yardstick_text(stage::Yardstick yardstick) {
  if (yardstick == stage::Yardstick::health) return "a fault by any yardstick";
  return yardstick == stage::Yardstick::promise ? "against the promise"
                                                : "against its " + name_of(yardstick);
}

Table terms_table(const JudgedCluster& judged) {
  const stage::Terms& terms = judged.terms;
  std::vector<std::string> yardsticks;
  if (judged.hosts.size() > 1) yardsticks.emplace_back("each host's peers");
  if (!judged.agreement.sources.empty()) {
    yardsticks.push_back("the figures for " +
                         judged.instance_type.value_or(terms.expected.gpu.value_or("its type")));
  }
  if (terms.promised) {
    yardsticks.push_back("the promise of " + format_bandwidth(*terms.promised) + " a host");
  }
  Table table{.rows = {{"Level", name_of(terms.level)},
                       {"Held against", yardsticks.empty() ? "nothing" : join(yardsticks, "; ")}}};
  if (const std::size_t carried = judged.agreement.carried_over.size(); carried > 0) {
    table.rows.push_back({"Measured", fmt::format("{} of {}; the others passed before",
                                                  judged.hosts.size() - carried,
                                                  counted(judged.hosts.size(), "host"))});
  }
  return table;
}

std::string soak_text(const SoakSummary& soak) {
  std::string text = fmt::format("{} in {} ({} host-hours).",
                                 soak.faults == 0 ? "No fault" : counted(soak.faults, "fault"),
                                 format_duration(soak.length), format_number(soak.host_hours));
  if (!soak.excluded_faults_per_1000_host_days) return text;
  return fmt::format(
      "{} That excludes, with 95% confidence, more than {} faults in 1,000 host-days, or one "
      "every {} on these hosts together. Rarer ones could have been missed.",
      text, format_number(*soak.excluded_faults_per_1000_host_days),
      format_duration(soak.length / 3));
}

std::string job_text(const JudgedCluster& judged, const JobSummary& job) {
  std::string text = fmt::format("{} {}/s over {}", rate_or_unknown(job.summary.throughput_per_s),
                                 name_of(job.work_unit), counted(job.summary.runs.size(), "run"));
  for (const RunSummary& run : job.summary.runs) {
    if (run.failures.empty()) continue;
    return fmt::format("{}, of which {} failed: {}", text, judged.failed_runs(),
                       run.failures.front().text);
  }
  return text;
}

Answer<JudgedCluster> cluster_answer(const Evidence& evidence, const JudgedCluster& judged) {
  Answer<JudgedCluster> answer{judged, cluster_summary(evidence, judged), judged.warnings,
                               report::exit_code_of(judged.verdict)};
  if (evidence.preflight) {
    std::ranges::move(preflight::preflight_findings(*evidence.preflight, HealthState::warn),
                      std::back_inserter(answer.warnings));
  }
  return answer;
}

}  // namespace shakedown::acceptance

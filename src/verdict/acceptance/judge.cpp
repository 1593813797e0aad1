#include "verdict/acceptance/judge.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "core/json.h"
#include "core/text.h"
#include "records/run_directory.h"
#include "verdict/judge.h"

namespace shakedown::acceptance {
namespace {

using stage::Examination;
using stage::Finding;

// One for each device and kind of fault. What shows in a second lap is confirmed.
std::vector<Finding> findings_of_soak(const std::vector<SoakLap>& laps) {
  constexpr std::size_t most_lines = 40;
  std::map<std::tuple<std::string, std::string, std::string>, std::vector<const Finding*>> seen;
  for (const SoakLap& lap : laps) {
    for (const Finding& one : lap.findings) seen[{one.host, one.device, one.check}].push_back(&one);
  }
  std::vector<Finding> findings;
  for (const auto& [key, times] : seen) {
    Finding& finding = findings.emplace_back(*times.front());
    finding.confirmed = finding.confirmed || times.size() > 1;
    finding.text +=
        fmt::format(" (in {} of the soak's {})", times.size(), counted(laps.size(), "lap"));
    for (std::size_t i = 1; i < times.size() && finding.evidence.size() < most_lines; ++i) {
      const std::vector<std::string>& lines = times[i]->evidence;
      finding.evidence.insert(finding.evidence.end(), lines.begin(), lines.end());
    }
  }
  return findings;
}

SoakSummary summary_of_soak(const std::vector<SoakLap>& laps,
                            const std::vector<Examination>& examinations) {
  SoakSummary soak;
  // Hosts that went down, and what the last preflight found.
  for (const Examination& one : examinations) {
    if (one.stage.starts_with(soak_stage_name)) soak.faults += one.findings.size();
  }
  for (const SoakLap& lap : laps) {
    soak.length += lap.length;
    soak.host_hours += lap.length.count() / 3600 * static_cast<double>(lap.loaded);
    soak.faults += lap.findings.size();
  }
  if (soak.faults == 0 && soak.host_hours > 0) {
    soak.excluded_faults_per_1000_host_days = -std::log(0.05) / soak.host_hours * 24'000;
  }
  return soak;
}

// Whether the job ran as it should each time.
bool sum_up_job(const Evidence& evidence, JudgedCluster& judged) {
  if (evidence.runs.empty()) return !judged.agreement.has_job;
  const Verdict verdict = verdict::judge(evidence);
  judged.job = {verdict.work_unit, verdict.candidate};
  return std::ssize(evidence.runs) >= evidence.plan.looks.at(0) && judged.failed_runs() == 0 &&
         verdict.candidate.throughput_per_s;
}

int gravity_of(HealthState state) {
  return state == HealthState::fail        ? 3
         : state == HealthState::unchecked ? 2
                                           : static_cast<int>(state == HealthState::warn);
}

// The gravest word on a check stands.
void note_check(JudgedHost& host, const CheckResult& result, bool decides = true) {
  const auto check = std::ranges::find(host.checks, result.name, &CheckResult::name);
  if (check == host.checks.end()) {
    host.checks.push_back(result);
  } else if (gravity_of(result.state) > gravity_of(check->state)) {
    *check = result;
  } else if (result.state == check->state && !contains(check->detail, result.detail)) {
    check->detail += "; " + result.detail;
  }
  if (decides && gravity_of(result.state) > gravity_of(host.state)) host.state = result.state;
}

void note_figures(JudgedHost& host) {
  std::vector<stage::Figure> lowest_of_checks;
  for (const stage::Figure& figure : host.figures) {
    const auto lowest = std::ranges::find(lowest_of_checks, figure.check, &stage::Figure::check);
    if (lowest == lowest_of_checks.end()) {
      lowest_of_checks.push_back(figure);
    } else if (figure.value && *figure.value < lowest->value.value_or(HUGE_VAL)) {
      *lowest = figure;
    }
  }
  for (const stage::Figure& lowest : lowest_of_checks) {
    const std::string where = lowest.device.empty() ? "" : " on " + lowest.device + ", the lowest";
    const std::string detail = lowest.value
                                   ? format_number(*lowest.value) + " " + lowest.unit + where
                                   : "no fault was seen";
    note_check(host, {lowest.check, HealthState::pass, detail});
  }
}

void note_finding(const Finding& finding, JudgedHost& host) {
  const bool is_own = finding.host == host.name;
  if (!is_own && std::ranges::count(finding.hosts_behind, host.name) == 0) return;
  // A host that misses its mark fails, in company too. But among a few, one slow link slows every
  // pair, and a host behind a bad switch is not to blame.
  const bool misses_mark = finding.part == stage::Part::fleet && finding.hosts_behind.size() > 3 &&
                           (finding.yardstick == stage::Yardstick::promise ||
                            finding.yardstick == stage::Yardstick::type);
  const bool fails = finding.confirmed && (is_own || misses_mark);
  const std::string subject = is_own ? finding.device : culprit_of(finding);
  note_check(host, {finding.check, fails ? HealthState::fail : HealthState::unchecked,
                    (finding.confirmed ? "" : "not confirmed: ") +
                        (subject.empty() ? "" : subject + ": ") + finding.text});
}

// It passes unless something speaks against it, since whatever is missing is among the gaps.
void settle_host(const std::vector<CheckResult>& preflight, const JudgedCluster& judged,
                 JudgedHost& host) {
  host.state = HealthState::pass;
  for (const CheckResult& check : preflight) {
    // The other states come as findings and gaps.
    if (check.state == HealthState::pass || check.state == HealthState::warn)
      note_check(host, check);
  }
  note_figures(host);
  for (const Finding& finding : judged.findings) note_finding(finding, host);
  for (const stage::Unchecked& gap : judged.gaps) {
    const bool applies = gap.hosts.empty() || std::ranges::count(gap.hosts, host.name) > 0;
    const bool was_made = std::ranges::count(host.checks, gap.check, &CheckResult::name) > 0;
    if (applies && (gap.is_essential || !was_made)) {
      note_check(host, {gap.check, HealthState::unchecked, gap.why}, gap.is_essential);
    }
  }
}

void list_hosts(const Evidence& evidence, const std::vector<Examination>& examinations,
                JudgedCluster& judged) {
  std::map<std::string, JudgedHost> by_name;
  for (const Examination& examination : examinations) {
    for (const stage::Figure& figure : examination.figures) {
      (figure.host.empty() ? judged.figures : by_name[figure.host].figures).push_back(figure);
    }
    for (const stage::DeviceIdentity& device : examination.devices) {
      // A later stage knows more of a device, such as its serial number.
      std::vector<stage::DeviceIdentity>& devices = by_name[device.host].devices;
      std::erase_if(devices, [&](const auto& known) { return known.device == device.device; });
      devices.push_back(device);
    }
  }
  std::map<std::string, std::vector<CheckResult>> preflight;
  if (evidence.preflight) {
    for (const HostHealth& host : evidence.preflight->hosts) preflight[host.name] = host.checks;
  }
  const std::map<std::string, std::string>& ids = judged.agreement.instance_ids;
  for (const Host& listed : evidence.plan.candidate.hosts) {
    JudgedHost& host = judged.hosts.emplace_back(std::move(by_name[listed.name]));
    host.name = listed.name;
    host.zone = listed.zone;
    if (ids.contains(host.name)) host.instance_id = ids.at(host.name);
    settle_host(preflight[host.name], judged, host);
  }
}

}  // namespace

const JudgedHost* JudgedCluster::find(const std::string& host) const {
  const auto found = std::ranges::find(hosts, host, &JudgedHost::name);
  return found == hosts.end() ? nullptr : &*found;
}

std::size_t JudgedCluster::failed_runs() const {
  const auto has_failed = [](const RunSummary& run) { return !run.failures.empty(); };
  return job ? static_cast<std::size_t>(std::ranges::count_if(job->summary.runs, has_failed)) : 0;
}

std::string culprit_of(const Finding& finding) {
  if (!finding.host.empty()) {
    return finding.host + (finding.device.empty() ? "" : ", " + finding.device);
  }
  if (finding.part == stage::Part::switch_) return "switch " + finding.device;
  const std::size_t hosts = finding.hosts_behind.size();
  const std::string who = hosts == 0   ? "the cluster"
                          : hosts <= 2 ? join(finding.hosts_behind, " and ")
                                       : counted(hosts, "host") + " alike";
  return who + (finding.device.empty() ? "" : ", " + finding.device);
}

JudgedCluster judge_cluster(const Evidence& evidence) {
  JudgedCluster judged{.gate = evidence.gate,
                       .warnings = evidence.plan.warnings,
                       .agreement = agreement_in(evidence).value()};
  judged.terms = judged.agreement.terms;
  judged.instance_type = judged.agreement.instance_type;
  const auto examinations = records_of<Examination>(evidence);
  const auto laps = records_of<SoakLap>(evidence);
  for (const Examination& one : examinations) {
    judged.findings.insert(judged.findings.end(), one.findings.begin(), one.findings.end());
    judged.warnings.insert(judged.warnings.end(), one.warnings.begin(), one.warnings.end());
  }
  std::ranges::move(findings_of_soak(laps), std::back_inserter(judged.findings));
  std::ranges::stable_sort(judged.findings, std::greater{}, &Finding::confirmed);
  if (!laps.empty()) judged.soak = summary_of_soak(laps, examinations);
  const bool job_is_sound = sum_up_job(evidence, judged);
  judged.gaps = gaps_in(evidence, judged);
  for (const stage::Unchecked& gap : judged.gaps) {
    const std::string where = gap.hosts.empty() ? "" : " (" + list_briefly(gap.hosts) + ")";
    judged.unchecked.push_back(gap.check + where + ": " + gap.why);
  }
  list_hosts(evidence, examinations, judged);
  if (judged.has_confirmed_fault() || judged.failed_runs() > 1) {
    judged.verdict = Outcome::reject;
  } else if (judged.findings.empty() && !judged.gate && job_is_sound &&
             std::ranges::all_of(judged.hosts, &JudgedHost::is_good)) {
    judged.verdict = Outcome::accept;
  }
  return judged;
}

std::optional<Agreement> agreement_in(const Evidence& evidence) {
  const std::vector<Agreement> all = records_of<Agreement>(evidence);
  return all.empty() ? std::nullopt : std::optional(all.back());
}

bool has_examination(const Evidence& evidence, const std::string& stage) {
  return std::ranges::count(records_of<stage::Examination>(evidence), stage,
                            &stage::Examination::stage) > 0;
}

}  // namespace shakedown::acceptance

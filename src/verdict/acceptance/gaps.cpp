#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/text.h"
#include "records/run_directory.h"
#include "verdict/acceptance/judge.h"

namespace shakedown::acceptance {
namespace {

using stage::Examination;
using stage::Unchecked;

class GapList {
 public:
  GapList(const Evidence& evidence, const JudgedCluster& judged)
      : hosts_(names_of(evidence.plan.candidate.hosts)) {
    for (const stage::Finding& finding : judged.findings) {
      if (finding.confirmed) failed_.insert(finding.host);
    }
  }

  void add(Unchecked gap) {
    // What a failed host left unchecked no longer matters.
    const auto has_failed = [&](const std::string& host) { return failed_.contains(host); };
    if (std::erase_if(gap.hosts, has_failed) > 0 && gap.hosts.empty()) return;
    if (gap.hosts.empty()) gap.hosts = hosts_;
    auto same = std::ranges::find_if(joined_, [&](const Joined& known) {
      return known.check == gap.check && known.why == gap.why;
    });
    if (same == joined_.end()) same = joined_.insert(same, {gap.check, gap.why});
    same->hosts.insert(gap.hosts.begin(), gap.hosts.end());
    same->is_essential = same->is_essential || gap.is_essential;
  }

  bool bars(const std::string& host) const {
    return std::ranges::any_of(
        joined_, [&](const Joined& one) { return one.is_essential && one.hosts.contains(host); });
  }

  std::vector<Unchecked> list() const {
    std::vector<Unchecked> gaps;
    for (const Joined& joined : joined_) {
      Unchecked gap{joined.check, {}, joined.why, joined.is_essential};
      bool is_all = true;
      for (const std::string& host : hosts_) {
        if (joined.hosts.contains(host)) gap.hosts.push_back(host);
        is_all = is_all && (joined.hosts.contains(host) || failed_.contains(host));
      }
      if (is_all) gap.hosts.clear();
      gaps.push_back(gap);
    }
    std::ranges::stable_sort(gaps, std::greater{}, &Unchecked::is_essential);
    return gaps;
  }

 private:
  struct Joined {
    std::string check;
    std::string why;
    std::set<std::string> hosts;
    bool is_essential = false;
  };

  std::vector<std::string> hosts_;
  std::set<std::string> failed_;
  std::vector<Joined> joined_;
};

// The check is one that a later stage makes, or that these hosts have no use for.
bool is_beside_the_point(const CheckResult& check, const stage::Terms& terms) {
  if (check.state != HealthState::unchecked) return false;
  const std::vector<std::string_view> of_gpus = split_words(
      "accelerators dcgm ecc xid nvlink fabric pcie power compatibility ecc-mode mig gpu-processes "
      "fabric-manager iommu acs gpudirect");
  const bool needs_gpus = std::ranges::count(of_gpus, check.name) > 0;
  // Where Trainium goes unseen, the check of the accelerators says so.
  return contains(check.detail, is_left_to_the) || check.name == "neuron" ||
         (terms.accelerators == 0 && needs_gpus);
}

void add_gaps_of_host_gate(const Evidence& evidence, const stage::Terms& terms, GapList& gaps) {
  if (terms.accelerators == 0) gaps.add({"GPUs", {}, "the hosts have none, so CPUs stood in"});
  if (!evidence.preflight) return;
  for (const HostHealth& host : evidence.preflight->hosts) {
    for (const CheckResult& check : host.checks) {
      if (check.state != HealthState::unchecked || is_beside_the_point(check, terms)) continue;
      // Not to be taken for the stage of that name.
      const std::string name = check.name == fabric_stage_name ? "nvswitch" : check.name;
      gaps.add({name, {host.name}, check.detail, check.name == "accelerators"});
    }
  }
}

void add_unmeasured_hosts(const std::string& stage, const Evidence& evidence,
                          const std::vector<Examination>& examinations, const Agreement& agreement,
                          GapList& gaps) {
  const auto done = std::ranges::find(examinations, stage, &Examination::stage);
  const auto skipped = std::ranges::find(evidence.skipped, stage, &SkippedStage::stage);
  const bool is_moot = stage == fabric_stage_name && evidence.plan.candidate.hosts.size() == 1 &&
                       !agreement.terms.promised;
  if (done == examinations.end() && skipped == evidence.skipped.end()) {
    return gaps.add({stage, {}, "the acceptance stopped before its end", true});
  }
  std::set<std::string> seen(agreement.carried_over.begin(), agreement.carried_over.end());
  if (done != examinations.end()) {
    for (const stage::Figure& figure : done->figures) seen.insert(figure.host);
  }
  Unchecked gap{stage,
                {},
                done == examinations.end() ? skipped->why : "nothing was measured there",
                !is_moot};
  for (const Host& host : evidence.plan.candidate.hosts) {
    if (!seen.contains(host.name) && !gaps.bars(host.name)) gap.hosts.push_back(host.name);
  }
  if (!gap.hosts.empty()) gaps.add(gap);
}

void add_gaps_of_job(const Evidence& evidence, const JudgedCluster& judged, GapList& gaps) {
  const auto skipped = std::ranges::find(evidence.skipped, "job", &SkippedStage::stage);
  if (skipped != evidence.skipped.end()) gaps.add({"job", {}, skipped->why});
  if (std::ranges::count(evidence.runs, std::optional(false), &JobRun::hosts_exchanged_data) > 0) {
    gaps.add({"job across hosts", {}, "its hosts exchanged no data, so each ran it alone"});
  }
  if (!judged.agreement.has_job) gaps.add({"job", {}, "none was given with --command"});
}

}  // namespace

std::vector<Unchecked> gaps_in(const Evidence& evidence, const JudgedCluster& judged) {
  const auto examinations = records_of<Examination>(evidence);
  const Agreement& agreement = judged.agreement;
  GapList gaps{evidence, judged};
  if (agreement.sources.empty()) {
    const std::optional<std::string>& type = agreement.instance_type;
    gaps.add({"type",
              {},
              (type ? "the table of types does not know " + *type : "the hosts' type is unknown") +
                  ", so they are judged by their peers" +
                  (agreement.terms.promised ? " and the promised rate" : "") + " alone"});
  }
  if (!agreement.terms.promised && !agreement.terms.expected.network) {
    gaps.add({"promised rate", {}, "none was given with --network"});
  }
  for (const Examination& examination : examinations) {
    for (const Unchecked& gap : examination.unchecked) gaps.add(gap);
  }
  for (const SoakLap& lap : records_of<SoakLap>(evidence)) {
    // The soak's own record says whether so many laps were missed that it matters.
    for (const Unchecked& gap : lap.unchecked) gaps.add({gap.check, gap.hosts, gap.why});
  }
  add_gaps_of_host_gate(evidence, agreement.terms, gaps);
  if (std::ranges::count(examinations, gate_stage_name, &Examination::stage) == 0) {
    gaps.add({gate_stage_name, {}, "the acceptance stopped before its end", true});
  }
  std::vector<std::string> stages = {burn_stage_name, fabric_stage_name};
  if (agreement.soak) stages.push_back(soak_stage_name);
  for (const std::string& stage : stages) {
    add_unmeasured_hosts(stage, evidence, examinations, agreement, gaps);
  }
  add_gaps_of_job(evidence, judged, gaps);
  if (!agreement.carried_over.empty()) {
    gaps.add({"hosts that passed before", agreement.carried_over,
              fmt::format("their burn and fabric are taken over from {}, so the fabric was not "
                          "loaded at full size",
                          agreement.after.value_or(""))});
  }
  return gaps.list();
}

}  // namespace shakedown::acceptance

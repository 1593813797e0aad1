#include "pilot/drift.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/calendar.h"
#include "core/text.h"
#include "pilot/freeze.h"
#include "pilot/input_topics.h"
#include "pilot/stage.h"
#include "stages/storage/stage.h"

namespace shakedown::pilot {
namespace {

using Names = std::vector<std::string>;

Names stages_outdated_by(const InputChange& change) {
  if (change.topic == topic::topology || change.topic == topic::software) {
    return {"preflight", "net", "collectives", "storage", "job", "drill"};
  }
  if (change.topic == topic::storage) return {"storage", "job", "drill"};
  if (change.topic != topic::method) return {"collectives", "storage", "job", "drill"};
  const std::string table = change.input.substr(0, change.input.find('.'));
  if (table == "transport") return {"job"};
  if (table == "supervise") return {"drill"};
  // A table that is no stage, such as [policy] or [cost], outdates no measurement.
  return change.input == "job.budget" || change.input == "job.expected_step" ? Names{}
                                                                             : Names{table};
}

std::set<std::string> traced_calls(const JobProfile& profile) {
  std::set<std::string> calls;
  if (profile.traces.empty()) return calls;
  for (const TracedCollective& call : profile.traces.front().collectives) {
    if (!call.size_bytes) continue;
    calls.insert(
        fmt::format("{} of {} B{}", call.collective, *call.size_bytes,
                    call.group_size ? fmt::format(" over {} ranks", *call.group_size) : ""));
  }
  return calls;
}

class DriftSurvey {
 public:
  DriftSurvey(const Evidence& pilot, const Present& present) : pilot_(pilot), present_(present) {}

  void compare_inputs(FrozenInputs before) {
    FrozenInputs now = present_.setup.frozen;
    if (!present_.hosts_are_known) {
      const auto is_host = [](const auto& input) { return is_host_input(input.first); };
      std::erase_if(before, is_host);
      std::erase_if(now, is_host);
      gaps_[topic::topology].emplace_back(
          "the hosts and their zones: run this on the cluster, or give cluster.hosts");
    }
    // A script that this machine lacks may well be the same on the hosts.
    std::erase_if(before, [&](const auto& input) {
      if (!input.first.starts_with("the digest of ") || now.contains(input.first)) return false;
      gaps_[topic::model].push_back(input.first + ": this machine does not have the file");
      return true;
    });
    for (const std::string& name : inputs_under_another_key(before, now)) {
      gaps_[topic::software].push_back(name + ": what it withholds was sealed with another key");
    }
    changes_ = sort_changes(before, now);
  }

  // An empty table asks for these, and has no value to compare.
  void find_added_stages() {
    for (const stage::Stage& stage : {storage::storage_stage(), drill_stage(present_.setup)}) {
      const bool is_noted = std::ranges::any_of(changes_, [&](const InputChange& change) {
        return change.input.starts_with(stage.name);
      });
      if (is_noted || why_skipped(stage, present_.setup) ||
          !present_.setup.recipe.values.contains(stage.name) ||
          contains("\n" + pilot_.plan.recipe, "\n[" + stage.name)) {
        continue;
      }
      changes_.push_back({topic::method, stage.name, fmt::format("[{}] is new", stage.name)});
    }
  }

  void compare_paths() {
    if (!present_.hosts_are_known) return;
    const auto paths_of = [](const PilotPlan& plan) {
      auto paths = plan.candidate.paths;
      if (plan.baseline) paths.insert(plan.baseline->paths.begin(), plan.baseline->paths.end());
      return paths;
    };
    const auto now = paths_of(present_.setup.plan);
    const auto before = paths_of(pilot_.plan);
    if (before.empty() || now.empty()) {
      gaps_[topic::topology].emplace_back("the switches inside a zone: both need cluster.topology");
    }
    for (const auto& [host, path] : before) {
      if (!now.contains(host) || now.at(host) == path) continue;
      note(topic::topology, fmt::format("{} was under {} and is now under {}", host,
                                        join(path, "/"), join(now.at(host), "/")));
    }
  }

  void compare_traces() {
    if (std::holds_alternative<collective::ReplaySpec>(present_.setup.recipe.job.spec.work)) return;
    const auto before =
        pilot_.profiles.empty() ? std::set<std::string>() : traced_calls(pilot_.profiles.front());
    const auto now = present_.profile ? traced_calls(*present_.profile) : std::set<std::string>();
    if (before.empty() || now.empty()) {
      gaps_[topic::collective_sizes].emplace_back(
          before.empty() ? "the job's calls: the pilot has no trace with sizes"
                         : "the job's calls: give a trace of today's job with --trace");
      return;
    }
    const auto list_missing = [&](const auto& from, const auto& other, const std::string& words) {
      Names missing;
      std::ranges::set_difference(from, other, std::back_inserter(missing));
      if (!missing.empty()) note(topic::collective_sizes, words + list_briefly(missing));
    };
    list_missing(before, now, "the job no longer calls ");
    list_missing(now, before, "the job now calls ");
  }

  void compare_host_software() {
    std::map<std::string, const HostHealth*> before;
    if (pilot_.preflight) {
      for (const HostHealth& host : pilot_.preflight->hosts) {
        if (!host.versions.empty()) before[host.name] = &host;
      }
    }
    if (before.empty() || !present_.hosts) {
      gaps_[topic::software].emplace_back(
          before.empty() ? "the hosts' drivers and libraries: the pilot did not record them"
                         : "the hosts' drivers and libraries: add --live to ask the hosts");
      return;
    }
    std::map<std::string, Names> hosts_by_change;
    Names silent;
    for (const HostHealth& host : present_.hosts->hosts) {
      if (host.versions.empty()) silent.push_back(host.name);
      if (host.versions.empty() || !before.contains(host.name)) continue;
      for (const InputChange& change : sort_changes(before[host.name]->versions, host.versions)) {
        hosts_by_change[change.text].push_back(host.name);
      }
    }
    for (const auto& [text, hosts] : hosts_by_change) {
      note(topic::software, text + " on " + list_briefly(hosts));
    }
    if (!silent.empty()) gaps_[topic::software].push_back("no answer from " + list_briefly(silent));
  }

  Drift result() {
    Drift drift;
    std::set<std::string> outdated;
    for (const std::string& name :
         {topic::model, topic::parallel_sizes, topic::collective_sizes, topic::topology,
          topic::software, topic::storage, topic::method}) {
      DriftTopic found{name,
                       gaps_[name].empty() ? DriftState::unchanged : DriftState::unchecked,
                       {},
                       gaps_[name]};
      for (const InputChange& change : changes_) {
        if (change.topic != name) continue;
        found.state = DriftState::changed;
        found.changes.push_back(change.text);
        drift.policy_changed = drift.policy_changed || change.input.starts_with("policy.");
        for (const std::string& stage : stages_outdated_by(change)) outdated.insert(stage);
      }
      if (!found.changes.empty()) drift.changed.push_back(name);
      if (!found.unchecked.empty()) drift.unchecked.push_back(name);
      drift.topics.push_back(std::move(found));
    }
    for (const stage::Stage& stage : pilot_stages(present_.setup)) {
      if (outdated.contains(stage.name) && !why_skipped(stage, present_.setup)) {
        drift.rerun.push_back(stage.name);
      }
    }
    drift.stale = !drift.rerun.empty();
    if (!pilot_.runs.empty()) drift.measured_at = format_utc(pilot_.runs.back().started_at_s);
    return drift;
  }

 private:
  void note(const std::string& name, const std::string& text) {
    changes_.push_back({name, "", text});
  }

  const Evidence& pilot_;
  const Present& present_;
  std::vector<InputChange> changes_;
  std::map<std::string, Names> gaps_;
};

}  // namespace

Drift drift_since(const Evidence& pilot, const FrozenInputs& frozen, const Present& present) {
  DriftSurvey survey(pilot, present);
  survey.compare_inputs(frozen);
  survey.find_added_stages();
  survey.compare_paths();
  survey.compare_traces();
  survey.compare_host_software();
  return survey.result();
}

}  // namespace shakedown::pilot

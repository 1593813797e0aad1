
#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/calendar.h"
#include "core/host_line.h"
#include "core/text.h"
#include "fleet/fleet.h"
#include "formats/trace/trace_reader.h"
#include "pilot/commands.h"
#include "pilot/input_topics.h"
#include "pilot/schedule.h"
#include "pilot/stage.h"
#include "stage/section_parts.h"
#include "stages/preflight/health/judge.h"
#include "stages/preflight/measure.h"
#include "stages/storage/stage.h"
#include "stages/tuning/stage.h"

namespace shakedown::pilot {
namespace {

SHAKEDOWN_ENUM(DriftState, unchecked, unchanged, changed)

struct DriftTopic {
  std::string name;
  DriftState state = DriftState::unchecked;
  std::vector<std::string> changes;
  // What could not be compared, and how to have it compared.
  std::vector<std::string> unchecked;
};
SHAKEDOWN_FIELDS(DriftTopic, name, state, changes, unchecked)

struct Drift {
  // A measurement no longer stands for the recipe.
  bool stale = false;
  // The measurements may stand, and the verdict not.
  bool policy_changed = false;
  std::vector<std::string> changed;
  std::vector<std::string> unchecked;
  // In the order in which they run.
  std::vector<std::string> rerun;
  std::vector<DriftTopic> topics;
  // When the last run of the job started, in UTC.
  std::optional<std::string> measured_at;
};
SHAKEDOWN_FIELDS(Drift, stale, policy_changed, changed, unchecked, rerun, topics, measured_at)

// What is known today.
struct Present {
  Setup setup;
  // False away from the cluster, where only the recipe's own words can be compared.
  bool hosts_are_known = false;
  std::optional<JobProfile> profile;
  std::optional<PreflightResult> hosts;
};

using Names = std::vector<std::string>;

Names stages_outdated_by(const InputChange& change) {
  // The stages before the job ran without tune's settings.
  if (change.input == tuning::search_input) return {"job", "drill"};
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

// Of all in [tune], a pilot uses only the first value of each placeholder.
FrozenInputs with_placeholders_in_use(FrozenInputs inputs) {
  constexpr std::string_view table = "tune.placeholders.";
  for (const auto& [name, list] : FrozenInputs(inputs)) {
    if (name.starts_with("tune.")) inputs.erase(name);
    if (!name.starts_with(table)) continue;
    const Json values = try_json_text(list);
    const Json first = values.is_array() && !values.empty() ? values.front() : values;
    inputs["the placeholder " + name.substr(table.size())] =
        first.is_string() ? first.get<std::string>() : to_text(first);
  }
  return inputs;
}

class DriftSurvey {
 public:
  DriftSurvey(const Evidence& pilot, const FrozenInputs& frozen, const Present& present)
      : pilot_(pilot),
        present_(present),
        before_(with_placeholders_in_use(frozen)),
        now_(with_placeholders_in_use(present.setup.frozen)) {
    const tuning::Conclusion tuned = tuning::conclusion_in(pilot);
    take_in_tuning(pilot.plan.candidate, tuned.candidate);
    if (pilot.plan.baseline && present.setup.plan.baseline)
      take_in_tuning(*pilot.plan.baseline, tuned.baseline);
    compare_inputs();
    find_added_stages();
    compare_paths();
    compare_traces();
    compare_host_software();
  }

  Drift result() {
    Drift drift;
    std::set<std::string> outdated;
    for (const std::string& name :
         {topic::model, topic::parallel_sizes, topic::collective_sizes, topic::topology,
          topic::software, topic::storage, topic::method}) {
      DriftTopic found{.name = name, .unchecked = gaps_[name]};
      if (found.unchecked.empty()) found.state = DriftState::unchanged;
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
  // After `tune`, the job was measured with settings that its own recipe did not have.
  void take_in_tuning(const Placement& side, const tuning::Adjustment& settings) {
    const Environment& env = side_named(present_.setup, side.name).env;
    for (const auto& [name, value] : settings.env) {
      for (FrozenInputs* inputs : {&before_, &now_}) inputs->erase(side.name + ".env." + name);
      if (env.contains(name) && env.at(name) == value) continue;
      changes_.push_back(
          {topic::software, tuning::search_input,
           fmt::format("the {0} ran with {1}={2}, which tune chose and [{0}.env] lacks", side.name,
                       name, shell_quote(value))});
    }
    // A recipe gives both sides the same placeholders.
    if (settings.placeholders && side.name == candidate_name) {
      for (const auto& [name, value] : *settings.placeholders)
        before_["the placeholder " + name] = value;
    }
    if (!settings.hosts) return;
    before_.erase(side.name + ".hosts_per_zone");
    before_[side.name + ".hosts"] = to_text(*settings.hosts);
    for (std::size_t i = 0; i < side.hosts.size(); ++i)
      before_[fmt::format("{} host {}", side.name, i + 1)] = hosts_file_line(side.hosts[i]);
  }

  void compare_inputs() {
    if (!present_.hosts_are_known) {
      static const RE2 host{R"(\w+ host \d+)"};
      const auto is_host = [](const auto& input) { return RE2::FullMatch(input.first, host); };
      std::erase_if(before_, is_host);
      std::erase_if(now_, is_host);
      gaps_[topic::topology].emplace_back(
          "the hosts and their zones: run this on the cluster, or give cluster.hosts");
    }
    // A script that this machine lacks may well be the same on the hosts.
    std::erase_if(before_, [&](const auto& input) {
      if (!input.first.starts_with("the digest of ") || now_.contains(input.first)) return false;
      gaps_[topic::model].push_back(input.first + ": this machine does not have the file");
      return true;
    });
    for (const std::string& name : inputs_under_another_key(before_, now_)) {
      gaps_[topic::software].push_back(name + ": what it withholds was sealed with another key");
    }
    std::ranges::move(sort_changes(before_, now_), std::back_inserter(changes_));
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
      changes_.push_back({topic::topology, "",
                          fmt::format("{} was under {} and is now under {}", host, join(path, "/"),
                                      join(now.at(host), "/"))});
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
      if (!missing.empty())
        changes_.push_back({topic::collective_sizes, "", words + list_briefly(missing)});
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
      changes_.push_back({topic::software, "", text + " on " + list_briefly(hosts)});
    }
    if (!silent.empty()) gaps_[topic::software].push_back("no answer from " + list_briefly(silent));
  }

  const Evidence& pilot_;
  const Present& present_;
  FrozenInputs before_;
  FrozenInputs now_;
  std::vector<InputChange> changes_;
  std::map<std::string, Names> gaps_;
};

PreflightResult versions_on_hosts(const Setup& setup) {
  PreflightOptions options = setup.recipe.stages.or_default<PreflightOptions>();
  options.env = stage::with_job_python(env_of_both_sides(setup.placements), setup.job.spec);
  options.before_other_stages = true;
  options.user_checks.clear();
  options.required.clear();
  options.skipped.emplace_back("dcgm");
  const Hosts hosts = setup.placements.hosts();
  fleet::Fleet fleet(launcher_of(setup.recipe), hosts, {.keep_going = true});
  return preflight::judge_hosts(preflight::collect_preflight(fleet, hosts, options), options);
}

Present present_from(const Arguments& arguments) {
  const Recipe recipe = read_recipe(arguments.text("RECIPE"));
  const std::optional<fleet::HostPool> pool = host_pool_of(recipe);
  const auto made_up = pool || arguments.has("--live") ? std::nullopt : made_up_pool(recipe);
  Present present{.setup = set_up(recipe, pool ? pool : made_up), .profile = recipe.job.profile};
  present.hosts_are_known =
      pool || (!made_up && !zones_of(present.setup.placements.hosts()).empty());
  if (arguments.has("--trace")) {
    present.profile = formats::profile_of(formats::read_traces(arguments.all("--trace")));
  }
  if (arguments.has("--live")) present.hosts = versions_on_hosts(present.setup);
  return present;
}

Blocks drift_blocks(const Drift& drift, const std::string& folder) {
  Table table{{"topic", "state", "detail"}, {}};
  for (const DriftTopic& topic : drift.topics) {
    std::vector<std::string> lines = stage::short_list(topic.changes, 8).items;
    for (const std::string& gap : topic.unchecked) lines.push_back("not checked: " + gap);
    table.rows.push_back({topic.name, name_of(topic.state), lines.empty() ? "" : lines.front()});
    for (std::size_t i = 1; i < lines.size(); ++i) table.rows.push_back({"", "", lines[i]});
  }
  std::string headline = "STALE: run these stages again: " + join(drift.rerun, ", ") + ".";
  if (!drift.stale) {
    headline = drift.unchecked.empty() ? "CURRENT: no stage needs to run again."
                                       : "NO DRIFT SEEN: but not everything could be checked.";
  }
  Lines opening{{headline}};
  if (drift.policy_changed) {
    opening.items.push_back("The policy changed, so the verdict may too: give `shakedown verdict " +
                            shell_quote(folder) + "` the new thresholds.");
  }
  return {opening, table,
          Paragraph{drift.measured_at ? "The job was last measured at " + *drift.measured_at + "."
                                      : ""}};
}

Answer<Drift> answer_drift(const Arguments& arguments) {
  const std::string folder = arguments.text("RUN_DIR");
  const Evidence evidence = read_run_directory(folder);
  const Drift drift =
      DriftSurvey(evidence, read_frozen_inputs(folder), present_from(arguments)).result();
  Answer<Drift> answer{.record = drift,
                       .shown = drift_blocks(drift, folder),
                       .exit = drift.stale ? ExitCode::rejected : ExitCode::done};
  if (evidence.runs.empty()) {
    answer.warnings.emplace_back("this pilot has no finished run of the job");
  } else if (evidence.gate || next_run(evidence, std::nullopt)) {
    answer.warnings.emplace_back(
        "this pilot is unfinished; `shakedown pilot --resume` goes on with it");
  }
  return answer;
}

}  // namespace

Command drift_command() {
  return {.name = "drift",
          .summary = "Say what has changed since a pilot, and which stages to run again",
          .example = "drift run1 pilot.toml --live",
          .options = {{.name = "RUN_DIR", .help = "The pilot's run directory", .required = true},
                      {.name = "RECIPE", .help = "The recipe as it is today", .required = true},
                      {.name = "--live", .help = "Ask the hosts for their drivers and libraries"},
                      {.name = "--trace",
                       .value = "FILE",
                       .help = "A profiler trace of today's job, or a folder of them",
                       .many = true}},
          .answer = answer_drift};
}

}  // namespace shakedown::pilot

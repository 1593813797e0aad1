#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "core/json.h"
#include "core/text.h"
#include "formats/nccl/nccl_log_reader.h"
#include "formats/nccl/nccl_tests_reader.h"
#include "formats/prefixed_document.h"
#include "formats/steps/step_log_reader.h"
#include "formats/trace/trace_reader.h"
#include "imports/commands.h"
#include "inspect/kinds.h"
#include "os/files.h"
#include "pilot/input_topics.h"
#include "records/run_directory.h"
#include "stages/collectives/curves.h"
#include "verdict/judge.h"
#include "verdict/policy.h"

namespace shakedown::imports {
namespace {

bool is_tracker_log(const StepLog& log) {
  return log.framework == "tensorboard" || log.framework == "wandb";
}

inspect::Inspection inspect_again(const std::string& path, const std::string& kind) {
  TextSource text = formats::open_document(path);
  return inspect::inspect_as(kind, text);
}

std::string real_name_of(const std::string& path) {
  std::error_code unreadable;
  const std::filesystem::path real = std::filesystem::canonical(path, unreadable);
  return unreadable ? path : real.string();
}

// By real name, the side that each log or pilot's placement went to.
using SidesOfRuns = std::map<std::string, std::string>;

class SideImport {
 public:
  SideImport(Placement& side, const std::optional<std::string>& pattern, Evidence& evidence,
             SidesOfRuns& sides)
      : side_(side), pattern_(pattern), evidence_(evidence), sides_(sides) {}

  void add_path(const std::string& path) {
    std::error_code unreadable;
    if (const std::optional<std::string> folder = pilot_folder_in(path)) {
      add_pilot(*folder, *folder == path ? candidate_name : path.substr(folder->size() + 1));
    } else if (!std::filesystem::is_directory(path, unreadable)) {
      require_new(path);
      if (std::optional<StepLog> log = read_file(path)) add_log(std::move(*log));
    } else {
      add_folder(path);
    }
  }

  void finish() {
    if (!traces_.empty()) evidence_.profiles.push_back(formats::profile_of(traces_, side_.name));
    if (curves_.empty()) return;
    std::erase_if(evidence_.sweeps, [&](const auto& old) { return old.placement == side_.name; });
    evidence_.sweeps.push_back(collectives::sweep_of(curves_, side_.name));
  }

 private:
  void require_new(const std::string& path, const std::string& part = "") {
    if (seen_.insert(real_name_of(path) + part).second) return;
    throw bad_input({path}, "this log is given twice for the " + side_.name,
                    "give one log for each repetition, or split one long run with --windows");
  }

  void require_one_side(const std::string& path, const std::string& part = "") {
    if (sides_.emplace(real_name_of(path) + part, side_.name).first->second == side_.name) return;
    throw bad_input({path}, "the same run is given for the baseline and for the candidate",
                    "give each side its own runs; RUN_DIR:baseline names a pilot's baseline");
  }

  void add_log(StepLog log) {
    require_one_side(log.source);
    evidence_.plan.finds_warmup = true;
    add_run({.log = std::move(log)});
  }

  void add_run(JobRun run) {
    run.placement = side_.name;
    run.repetition = ++repetitions_;
    evidence_.runs.push_back(std::move(run));
  }

  void add_pilot(const std::string& folder, const std::string& which) {
    require_new(folder, which);
    require_one_side(folder, which);
    Evidence pilot = read_run_directory(folder);
    if (which != candidate_name && (which != baseline_name || !pilot.plan.baseline)) {
      throw bad_input({folder}, "this pilot has no placement " + in_quotes(which),
                      "add :baseline or :candidate to the run directory, or nothing");
    }
    const Placement placed =
        which == baseline_name ? pilot.plan.baseline.value_or(Placement{}) : pilot.plan.candidate;
    if (repetitions_ == 0) {
      const std::string name = side_.name;
      side_ = placed;
      side_.name = name;
    }
    for (const HostDoubt& doubt : verdict::host_doubts(pilot)) {
      if (doubt.placement != which) continue;
      evidence_.adopted_doubts.push_back({side_.name, doubt.text, doubt.is_certain});
    }
    if (pilot.plan.finds_warmup) evidence_.plan.finds_warmup = true;
    for (JobRun& run : pilot.runs) {
      if (run.placement != which) continue;
      // With several pilots on a side, each run keeps what its own recipe said.
      run.log.settings.insert(placed.settings.begin(), placed.settings.end());
      add_run(std::move(run));
    }
    adopt(pilot.sweeps, which, evidence_.sweeps);
    adopt(pilot.storage, which, evidence_.storage);
    adopt(pilot.drills, which, evidence_.drills);
    adopt(pilot.profiles, which, evidence_.profiles);
    if (pilot.gate) evidence_.gate = pilot.gate;
    if (pilot.plan.stand_in) evidence_.plan.stand_in = pilot.plan.stand_in;
  }

  // A side has one record of each kind: its first pilot's.
  template <typename Record>
  void adopt(std::vector<Record>& from, const std::string& which, std::vector<Record>& into) const {
    const auto record = std::ranges::find(from, which, &Record::placement);
    if (record == from.end() || std::ranges::count(into, side_.name, &Record::placement) > 0)
      return;
    into.push_back(std::move(*record));
    into.back().placement = side_.name;
  }

  void add_folder(const std::string& folder) {
    require_new(folder);
    std::vector<StepLog> logs;
    std::vector<std::string> unread;
    const std::vector<std::string> files = os::files_under(folder);
    for (const std::string& file : files) {
      // As a link named latest.log does.
      if (!seen_.insert(real_name_of(file)).second) {
        pass_over(file, "it repeats a file that has been read");
        continue;
      }
      try {
        if (std::optional<StepLog> log = read_file(file)) logs.push_back(std::move(*log));
      } catch (const Error& error) {
        // The cause may quote the file, which may hold anything.
        pass_over(file, "it cannot be read as any known kind; `shakedown inspect` says why");
        unread.push_back(file);
      }
    }
    if (unread.size() == files.size()) {
      throw bad_input({folder}, "the folder holds nothing that can be read for the " + side_.name,
                      files.empty() ? "name the folder with its logs"
                                    : "see why with `shakedown inspect " + files.front() + "`");
    }
    if (!unread.empty()) {
      warn(fmt::format("passed over {} of the {}, where a failed run's log would go uncounted: {}",
                       counted(unread.size(), "file"), side_.name, list_briefly(unread)));
    }
    add_repetitions(std::move(logs));
  }

  // A run often leaves its output and a tracker's copy of the same steps.
  void add_repetitions(std::vector<StepLog> logs) {
    if (logs.empty()) return;
    const bool has_output = !std::ranges::all_of(logs, is_tracker_log);
    const std::string tracker = has_output ? "" : logs.front().framework;
    for (StepLog& log : logs) {
      if (!is_tracker_log(log) || log.framework == tracker) {
        add_log(std::move(log));
        continue;
      }
      pass_over(log.source, "it may repeat the steps of another log here; name it to count it");
    }
  }

  // Gives the steps, if the file has any, and keeps all else.
  std::optional<StepLog> read_file(const std::string& path) {
    TextSource text = formats::open_document(path);
    const std::string kind = inspect::kind_of(text);
    if (kind == inspect::step_log_kind) return read_steps(path, text);
    if (kind == formats::trace_kind) {
      traces_.push_back(formats::read_trace(text));
      evidence_.imported.push_back({.placement = side_.name, .file = path, .kind = kind});
    } else if (kind == formats::nccl_tests_kind) {
      const NcclTests tests = formats::read_nccl_tests(text);
      curves_.insert(curves_.end(), tests.runs.begin(), tests.runs.end());
      add_layer(path, kind, inspect::inspection_of(tests));
    } else if (kind == formats::nccl_log_kind) {
      // A job's first step may come long after NCCL's lines, or in a form that only --pattern
      // knows.
      if (!inspect::can_be_read_again(path)) return read_steps(path, text);
      try {
        return read_steps(path, text);
      } catch (const Error&) {
        add_layer(path, kind, inspect_again(path, kind));
      }
    } else {
      add_layer(path, kind, inspect::inspect_as(kind, text));
    }
    return std::nullopt;
  }

  StepLog read_steps(const std::string& path, TextSource& text) {
    const bool has_nccl_lines = contains(text.head(), " NCCL INFO ");
    StepLog log = formats::read_step_log(text, pattern_);
    if (has_nccl_lines && inspect::can_be_read_again(path)) {
      try {
        add_layer(path, formats::nccl_log_kind, inspect_again(path, formats::nccl_log_kind));
      } catch (const Error&) {
        warn(path + ": NCCL's lines in this log could not be read");
      }
    }
    return log;
  }

  void add_layer(const std::string& path, const std::string& kind,
                 const inspect::Inspection& inspection) {
    evidence_.imported.push_back({side_.name, path, kind, {}, to_terminal(inspection.shown)});
    inspection.summary.write(evidence_.imported.back().summary);
    for (const std::string& warning : inspection.warnings) warn(warning);
  }

  void pass_over(const std::string& path, const std::string& why) {
    evidence_.imported.push_back({.placement = side_.name, .file = path, .passed_over = why});
  }

  void warn(const std::string& warning) { evidence_.plan.warnings.push_back(warning); }

  Placement& side_;
  const std::optional<std::string>& pattern_;
  Evidence& evidence_;
  SidesOfRuns& sides_;
  std::set<std::string> seen_;
  int repetitions_ = 0;
  std::vector<TraceSummary> traces_;
  std::vector<NcclTestsRun> curves_;
};

// Two pilots say nothing about their hosts unless they ran the same job.
void compare_jobs_of_pilots(const std::string& first, const std::string& second,
                            Placement& baseline, Placement& candidate) {
  const std::optional<std::string> before = pilot_folder_in(first);
  const std::optional<std::string> now = pilot_folder_in(second);
  if (!before || !now) return;
  const std::vector<std::string> changes =
      pilot::job_changes(read_frozen_inputs(*before), read_frozen_inputs(*now));
  if (changes.empty()) return;
  baseline.settings[verdict::allow_other_job] = "that of " + *before;
  candidate.settings[verdict::allow_other_job] = "another (" + list_briefly(changes, 3) + ")";
}

// Only the two sides of one pilot took turns.
void warn_of_drift_between(const std::vector<std::string>& paths, PilotPlan& plan) {
  std::set<std::optional<os::Path>> pilots;
  for (const std::string& path : paths) {
    const std::optional<std::string> folder = pilot_folder_in(path);
    pilots.insert(folder ? std::optional(std::filesystem::canonical(*folder)) : std::nullopt);
  }
  if (pilots.size() < 2) return;
  plan.warnings.emplace_back(
      "the two sides' runs did not take turns, so drift over time may look like a difference");
}

}  // namespace

std::optional<std::string> pilot_folder_in(const std::string& path) {
  if (is_run_directory(path)) return path;
  std::error_code unreadable;
  const std::string folder = path.substr(0, path.rfind(':'));
  if (std::filesystem::exists(path, unreadable) || !is_run_directory(folder)) return std::nullopt;
  return folder;
}

void import_sides(const std::vector<std::string>& baseline,
                  const std::vector<std::string>& candidate,
                  const std::optional<std::string>& pattern, Evidence& evidence) {
  // A wrong pattern must not look like a folder of unreadable files.
  const formats::StepLogReader trial("", pattern);
  SidesOfRuns sides;
  const auto read_side = [&](Placement& side, const std::vector<std::string>& paths) {
    SideImport importing(side, pattern, evidence, sides);
    for (const std::string& path : paths) importing.add_path(path);
    importing.finish();
  };
  PilotPlan& plan = evidence.plan;
  plan.candidate.name = candidate_name;
  if (!baseline.empty())
    read_side(plan.baseline.emplace(Placement{.name = baseline_name}), baseline);
  read_side(plan.candidate, candidate);
  if (!plan.baseline) return;
  compare_jobs_of_pilots(baseline.front(), candidate.front(), *plan.baseline, plan.candidate);
  std::vector<std::string> paths = baseline;
  paths.insert(paths.end(), candidate.begin(), candidate.end());
  warn_of_drift_between(paths, plan);
}

}  // namespace shakedown::imports

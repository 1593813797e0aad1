#include "job/run.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "core/distribution.h"
#include "core/text.h"
#include "formats/steps/failure_lines.h"
#include "job/job.h"
#include "job/last_words.h"
#include "job/step_clock/clocked_log.h"
#include "job/window.h"
#include "os/progress.h"

namespace shakedown::job {
namespace {

// To Megatron and NeMo, SIGTERM means "save first", and nobody wants that checkpoint.
constexpr Seconds job_stop_grace{5};
constexpr Seconds timed_run_turn{0.1};
constexpr Seconds step_file_lag{0.5};
constexpr Seconds advise_without_steps_after{60};
constexpr double most_limits_with_output = 10;
// Other ranks may finish a step or two after one has fallen.
constexpr std::size_t steps_that_outlive_failure = 3;

// A start of the job that is timed: it knows when the run is over, and whether it has failed.
class TimedRun {
 public:
  TimedRun(fleet::Fleet& fleet, const JobSpec& spec, const Placement& placement, int repetition,
           const os::Path& output_file, std::string title);

  // Returns after the window, a failure or the job's own end, with the job stopped.
  JobResult watch();

 private:
  // A process has reported trouble, which is a crash if it ends before the job has stepped on.
  struct Doubt {
    std::optional<Failure> failure;
    std::string host;
    std::size_t records = 0;
    os::Deadline dying{Seconds{5}};
  };

  bool is_over() const {
    return window_.is_over() || idles_at_total_ || failure_ || unusable_ || wrong_transport_;
  }
  bool runs_a_command() const { return std::holds_alternative<std::string>(spec_.work); }
  void read_line(const std::string& host, const fleet::OutputLine& line, const StepNews& news);
  void advance_window(const std::string& host);
  void note_end(const std::string& host, const fleet::ProcessEnd& end);
  std::optional<Seconds> under_way_at() const;
  void read_failure_line(const std::string& host, const fleet::OutputLine& line);
  void note_silence();
  void check_transport();
  void show_progress();
  std::string why_no_steps() const;
  JobResult result();

  const fleet::Fleet& fleet_;
  const JobSpec& spec_;
  const std::string title_;
  JobRun run_;
  os::Path output_path_;
  os::AppendFile output_;
  Seconds started_at_ = os::steady_now();
  Job job_;
  ClockedLog steps_{job_.output()};
  LastWords words_;
  int generation_ = 0;
  JobWindow window_;
  std::string step_host_;
  Seconds last_step_at_{0};
  os::Deadline next_step_by_;
  // Output buys time, but no longer than this.
  os::Deadline latest_next_step_{Seconds{0}};
  bool has_advised_ = false;
  std::optional<Failure> failure_;
  std::optional<Error> unusable_;
  // The first that any process reported.
  std::optional<Failure> collective_error_;
  std::map<fleet::ProcessId, Doubt> doubts_;
  bool idles_at_total_ = false;
  bool wrong_transport_ = false;
};

TimedRun::TimedRun(fleet::Fleet& fleet, const JobSpec& spec, const Placement& placement,
                   int repetition, const os::Path& output_file, std::string title)
    : fleet_(fleet),
      spec_(spec),
      title_(std::move(title)),
      run_{.placement = placement.name,
           .repetition = repetition,
           .started_at_s = os::wall_clock_s(),
           .ranks = rank_map_of(placement.hosts)},
      output_path_(output_file),
      output_(output_file),
      job_(fleet, spec,
           {.placement = placement,
            .repetition = repetition,
            .output_file = output_file.string(),
            .keep = [this](const std::string& line) { output_.append(line); }}),
      window_(spec.warmup, spec.measure),
      next_step_by_(spec.start_limit) {}

JobResult TimedRun::watch() {
  Job::Handlers handlers{std::bind_front(&TimedRun::read_line, this),
                         std::bind_front(&TimedRun::note_end, this),
                         [&](const std::string&, const fleet::HostLost& lost) {
                           if (!failure_) failure_ = Failure{"crash", lost.cause};
                         },
                         [&] { return is_over() || job_.has_ended(); }};
  while (!job_.listen(os::Deadline{timed_run_turn}, handlers)) {
    // In this order, since we may be stopped between the two.
    const bool is_overdue = next_step_by_.passed();
    if (fleet_.is_deaf()) {
      next_step_by_ = os::Deadline{next_step_by_.span()};
      latest_next_step_ = os::Deadline{latest_next_step_.span()};
    } else if (is_overdue) {
      note_silence();
    }
    check_transport();
    show_progress();
  }
  check_transport();
  show_progress();
  handlers.is_done = [&] { return is_over(); };
  if (job_.has_step_file()) job_.listen(os::Deadline{step_file_lag}, handlers);
  const bool has_ended = !is_over();
  // The last ticks may come after the job's end, and a host that froze may be missed only now.
  job_.stop(job_stop_grace,
            {.on_line = has_ended ? handlers.on_line : nullptr, .on_loss = handlers.on_loss});
  if (has_ended) {
    steps_.stop_waiting_for_clock();
    advance_window(step_host_);
  }
  return result();
}

void TimedRun::check_transport() {
  wrong_transport_ =
      wrong_transport_ || (runs_a_command() && job_.transport().should_stop(window_.records() > 0));
}

void TimedRun::read_line(const std::string& host, const fleet::OutputLine& line,
                         const StepNews& news) {
  steps_.add(news, line.at_s);
  if (news.misread) unusable_ = news.misread;
  if (!news.is_tick) {
    read_failure_line(host, line);
    // An evaluation or a save that prints is no hang. A limit that the user set holds as it is.
    if (!spec_.stall_limit && window_.records() > 0)
      next_step_by_ = os::Deadline{std::min(window_.stall_limit(), latest_next_step_.left())};
  }
  advance_window(host);
}

void TimedRun::advance_window(const std::string& host) {
  if (std::exchange(generation_, steps_.generation()) != steps_.generation()) {
    window_ = JobWindow{spec_.warmup, spec_.measure};
    if (steps_.uses_clock()) window_.add_untimed_step();
    if (steps_.records().empty()) next_step_by_ = os::Deadline{spec_.start_limit};
  }
  const std::vector<StepRecord>& records = steps_.records();
  while (window_.records() < records.size() && !window_.is_over()) {
    step_host_ = host;
    last_step_at_ = os::steady_now();
    window_.add_record(records[window_.records()].steps,
                       Seconds{steps_.arrivals_s()[window_.records()]});
    if (spec_.finds_warmup) window_.make_up_for_warmup(records);
    next_step_by_ = os::Deadline{spec_.stall_limit.value_or(window_.stall_limit())};
    latest_next_step_ = os::Deadline{window_.stall_limit() * most_limits_with_output};
  }
  std::erase_if(doubts_, [&](const auto& entry) {
    const auto& [process, doubt] = entry;
    // Another process's steps say little, unless they go on for long.
    const bool are_its_own =
        steps_.uses_clock() || job_.output().prints_steps(doubt.host, job_.label(process));
    return window_.records() >= doubt.records + steps_that_outlive_failure &&
           (are_its_own || doubt.dying.passed());
  });
}

void TimedRun::read_failure_line(const std::string& host, const fleet::OutputLine& line) {
  std::optional<Failure> failure;
  if (words_.hear(line, os::steady_now().count(), LastWords::Stage::stepping) !=
      formats::Sign::none) {
    failure = formats::failure_in({words_.last_line(line.process), output_path_.native(),
                                   job_.output().line_number(), line.at_s});
  }
  // Python says so before a traceback that ends nothing.
  const bool is_ignored = contains(line.text, "Exception ignored ");
  if (!failure && !is_ignored) return;
  if (failure && !collective_error_ && failure->kind == "collective-error")
    collective_error_ = failure;
  doubts_.try_emplace(line.process, Doubt{failure, host}).first->second.records = window_.records();
}

// A pipe, such as into tee, hides the exit code.
void TimedRun::note_end(const std::string& host, const fleet::ProcessEnd& end) {
  std::string how = os::describe(end.status);
  if (end.status.code == 0) {
    const auto doubt = doubts_.find(end.process);
    if (doubt == doubts_.end() || !doubt->second.failure || steps_.has_reached_total()) return;
    if (doubt->second.failure->kind == "collective-error") {
      failure_ = collective_error_;
      return;
    }
    how = fmt::format("failed with {}, and ended", doubt->second.failure->text);
  }
  const std::string& last_line = words_.last_line(end.process);
  failure_ = Failure{
      "crash", fmt::format("{} on {} {} after {}{}", job_.label(end.process), host, how,
                           counted(window_.records(), "step record"),
                           last_line.empty() ? "" : "; it last said " + in_quotes(last_line))};
}

void TimedRun::note_silence() {
  // What follows the job's last step is not measured.
  idles_at_total_ = steps_.has_reached_total();
  if (is_over()) return;
  const Seconds limit = window_.records() == 0 ? spec_.start_limit
                                               : spec_.stall_limit.value_or(window_.stall_limit());
  failure_ = Failure{"hang", fmt::format("no step for {} after {}", format_duration(limit),
                                         counted(window_.records(), "step record"))};
  // A job that hangs at its start cannot be told from one whose log we do not understand.
  if (window_.records() == 0) {
    unusable_ = could_not_run(
        fmt::format("the {} job printed no step within {}; its output is in {}", run_.placement,
                    format_duration(limit), output_path_.string()),
        "if it was still starting, raise job.start_limit; if it was training: " + why_no_steps());
  }
}

std::string TimedRun::why_no_steps() const {
  std::string advice = steps_.shortcoming().value_or("print the step CSV, or set job.step_pattern");
  if (!spec_.step_clock || steps_.holds_bar_back()) return advice;
  return advice +
         ". The step clock saw no PyTorch optimizer: it needs the PYTHONPATH that the job is "
         "given, and cluster.wrap for a container";
}

void TimedRun::show_progress() {
  const char* phase = window_.records() == 0 ? "starting"
                      : window_.is_warm()    ? "measuring"
                                             : "warming up";
  os::progress::show(title_, window_.share_measured(), phase);
  if (const std::vector<StepRecord>& records = steps_.records(); !records.empty()) {
    os::progress::reach_step(records.back().step, records.back().step_time_s);
  }
  if (has_advised_ || run_.repetition > 1) return;
  const std::optional<double> expected = window_.expected_records();
  const bool is_mute =
      window_.records() == 0 && os::steady_now() - started_at_ > advise_without_steps_after;
  if (!expected && !is_mute) return;
  has_advised_ = !is_mute;
  if (is_mute) {
    os::progress::warn("no step has been read yet. If the job is training: " + why_no_steps());
  } else if (const std::optional<std::string> shortcoming = steps_.shortcoming()) {
    os::progress::warn(*shortcoming);
  } else if (*expected < fewest_samples_for_p95 - 0.5) {
    os::progress::warn(fmt::format(
        "a window of {} holds fewer than the {} steps that a p95 needs, so the pilot cannot "
        "accept: raise job.measure, or add \"p95\" to policy.allow",
        describe(spec_.measure), fewest_samples_for_p95));
  }
}

// Lines may come late and all at once, and a job's own timer may leave time out.
std::optional<Seconds> TimedRun::under_way_at() const {
  if (window_.records() == 0) return std::nullopt;
  double stepping_s = 0;
  for (const StepRecord& record : run_.log.records) {
    stepping_s += record.step_time_s * static_cast<double>(record.steps);
  }
  const std::vector<double>& arrivals_s = steps_.arrivals_s();
  stepping_s = std::max(stepping_s, arrivals_s[window_.records() - 1] - arrivals_s.front());
  return last_step_at_ - Seconds{0.75 * stepping_s};
}

JobResult TimedRun::result() {
  const bool ended_early = !is_over() || idles_at_total_;
  if (ended_early && window_.records() == 0) {
    unusable_ =
        bad_input({output_path_.string()},
                  fmt::format("the {} job ended without a step", run_.placement), why_no_steps());
  }
  run_.duration_s = (os::steady_now() - started_at_).count();
  run_.warmup_records = window_.warmup_records();
  run_.log = steps_.finish();
  run_.log.records.resize(window_.records());
  run_.log.settings[setting::warmup] = describe(spec_.warmup);
  std::vector<Failure>& failures = run_.log.failures;
  if (collective_error_ && std::ranges::count(failures, "collective-error", &Failure::kind) == 0)
    failures.push_back(*collective_error_);
  if (failure_ && failure_->kind != "collective-error") failures.push_back(*failure_);
  run_.log.end = !run_.log.failures.empty()   ? RunEnd::unknown
                 : window_.is_over()          ? RunEnd::window
                 : steps_.has_reached_total() ? RunEnd::total
                 : ended_early                ? RunEnd::clean_exit
                                              : RunEnd::unknown;
  if (runs_a_command()) run_.transport = job_.transport().proof();
  // The last lines may have cleared the fault, but a run cut short must never count.
  if (wrong_transport_ && run_.transport && run_.transport->faults.empty()) {
    unusable_ =
        could_not_run("the job was stopped for its transport, which its last lines then cleared",
                      "go on with --resume, or set transport.gate = false in a new pilot");
  }
  if (ended_early) {
    run_.log.warnings.push_back(
        fmt::format("the job ended by itself, {:.0f}% into its window of {}",
                    100 * window_.share_measured(), describe(spec_.measure)));
  }
  const std::optional<Seconds> under_way = under_way_at();
  std::vector<TraceSummary> traces;
  if (spec_.trace && runs_a_command())
    traces = job_.collect_traces(*spec_.trace, run_.log.warnings);
  return {.run = std::move(run_),
          .unusable = unusable_,
          .traces = std::move(traces),
          .master_port = job_.master_port(),
          .arrivals = {step_host_, steps_.arrivals_s()},
          .under_way_at = under_way};
}

}  // namespace

JobResult run_job(fleet::Fleet& fleet, const JobSpec& job, const Placement& placement,
                  int repetition, const os::Path& output_file, const std::string& title) {
  const std::string usual = fmt::format("job: {} run {}", placement.name, repetition);
  return TimedRun{fleet, job, placement, repetition, output_file, title.empty() ? usual : title}
      .watch();
}

}  // namespace shakedown::job

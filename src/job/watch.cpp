#include "job/watch.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/distribution.h"
#include "core/text.h"
#include "formats/steps/failure_lines.h"
#include "os/progress.h"

namespace shakedown::job {
namespace {

// To Megatron and NeMo, SIGTERM means "save first", and nobody wants that checkpoint.
constexpr Seconds job_stop_grace{5};
constexpr Seconds step_file_lag{0.5};
constexpr Seconds advise_without_steps_after{60};
constexpr double most_limits_with_output = 10;
// Other ranks may finish a step or two after one has fallen.
constexpr std::size_t steps_that_outlive_failure = 3;

}  // namespace

JobWatch::JobWatch(const JobSpec& job, JobRun run, const os::Path& output_file)
    : job_(job),
      run_(std::move(run)),
      output_path_(output_file),
      output_(output_file),
      steps_(output_file.string(), job.step_pattern),
      window_(job.warmup, job.measure),
      next_step_by_(job.start_limit) {}

JobResult JobWatch::watch(fleet::Gang& gang) {
  const std::size_t idle_count = follower_ ? 1 : 0;
  while (!is_over() && gang.running_count() > idle_count) {
    if (const auto event = gang.next_event(os::Deadline{Seconds{0.5}})) handle(gang, *event);
    // In this order, since we may be stopped between the two.
    const bool is_overdue = next_step_by_.passed();
    if (gang.is_deaf()) {
      next_step_by_ = os::Deadline{next_step_by_.span()};
      latest_next_step_ = os::Deadline{latest_next_step_.span()};
    } else if (is_overdue) {
      note_silence();
    }
    wrong_transport_ = transport_ && transport_->should_stop(window_.records() > 0);
    show_progress();
  }
  const os::Deadline last_lines{step_file_lag};
  while (follower_ && !is_over() && !last_lines.passed()) {
    if (const auto event = gang.next_event(last_lines)) handle(gang, *event);
  }
  const bool has_ended = !is_over();
  for (const fleet::Event& event : gang.stop(job_stop_grace)) {
    keep_output(gang, event);
    const auto* line = std::get_if<fleet::OutputLine>(&event.what);
    // The last ticks may come after the job's end.
    if (has_ended && line != nullptr) read_line(gang, event.host, *line);
    // A host may freeze within the window and be missed only after it.
    const auto* lost = std::get_if<fleet::HostLost>(&event.what);
    if (lost != nullptr && !failure_) failure_ = Failure{"crash", lost->cause};
  }
  if (has_ended) {
    steps_.stop_waiting_for_clock();
    advance_window(step_host_);
  }
  return result();
}

void JobWatch::handle(const fleet::Gang& gang, const fleet::Event& event) {
  keep_output(gang, event);
  if (const auto* line = std::get_if<fleet::OutputLine>(&event.what)) {
    read_line(gang, event.host, *line);
  } else if (const auto* lost = std::get_if<fleet::HostLost>(&event.what)) {
    failure_ = Failure{"crash", lost->cause};
  } else {
    note_end(gang, event.host, std::get<fleet::ProcessEnd>(event.what));
  }
}

void JobWatch::keep_output(const fleet::Gang& gang, const fleet::Event& event) {
  const auto* line = std::get_if<fleet::OutputLine>(&event.what);
  if (line == nullptr || gang.label(line->process) == step_clock_label) return;
  output_.append(fmt::format("{:.6f} [{} on {}] {}\n", line->at_s, gang.label(line->process),
                             event.host, line->text));
  ++output_lines_;
  if (transport_) transport_->read(event.host, line->text);
}

void JobWatch::read_line(const fleet::Gang& gang, const std::string& host,
                         const fleet::OutputLine& line) {
  if (gang.label(line.process) == step_clock_label) {
    steps_.read_tick(line);
  } else {
    if (!contains(line.text, " NCCL INFO ")) last_lines_[line.process] = line.text;
    read_step_line(line);
    read_failure_line(line);
    allow_for_other_work();
  }
  advance_window(host);
}

void JobWatch::read_step_line(const fleet::OutputLine& line) {
  const std::optional<fleet::ProcessId> source = follower_ ? follower_ : step_source_;
  // The real steps may come from another rank than a bar does.
  const bool may_be_better = !follower_ && is_read_from_a_bar(steps_.log()) &&
                             !contains(line.text, "it/s") && !contains(line.text, "s/it");
  if (source && line.process != *source && !may_be_better) return;
  const std::pair before{steps_.log().framework, steps_.log().records.size()};
  try {
    steps_.read_line(line, output_lines_);
  } catch (const Error& error) {
    unusable_ = error;
  }
  const std::pair after{steps_.log().framework, steps_.log().records.size()};
  if (after != before && after.second > 0) step_source_ = line.process;
}

void JobWatch::advance_window(const std::string& host) {
  if (std::exchange(generation_, steps_.generation()) != steps_.generation()) {
    window_ = JobWindow{job_.warmup, job_.measure};
    if (steps_.uses_clock()) window_.add_untimed_step();
    if (steps_.records().empty()) next_step_by_ = os::Deadline{job_.start_limit};
  }
  const std::vector<StepRecord>& records = steps_.records();
  while (window_.records() < records.size() && !window_.is_over()) {
    step_host_ = host;
    last_step_at_ = os::steady_now();
    window_.add_record(records[window_.records()].steps,
                       Seconds{steps_.arrivals_s()[window_.records()]});
    if (job_.finds_warmup) window_.make_up_for_warmup(records);
    next_step_by_ = os::Deadline{job_.stall_limit.value_or(window_.stall_limit())};
    latest_next_step_ = os::Deadline{window_.stall_limit() * most_limits_with_output};
  }
  std::erase_if(doubts_, [&](const auto& entry) {
    const auto& [process, doubt] = entry;
    // Another process's steps say little, unless they go on for long.
    const bool are_its_own = steps_.uses_clock() || step_source_ == process;
    return window_.records() >= doubt.records + steps_that_outlive_failure &&
           (are_its_own || doubt.dying.passed());
  });
}

// An evaluation or a save that prints is no hang. A limit that the user set holds as it is.
void JobWatch::allow_for_other_work() {
  if (job_.stall_limit || window_.records() == 0) return;
  next_step_by_ = os::Deadline{std::min(window_.stall_limit(), latest_next_step_.left())};
}

void JobWatch::read_failure_line(const fleet::OutputLine& line) {
  const std::string source = output_path_.string();
  const auto failure = formats::failure_in({line.text, source, output_lines_, line.at_s});
  // Python says so before a traceback that ends nothing.
  const bool is_ignored = contains(line.text, "Exception ignored ");
  if (!failure && !is_ignored) return;
  if (failure && !collective_error_ && failure->kind == "collective-error")
    collective_error_ = failure;
  doubts_.try_emplace(line.process, Doubt{failure}).first->second.records = window_.records();
}

// A pipe, such as into tee, hides the exit code.
void JobWatch::note_end(const fleet::Gang& gang, const std::string& host,
                        const fleet::ProcessEnd& end) {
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
  const std::string& last_line = last_lines_[end.process];
  failure_ = Failure{
      "crash", fmt::format("{} on {} {} after {}{}", gang.label(end.process), host, how,
                           counted(window_.records(), "step record"),
                           last_line.empty() ? "" : "; it last said " + in_quotes(last_line))};
}

void JobWatch::note_silence() {
  // What follows the job's last step is not measured.
  idles_at_total_ = steps_.has_reached_total();
  if (is_over()) return;
  const Seconds limit =
      window_.records() == 0 ? job_.start_limit : job_.stall_limit.value_or(window_.stall_limit());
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

std::string JobWatch::why_no_steps() const {
  std::string advice = steps_.shortcoming().value_or("print the step CSV, or set job.step_pattern");
  if (!job_.step_clock || steps_.holds_bar_back()) return advice;
  return advice +
         ". The step clock saw no PyTorch optimizer: it needs the PYTHONPATH that the job is "
         "given, and cluster.wrap for a container";
}

void JobWatch::show_progress() {
  const char* phase = window_.records() == 0 ? "starting"
                      : window_.is_warm()    ? "measuring"
                                             : "warming up";
  os::progress::show(fmt::format("job: {} run {}", run_.placement, run_.repetition),
                     window_.share_measured(), phase);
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
        describe(job_.measure), fewest_samples_for_p95));
  }
}

void JobWatch::add_failures() {
  std::vector<Failure>& failures = run_.log.failures;
  if (collective_error_ &&
      std::ranges::count(failures, collective_error_->kind, &Failure::kind) == 0) {
    failures.push_back(*collective_error_);
  }
  if (failure_ && failure_->kind != "collective-error") failures.push_back(*failure_);
}

// Lines may come late and all at once, and a job's own timer may leave time out.
std::optional<Seconds> JobWatch::under_way_at() const {
  if (window_.records() == 0) return std::nullopt;
  double stepping_s = 0;
  for (const StepRecord& record : run_.log.records) {
    stepping_s += record.step_time_s * static_cast<double>(record.steps);
  }
  const std::vector<double>& arrivals_s = steps_.arrivals_s();
  stepping_s = std::max(stepping_s, arrivals_s[window_.records() - 1] - arrivals_s.front());
  return last_step_at_ - Seconds{0.75 * stepping_s};
}

JobResult JobWatch::result() {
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
  run_.log.settings[setting::warmup] = describe(job_.warmup);
  add_failures();
  run_.log.end = !run_.log.failures.empty()   ? RunEnd::unknown
                 : window_.is_over()          ? RunEnd::window
                 : steps_.has_reached_total() ? RunEnd::total
                 : ended_early                ? RunEnd::clean_exit
                                              : RunEnd::unknown;
  if (transport_) run_.transport = transport_->proof();
  // The last lines may have cleared the fault, but a run cut short must never count.
  if (wrong_transport_ && run_.transport && run_.transport->faults.empty()) {
    unusable_ =
        could_not_run("the job was stopped for its transport, which its last lines then cleared",
                      "go on with --resume, or set transport.gate = false in a new pilot");
  }
  if (ended_early) {
    run_.log.warnings.push_back(
        fmt::format("the job ended by itself, {:.0f}% into its window of {}",
                    100 * window_.share_measured(), describe(job_.measure)));
  }
  const std::optional<Seconds> under_way = under_way_at();
  return {.run = std::move(run_),
          .unusable = unusable_,
          .arrivals = {step_host_, steps_.arrivals_s()},
          .under_way_at = under_way};
}

}  // namespace shakedown::job

#include "job/step_clock/step_clock.h"

#include <re2/re2.h>

#include <algorithm>

#include "core/embedded.h"
#include "core/text.h"

namespace shakedown::job {
namespace {

// Hosts that are one machine share a pipe, and the first helper reads it.
constexpr const char* tick_relay =
    R"(read -r host </proc/sys/kernel/hostname && mkfifo -m 600 "$0/steps-$host" 2>/dev/null &&)"
    R"( exec cat <>"$0/steps-$host")";
// The host's own PYTHONPATH is known only there, and so is whether it sizes the flight recorder.
constexpr const char* with_clock_on_path =
    R"([ -n "$TORCH_FR_BUFFER_SIZE$TORCH_NCCL_TRACE_BUFFER_SIZE" ] ||)"
    R"( export TORCH_NCCL_TRACE_BUFFER_SIZE=2000; )"
    R"(export PYTHONPATH="$2${PYTHONPATH:+:$PYTHONPATH}"; exec "$0" -c "$1")";

// Ranks of one job are a step or two apart at most.
constexpr std::int64_t steps_to_take_the_lead = 4;
// More than hosts' clocks differ by, and less than it takes to load PyTorch.
constexpr double shortest_restart_s = 0.5;

std::string clock_source(const std::string& name) {
  return std::string(embedded_file("src/job/step_clock/" + name));
}

// Keeps the clock in a command such as `PYTHONPATH=src python3 train.py`.
std::string keeping_clock(std::string line, const std::string& folder) {
  static const RE2 assignment{R"(((?:^|[\s;&|(])PYTHONPATH=)([^\s;&|)]))"};
  if (shell_quote(folder) == folder) RE2::GlobalReplace(&line, assignment, "\\1" + folder + ":\\2");
  return line;
}

}  // namespace

std::unique_ptr<Scratch> start_step_clock(fleet::Fleet& fleet, fleet::Gang& gang,
                                          const JobSpec& job, const Hosts& hosts) {
  if (!job.step_clock) return nullptr;
  const std::map<std::string, std::string> files = {
      {"sitecustomize.py", clock_source("sitecustomize.py")},
      {"usercustomize.py", clock_source("sitecustomize.py")},
      {"shakedown_witness.py", clock_source("shakedown_witness.py")},
      {"shakedown_step_clock.py", clock_source("shakedown_step_clock.py")}};
  std::unique_ptr<Scratch> folder;
  try {
    folder = std::make_unique<Scratch>(fleet, hosts, "", "clock", files);
  } catch (const Error&) {
    return nullptr;
  }
  for (const Host& host : hosts) {
    gang.start_helper(host.name, {{"/bin/sh", "-c", tick_relay, folder->path()}}, step_clock_label);
  }
  return folder;
}

os::ProcessSpec job_process_spec(const JobProcess& process, const std::string& shell,
                                 const std::string& directory, const Scratch* clock) {
  if (clock == nullptr) return {{shell, "-c", process.shell_line}, process.env, directory};
  const std::string& folder = clock->path();
  return {
      {shell, "-c", with_clock_on_path, shell, keeping_clock(process.shell_line, folder), folder},
      process.env,
      directory};
}

bool is_read_from_a_bar(const StepLog& log) {
  return log.framework == "huggingface" || log.framework == "lightning";
}

std::optional<StepRecord> TickReader::read(const fleet::OutputLine& line) {
  static const RE2 tick{R"((\d+) \d+ (\d+) (-?\d+) (\d+\.\d+) (ok|nan))"};
  Sender sender{line.process, 0};
  std::int64_t count = 0;
  std::int64_t before = 0;
  double at_s = 0;
  std::string health;
  is_ready_ = is_ready_ || line.text == "ready";
  if (!RE2::FullMatch(line.text, tick, &sender.second, &count, &before, &at_s, &health))
    return std::nullopt;
  is_ready_ = true;
  Series& series = series_[sender];
  const Series last = series;
  if (series.lead_count_seen != count_) series.count_beside_lead = series.count;
  series = {count, at_s, last.count == 0 ? at_s : last.first_at_s, series.count_beside_lead,
            count_};
  const std::int64_t step = (before < 0 ? steps_before_ : before) + count;
  std::int64_t advance = count - last.count;
  if (lead_ && lead_ != sender) {
    advance = count - series.count_beside_lead;
    const bool is_new = series.first_at_s > series_[*lead_].at_s + shortest_restart_s;
    // A rank that is merely behind must first catch up.
    if (advance < steps_to_take_the_lead || (!is_new && step <= last_step_)) return std::nullopt;
    if (!is_new) advance = step - last_step_;
    const bool went_back = is_new && step - advance < last_step_;
    if (went_back && !restarted_after_ && count_ >= steps_to_take_the_lead) {
      restarted_after_ = last_step_;
    }
  }
  lead_ = sender;
  if (advance <= 0) return std::nullopt;
  count_ += advance;
  last_step_ = step;
  if (last.count == 0 || count <= last.count) return std::nullopt;
  return StepRecord{
      .step = step,
      .steps = advance,
      .step_time_s = std::max(0.0, at_s - last.at_s) / static_cast<double>(count - last.count),
      .timestamp_s = at_s,
      .failed = health == "nan" ? advance : 0};
}

}  // namespace shakedown::job

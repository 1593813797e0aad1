#include "checkpoints/checkpoints.h"

#include <fmt/format.h>

#include "core/calendar.h"
#include "records/read_record.h"

namespace shakedown::checkpoints {
namespace {

// For a job whose steps cannot be read.
constexpr Seconds time_to_start_listening{10};
constexpr Seconds time_to_first_checkpoint{3600};

std::unique_ptr<Copier> copier_for(const CheckpointOptions& options,
                                   const fleet::Launcher& launcher, const Hosts& hosts,
                                   Notes& notes) {
  if (!options.durable.is_wanted()) return nullptr;
  auto folder = std::make_unique<Folder>(options, launcher, hosts);
  const std::string& tool = name_of(tool_for(options.durable));
  if (folder->sharing() == Sharing::here && !os::find_program(tool)) {
    throw could_not_run("durable copies need " + tool + ", which is not on PATH", "install it");
  }
  return std::make_unique<Copier>(options, std::move(folder), notes);
}

CheckpointMemory recall_checkpoints(const os::Path& file, const DeadlineOptions& options) {
  auto memory = read_record<CheckpointMemory>(file).value_or(CheckpointMemory{});
  const double now_s = os::wall_clock_s();
  const auto still_counts = [&] {
    const std::optional<Reclaiming> earlier =
        planned_reclaiming({.at = options.at}, memory.began_s);
    return earlier && earlier->at_s > now_s;
  };
  if (memory.deadline != options.at || !still_counts()) memory.began_s = now_s;
  memory.deadline = options.at;
  return memory;
}

}  // namespace

Checkpoints::Checkpoints(CheckpointOptions options, const fleet::Launcher& launcher, Hosts hosts,
                         const os::Path& out)
    : options_(std::move(options)),
      memory_file_(out / "checkpoints.json"),
      hosts_(std::move(hosts)),
      memory_(recall_checkpoints(memory_file_, options_.deadline)),
      copier_(copier_for(options_, launcher, hosts_, notes_)),
      watcher_(options_, launcher, hosts_, copier_.get(), notes_) {
  const std::optional<Reclaiming> first = notices_.earliest();
  if (first && !first->is_notice && first->at_s <= os::wall_clock_s()) {
    throw bad_input({options_.deadline.block ? "--block-end" : "--deadline"},
                    fmt::format("is past: {} at {}", first->what, format_utc(first->at_s)),
                    "check the date and its zone");
  }
  if (options_.deadline.at) remember();
}

void Checkpoints::remember() const {
  try {
    os::write_file_atomically(memory_file_, to_text(memory_, 1) + "\n");
  } catch (const Error&) {
    return;  // Losing it costs only measurements.
  }
}

void Checkpoints::prepare_start(const Hosts& hosts, bool did_not_load) {
  hosts_ = hosts;
  failures_at_start_ = job_.failures;
  is_watching_ = true;
  asker_.start_over();
  preparing_ = watcher_.prepare(hosts, did_not_load);
}

std::optional<ResumePoint> Checkpoints::take_resume_point() {
  if (!has_result(preparing_)) return std::nullopt;
  ResumePoint point = preparing_.get();
  warn_if_nothing_is_saved();
  return point;
}

std::optional<int> Checkpoints::poll(const JobProgress& job) {
  if (job.running && !std::exchange(is_watching_, true)) watcher_.adopt(hosts_);
  see_progress(job);
  take_writes();
  std::optional<Seconds> interval = options_.interval;
  const std::optional<IntervalAdvice> called_for = report_interval();
  if (!interval && called_for) interval = called_for->interval;

  if (const std::optional<Reclaiming> reclaiming = notices_.earliest())
    guard_.expect(*reclaiming, os::wall_clock_s());
  if (guard_.reclaiming() && guard_.update(facts_for_guard())) {
    if (copier_) copier_->retry_now();
    return asker_.ask_for_the_last(job);
  }
  return guard_.closing() ? std::nullopt : asker_.ask_if_due(job, interval);
}

void Checkpoints::take_writes() {
  bool learned = false;
  for (const Write& write : watcher_.take_writes()) {
    const Checkpoint& checkpoint = write.checkpoint;
    notes_.tell({.event = EventKind::checkpoint,
                 .text = fmt::format("{} is finished: {} in {}", checkpoint.name,
                                     format_size(Bytes{checkpoint.size_bytes}),
                                     format_duration(write.took)),
                 .step = checkpoint.step,
                 .checkpoint = checkpoint.name,
                 .took_s = write.stall.count(),
                 .details = {{"name", checkpoint.name},
                             {"step", checkpoint.step},
                             {"size_bytes", checkpoint.size_bytes},
                             {"write_s", write.took.count()},
                             {"stall_s", write.stall.count()}}});
    const std::optional<Seconds> longest = memory_.times.longest();
    learned = learned || !longest || write.took > *longest;
    memory_.times.add(write.took, write.stall);
    asker_.see(write);
    ++written_;
  }
  const std::optional<Seconds> copy = copier_ ? copier_->status()->longest_copy : std::nullopt;
  if (copy > memory_.longest_copy) {
    memory_.longest_copy = copy;
    learned = true;
  }
  if (learned) remember();
}

void Checkpoints::see_progress(const JobProgress& now) {
  if (now.running && !job_.running) started_at_ = os::steady_now();
  if (now.step && now.step != job_.step) {
    watcher_.see_step(now.step_time.value_or(Seconds{0}));
    last_step_ = now.step;
    if (const std::optional<std::string> blindness = watcher_.blindness()) {
      notes_.warn(*blindness);
    }
  }
  if (job_.run_time < time_to_first_checkpoint && now.run_time >= time_to_first_checkpoint) {
    warn_if_nothing_is_saved();
  }
  job_ = now;
}

void Checkpoints::warn_if_nothing_is_saved() {
  const FolderView view = watcher_.view();
  if (!last_step_ || written_ > 0 || !view.checkpoints.empty() || view.fault) return;
  notes_.warn(
      fmt::format("the job has made steps, but has saved nothing in {}; "
                  "check that this is the folder that it saves to",
                  options_.folder));
}

std::optional<IntervalAdvice> Checkpoints::report_interval() {
  std::optional<IntervalAdvice> advice =
      advise_interval(memory_.times, job_, options_.mtbf, hosts_.size());
  const auto is_news = [&](Seconds interval) {
    return !reported_interval_ || std::abs(std::log2(interval / *reported_interval_)) > 1;
  };
  if (advice && is_news(advice->interval)) {
    reported_interval_ = advice->interval;
    notes_.tell(EventKind::checkpoint_interval, describe(*advice), *advice);
  }
  return advice;
}

GuardFacts Checkpoints::facts_for_guard() const {
  GuardFacts facts{.now_s = os::wall_clock_s(),
                   .listens = job_.running && (job_.step || os::steady_now() - started_at_ >
                                                                time_to_start_listening),
                   .can_be_asked = options_.request.possible() || options_.exit_signal,
                   .step = job_.step_time.value_or(Seconds{0}),
                   .write = memory_.times.longest(),
                   .copy = copier_ ? memory_.longest_copy : Seconds{0},
                   .obstacle = watcher_.blindness()};
  std::optional<Error> trouble = watcher_.fault();
  if (!trouble && copier_) trouble = copier_->status()->failure;
  if (trouble) facts.obstacle = trouble->what();
  const std::optional<Checkpoint>& last = asker_.last();
  facts.last_is_safe = last && (!copier_ || copier_->status()->holds_as_new_as(*last));
  return facts;
}

}  // namespace shakedown::checkpoints

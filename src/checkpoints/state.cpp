#include "checkpoints/state.h"

#include <fmt/format.h>

#include "checkpoints/deadline.h"
#include "core/calendar.h"
#include "core/json.h"
#include "os/clock.h"
#include "os/files.h"

namespace shakedown::checkpoints {
namespace {

// For a job whose steps cannot be read.
constexpr Seconds time_to_start_listening{10};
constexpr Seconds time_to_first_checkpoint{3600};
constexpr int most_last_copy_failures = 2;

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

os::Path memory_file(const std::string& out) { return os::Path(out) / "checkpoints.json"; }

CheckpointMemory recall_checkpoints(const std::string& out, const DeadlineOptions& options) {
  CheckpointMemory memory;
  try {
    memory =
        parse_json_text(os::read_file(memory_file(out)).value_or("{}")).get<CheckpointMemory>();
  } catch (const Json::exception&) {
    memory = {};
  }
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

void remember_checkpoints(const std::string& out, const CheckpointMemory& memory) {
  try {
    os::write_file_atomically(memory_file(out), to_text(memory, 1) + "\n");
  } catch (const Error&) {
    return;
  }
}

Checkpoints::State::State(CheckpointOptions given, const fleet::Launcher& launcher,
                          Hosts given_hosts, std::string out_folder)
    : options(std::move(given)),
      out(std::move(out_folder)),
      hosts(std::move(given_hosts)),
      memory(recall_checkpoints(out, options.deadline)),
      notices(options.deadline, memory.began_s, notes),
      guard(options.deadline.margin, notes),
      copier(copier_for(options, launcher, hosts, notes)),
      watcher(options, std::make_unique<Folder>(options, launcher, hosts), copier.get(), notes),
      asker(options, watcher, notes) {
  const std::optional<Reclaiming> first = notices.earliest();
  if (first && !first->is_notice && first->at_s <= os::wall_clock_s()) {
    throw bad_input({options.deadline.block ? "--block-end" : "--deadline"},
                    fmt::format("is past: {} at {}", first->what, format_utc(first->at_s)),
                    "check the date and its zone");
  }
  if (options.deadline.at) remember_checkpoints(out, memory);
}

void Checkpoints::State::take_writes() {
  bool learned = false;
  for (const Write& write : watcher.take_writes()) {
    const Checkpoint& checkpoint = write.checkpoint;
    notes.tell(EventKind::checkpoint,
               fmt::format("{} is finished: {} in {}", checkpoint.name,
                           format_size(Bytes{checkpoint.size_bytes}), format_duration(write.took)),
               {{"name", checkpoint.name},
                {"step", checkpoint.step},
                {"size_bytes", checkpoint.size_bytes},
                {"write_s", write.took.count()},
                {"stall_s", write.stall.count()}});
    const std::optional<Seconds> longest = memory.times.longest();
    learned = learned || !longest || write.took > *longest;
    memory.times.add(write.took, write.stall);
    asker.see(write);
    ++written;
  }
  const std::optional<Seconds> copy = copier ? copier->longest_copy() : std::nullopt;
  if (copy > memory.longest_copy) {
    memory.longest_copy = copy;
    learned = true;
  }
  if (learned) remember_checkpoints(out, memory);
}

void Checkpoints::State::see_progress(const JobProgress& now) {
  if (now.running && !job.running) started_at = os::steady_now();
  if (now.step && now.step != job.step) {
    watcher.see_step(now.step_time.value_or(Seconds{0}));
    last_step = now.step;
    if (const std::optional<std::string> blindness = watcher.blindness()) {
      notes.warn(*blindness);
    }
  }
  if (job.run_time < time_to_first_checkpoint && now.run_time >= time_to_first_checkpoint) {
    warn_if_nothing_is_saved();
  }
  job = now;
}

void Checkpoints::State::warn_if_nothing_is_saved() {
  if (!last_step || written > 0 || !watcher.has_seen_none()) return;
  notes.warn(
      fmt::format("the job has made steps, but has saved nothing in {}; "
                  "check that this is the folder that it saves to",
                  options.folder));
}

std::optional<IntervalAdvice> Checkpoints::State::report_interval() {
  std::optional<IntervalAdvice> advice =
      advise_interval(memory.times, job, options.mtbf, hosts.size());
  const auto is_news = [&](Seconds interval) {
    return !reported_interval || std::abs(std::log2(interval / *reported_interval)) > 1;
  };
  if (advice && is_news(advice->interval)) {
    reported_interval = advice->interval;
    notes.tell(EventKind::checkpoint_interval, describe(*advice), *advice);
  }
  return advice;
}

GuardFacts Checkpoints::State::facts_for_guard() const {
  GuardFacts facts{.now_s = os::wall_clock_s(),
                   .listens = job.running &&
                              (job.step || os::steady_now() - started_at > time_to_start_listening),
                   .can_be_asked = options.request.possible() || options.exit_signal,
                   .step = job.step_time.value_or(Seconds{0}),
                   .write = memory.times.longest(),
                   .obstacle = watcher.blindness()};
  if (!copier || memory.longest_copy) {
    facts.copy = copier ? memory.longest_copy.value_or(Seconds{0}) : Seconds{0};
  }
  std::optional<Error> trouble = watcher.fault();
  if (!trouble && copier) trouble = copier->failure();
  if (trouble) facts.obstacle = trouble->what();
  const std::optional<Checkpoint>& last = asker.last();
  facts.last_is_safe = last && (!copier || copier->holds_as_new_as(*last));
  return facts;
}

void Checkpoints::State::look_a_last_time(bool ended_well, const os::Deadline& patience,
                                          const std::function<bool()>& interrupted) {
  const std::string failed = "the checkpoints could not be looked at a last time";
  for (;; std::this_thread::sleep_for(Seconds{1})) {
    try {
      return watcher.close(hosts, ended_well).get();
    } catch (const Unreachable& error) {
      if (copier && !patience.passed() && !(interrupted && interrupted())) continue;
      return notes.warn(failed, error);
    } catch (const Error& error) {
      return notes.warn(failed, error);
    }
  }
}

void Checkpoints::State::await_copy(const os::Deadline& patience,
                                    const std::function<bool()>& interrupted) const {
  const CheckpointList needed = watcher.needed();
  if (!copier) return;
  int failed_before = copier->status().failures;
  int retried_at = -1;
  // Each copy has a limit of its own.
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds{50})) {
    const CopyStatus status = copier->status();
    if (status.is_unreachable && !patience.passed()) {
      failed_before = status.failures;
    } else if (std::exchange(retried_at, status.failures) != status.failures) {
      copier->retry_now();
    }
    const std::optional<Reclaiming> reclaiming = notices.earliest();
    const auto is_held = [&](const Checkpoint& each) { return status.holds(each); };
    if (std::ranges::all_of(needed, is_held) || status.waiting.empty() ||
        status.failures >= failed_before + most_last_copy_failures ||
        (reclaiming && reclaiming->at_s <= os::wall_clock_s()) || (interrupted && interrupted())) {
      return;
    }
  }
}

}  // namespace shakedown::checkpoints

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "core/text.h"
#include "os/progress.h"
#include "os/signals.h"
#include "pilot/commands.h"
#include "pilot/supervised/request.h"
#include "supervise/journal_writer.h"
#include "supervise/status.h"

namespace shakedown::pilot {
namespace {

struct SupervisedRun {
  Flat<supervise::Summary> summary;
  std::vector<supervise::Recovery> recoveries;
  std::optional<checkpoints::CheckpointSummary> checkpoints;
};
SHAKEDOWN_FIELDS(SupervisedRun, summary, recoveries, checkpoints)

struct DetachedSupervisor {
  // Nothing if it ended before the job started.
  std::optional<int> pid;
  std::string log;
};
SHAKEDOWN_FIELDS(DetachedSupervisor, pid, log)

using SuperviseAnswer = Answer<std::variant<SupervisedRun, DetachedSupervisor>>;

// Ends the run on SIGINT or SIGTERM, and outlives a hang-up. Make it before any thread.
class Operator final : public supervise::Observer {
 public:
  // `notice` is the deadline guard's signal. `parent` waits to hear that the job has started.
  Operator(std::optional<int> notice, os::Descriptor parent)
      : signals_{notice == SIGINT ? SIGTERM : SIGINT, notice == SIGTERM ? SIGINT : SIGTERM},
        parent_(std::move(parent)) {
    std::signal(SIGHUP, SIG_IGN);
  }

  void on_event(const JournalEvent& event) override {
    if (!parent_ || (event.event != EventKind::started && event.event != EventKind::waiting))
      return;
    os::write_all(parent_.get(), "started");
    parent_.close();
  }

  void on_turn(supervise::Control& control) override {
    if (!signals_.take().empty()) control.finish();
  }

 private:
  os::SignalQueue signals_;
  os::Descriptor parent_;
};

// In the parent: its answer. In the child: the line to the parent.
std::variant<SuperviseAnswer, os::Descriptor> detach_supervisor(const os::Path& out) {
  const os::Path log = out / "supervisor.log";
  supervise::make_supervisor_folder(out);
  os::AppendFile{log}.append("");
  const std::uintmax_t earlier_bytes = std::filesystem::file_size(log);
  os::Pipe line = os::make_pipe();
  const pid_t child = ::fork();
  if (child < 0) throw os::system_error("start a process", "raise the limit (ulimit -u)");
  if (child == 0) {
    ::setsid();
    const os::Descriptor nothing{::open("/dev/null", O_RDONLY | O_CLOEXEC)};
    const os::Descriptor file{::open(log.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC)};
    ::dup2(nothing.get(), STDIN_FILENO);
    ::dup2(file.get(), STDOUT_FILENO);
    ::dup2(file.get(), STDERR_FILENO);
    return std::move(line.write);
  }
  line.write.close();
  std::string said;
  while (said.empty() && os::read_some(line.read.get(), said)) {
  }
  if (!said.empty()) {
    return SuperviseAnswer{.record = DetachedSupervisor{child, log},
                           .shown = {Paragraph{fmt::format("supervising as process {}; see {}",
                                                           child, log.string())}}};
  }
  int status = 0;
  ::waitpid(child, &status, 0);
  const std::string text = os::read_file(log).value_or("");
  os::progress::note(trim(text.substr(std::min<std::size_t>(earlier_bytes, text.size()))));
  return SuperviseAnswer{.record = DetachedSupervisor{.log = log},
                         .exit = WIFEXITED(status) ? static_cast<ExitCode>(WEXITSTATUS(status))
                                                   : ExitCode::could_not_run};
}

SuperviseAnswer supervision_answer(const supervise::Outcome& outcome) {
  const supervise::State state = supervise::state_after(outcome.events);
  const supervise::Status status =
      supervise::status_of(state, state.ended ? state.ended->at_s : state.latest_s);
  const std::vector<supervise::Recovery> recoveries = supervise::recoveries_of(state);
  Blocks shown = supervise::status_blocks(status, recoveries);
  shown.emplace_back(outcome.checkpoints_text);
  return {SupervisedRun{{status}, recoveries, outcome.checkpoints}, shown, outcome.warnings,
          status.outcome == name_of(Ending::interrupted) ? ExitCode::inconclusive : ExitCode::done,
          outcome.failure};
}

SuperviseAnswer answer_supervise(const Arguments& arguments) {
  std::vector<std::string> warnings;
  supervise::Assignment assignment = assignment_from(arguments, warnings);
  assignment.outlives_supervisor = true;
  fleet::require_descriptors_for(assignment.placement.hosts.size() + assignment.spares.size());
  for (const std::string& warning : warnings) os::progress::warn(warning);
  os::Descriptor parent;
  if (arguments.has("--detach")) {
    auto side = detach_supervisor(assignment.out);
    if (const auto* answer = std::get_if<SuperviseAnswer>(&side)) return *answer;
    parent = std::move(std::get<os::Descriptor>(side));
  }
  Operator observer{assignment.options.checkpoints.deadline.notice_signal, std::move(parent)};
  fleet::Fleet fleet{assignment.launcher, {}, {.keep_going = true}};
  SuperviseAnswer answer = supervision_answer(supervise::supervise(fleet, assignment, observer));
  answer.warnings.insert(answer.warnings.begin(), warnings.begin(), warnings.end());
  return answer;
}

}  // namespace

Command supervise_command() {
  return {.name = "supervise",
          .summary = "Run a training command, and recover it from crashes, hangs and lost hosts",
          .example =
              "supervise --hosts hosts.txt --spares spares.txt --checkpoints ckpt --out run "
              "-- python3 train.py",
          .options = supervise_options(),
          .answer = answer_supervise,
          .takes_command = true,
          .command_is_optional = true};
}

}  // namespace shakedown::pilot

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "core/json.h"
#include "core/text.h"
#include "options/reply_error.h"
#include "os/progress.h"
#include "os/signals.h"
#include "pilot/commands.h"
#include "pilot/supervised/request.h"
#include "supervise/journal_writer.h"
#include "supervise/text.h"

namespace shakedown::pilot {
namespace {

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
std::variant<Reply, os::Descriptor> detach_supervisor(const os::Path& out) {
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
    return Reply{.json = {{"pid", child}, {"log", log.string()}},
                 .text = fmt::format("supervising as process {}; see {}\n", child, log.string())};
  }
  int status = 0;
  ::waitpid(child, &status, 0);
  const std::string text = os::read_file(log).value_or("");
  os::progress::note(trim(text.substr(std::min<std::size_t>(earlier_bytes, text.size()))));
  return Reply{.json = {{"pid", nullptr}, {"log", log.string()}},
               .exit = WIFEXITED(status) ? static_cast<ExitCode>(WEXITSTATUS(status))
                                         : ExitCode::could_not_run};
}

Reply supervision_reply(const supervise::Outcome& outcome) {
  const supervise::State state = supervise::state_after(outcome.events);
  const supervise::Status status =
      supervise::status_of(state, state.ended ? state.ended->at_s : state.latest_s);
  const std::vector<supervise::Recovery> recoveries = supervise::recoveries_of(state);
  Reply reply{.text = supervise::supervision_text(status, recoveries),
              .warnings = outcome.warnings};
  if (!outcome.checkpoints_text.empty()) reply.text += "\n" + outcome.checkpoints_text;
  const Json whole = status;
  for (const char* key : {"outcome", "restarts", "cordoned", "goodput", "benched", "hosts",
                          "spares", "step", "time", "unchecked"}) {
    reply.json[key] = whole.at(key);
  }
  reply.json["recoveries"] = recoveries;
  reply.json["checkpoints"] = outcome.checkpoints;
  if (status.outcome == name_of(Ending::interrupted)) reply.exit = ExitCode::inconclusive;
  if (outcome.failure) fail(reply, *outcome.failure);
  return reply;
}

Reply answer_supervise(const Arguments& arguments) {
  std::vector<std::string> warnings;
  supervise::Assignment assignment = assignment_from(arguments, warnings);
  assignment.outlives_supervisor = true;
  fleet::require_descriptors_for(assignment.placement.hosts.size() + assignment.spares.size());
  for (const std::string& warning : warnings) os::progress::warn(warning);
  os::Descriptor parent;
  if (arguments.has("--detach")) {
    auto side = detach_supervisor(assignment.out);
    if (const Reply* reply = std::get_if<Reply>(&side)) return *reply;
    parent = std::move(std::get<os::Descriptor>(side));
  }
  Operator observer{assignment.options.checkpoints.deadline.notice_signal, std::move(parent)};
  fleet::Fleet fleet{assignment.launcher, {}, {.keep_going = true}};
  Reply reply = supervision_reply(supervise::supervise(fleet, assignment, observer));
  reply.warnings.insert(reply.warnings.begin(), warnings.begin(), warnings.end());
  return reply;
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

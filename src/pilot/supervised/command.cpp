#include <fcntl.h>
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>

#include "core/embedded.h"
#include "core/text.h"
#include "os/files.h"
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

struct SbatchWish {
  int spares = 0;
  std::vector<std::string> options;
  int requeues = 10;
  Seconds silence_limit{60};
};

// sbatch reads these lines itself, and knows double quotes but no shell syntax.
std::string sbatch_directive(const std::string& option) {
  if (!option.starts_with('-') || option.find_first_of("\n\r\"\\") != std::string::npos) {
    throw bad_input({"--sbatch"}, in_quotes(option) + " cannot stand on an #SBATCH line",
                    "write options as --partition=gpu, without quotes or line breaks in them");
  }
  const bool needs_quotes = option.find_first_of(" \t#'") != std::string::npos;
  return needs_quotes ? "#SBATCH \"" + option + "\"\n" : "#SBATCH " + option + "\n";
}

// The script finds the hosts itself, and waits for the supervisor.
std::vector<Option> options_passed_to_supervisor() {
  std::vector<Option> options = supervise_options();
  std::erase_if(options, [](const Option& option) {
    return option.name == "--hosts" || option.name == "--spares" || option.name == "--detach";
  });
  return options;
}

std::vector<std::string> supervisor_words_from(const Arguments& arguments) {
  std::vector<std::string> words = {os::own_executable().string(), "supervise"};
  for (const Option& option : options_passed_to_supervisor()) {
    if (!arguments.has(option.name)) continue;
    if (option.value.empty()) {
      words.push_back(option.name);
      continue;
    }
    for (const std::string& value : arguments.all(option.name)) {
      words.push_back(option.name + "=" + value);
    }
  }
  if (arguments.has("--checkpoints") && !arguments.has("--deadline")) {
    words.emplace_back("--deadline=slurm");
  }
  return words;
}

struct BatchScript {
  std::string script;
};
SHAKEDOWN_FIELDS(BatchScript, script)

SettingList sbatch_settings(SbatchWish& o) {
  return {
      {"spare_nodes", as_count(o.spares, 0, 100'000), "Nodes that stand by"},
      {"sbatch", as_words("WORDS", o.options),
       "For #SBATCH lines, as in --sbatch='--time=2-0 --gres=gpu:8'"},
      {"requeues", as_count(o.requeues, 0, 100'000), "How often the job may go back to the queue"},
      {"batch_host_limit", as_time(o.silence_limit, Seconds{3}),
       "A batch host that is silent for this long is lost"}};
}

// The script runs the supervisor and survives the loss of any node, its own included.
Answer<BatchScript> answer_supervise_sbatch(const Arguments& arguments) {
  std::vector<std::string> job = arguments.command;
  if (job.empty() && !arguments.has("--recipe")) {
    throw bad_input({}, "no command to run", "give it after --, or give --recipe FILE");
  }
  if (!job.empty()) job.insert(job.begin(), "--");
  const std::int64_t hosts = arguments.integer("--nodes", 1, 100'000);
  SbatchWish wish;
  read_flags(sbatch_settings(wish), arguments);
  // With a range, a job that is requeued still starts while a node is missing.
  wish.options.insert(
      wish.options.begin(),
      {"--job-name=shakedown", fmt::format("--nodes={}-{}", hosts, hosts + wish.spares),
       "--exclusive", "--no-kill", "--requeue", "--open-mode=append",
       "--chdir=" + std::filesystem::current_path().string()});
  std::string script = "#!/bin/bash\n";
  for (const std::string& option : wish.options) script += sbatch_directive(option);
  script += fmt::format(
      "\nhosts={}\nrequeues={}\nsilence_s={}\nout={}\nsupervisor=({})\njob=({})\n", hosts,
      wish.requeues, static_cast<long long>(std::ceil(wish.silence_limit.count())),
      shell_quote(arguments.text("--out")), shell_line(supervisor_words_from(arguments)),
      shell_line(job));
  // Its first two lines are for shellcheck.
  const std::string_view body = embedded_file("src/pilot/supervised/sbatch_body.sh");
  script += body.substr(body.find("\n\n") + 1);
  Answer<BatchScript> answer{{script}, {Preformatted{script}}};
  if (hosts + wish.spares == 1) {
    answer.warnings.emplace_back("with one node, only Slurm itself can requeue the job");
  }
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

Command supervise_sbatch_command() {
  std::vector<Option> options = {
      {.name = "--nodes", .value = "N", .help = "Nodes that run the job", .required = true}};
  SbatchWish defaults;
  std::ranges::move(flags_of(sbatch_settings(defaults)), std::back_inserter(options));
  std::ranges::move(options_passed_to_supervisor(), std::back_inserter(options));
  return {.name = "supervise sbatch",
          .summary = "Print a batch script that supervises a job through the loss of any node",
          .example =
              "supervise sbatch --nodes 16 --spare-nodes 2 --checkpoints ckpt --out run -- "
              "python3 train.py",
          .options = options,
          .answer = answer_supervise_sbatch,
          .takes_command = true,
          .command_is_optional = true};
}

}  // namespace shakedown::pilot

#include <algorithm>

#include "core/json.h"
#include "core/text.h"
#include "core/units.h"
#include "os/files.h"
#include "pilot/commands.h"
#include "pilot/supervised/request.h"
#include "supervise/providers/sbatch.h"

namespace shakedown::pilot {
namespace {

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

Reply answer_supervise_sbatch(const Arguments& arguments) {
  if (arguments.command.empty() && !arguments.has("--recipe")) {
    throw bad_input({}, "no command to run", "give it after --, or give --recipe FILE");
  }
  const auto count = [&](const char* name, int least) {
    return static_cast<int>(arguments.integer(name, least, 100'000));
  };
  supervise::SbatchWish wish{
      .hosts = count("--nodes", 1),
      .spares = count("--spare-nodes", 0),
      .options = {"--chdir=" + std::filesystem::current_path().string()},
      .supervisor = supervisor_words_from(arguments),
      .job = arguments.command,
      .out = arguments.text("--out"),
      .requeues = count("--requeues", 0),
      .silence_limit = arguments.parsed("--batch-host-limit", parse_duration)};
  if (wish.silence_limit < Seconds{3}) {
    throw bad_input({"--batch-host-limit"}, "is under 3 s", "the batch host speaks once a second");
  }
  if (!wish.job.empty()) wish.job.insert(wish.job.begin(), "--");
  const std::string script = located({"--sbatch"}, [&] {
    for (std::string& option : shell_words(arguments.find("--sbatch").value_or(""))) {
      wish.options.push_back(std::move(option));
    }
    return supervise::sbatch_script(wish);
  });
  Reply reply{.json = {{"script", script}}, .text = script};
  if (wish.hosts + wish.spares == 1) {
    reply.warnings.emplace_back("with one node, only Slurm itself can requeue the job");
  }
  return reply;
}

}  // namespace

Command supervise_sbatch_command() {
  std::vector<Option> options = {
      {.name = "--nodes", .value = "N", .help = "Nodes that run the job", .required = true},
      {"--spare-nodes", "N", "Nodes that stand by", "0"},
      {"--sbatch", "WORDS", "For #SBATCH lines, as in --sbatch='--time=2-0 --gres=gpu:8'"},
      {"--requeues", "N", "How often the job may go back to the queue", "10"},
      {"--batch-host-limit", "TIME", "A batch host that is silent for this long is lost", "60s"}};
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

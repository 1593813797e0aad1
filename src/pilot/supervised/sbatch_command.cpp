#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "core/embedded.h"
#include "core/error.h"
#include "core/text.h"
#include "core/units.h"
#include "os/files.h"
#include "pilot/commands.h"
#include "pilot/supervised/request.h"

namespace shakedown::pilot {
namespace {

struct SbatchWish {
  int hosts = 1;
  int spares = 0;
  // Further options for sbatch, such as "--time=2-0".
  std::vector<std::string> options;
  // `shakedown supervise` and its arguments, without hosts and spares; then "--" and the job.
  std::vector<std::string> supervisor;
  std::vector<std::string> job;
  // The supervisor's folder, which every node must see.
  std::string out;
  // How often the job may go back to the queue.
  int requeues = 10;
  // A batch host that is silent for this long is lost.
  Seconds silence_limit{60};
};

// sbatch reads these lines itself, and knows double quotes but no shell syntax.
std::string sbatch_directive(const std::string& option) {
  if (!option.starts_with('-') || option.find_first_of("\n\r\"\\") != std::string::npos) {
    throw bad_input({}, in_quotes(option) + " cannot stand on an #SBATCH line",
                    "write options as --partition=gpu, without quotes or line breaks in them");
  }
  const bool needs_quotes = option.find_first_of(" \t#'") != std::string::npos;
  return needs_quotes ? "#SBATCH \"" + option + "\"\n" : "#SBATCH " + option + "\n";
}

// A batch script that runs the supervisor and survives the loss of any node, its own included.
std::string sbatch_script(const SbatchWish& wish) {
  // With a range, a job that is requeued still starts while a node is missing.
  std::vector<std::string> options = {
      "--job-name=shakedown",
      fmt::format("--nodes={}-{}", wish.hosts, wish.hosts + wish.spares),
      "--exclusive",
      "--no-kill",
      "--requeue",
      "--open-mode=append"};
  options.insert(options.end(), wish.options.begin(), wish.options.end());
  std::string script = "#!/bin/bash\n";
  for (const std::string& option : options) script += sbatch_directive(option);
  script += fmt::format(
      "\nhosts={}\nrequeues={}\nsilence_s={}\nout={}\nsupervisor=({})\njob=({})\n", wish.hosts,
      wish.requeues, static_cast<long long>(std::ceil(wish.silence_limit.count())),
      shell_quote(wish.out), shell_line(wish.supervisor), shell_line(wish.job));
  // Its first two lines are for shellcheck.
  std::string_view body = embedded_file("src/pilot/supervised/sbatch_body.sh");
  return script + std::string(body.substr(body.find("\n\n") + 1));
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

Answer<BatchScript> answer_supervise_sbatch(const Arguments& arguments) {
  if (arguments.command.empty() && !arguments.has("--recipe")) {
    throw bad_input({}, "no command to run", "give it after --, or give --recipe FILE");
  }
  SbatchWish wish{.hosts = static_cast<int>(arguments.integer("--nodes", 1, 100'000)),
                  .supervisor = supervisor_words_from(arguments),
                  .job = arguments.command,
                  .out = arguments.text("--out")};
  read_flags(sbatch_settings(wish), arguments);
  wish.options.insert(wish.options.begin(), "--chdir=" + std::filesystem::current_path().string());
  if (!wish.job.empty()) wish.job.insert(wish.job.begin(), "--");
  const std::string script = located({"--sbatch"}, [&] { return sbatch_script(wish); });
  Answer<BatchScript> answer{{script}, {Preformatted{script}}};
  if (wish.hosts + wish.spares == 1) {
    answer.warnings.emplace_back("with one node, only Slurm itself can requeue the job");
  }
  return answer;
}

}  // namespace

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

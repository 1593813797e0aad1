#include "checkpoints/flags.h"

#include "checkpoints/check_options.h"
#include "checkpoints/deadline.h"
#include "core/text.h"

namespace shakedown::checkpoints {
namespace {

std::string checkpoint_text(const std::string& text) {
  if (trim(text).empty()) throw bad_input({}, "is empty", "give it a value, or leave it out");
  return text;
}

Seconds checkpoint_duration(const std::string& text) {
  const Seconds duration = parse_duration(text);
  if (duration <= Seconds{0}) throw bad_input({}, "is 0", "give a time such as 10min");
  return duration;
}

}  // namespace

std::vector<Option> with_checkpoint_layout_options(std::vector<Option> options) {
  options.insert(
      options.end(),
      {{"--checkpoint-marker", "NAMES",
        "The file that the job writes last, in or beside a checkpoint, if it has no common name"},
       {"--checkpoint-renamed", "", "Whatever has its final name is a finished checkpoint"},
       {"--durable", "URL", "Where copies go: s3://bucket/run, an rclone remote:path, or a folder"},
       {"--durable-tool", "aws|rclone", "By default aws for s3://, and otherwise rclone"},
       {"--durable-args", "WORDS", "Added to each call of that tool"},
       {"--durable-claim", "", "The copies there are this job's, though it has changed or moved"}});
  return options;
}

std::vector<Option> with_checkpoint_options(std::vector<Option> options) {
  options.push_back({"--checkpoints", "DIR", "The folder that the job saves to and resumes from"});
  options = with_checkpoint_layout_options(std::move(options));
  options.insert(
      options.end(),
      {{"--checkpoints-on", "WHERE", "Where that folder can be seen: here, hosts or auto"},
       {"--checkpoint-stall", "TIME", "A checkpoint that stands unchanged this long is a hang"},
       {"--request-file", "FILE", "Ask for a checkpoint by making this file"},
       {"--request-signal", "SIGNAL", "Ask for one by a signal that means save and go on"},
       {"--request-command", "COMMAND", "Ask for one by running this"},
       {"--exit-signal", "SIGNAL", "Means save and exit, as TERM to Megatron; for the deadline"},
       {"--checkpoint-interval", "TIME", "Ask this often, instead of at the computed interval"},
       {"--mtbf", "TIME", "The time between failures, until it has been measured"},
       {"--deadline", "WHEN", "Save and stop before this: 2027-01-15T11:00Z, 4h, or slurm"},
       {"--block-end", "WHEN", "The same for a Capacity Block, by its end or its id (cr-...)"},
       {"--ultraserver", "", "The block is of UltraServers, which are reclaimed earlier"},
       {"--deadline-margin", "TIME", "Ask this long before, instead of by the measured times"},
       {"--notice-file", "FILE", "A preemption notice: this file appears"},
       {"--notice-signal", "SIGNAL", "A preemption notice: the supervisor gets this signal"},
       {"--notice-command", "COMMAND", "A preemption notice: this succeeds; it runs every 2 s"},
       {"--notice-period", "TIME", "From a notice to the loss of the hosts; by default 2min"}});
  return options;
}

CheckpointOptions checkpoint_options_from(const Arguments& arguments, CheckpointOptions options) {
  const auto take = [&](const char* flag, auto& value, const auto& parse) {
    if (arguments.has(flag)) value = arguments.parsed(flag, parse);
  };
  take("--checkpoints", options.folder, checkpoint_path);
  if (arguments.has("--checkpoints-on")) {
    options.seen_from = arguments.choice("--checkpoints-on", {"here", "hosts", "auto"});
  }
  if (arguments.has("--checkpoint-marker")) options.markers = arguments.list("--checkpoint-marker");
  options.renamed = options.renamed || arguments.has("--checkpoint-renamed");
  take("--checkpoint-stall", options.stall_limit, checkpoint_duration);
  take("--request-file", options.request.file, checkpoint_path);
  take("--request-signal", options.request.signal, parse_signal);
  take("--request-command", options.request.command, checkpoint_text);
  take("--exit-signal", options.exit_signal, parse_signal);
  take("--checkpoint-interval", options.interval, checkpoint_duration);
  take("--mtbf", options.mtbf, checkpoint_duration);

  DurableOptions durable = options.durable.value_or(DurableOptions{});
  take("--durable", durable.url, checked_durable_url);
  take("--durable-args", durable.arguments, shell_words);
  if (arguments.has("--durable-tool")) {
    durable.tool = arguments.choice("--durable-tool", {"aws", "rclone"});
  }
  durable.claim = durable.claim || arguments.has("--durable-claim");
  if (durable.claim || !durable.url.empty() || !durable.tool.empty() ||
      !durable.arguments.empty()) {
    options.durable = durable;
  }

  DeadlineOptions& deadline = options.deadline;
  take("--deadline", deadline.at, checked_deadline);
  take("--block-end", deadline.block, checked_block);
  deadline.ultraserver = deadline.ultraserver || arguments.has("--ultraserver");
  take("--deadline-margin", deadline.margin, checkpoint_duration);
  take("--notice-file", deadline.notice_file, checkpoint_path);
  take("--notice-signal", deadline.notice_signal, parse_signal);
  take("--notice-command", deadline.notice_command, checkpoint_text);
  take("--notice-period", deadline.notice_period, checkpoint_duration);
  return options;
}

}  // namespace shakedown::checkpoints

#include "checkpoints/options.h"

#include <algorithm>
#include <filesystem>

#include "checkpoints/deadline.h"
#include "checkpoints/store.h"
#include "core/text.h"

namespace shakedown::checkpoints {
namespace {

std::string read_checkpoint_path(const OptionValue& value) {
  const std::string path = value.parsed(checkpoint_path);
  return path.starts_with('/') ? checkpoint_path(value.path()) : path;
}

std::string read_durable_url(const OptionValue& value) {
  std::string text = value.text();
  if (text.starts_with("s3://") && text.size() > std::string_view("s3://").size()) return text;
  if (text.empty() || text.starts_with('-') || contains(split(text, ',').at(0), "://")) {
    throw bad_input({}, in_quotes(text) + " is no place that aws or rclone copies to",
                    "write s3://bucket/run, an rclone remote such as gcs:bucket/run, or a folder");
  }
  return contains(split(text, '/').at(0), ":") ? text : read_checkpoint_path(value);
}

std::string nonblank_command(const std::string& text) {
  if (trim(text).empty()) throw bad_input({}, "is empty", "give it a value, or leave it out");
  return text;
}

void check_durable_options(const DurableOptions& durable, const std::string& folder) {
  if (durable.url.empty()) {
    throw bad_input({"--durable"}, "is missing", "say where the copies go: s3://bucket/run");
  }
  if (durable.url.starts_with("s3://") != (tool_for(durable) == CopyTool::aws)) {
    throw bad_input({"--durable"},
                    name_of(tool_for(durable)) + " does not take " + in_quotes(shown_url(durable)),
                    "aws takes s3://bucket/run; rclone takes remote:bucket/run, or a folder");
  }
  if ((durable.url + "/").starts_with(folder + "/")) {
    throw bad_input({"--durable"}, "lies in the checkpoint folder, and would be lost with it",
                    "give a place on other storage");
  }
}

}  // namespace

std::string checkpoint_path(const std::string& text) {
  if (text.empty() || contains(text, "://")) {
    throw bad_input({}, in_quotes(text) + " is not a path",
                    "give one on a file system that the job sees; a bucket goes in --durable");
  }
  // A recipe's scratch folder is known only once the job starts.
  if (text.starts_with("{scratch}")) return text;
  std::string path = std::filesystem::absolute(text).lexically_normal();
  if (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

SettingList layout_settings(CheckpointOptions& o) {
  const auto read_tool = [](const OptionValue& value) {
    return named<CopyTool>(value.choice(names_of(CopyTool{})));
  };
  return {
      {"marker", as_read("NAMES", o.markers, &OptionValue::texts),
       "The file that the job writes last, in or beside a checkpoint, if it has no common name",
       Scope::both, "--checkpoint-marker"},
      {"renamed", as_switch(o.renamed), "Whatever has its final name is a finished checkpoint",
       Scope::both, "--checkpoint-renamed"},
      {"durable", as_read("URL", o.durable.url, read_durable_url),
       "Where copies go: s3://bucket/run, an rclone remote:path, or a folder"},
      {"durable_tool", as_read("aws|rclone", o.durable.tool, read_tool),
       "By default aws for s3://, and otherwise rclone"},
      {"durable_args", as_words("WORDS", o.durable.arguments), "Added to each call of that tool"},
      {"durable_claim", as_switch(o.durable.claim),
       "The copies there are this job's, though it has changed or moved", Scope::flag_only}};
}

SettingList settings_of(CheckpointOptions& o) {
  SettingList all = {{"folder", as_read("DIR", o.folder, read_checkpoint_path),
                      "The folder that the job saves to and resumes from", Scope::both,
                      "--checkpoints"}};
  std::ranges::move(layout_settings(o), std::back_inserter(all));
  DeadlineOptions& deadline = o.deadline;
  all.insert(
      all.end(),
      {{"on", as_name(o.seen_from), "Where that folder can be seen: here, hosts or auto",
        Scope::both, "--checkpoints-on"},
       {"stall", as_positive_time(o.stall_limit),
        "A checkpoint that stands unchanged this long is a hang", Scope::both,
        "--checkpoint-stall"},
       {"request_file", as_read("FILE", o.request.file, read_checkpoint_path),
        "Ask for a checkpoint by making this file"},
       {"request_signal", as_parsed("SIGNAL", o.request.signal, parse_signal),
        "Ask for one by a signal that means save and go on"},
       {"request_command", as_parsed("COMMAND", o.request.command, nonblank_command),
        "Ask for one by running this"},
       {"exit_signal", as_parsed("SIGNAL", o.exit_signal, parse_signal),
        "Means save and exit, as TERM to Megatron; for the deadline"},
       {"interval", as_positive_time(o.interval),
        "Ask this often, instead of at the computed interval", Scope::both,
        "--checkpoint-interval"},
       {"mtbf", as_positive_time(o.mtbf), "The time between failures, until it has been measured"},
       {"deadline", as_parsed("WHEN", deadline.at, checked_deadline),
        "Save and stop before this: 2027-01-15T11:00Z, 4h, or slurm"},
       {"block_end", as_parsed("WHEN", deadline.block, checked_block),
        "The same for a Capacity Block, by its end or its id (cr-...)"},
       {"ultraserver", as_switch(deadline.ultraserver),
        "The block is of UltraServers, which are reclaimed earlier"},
       {"deadline_margin", as_positive_time(deadline.margin),
        "Ask this long before, instead of by the measured times"},
       {"notice_file", as_read("FILE", deadline.notice_file, read_checkpoint_path),
        "A preemption notice: this file appears"},
       {"notice_signal", as_parsed("SIGNAL", deadline.notice_signal, parse_signal),
        "A preemption notice: the supervisor gets this signal"},
       {"notice_command", as_parsed("COMMAND", deadline.notice_command, nonblank_command),
        "A preemption notice: this succeeds; it runs every 2 s"},
       {"notice_period", as_positive_time(deadline.notice_period),
        "From a notice to the loss of the hosts"}});
  return all;
}

CheckpointOptions read_checkpoints_table(const OptionValue& table) {
  CheckpointOptions options;
  read_table(settings_of(options), table);
  if (options.durable.is_wanted()) table.need("durable", "\"s3://bucket/run\"");
  return options;
}

void check_checkpoint_options(const CheckpointOptions& options) {
  const DeadlineOptions& deadline = options.deadline;
  const bool has_deadline = deadline.at || deadline.block || deadline.notice_file ||
                            deadline.notice_signal || deadline.notice_command;
  if (options.folder.empty() &&
      (options.durable.is_wanted() || options.request.possible() || has_deadline)) {
    throw bad_input({"--checkpoints"}, "is needed for copies, requests and deadlines",
                    "give the folder that the job saves to");
  }
  if (options.interval && !options.request.possible()) {
    throw bad_input({"--checkpoint-interval"}, "needs a way to ask the job",
                    "add --request-file, --request-signal or --request-command");
  }
  if (options.request.signal && options.request.signal == options.exit_signal) {
    throw bad_input({"--request-signal"}, "is also the signal that makes the job exit",
                    "to Megatron and NeMo a signal means save and exit: keep only --exit-signal");
  }
  if (deadline.ultraserver && !deadline.block) {
    throw bad_input({"--ultraserver"}, "is about a Capacity Block", "add --block-end");
  }
  if (options.durable.is_wanted()) check_durable_options(options.durable, options.folder);
}

}  // namespace shakedown::checkpoints

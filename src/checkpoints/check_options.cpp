#include "checkpoints/check_options.h"

#include <filesystem>

#include "checkpoints/store.h"
#include "core/text.h"

namespace shakedown::checkpoints {
namespace {

void check_durable_options(const DurableOptions& durable, const std::string& folder) {
  if (durable.url.empty()) {
    throw bad_input({"--durable"}, "is missing", "say where the copies go: s3://bucket/run");
  }
  if (durable.url.starts_with("s3://") != (tool_for(durable) == "aws")) {
    throw bad_input({"--durable"}, durable.tool + " does not take " + in_quotes(shown_url(durable)),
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

std::string checked_durable_url(const std::string& text) {
  if (text.starts_with("s3://") && text.size() > std::string_view("s3://").size()) return text;
  if (text.empty() || text.starts_with('-') || contains(split(text, ',').at(0), "://")) {
    throw bad_input({}, in_quotes(text) + " is no place that aws or rclone copies to",
                    "write s3://bucket/run, an rclone remote such as gcs:bucket/run, or a folder");
  }
  return contains(split(text, '/').at(0), ":") ? text : checkpoint_path(text);
}

void check_checkpoint_options(const CheckpointOptions& options) {
  const DeadlineOptions& deadline = options.deadline;
  const bool has_deadline = deadline.at || deadline.block || deadline.notice_file ||
                            deadline.notice_signal || deadline.notice_command;
  if (options.folder.empty() && (options.durable || options.request.possible() || has_deadline)) {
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
  if (options.durable) check_durable_options(*options.durable, options.folder);
}

}  // namespace shakedown::checkpoints

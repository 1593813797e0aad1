#include "pilot/recipe_checkpoints.h"

#include "checkpoints/check_options.h"
#include "checkpoints/deadline.h"

namespace shakedown::pilot {
namespace {

std::string checkpoint_path_in(const OptionValue& value) {
  const std::string path = value.parsed(checkpoints::checkpoint_path);
  return path.starts_with('/') ? checkpoints::checkpoint_path(value.path()) : path;
}

checkpoints::DeadlineOptions read_deadline_keys(const OptionValue& table) {
  checkpoints::DeadlineOptions deadline;
  if (const auto at = table.find("deadline"))
    deadline.at = at->parsed(checkpoints::checked_deadline);
  if (const auto end = table.find("block_end"))
    deadline.block = end->parsed(checkpoints::checked_block);
  if (const auto ultra = table.find("ultraserver")) deadline.ultraserver = ultra->boolean();
  if (const auto time = table.find("deadline_margin")) deadline.margin = time->positive_duration();
  if (const auto file = table.find("notice_file")) deadline.notice_file = checkpoint_path_in(*file);
  if (const auto signal = table.find("notice_signal")) {
    deadline.notice_signal = signal->parsed(checkpoints::parse_signal);
  }
  if (const auto command = table.find("notice_command")) deadline.notice_command = command->text();
  if (const auto period = table.find("notice_period")) {
    deadline.notice_period = period->positive_duration();
  }
  return deadline;
}

std::optional<checkpoints::DurableOptions> read_durable_keys(const OptionValue& table) {
  const auto tool = table.find("durable_tool");
  const auto arguments = table.find("durable_args");
  if (!table.find("durable") && !tool && !arguments) return std::nullopt;
  const OptionValue url = table.need("durable", "\"s3://bucket/run\"");
  checkpoints::DurableOptions durable{.url = url.parsed(checkpoints::checked_durable_url)};
  if (durable.url.starts_with('/')) durable.url = checkpoint_path_in(url);
  if (tool) durable.tool = tool->choice({"aws", "rclone"});
  if (arguments) durable.arguments = arguments->texts();
  return durable;
}

}  // namespace

checkpoints::CheckpointOptions read_checkpoints_table(const OptionValue& table) {
  table.allow_only({"folder",         "on",
                    "marker",         "renamed",
                    "stall",          "request_file",
                    "request_signal", "request_command",
                    "exit_signal",    "interval",
                    "mtbf",           "durable",
                    "durable_tool",   "durable_args",
                    "deadline",       "block_end",
                    "ultraserver",    "deadline_margin",
                    "notice_file",    "notice_signal",
                    "notice_command", "notice_period"});
  checkpoints::CheckpointOptions options{.durable = read_durable_keys(table),
                                         .deadline = read_deadline_keys(table)};
  if (const auto folder = table.find("folder")) options.folder = checkpoint_path_in(*folder);
  if (const auto on = table.find("on")) options.seen_from = on->choice({"here", "hosts", "auto"});
  if (const auto marker = table.find("marker")) options.markers = marker->texts();
  if (const auto renamed = table.find("renamed")) options.renamed = renamed->boolean();
  if (const auto stall = table.find("stall")) options.stall_limit = stall->positive_duration();
  if (const auto file = table.find("request_file"))
    options.request.file = checkpoint_path_in(*file);
  if (const auto signal = table.find("request_signal")) {
    options.request.signal = signal->parsed(checkpoints::parse_signal);
  }
  if (const auto command = table.find("request_command")) options.request.command = command->text();
  if (const auto signal = table.find("exit_signal")) {
    options.exit_signal = signal->parsed(checkpoints::parse_signal);
  }
  if (const auto interval = table.find("interval"))
    options.interval = interval->positive_duration();
  if (const auto mtbf = table.find("mtbf")) options.mtbf = mtbf->positive_duration();
  return options;
}

}  // namespace shakedown::pilot

#include "cloud/aws.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/text.h"
#include "core/units.h"
#include "os/files.h"
#include "os/process.h"

namespace shakedown::cloud {
namespace {

constexpr const char* install_aws = "install the current AWS CLI, version 2, and put it on PATH";

struct AwsSign {
  AwsFault fault;
  // The start of a service's code, or a part of the command's own message.
  std::vector<std::string_view> words;
};

std::optional<AwsFault> fault_of_service_code(std::string_view code) {
  static const std::vector<AwsSign> signs = {
      {AwsFault::no_credentials,
       {"AuthFailure", "ExpiredToken", "RequestExpired", "InvalidClientTokenId",
        "SignatureDoesNotMatch", "UnrecognizedClient", "InvalidAccessKeyId"}},
      {AwsFault::denied, {"UnauthorizedOperation", "AccessDenied", "OptInRequired", "Blocked"}},
      {AwsFault::throttled, {"RequestLimitExceeded", "Throttl", "TooManyRequests", "SlowDown"}},
      // A bare status, such as 504, stands where a reply had no code.
      {AwsFault::failed,
       {"Internal", "ServerInternal", "ServiceUnavailable", "Unavailable", "Unknown)", "5"}}};
  if (code.empty()) return std::nullopt;
  const std::string closed = std::string(code) + ")";
  for (const AwsSign& sign : signs) {
    const auto starts = [&](std::string_view word) { return closed.starts_with(word); };
    if (std::ranges::any_of(sign.words, starts)) return sign.fault;
  }
  return AwsFault::refused;
}

// Version 1 exits with only 2 or 255, so the words come before the exit code.
AwsFault fault_of_aws_message(std::string_view errors, int exit_code) {
  static const std::vector<AwsSign> signs = {
      {AwsFault::too_old, {"invalid choice", "unknown options"}},
      {AwsFault::no_credentials,
       {"unable to locate credentials", "partial credentials", "sso token", "sso session",
        "token has expired", "error when retrieving credentials"}},
      {AwsFault::bad_configuration,
       {"must specify a region", "config profile", "provided region_name",
        "unable to parse config"}},
      {AwsFault::unreachable,
       {"could not connect", "connect timeout", "connection was closed", "failed to connect",
        "ssl validation"}},
      {AwsFault::timed_out, {"read timeout"}}};
  const std::string message = to_lower(errors);
  for (const AwsSign& sign : signs) {
    const auto is_said = [&](std::string_view word) { return contains(message, word); };
    if (std::ranges::any_of(sign.words, is_said)) return sign.fault;
  }
  if (exit_code == 252 || exit_code == 2) return AwsFault::bad_arguments;
  return exit_code == 253 ? AwsFault::bad_configuration : AwsFault::failed;
}

// From "An error occurred (CODE) when calling the ...". The command words its own errors alike,
// but without "when calling".
std::string service_code_in(std::string_view errors) {
  constexpr std::string_view opening = "An error occurred (";
  const std::size_t end = errors.find(") when calling");
  const std::size_t start = errors.rfind(opening, end);
  if (end == std::string_view::npos || start == std::string_view::npos) return {};
  return std::string(errors.substr(start + opening.size(), end - start - opening.size()));
}

// The line that says what went wrong, which may stand amid pages of usage.
std::string aws_complaint(std::string_view errors) {
  constexpr std::size_t longest = 400;
  std::string_view chosen;
  for (const std::string_view line : split(errors, '\n')) {
    if (!trim(line).empty()) chosen = trim(line);
    if (contains(to_lower(line), "error")) break;
  }
  for (const std::string_view prefix : {"aws: ", "[ERROR]: ", "error: "}) {
    if (chosen.starts_with(prefix)) chosen.remove_prefix(prefix.size());
  }
  std::string text(chosen.substr(0, longest));
  std::erase_if(text, [](unsigned char c) { return c < ' '; });
  return text;
}

std::string step_after_aws_fault(AwsFault fault) {
  switch (fault) {
    case AwsFault::not_installed:
    case AwsFault::too_old:
      return install_aws;
    case AwsFault::bad_configuration:
      return "check --region and --profile, or run `aws configure`";
    case AwsFault::no_credentials:
      return "log in, for example with `aws sso login`, or choose another --profile";
    case AwsFault::denied:
      return "have this action allowed for your role, or choose another --profile";
    case AwsFault::throttled:
      return "wait a minute and try again";
    case AwsFault::bad_arguments:
    case AwsFault::refused:
      return "check the values that you gave, and the region";
    case AwsFault::unreachable:
    case AwsFault::timed_out:
      return "check the region, and this machine's route or proxy to AWS";
    case AwsFault::failed:
      break;
  }
  return "run the aws command by hand with --debug to see more";
}

AwsError aws_error(AwsFault fault, const std::string& cause, std::string service_code = {}) {
  Error error = could_not_run(cause, step_after_aws_fault(fault));
  const bool names_bad_value = service_code.starts_with("Invalid") && fault == AwsFault::refused;
  if (names_bad_value || fault == AwsFault::bad_arguments) error.code = ExitCode::bad_input;
  return {error, fault, std::move(service_code)};
}

std::string installed_aws_version() {
  const os::Finished finished = os::run({.argv = {"aws", "--version"}}, Seconds{30});
  const std::string said = finished.output + finished.errors;
  for (const std::string_view word : split_words(said)) {
    if (word.starts_with("aws-cli/")) return std::string(word);
  }
  return "the installed aws";
}

AwsError failure_of_aws(const std::string& command, const os::Finished& finished,
                        const os::ExitStatus& status) {
  std::string code = service_code_in(finished.errors);
  const AwsFault fault =
      fault_of_service_code(code).value_or(fault_of_aws_message(finished.errors, status.code));
  if (fault == AwsFault::too_old) {
    return aws_error(fault,
                     fmt::format("{} is too old for `{}`", installed_aws_version(), command));
  }
  const std::string complaint = aws_complaint(finished.errors);
  return aws_error(fault,
                   complaint.empty() ? fmt::format("`{}` {}", command, os::describe(status))
                                     : fmt::format("`{}` failed: {}", command, complaint),
                   std::move(code));
}

}  // namespace

AwsError::AwsError(const Error& error, AwsFault kind, std::string code_of_service)
    : Error(error), fault(kind), service_code(std::move(code_of_service)) {}

JsonDocument call_aws(const AwsOptions& options, const std::string& service,
                      const std::string& operation, const std::vector<std::string>& arguments) {
  if (!os::find_program("aws")) {
    throw aws_error(AwsFault::not_installed, "there is no `aws` command on PATH");
  }
  // The environment overrides the user's configuration, and every version accepts it.
  os::ProcessSpec spec{
      .argv = {"aws", service, operation, "--output=json"},
      .env = {
          {"AWS_PAGER", ""}, {"AWS_CLI_AUTO_PROMPT", "off"}, {"AWS_CLI_ERROR_FORMAT", "legacy"}}};
  if (options.region) spec.argv.push_back("--region=" + *options.region);
  if (options.profile) spec.argv.push_back("--profile=" + *options.profile);
  if (options.attempts) spec.env["AWS_MAX_ATTEMPTS"] = std::to_string(*options.attempts);
  spec.argv.insert(spec.argv.end(), arguments.begin(), arguments.end());

  const std::string command = fmt::format("aws {} {}", service, operation);
  os::Finished finished = os::run(spec, options.limit);
  if (!finished.status) {
    throw aws_error(AwsFault::timed_out, fmt::format("`{}` did not answer within {}", command,
                                                     format_duration(options.limit)));
  }
  if (!finished.succeeded()) throw failure_of_aws(command, finished, *finished.status);
  JsonDocument reply{
      .value = JsonValue::object(), .where = {command, 1}, .text = std::move(finished.output)};
  if (!trim(reply.text).empty()) reply.value = JsonValue::parse(reply.text, nullptr, false);
  if (reply.value.is_discarded()) {
    throw aws_error(AwsFault::failed,
                    fmt::format("`{}` printed no JSON, but {}", command, in_quotes(reply.text)));
  }
  return reply;
}

std::vector<Option> with_aws_options(std::vector<Option> options) {
  options.insert(options.end(),
                 {{"--region", "NAME", "The AWS region, if not your configured one"},
                  {"--profile", "NAME", "The AWS profile, if not your default one"},
                  {"--aws-timeout", "TIME", "How long one aws command may take", "300s"}});
  return options;
}

AwsOptions aws_options_from(const Arguments& arguments) {
  return {.region = arguments.find("--region"),
          .profile = arguments.find("--profile"),
          .limit = arguments.parsed("--aws-timeout", parse_duration),
          .attempts = std::nullopt};
}

}  // namespace shakedown::cloud

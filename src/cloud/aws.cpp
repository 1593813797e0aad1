#include "cloud/aws.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <array>

#include "core/json.h"
#include "core/text.h"
#include "formats/capacity.h"
#include "os/files.h"
#include "os/process.h"

namespace shakedown::cloud {
namespace {

constexpr const char* install_aws = "install the current AWS CLI, version 2, and put it on PATH";
constexpr const char* log_in_to_aws =
    "log in, for example with `aws sso login`, or choose another --profile";
constexpr const char* check_aws_settings = "check --region and --profile, or run `aws configure`";
constexpr const char* check_aws_values = "check the values that you gave, and the region";
constexpr const char* check_route_to_aws =
    "check the region, and this machine's route or proxy to AWS";
constexpr const char* debug_aws = "run the aws command by hand with --debug to see more";

struct AwsSign {
  const char* pattern;
  AwsFault fault;
  const char* next_step;
  ExitCode exit = ExitCode::could_not_run;
};

// The first that fits counts. These are for the start of a service's code.
constexpr std::array<AwsSign, 6> signs_in_service_codes{
    {{"AuthFailure|ExpiredToken|RequestExpired|InvalidClientTokenId|SignatureDoesNotMatch|"
      "UnrecognizedClient|InvalidAccessKeyId",
      AwsFault::not_considered, log_in_to_aws},
     {"UnauthorizedOperation|AccessDenied|OptInRequired|Blocked", AwsFault::not_considered,
      "have this action allowed for your role, or choose another --profile"},
     {"RequestLimitExceeded|Throttl|TooManyRequests|SlowDown", AwsFault::not_considered,
      "wait a minute and try again"},
     // A bare status, such as 504, stands where a reply had no code.
     {"Internal|ServerInternal|ServiceUnavailable|Unavailable|Unknown$|5", AwsFault::unanswered,
      debug_aws},
     {"Invalid", AwsFault::refused, check_aws_values, ExitCode::bad_input},
     {".", AwsFault::refused, check_aws_values}}};

// These are for any part of the command's own message.
constexpr std::array<AwsSign, 4> signs_in_aws_messages{
    {{"invalid choice|unknown options", AwsFault::not_considered, install_aws},
     {"unable to locate credentials|partial credentials|sso token|sso session|token has expired|"
      "error when retrieving credentials",
      AwsFault::not_considered, log_in_to_aws},
     {"must specify a region|config profile|provided region_name|unable to parse config",
      AwsFault::not_considered, check_aws_settings},
     {"could not connect|connect timeout|connection was closed|failed to connect|ssl validation|"
      "read timeout",
      AwsFault::unanswered, check_route_to_aws}}};

// Version 1 exits with only 2 or 255, so the words come before the exit code.
AwsSign sign_of_aws_failure(const std::string& code, const std::string& errors, int exit_code) {
  for (const AwsSign& sign : signs_in_service_codes) {
    if (RE2::PartialMatch(code, fmt::format("^(?:{})", sign.pattern))) return sign;
  }
  for (const AwsSign& sign : signs_in_aws_messages) {
    if (RE2::PartialMatch(to_lower(errors), sign.pattern)) return sign;
  }
  if (exit_code == 252 || exit_code == 2)
    return {"", AwsFault::not_considered, check_aws_values, ExitCode::bad_input};
  if (exit_code == 253) return {"", AwsFault::not_considered, check_aws_settings};
  return {"", AwsFault::unanswered, debug_aws};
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

std::string installed_aws_version() {
  const os::Finished finished = os::run({.argv = {"aws", "--version"}}, Seconds{30});
  std::string version = "the installed aws";
  RE2::PartialMatch(finished.output + finished.errors, R"((aws-cli/\S*))", &version);
  return version;
}

AwsError failure_of_aws(const std::string& command, const std::string& errors,
                        const os::ExitStatus& status) {
  // The command words its own errors alike, but without "when calling".
  std::string code;
  RE2::PartialMatch(errors, R"(An error occurred \(([^()]*)\) when calling)", &code);
  const AwsSign sign = sign_of_aws_failure(code, errors, status.code);
  const std::string complaint = aws_complaint(errors);
  std::string cause = fmt::format(
      "`{}` {}", command, complaint.empty() ? os::describe(status) : "failed: " + complaint);
  if (sign.next_step == std::string_view(install_aws)) {
    cause = fmt::format("{} is too old for `{}`", installed_aws_version(), command);
  }
  return {Error(sign.exit, {}, cause, sign.next_step), sign.fault, code};
}

}  // namespace

JsonDocument call_aws(const AwsOptions& options, const std::string& service,
                      const std::string& operation, const std::vector<std::string>& arguments) {
  if (!os::find_program("aws")) {
    throw AwsError(could_not_run("there is no `aws` command on PATH", install_aws),
                   AwsFault::not_considered);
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
    const std::string cause =
        fmt::format("`{}` did not answer within {}", command, format_duration(options.limit));
    throw AwsError(could_not_run(cause, check_route_to_aws), AwsFault::unanswered);
  }
  if (!finished.succeeded()) throw failure_of_aws(command, finished.errors, *finished.status);
  JsonDocument reply{
      .value = JsonValue::object(), .where = {command, 1}, .text = std::move(finished.output)};
  if (!trim(reply.text).empty()) reply.value = JsonValue::parse(reply.text, nullptr, false);
  if (reply.value.is_discarded()) {
    const std::string cause =
        fmt::format("`{}` printed no JSON, but {}", command, in_quotes(reply.text));
    throw AwsError(could_not_run(cause, debug_aws), AwsFault::unanswered);
  }
  return reply;
}

void try_without_acting(const AwsOptions& aws, const std::string& operation,
                        std::vector<std::string> arguments) {
  arguments.emplace_back("--dry-run");
  try {
    call_aws(aws, "ec2", operation, arguments);
  } catch (const AwsError& error) {
    if (error.service_code != "DryRunOperation") throw;
  }
}

std::vector<Reservation> fetch_reservations(const AwsOptions& aws,
                                            const std::vector<std::string>& ids) {
  std::vector<std::string> arguments;
  if (!ids.empty()) arguments = {"--capacity-reservation-ids", to_text(Json(ids))};
  return formats::capacity_in(call_aws(aws, "ec2", "describe-capacity-reservations", arguments))
      .reservations;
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
          .limit = arguments.parsed("--aws-timeout", parse_duration)};
}

}  // namespace shakedown::cloud

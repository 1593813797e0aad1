#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/error.h"
#include "core/units.h"
#include "options/arguments.h"
#include "text/json_text.h"

// The one way to AWS: the user's own `aws` command, with their credentials and settings.
namespace shakedown::cloud {

struct AwsOptions {
  // By default, what `aws` itself would use.
  std::optional<std::string> region;
  std::optional<std::string> profile;
  // For one command, with all its pages and attempts.
  Seconds limit{300};
  // How often `aws` may send one request. Set 1 for a call that must not happen twice.
  std::optional<int> attempts;
};

enum class AwsFault {
  // The request was not sent.
  not_installed,
  too_old,
  bad_arguments,
  bad_configuration,
  // AWS did not act on it.
  no_credentials,
  denied,
  throttled,
  refused,
  // AWS may have acted on it.
  unreachable,
  timed_out,
  failed
};

class AwsError : public Error {
 public:
  AwsError(const Error& error, AwsFault kind, std::string code_of_service);

  bool may_have_acted() const { return fault >= AwsFault::unreachable; }

  AwsFault fault;
  // Such as "DryRunOperation", with which AWS permits a dry run. Empty if AWS gave none.
  std::string service_code;
};

// Runs `aws SERVICE OPERATION ARGUMENTS...` and returns its reply, an empty object if it printed
// nothing. Throws an AwsError.
JsonDocument call_aws(const AwsOptions& options, const std::string& service,
                      const std::string& operation, const std::vector<std::string>& arguments);

// `options`, and after them those of every command that calls `aws`.
std::vector<Option> with_aws_options(std::vector<Option> options);
AwsOptions aws_options_from(const Arguments& arguments);

}  // namespace shakedown::cloud

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/error.h"
#include "core/units.h"
#include "options/arguments.h"
#include "records/capacity.h"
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
  // The request was not sent, or AWS did not look at what it asks for.
  not_considered,
  refused,
  // AWS may have acted on it.
  unanswered
};

struct AwsError : Error {
  AwsError(const Error& error, AwsFault kind, std::string code = {})
      : Error(error), fault(kind), service_code(std::move(code)) {}

  AwsFault fault;
  // Such as "DryRunOperation", with which AWS permits a dry run. Empty if AWS gave none.
  std::string service_code;
};

// Runs `aws SERVICE OPERATION ARGUMENTS...` and returns its reply, an empty object if it printed
// nothing. Throws an AwsError.
JsonDocument call_aws(const AwsOptions& options, const std::string& service,
                      const std::string& operation, const std::vector<std::string>& arguments);

// Has EC2 check a call, and the right to make it, without acting on it.
void try_without_acting(const AwsOptions& aws, const std::string& operation,
                        std::vector<std::string> arguments);

// Without ids, all of the region's.
std::vector<Reservation> fetch_reservations(const AwsOptions& aws,
                                            const std::vector<std::string>& ids);

// `options`, and after them those of every command that calls `aws`.
std::vector<Option> with_aws_options(std::vector<Option> options);
AwsOptions aws_options_from(const Arguments& arguments);

}  // namespace shakedown::cloud

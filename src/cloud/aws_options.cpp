#include "cloud/aws_options.h"

#include "core/units.h"

namespace shakedown::cloud {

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

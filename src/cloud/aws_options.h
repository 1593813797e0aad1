#pragma once

#include <vector>

#include "cloud/aws.h"
#include "options/command.h"

// The options of every command that calls `aws`.
namespace shakedown::cloud {

// `options`, and these after them.
std::vector<Option> with_aws_options(std::vector<Option> options);
AwsOptions aws_options_from(const Arguments& arguments);

}  // namespace shakedown::cloud

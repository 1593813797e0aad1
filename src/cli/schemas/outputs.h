#pragma once

#include <map>
#include <string>
#include <vector>

#include "options/object_schema.h"

// The keys of each command's answer, apart from `schema` and `warnings`.
namespace shakedown::cli {

using Describe = void (*)(ObjectSchema&);
// By command. One that answers in several ways has a description of each.
using Outputs = std::multimap<std::string, Describe>;

using Text = std::string;
using Texts = std::vector<std::string>;
using MaybeText = std::optional<std::string>;
using MaybeNumber = std::optional<double>;

Outputs measuring_outputs();
Outputs planning_outputs();
Outputs supervising_outputs();

void describe_worksheet(ObjectSchema& sheet);

}  // namespace shakedown::cli

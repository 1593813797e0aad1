#pragma once

#include "core/fields.h"

// Folders that last for one run. An agent removes only those that it was asked to make.
namespace shakedown::agent {

// {parent, name} gives the folder's path. An empty parent is the host's temporary folder, or with
// `in_memory` its shared memory. `files` may map names in the folder to their content.
Json make_scratch(const Json& arguments);
// {path}
Json remove_scratch(const Json& arguments);

void remove_all_scratch();

}  // namespace shakedown::agent

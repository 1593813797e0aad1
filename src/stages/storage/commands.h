#pragma once

#include "options/command.h"

namespace shakedown::storage {

Command storage_command();

}  // namespace shakedown::storage

#pragma once

#include "options/command.h"

namespace shakedown::agent {

Command agent_command();
Command keep_command();
Command follow_command();

}  // namespace shakedown::agent

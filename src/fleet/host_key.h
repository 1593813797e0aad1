#pragma once

#include <string>

#include "fleet/launcher.h"

// For an instance that was launched a moment ago, whose ssh key nobody can know yet. Both do
// nothing for another launcher, or where the user's configuration asks for strict checking.
namespace shakedown::fleet {

// Clouds reuse addresses, so a key under its name is that of an earlier instance.
void forget_host_key(const Launcher& launcher, const std::string& host);
// One short try, since it may still be booting. A known key is never replaced.
void learn_host_key(const Launcher& launcher, const std::string& host);

}  // namespace shakedown::fleet

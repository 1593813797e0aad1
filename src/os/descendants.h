#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace shakedown::os {

// Or the threads in a process's "task" folder. Those that vanish meanwhile are left out.
std::vector<pid_t> all_process_ids(const std::string& folder = "/proc");
// What follows the name in /proc/ID/stat, from the state on. Empty if the process is gone.
std::vector<std::string> process_stat_fields(pid_t id, std::string* name = nullptr);
// A zombie counts while any of its threads still runs.
bool is_living(const std::vector<std::string>& stat_fields);

// Makes this process the parent of its descendants' orphans, so that none can slip away.
void adopt_orphans();

// The living processes below this one.
std::vector<pid_t> descendants();

// Returns whether there were any.
bool signal_descendants(int signal);

}  // namespace shakedown::os

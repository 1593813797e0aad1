#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/host.h"
#include "diagnose/scene.h"
#include "fleet/agent/job_processes.h"
#include "os/tcp_counts.h"

namespace shakedown::diagnose {

struct RankProcess {
  pid_t pid = 0;
  // Unknown where the process was not told in its environment.
  std::optional<int> rank;
  // As it was started with.
  Environment env;
  // Its descendants, such as the workers of its data loader.
  std::vector<pid_t> helpers;

  // Empty if unset.
  std::string variable(const std::string& name) const;
};

// The ranks on this host: of the job whose mark begins with `mark`, or without one of any job that
// this user may see. Launchers, shells and workers are no ranks.
std::vector<RankProcess> find_ranks(const std::string& mark = "");

// Under /proc/PID. Empty if it cannot be read.
std::string process_file(pid_t pid, const std::string& name);

// What a process has open.
struct OpenFiles {
  // Their inodes.
  std::set<std::uint32_t> sockets;
  bool has_gpu = false;
};
OpenFiles open_files_of(pid_t pid);
// Empty where the kernel does not tell.
std::vector<os::SocketCounts> sockets_if_countable();

// Watches one process through /proc, which neither stops it nor needs its help.
class ProcessWatch {
 public:
  explicit ProcessWatch(pid_t pid);
  void sample();

  // Since it was made. Without a stack.
  ProcessView view() const;
  double cpu() const;
  bool is_at_work() const;
  std::int64_t turns() const;

 private:
  std::map<pid_t, std::int64_t> threads_in_timed_waits() const;

  pid_t pid_;
  Seconds began_;
  agent::ProcessCounters whole_;
  agent::ProcessCounters main_thread_;
  std::map<pid_t, std::int64_t> timed_waits_;
  std::int64_t first_turns_;
  std::map<Posture, int> seen_;
  std::string file_;
};

}  // namespace shakedown::diagnose

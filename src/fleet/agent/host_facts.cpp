#include "fleet/agent/host_facts.h"

#include <sched.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "core/text.h"
#include "os/files.h"

namespace shakedown::agent {

HostFacts gather_host_facts() {
  utsname system{};
  ::uname(&system);
  cpu_set_t cpus{};
  ::sched_getaffinity(0, sizeof cpus, &cpus);
  const std::string boot_id = os::read_file("/proc/sys/kernel/random/boot_id").value_or("");
  const os::Path worker = os::own_executable().parent_path() / "shakedown-mpi";
  const bool has_worker = ::access(worker.c_str(), X_OK) == 0;
  return {.version = SHAKEDOWN_VERSION,
          .hostname = system.nodename,
          .executable = os::own_executable(),
          .mpi_worker = has_worker ? worker : os::find_program("shakedown-mpi"),
          .mpirun = os::find_program("mpirun"),
          .shell = os::find_program("bash").value_or("/bin/sh"),
          .cpus = CPU_COUNT(&cpus),
          .is_root = ::geteuid() == 0,
          .boot_id = std::string(trim(boot_id))};
}

}  // namespace shakedown::agent

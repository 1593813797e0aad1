#include "fleet/agent/tasks.h"

#include <netinet/in.h>
#include <sched.h>
#include <sys/socket.h>
#include <unistd.h>

#include <mutex>
#include <random>
#include <set>

#include "core/json.h"
#include "core/text.h"
#include "fleet/agent/protocol.h"
#include "os/files.h"
#include "os/own_addresses.h"

namespace shakedown::agent {
namespace {

// Folders that last for one run. An agent removes only those that it was asked to make.
std::mutex scratch_mutex;
std::set<os::Path> scratch_folders;

std::string temporary_folder(bool in_memory) {
  // A lab's own folder vanishes with the lab, even where a host was killed before it cleaned up.
  if (const auto lab_hosts = os::environment_value("SHAKEDOWN_LAB_HOSTS")) {
    return os::Path(*lab_hosts).parent_path();
  }
  if (in_memory && ::access("/dev/shm", W_OK) == 0) return "/dev/shm";
  return os::environment_value("TMPDIR").value_or("/tmp");
}

std::error_code remove_scratch_tree(const os::Path& path) {
  std::error_code error;
  // On a shared file system other hosts remove the same files, which makes a pass fail.
  for (int pass = 0; pass < 5; ++pass) {
    std::filesystem::remove_all(path, error);
    if (!error) break;
  }
  return error;
}

// {parent, name} gives the folder's path. An empty parent is the host's temporary folder, or with
// `in_memory` its shared memory. `files` may map names in the folder to their content.
Json make_scratch(const Json& arguments) {
  std::string parent = arguments.at("parent");
  if (parent.empty()) parent = temporary_folder(arguments.value("in_memory", false));
  const os::Path path = std::filesystem::absolute(parent) / arguments.at("name").get<std::string>();
  {
    const std::scoped_lock lock{scratch_mutex};
    scratch_folders.insert(path);
  }
  os::make_folders(path);
  const Json files = arguments.value("files", Json::object());
  for (const auto& file : files.items()) {
    os::write_file_atomically(path / file.key(), file.value().get<std::string>());
  }
  return path.string();
}

Json remove_scratch(const Json& arguments) {
  const os::Path path = arguments.at("path").get<std::string>();
  {
    const std::scoped_lock lock{scratch_mutex};
    if (scratch_folders.erase(path) == 0) return nullptr;
  }
  if (const std::error_code error = remove_scratch_tree(path)) {
    throw could_not_run("cannot remove " + path.string() + ": " + error.message(),
                        "remove it by hand");
  }
  return nullptr;
}

// AWS's images put these on the PATH of login shells only, which `ssh HOST COMMAND` does not start.
void add_aws_tools_to_path() {
  std::string path = os::environment_value("PATH").value_or("/usr/bin:/bin");
  for (const char* folder :
       {"/opt/amazon/efa/bin", "/opt/amazon/openmpi/bin", "/opt/aws/neuron/bin"}) {
    if (::access(folder, X_OK) == 0 && !contains(path, folder)) path += std::string(":") + folder;
  }
  ::setenv("PATH", path.c_str(), 1);
}

// A TCP port that nothing on this host uses now, for a job's rendezvous.
Json find_free_port(const Json& /*arguments*/) {
  // Below the ephemeral range, where no outgoing connection takes it before the job does.
  std::uniform_int_distribution<std::uint16_t> ports{20000, 29999};
  std::random_device random;
  for (int attempt = 0; attempt < 100; ++attempt) {
    const std::uint16_t port = ports(random);
    const os::Descriptor trial{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    const sockaddr_in any{.sin_family = AF_INET, .sin_port = htons(port)};
    if (::bind(trial.get(), reinterpret_cast<const sockaddr*>(&any), sizeof any) == 0) return port;
  }
  throw os::system_error("find a free port", "free some ports from 20000 to 29999");
}

// Gives {"efa": bool, "rdma": bool, "gpus": bool}: whether this host has such devices.
Json fabric_devices(const Json& /*arguments*/) {
  namespace fs = std::filesystem;
  std::error_code absent;
  bool efa = false;
  bool rdma = false;
  // Device names vary with udev's rules; the driver's does not.
  for (const auto& device : fs::directory_iterator("/sys/class/infiniband", absent)) {
    rdma = true;
    efa = efa || fs::read_symlink(device.path() / "device/driver", absent).filename() == "efa";
  }
  return {{"efa", efa}, {"rdma", rdma}, {"gpus", fs::exists("/dev/nvidiactl", absent)}};
}

}  // namespace

Json run_task(const Tasks& more, const std::string& name, const Json& arguments) {
  static const Tasks own = {{"fabric_devices", fabric_devices},
                            {"find_free_port", find_free_port},
                            {"make_scratch", make_scratch},
                            {"remove_scratch", remove_scratch}};
  if (own.contains(name)) return own.at(name)(arguments);
  if (more.contains(name)) return more.at(name)(arguments);
  throw could_not_run("the agent has no task " + name, "use the same shakedown on every host");
}

void remove_all_scratch() {
  const std::scoped_lock lock{scratch_mutex};
  for (const os::Path& path : scratch_folders) remove_scratch_tree(path);
}

HostFacts prepare_host() {
  add_aws_tools_to_path();
  cpu_set_t cpus{};
  ::sched_getaffinity(0, sizeof cpus, &cpus);
  const std::string boot_id = os::read_file("/proc/sys/kernel/random/boot_id").value_or("");
  const os::Path worker = os::own_executable().parent_path() / "shakedown-mpi";
  const bool has_worker = ::access(worker.c_str(), X_OK) == 0;
  return {.version = SHAKEDOWN_VERSION,
          .hostname = os::own_hostname(),
          .executable = os::own_executable(),
          .mpi_worker = has_worker ? worker : os::find_program("shakedown-mpi"),
          .mpirun = os::find_program("mpirun"),
          .shell = os::find_program("bash").value_or("/bin/sh"),
          .cpus = CPU_COUNT(&cpus),
          .is_root = ::geteuid() == 0,
          .boot_id = std::string(trim(boot_id))};
}

}  // namespace shakedown::agent

#include "collective/mpi/machine.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <linux/tcp.h>
#include <mpi.h>
#include <net/if.h>
#include <netdb.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <optional>
#include <vector>

#include "collective/worker.h"
#include "core/text.h"
#include "os/files.h"
#include "os/own_addresses.h"

namespace shakedown::collective {
namespace {

const std::string tcp_include_variable = "OMPI_MCA_btl_tcp_if_include";
const std::string tcp_exclude_variable = "OMPI_MCA_btl_tcp_if_exclude";

bool naps = false;

std::optional<std::string> interface_with(const std::string& address) {
  const addrinfo wanted{.ai_family = AF_INET};
  addrinfo* resolved = nullptr;
  if (::getaddrinfo(address.c_str(), nullptr, &wanted, &resolved) != 0) return std::nullopt;
  const std::string ipv4 = ::inet_ntoa(reinterpret_cast<sockaddr_in*>(resolved->ai_addr)->sin_addr);
  ::freeaddrinfo(resolved);
  if (ipv4.starts_with("127.")) return "lo";
  for (const os::OwnAddress& own : os::list_own_addresses()) {
    if (own.text == ipv4) return own.interface;
  }
  return std::nullopt;
}

// The number after `key` in a file of the kernel's, or its first word without a key.
std::optional<std::int64_t> kernel_figure(const os::Path& file, std::string_view key = {}) {
  const std::string text = os::read_file(file).value_or("");
  const std::size_t at = text.find(key);
  if (at == std::string::npos) return std::nullopt;
  const auto words = split_words(std::string_view(text).substr(at + key.size()));
  return words.empty() ? std::nullopt : parse_integer(words.front());
}

// The least of what the machine has free and what any control group above this process allows.
std::optional<std::int64_t> usable_memory_bytes() {
  const std::optional<std::int64_t> free_kib = kernel_figure("/proc/meminfo", "MemAvailable:");
  if (!free_kib) return std::nullopt;
  std::int64_t least = *free_kib * 1024;
  const std::string groups = os::read_file("/proc/self/cgroup").value_or("");
  for (const std::string_view line : split(groups, '\n')) {
    if (!line.starts_with("0::/")) continue;
    for (os::Path group{line.substr(4)};; group = group.parent_path()) {
      least =
          std::min(least, kernel_figure("/sys/fs/cgroup" / group / "memory.max").value_or(least));
      if (group.empty()) break;
    }
  }
  return least;
}

constexpr int trial_message_bytes = 32 << 10;

struct OpenFiles {
  std::uint64_t tcp_bytes_received = 0;
  // By the kind of device that is open.
  std::string_view fabric = "unknown";
};

OpenFiles look_at_open_files() {
  namespace fs = std::filesystem;
  OpenFiles open;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator("/proc/self/fd", absent)) {
    const auto descriptor = parse_integer(entry.path().filename().string()).value_or(-1);
    tcp_info info{};
    socklen_t size = sizeof info;
    if (::getsockopt(static_cast<int>(descriptor), IPPROTO_TCP, TCP_INFO, &info, &size) == 0) {
      open.tcp_bytes_received += info.tcpi_bytes_received;
    }
    const os::Path file = fs::read_symlink(entry.path(), absent);
    if (file.string().starts_with("/dev/cxi")) open.fabric = "cxi";
    if (!file.string().starts_with("/dev/infiniband/uverbs")) continue;
    const os::Path device = "/sys/class/infiniband_verbs" / file.filename() / "device/driver";
    open.fabric = fs::read_symlink(device, absent).filename() == "efa" ? "efa" : "infiniband";
  }
  return open;
}

}  // namespace

void choose_tcp_interface() {
  if (os::environment_value(tcp_include_variable) || os::environment_value(tcp_exclude_variable)) {
    return;
  }
  if (const std::optional<std::string> address = os::environment_value(address_variable)) {
    const std::optional<std::string> interface = interface_with(*address);
    if (!interface) {
      throw could_not_run("no IPv4 interface has the address " + in_quotes(*address),
                          "correct address= in the hosts file");
    }
    ::setenv(tcp_include_variable.c_str(), interface->c_str(), 1);
  } else if (::if_nametoindex("docker0") != 0 || ::if_nametoindex("virbr0") != 0 ||
             ::if_nametoindex("veth_def_agent") != 0) {
    // These interfaces have the same address on every host, so Open MPI would call itself and hang.
    ::setenv(tcp_exclude_variable.c_str(), "lo,docker0,virbr0,veth_def_agent", 1);
  }
}

void nap_if_crowded() {
  naps = os::environment_value(nap_variable).has_value();
  if (!naps) return;
  ::setenv("OMPI_MCA_mpi_yield_when_idle", "1", 1);
  ::prctl(PR_SET_TIMERSLACK, 1UL);
}

void require_memory(Bytes size, std::uint64_t copies) {
  const auto ranks = static_cast<std::uint64_t>(
      parse_integer(os::environment_value(machine_ranks_variable).value_or("")).value_or(1));
  const Bytes needed{size.count * copies * ranks};
  const std::optional<std::int64_t> usable = usable_memory_bytes();
  if (!usable || needed.count <= static_cast<std::uint64_t>(*usable)) return;
  throw could_not_run(
      fmt::format("a size of {} needs {} of memory for the {} on this machine, which has {}",
                  format_size(size), format_size(needed), counted(ranks, "rank"),
                  format_size(Bytes{static_cast<std::uint64_t>(*usable)})),
      "use smaller sizes");
}

// Open MPI's own names do not tell, since UCX and libfabric fall back to TCP in silence. So each
// rank takes a message from the one before it, and sees whether its TCP sockets received it.
std::optional<std::string> try_mpi_transport() {
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  std::string message = own_host();
  message.resize(trial_message_bytes);
  const std::uint64_t before = look_at_open_files().tcp_bytes_received;
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Sendrecv_replace(message.data(), trial_message_bytes, MPI_CHAR, (rank + 1) % ranks, 0,
                       (rank + ranks - 1) % ranks, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  const OpenFiles open = look_at_open_files();
  const bool is_tcp = open.tcp_bytes_received >= before + trial_message_bytes / 2;
  const bool came_from_afar = message.substr(0, message.find('\0')) != own_host();

  std::vector<std::string> names;
  for (const std::string_view name : {"tcp", "efa", "infiniband", "cxi", "unknown"}) {
    int used = came_from_afar && name == (is_tcp ? "tcp" : open.fabric) ? 1 : 0;
    MPI_Allreduce(MPI_IN_PLACE, &used, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    if (used != 0) names.emplace_back(name);
  }
  return names.empty() ? std::nullopt : std::optional(join(names, " and "));
}

}  // namespace shakedown::collective

// Replaces the C library's for Open MPI, which calls it while it waits. A real yield loses a whole
// scheduler tick to any busy process; a short sleep is woken on time.
extern "C" int sched_yield() noexcept {
  if (!shakedown::collective::naps) return static_cast<int>(::syscall(SYS_sched_yield));
  const timespec nap{.tv_sec = 0, .tv_nsec = 20'000};
  ::nanosleep(&nap, nullptr);
  return 0;
}

#include "collective/mpi/machine.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <memory>
#include <optional>
#include <vector>

#include "collective/worker_protocol.h"
#include "core/text.h"
#include "os/files.h"

namespace shakedown::collective {
namespace {

const std::string tcp_include_variable = "OMPI_MCA_btl_tcp_if_include";
const std::string tcp_exclude_variable = "OMPI_MCA_btl_tcp_if_exclude";

bool naps = false;

in_addr_t ipv4_of(const sockaddr* address) {
  return ntohl(reinterpret_cast<const sockaddr_in*>(address)->sin_addr.s_addr);
}

std::optional<std::string> interface_with(const std::string& address) {
  const addrinfo wanted{.ai_family = AF_INET};
  addrinfo* resolved = nullptr;
  if (::getaddrinfo(address.c_str(), nullptr, &wanted, &resolved) != 0) return std::nullopt;
  const in_addr_t ipv4 = ipv4_of(resolved->ai_addr);
  ::freeaddrinfo(resolved);
  if (ipv4 >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET) return "lo";

  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) return std::nullopt;
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner{first, ::freeifaddrs};
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    const sockaddr* own = each->ifa_addr;
    if (own != nullptr && own->sa_family == AF_INET && ipv4_of(own) == ipv4) return each->ifa_name;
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

}  // namespace shakedown::collective

// Replaces the C library's for Open MPI, which calls it while it waits. A real yield loses a whole
// scheduler tick to any busy process; a short sleep is woken on time.
extern "C" int sched_yield() noexcept {
  if (!shakedown::collective::naps) return static_cast<int>(::syscall(SYS_sched_yield));
  const timespec nap{.tv_sec = 0, .tv_nsec = 20'000};
  ::nanosleep(&nap, nullptr);
  return 0;
}

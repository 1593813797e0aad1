// Open MPI's own names do not tell, since UCX and libfabric fall back to TCP in silence. So each
// rank takes a message from the one before it, and sees whether its TCP sockets received it.

#include "collective/mpi/transport_trial.h"

#include <linux/tcp.h>
#include <mpi.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <vector>

#include "collective/worker.h"
#include "core/text.h"
#include "os/files.h"

namespace shakedown::collective {
namespace {

constexpr int trial_message_bytes = 32 << 10;
constexpr std::array<std::string_view, 5> mpi_transports = {"tcp", "efa", "infiniband", "cxi",
                                                            "unknown"};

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

  std::array<int, mpi_transports.size()> used{};
  for (std::size_t i = 0; i < used.size(); ++i) {
    used.at(i) = came_from_afar && mpi_transports.at(i) == (is_tcp ? "tcp" : open.fabric) ? 1 : 0;
  }
  MPI_Allreduce(MPI_IN_PLACE, used.data(), static_cast<int>(used.size()), MPI_INT, MPI_MAX,
                MPI_COMM_WORLD);
  std::vector<std::string> names;
  for (std::size_t i = 0; i < used.size(); ++i) {
    if (used.at(i) != 0) names.emplace_back(mpi_transports.at(i));
  }
  return names.empty() ? std::nullopt : std::optional(join(names, " and "));
}

}  // namespace shakedown::collective

#include "diagnose/host/look.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>

#include <algorithm>
#include <array>
#include <thread>

#include "core/json.h"
#include "core/text.h"
#include "diagnose/host/ranks.h"
#include "os/files.h"

namespace shakedown::diagnose {
namespace {

constexpr int samples_in_a_look = 7;
constexpr std::size_t most_links_of_a_rank = 32;
// More than a second's worth, which one lost packet does not cause.
constexpr int unanswered_on_a_dead_link = 3;
// A download that is slower than this is no sign of life.
constexpr double downloading_bytes_per_s = 1e5;

using Sockets = std::vector<os::SocketCounts>;

// The name of the interface with this address, if it is down.
std::string dead_interface_with(const std::set<std::string>& addresses) {
  ifaddrs* list = nullptr;
  std::string name;
  if (::getifaddrs(&list) != 0) return name;
  for (const ifaddrs* each = list; each != nullptr; each = each->ifa_next) {
    std::array<char, NI_MAXHOST> text{};
    if (each->ifa_addr != nullptr && (each->ifa_flags & IFF_RUNNING) == 0 &&
        ::getnameinfo(each->ifa_addr, sizeof(sockaddr_in6), text.data(), text.size(), nullptr, 0,
                      NI_NUMERICHOST) == 0 &&
        addresses.contains(text.data())) {
      name = each->ifa_name;
    }
  }
  ::freeifaddrs(list);
  return name;
}

struct WatchedRank {
  explicit WatchedRank(const RankProcess& its_process)
      : process(its_process), files(open_files_of(process.pid)), main(process.pid) {
    for (const pid_t pid : process.helpers) helpers.emplace_back(pid);
  }

  Sockets own_among(Sockets sockets) const {
    std::erase_if(sockets, [&](const auto& each) { return !files.sockets.contains(each.inode); });
    return sockets;
  }

  double received_among(const Sockets& sockets) const {
    double bytes = 0;
    for (const auto& socket : own_among(sockets)) bytes += static_cast<double>(socket.received);
    return bytes;
  }

  RankProcess process;
  OpenFiles files;
  ProcessWatch main;
  std::vector<ProcessWatch> helpers;
};

RankView view_of_watched(const WatchedRank& watched) {
  const RankProcess& process = watched.process;
  RankView rank{.rank = process.rank,
                .master_port = process.variable("MASTER_PORT"),
                .slurm_job = process.variable("SLURM_JOB_ID"),
                .main = watched.main.view(),
                .cpu = watched.main.cpu(),
                .is_at_work = watched.main.is_at_work(),
                .turns = watched.main.turns(),
                .uses_gpu = watched.files.has_gpu};
  for (const char* name :
       {"SLURM_STEP_NUM_TASKS", "PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "WORLD_SIZE"}) {
    const std::int64_t size = parse_integer(process.variable(name)).value_or(0);
    if (size > 0 && size < 1 << 22) rank.world = static_cast<int>(size);
  }
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"}) {
    rank.uses_mpi = rank.uses_mpi || process.env.contains(name);
  }
  // Its main thread waits for the one that runs the backward pass, and that one spins.
  if (rank.uses_gpu && rank.main.posture == Posture::on_lock)
    rank.main.posture = Posture::in_collective;
  const bool may_need_helper =
      rank.main.posture == Posture::polling || rank.main.posture == Posture::on_lock;
  for (const ProcessWatch& helper : watched.helpers) {
    rank.is_at_work = rank.is_at_work || helper.is_at_work();
    const ProcessView view = helper.view();
    const bool is_held_up = view.posture == Posture::stopped || view.posture == Posture::asleep ||
                            view.posture == Posture::spinning || view.posture == Posture::on_file;
    if (may_need_helper && is_held_up && (!rank.helper || view.posture == Posture::stopped)) {
      rank.helper = view;
    }
  }
  return rank;
}

// Not those to the job's store, which NCCL's watchdog polls, or to a service on this host.
std::vector<Link> links_among(const Sockets& sockets, const RankView& rank, const HostView& host,
                              const std::set<std::uint16_t>& ports_of_ranks) {
  std::map<std::string, Link> by_address;
  for (const os::SocketCounts& socket : sockets) {
    const bool is_local =
        socket.peer.starts_with("127.") || std::ranges::count(host.addresses, socket.peer) > 0;
    const bool is_store = std::to_string(socket.peer_port) == rank.master_port ||
                          std::to_string(socket.own_port) == rank.master_port;
    if (socket.is_listening || is_store ||
        (is_local && !ports_of_ranks.contains(socket.peer_port))) {
      continue;
    }
    const double quiet_s = socket.received_ago_ms / 1e3;
    const std::string address = is_local ? "localhost" : socket.peer;
    Link& link = by_address.emplace(address, Link{address, 0, quiet_s}).first->second;
    link.received_bytes += socket.received;
    link.quiet_s = std::min(link.quiet_s, quiet_s);
    if (!is_local && socket.unanswered >= unanswered_on_a_dead_link) link.is_unanswered = true;
  }
  std::vector<Link> links;
  links.reserve(by_address.size());
  for (const auto& [address, link] : by_address) links.push_back(link);
  std::ranges::stable_sort(links, std::greater{}, [](const Link& link) {
    return std::pair{link.is_unanswered, link.received_bytes};
  });
  links.resize(std::min(links.size(), most_links_of_a_rank));
  return links;
}

// One user's jobs share the usual port, so it is asked only where this job listens on it.
std::optional<std::string> ras_address_of(const WatchedRank& rank, const Sockets& sockets) {
  constexpr std::uint16_t usual_port = 28028;
  if (rank.process.env.contains("NCCL_RAS_ADDR")) return rank.process.variable("NCCL_RAS_ADDR");
  for (const os::SocketCounts& socket : rank.own_among(sockets)) {
    if (socket.is_listening && socket.own_port == usual_port) return socket.own_address + ":28028";
  }
  return std::nullopt;
}

}  // namespace

Json look_at_ranks(const Json& arguments) {
  const auto order = arguments.get<LookOrder>();
  std::error_code unknown;
  HostReport report{{.addresses = os::own_interfaces().addresses},
                    os::read_file("/proc/sys/kernel/random/boot_id").value_or("") +
                        std::filesystem::read_symlink("/proc/self/ns/pid", unknown).string()};
  const JobChoice& job = order.job;
  std::vector<WatchedRank> ranks;
  for (const RankProcess& process : find_ranks(job.mark)) {
    if ((job.master_port.empty() || job.master_port == process.variable("MASTER_PORT")) &&
        (job.slurm_job.empty() || job.slurm_job == process.variable("SLURM_JOB_ID"))) {
      ranks.emplace_back(process);
    }
  }
  if (ranks.empty()) return report;
  const Sockets before = sockets_if_countable();
  for (int sample = 0; sample < samples_in_a_look; ++sample) {
    std::this_thread::sleep_for(order.length / samples_in_a_look);
    for (WatchedRank& rank : ranks) {
      rank.main.sample();
      for (ProcessWatch& helper : rank.helpers) helper.sample();
    }
  }
  const Sockets after = sockets_if_countable();
  std::set<std::uint16_t> ports;
  std::set<std::string> addresses;
  std::optional<std::string> ras_address;
  for (const WatchedRank& rank : ranks) {
    for (const os::SocketCounts& socket : rank.own_among(after)) {
      ports.insert(socket.own_port);
      if (!socket.is_listening && socket.peer != socket.own_address)
        addresses.insert(socket.own_address);
    }
    if (order.asks_ras && !ras_address) ras_address = ras_address_of(rank, after);
  }
  for (const WatchedRank& rank : ranks) {
    RankView& view = report.ranks.emplace_back(view_of_watched(rank));
    view.links = links_among(rank.own_among(after), view, report.host, ports);
    const double received = rank.received_among(after) - rank.received_among(before);
    view.is_at_work = view.is_at_work || received > downloading_bytes_per_s * order.length.count();
  }
  report.host.dead_interface = dead_interface_with(addresses);
  question_all(report, ras_address);
  return report;
}

}  // namespace shakedown::diagnose

#pragma once

#include <sys/types.h>

#include <array>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/fields.h"
#include "lab/layout.h"

// What a lab is built from, in the order in which it is built, and then its ailments.
namespace shakedown::lab {

// Names this machine, and makes /proc and /sys show its own processes and network devices.
void take_identity(const std::string& name);

// Mounts the lab's own /run, with the hosts file and `shakedown`, and makes the names resolve.
void mount_lab_files(const std::vector<LabHost>& hosts);

// Starts the host's first process, which holds its namespaces, starts commands and suffers faults.
pid_t start_host(const LabHost& host);

// A process cannot enter a sibling's process namespace, so each host starts its commands itself, as
// sshd would. These are the numbers of the parcels between it and `lab exec` or a fault.
namespace host_message {
// With the umask, and in this order: a file with the request, the command's three standard streams,
// and the caller's ends of the three. The host holds those until `close_stream`, so that a command
// on a host that is cut off never sees its streams close. The request is the folder, the number of
// words, the words and the environment, parted by NULs: not JSON, as they need not be UTF-8.
constexpr int start = 0;
// With the signal, the stream's number, the exit code or the Fault.
constexpr int signal = 1;
constexpr int close_stream = 2;
constexpr int exited = 3;
constexpr int fault = 4;
}  // namespace host_message

// Not open if the host is dead.
os::Descriptor connect_to_host(const os::Path& socket);
Error host_is_dead(const std::string& host);

struct RunningHost {
  LabHost host;
  // Its first process, which holds its namespaces.
  pid_t id = -1;
};

// Gives each zone a bridge with a port for the relay, and each host a cable and its addresses.
void wire_network(const LabSpec& spec, const std::vector<RunningHost>& hosts);

// Starts the lab's network storage beside the login node, and names it in this process's
// environment. See os/lab_storage.h.
void start_storage_server();

// Starts the process that carries frames between the zones' bridges, impaired as `spec` says.
// It stands in for netem, which many kernels lack.
pid_t start_relay(const LabSpec& spec);

struct LinkCounters {
  // Delivered, retransmissions included.
  std::uint64_t tcp_payload_bytes = 0;
  std::uint64_t frames = 0;
  // To the link's loss, or to its full queue.
  std::uint64_t dropped_frames = 0;
};
SHAKEDOWN_FIELDS(LinkCounters, tcp_payload_bytes, frames, dropped_frames)

// The relay counts in a mapped file, where any process of the lab can read it.
struct TrafficCounters {
  std::int64_t zones = 0;
  // Lost because the relay itself fell behind.
  std::uint64_t overrun_frames = 0;
  // By the zone from, then the zone to.
  std::array<std::array<LinkCounters, most_zones>, most_zones> links{};
};

TrafficCounters read_traffic_counters();

// Faults that leave a host working, but badly. They are inflicted on its processes from outside,
// so they strike any program, and none can tell how. Each returns its exit code.
int slow_cpu(const std::string& host, const std::string& share_as_typed);
int flip_bit(const std::string& host);

// In every busy process, one bit is kept wrong in the first array of floats that it writes to.
// It runs on the host, for as long as `goes_on` says.
void flip_bits(const std::function<bool()>& goes_on);

// For each of the host's other processes: how long its busiest thread has run, or waited for a
// core, since the last call.
class Demand {
 public:
  std::map<pid_t, Seconds> since_last();

 private:
  std::map<pid_t, Seconds> of_threads_;
  bool is_first_ = true;
};

}  // namespace shakedown::lab

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/host.h"
#include "records/slow_hosts.h"

// What preflight collected from a host, before anything is judged.
namespace shakedown {

namespace host_tool {
inline const std::string nvidia_smi = "nvidia-smi";
inline const std::string dcgmi = "dcgmi";
inline const std::string dmesg = "dmesg";
inline const std::string fi_info = "fi_info";
inline const std::string fi_pingpong = "fi_pingpong";
inline const std::string neuron_ls = "neuron-ls";
// On NCCL's network plugin.
inline const std::string ldd = "ldd";
// Followed by the name of the user's check.
inline const std::string user_check = "check-";
}  // namespace host_tool

struct ToolOutput {
  std::string tool;
  // It is not on the host's PATH.
  bool missing = false;
  // The deadline at which it was ended.
  std::optional<Seconds> hung_after;
  // Unknown for output that someone else saved.
  std::optional<int> exit_code;
  // For a test between two hosts: the other one, and the libfabric provider.
  std::optional<std::string> partner;
  std::optional<std::string> provider;
  // Both of its streams. Stored apart from the rest.
  std::string text;
};
SHAKEDOWN_FIELDS(ToolOutput, tool, missing, hung_after, exit_code, partner, provider)

// What an agent reads from files and from its environment.
struct HostSurvey {
  // The firmware's name for the machine, which on AWS is the instance type.
  std::string product;
  int nvidia_pci_devices = 0;
  // GPUs and accelerators of other makers.
  int other_pci_accelerators = 0;
  int rdma_devices = 0;
  int efa_devices = 0;
  // Nothing where there is no limit.
  std::optional<Bytes> memlock;
  std::optional<std::string> fi_provider;
  // The recipe sets it, not the host.
  bool fi_provider_is_declared = false;
  // The toolkit that NVIDIA's container images name.
  std::optional<std::string> cuda_version;
  std::optional<std::string> plugin_path;
  bool has_fi_pingpong = false;
  // By component: "NCCL", "image".
  std::map<std::string, std::string> versions;
};
SHAKEDOWN_FIELDS(HostSurvey, product, nvidia_pci_devices, other_pci_accelerators, rdma_devices,
                 efa_devices, memlock, fi_provider, fi_provider_is_declared, cuda_version,
                 plugin_path, has_fi_pingpong, versions)

// Against the clock of the machine that asked.
struct ClockOffset {
  Seconds offset{};
  Seconds uncertainty{};
};
SHAKEDOWN_FIELDS(ClockOffset, offset, uncertainty)

struct CollectiveTrial {
  int hosts = 0;
  std::uint64_t wrong = 0;
  std::optional<std::string> failure;
};
SHAKEDOWN_FIELDS(CollectiveTrial, hosts, wrong, failure)

// Two hosts alone on the network: the slower direction, and the shortest round trip.
struct PairTrial {
  std::string from;
  std::string to;
  double bits_per_s = 0;
  double rtt_us = 0;
};
SHAKEDOWN_FIELDS(PairTrial, from, to, bits_per_s, rtt_us)

struct BandwidthTrial {
  // With the better of its two neighbours; 0 if neither could be measured.
  double bits_per_s = 0;
  // Of the same figure, over the hosts of its zone and type.
  double median_bits_per_s = 0;
  // Only for a suspect: itself with sound hosts, and those with each other, before and after.
  std::vector<PairTrial> retests;
  std::vector<PairTrial> controls;
};
SHAKEDOWN_FIELDS(BandwidthTrial, bits_per_s, median_bits_per_s, retests, controls)

// What shakedown found out by itself. Output that someone else saved has none.
struct HostNotes {
  std::size_t position = 0;
  double checked_at_s = 0;
  std::optional<std::string> unreachable;
  std::optional<HostSurvey> survey;
  std::optional<ClockOffset> clock;
  std::optional<CollectiveTrial> collective;
  std::optional<HostSpeed> speed;
  // In its place, in what the first release saved.
  std::optional<BandwidthTrial> bandwidth;
  // Why, by the name of the check.
  std::map<std::string, std::string> not_run;
};
SHAKEDOWN_FIELDS(HostNotes, position, checked_at_s, unreachable, survey, clock, collective, speed,
                 bandwidth, not_run)

struct HostOutput {
  Host host;
  std::optional<HostNotes> notes;
  std::vector<ToolOutput> tools;
};

}  // namespace shakedown

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/fields.h"

// What the hosts are told to do with their devices, and what they answer.
namespace shakedown::burn {

struct Identity {
  // CUDA's number for it.
  int index = 0;
  // "GPU 3" or "CPU".
  std::string name;
  std::string model;
  // Devices of one kind compute the same bits, equally fast. It names the library's version too.
  std::string kind;
  std::string uuid;
  std::string serial;
  std::string pci_address;
  // Why it must be left alone.
  std::optional<std::string> why_not;
};
SHAKEDOWN_FIELDS(Identity, index, name, model, kind, uuid, serial, pci_address, why_not)

struct Failure {
  std::string cause;
  // The device hung or reported an error of its own, rather than lacking software or memory.
  bool is_of_device = false;
};
SHAKEDOWN_FIELDS(Failure, cause, is_of_device)

struct Survey {
  std::vector<Identity> devices;
  // The file of cuBLAS.
  std::string library;
  std::optional<Failure> failure;
};
SHAKEDOWN_FIELDS(Survey, devices, library, failure)

// Each speed is measured this often in a round.
constexpr std::size_t samples_in_a_round = 3;

struct Order {
  bool on_gpus = true;
  std::string library;
  std::vector<int> devices;
  // The same on all hosts.
  std::uint64_t seed = 0;
  Seconds products_time{1};
  // The patterns are written once at least.
  Seconds memory_time{0};
  // Of the memory that is free.
  double memory_share = 0.9;
  // Below 1, the device rests between products.
  double busy_share = 1;
  bool with_copies = false;

  // The workers that are still there after this long have hung.
  Seconds limit() const { return 1.5 * (products_time + memory_time) + Seconds{120}; }
};
SHAKEDOWN_FIELDS(Order, on_gpus, library, devices, seed, products_time, memory_time, memory_share,
                 busy_share, with_copies)

// So many batches of products from one set of operands had this digest.
struct Tally {
  int operands = 0;
  std::string digest;
  int batches = 0;
};
SHAKEDOWN_FIELDS(Tally, operands, digest, batches)

struct PcieLink {
  int generation = 0;
  int width = 0;
  auto operator<=>(const PcieLink&) const = default;
};
SHAKEDOWN_FIELDS(PcieLink, generation, width)

struct ErrorCounts {
  std::optional<std::int64_t> uncorrected;
  std::optional<std::int64_t> corrected;
  std::optional<std::int64_t> remapped_rows;
  std::optional<std::int64_t> pcie_replays;
};
SHAKEDOWN_FIELDS(ErrorCounts, uncorrected, corrected, remapped_rows, pcie_replays)

// What a device's sensors showed under load.
struct Watched {
  // Of why its clocks are held down, and those that named heat or the hardware.
  int readings = 0;
  int throttled_readings = 0;
  std::vector<std::string> throttled_by;
  std::optional<double> clock_mhz;
  std::optional<double> power_w;
  std::optional<double> hottest_c;
  // The best that was seen, and the best that the device and its slot allow.
  std::optional<PcieLink> link;
  std::optional<PcieLink> full_link;
  ErrorCounts before;
  ErrorCounts after;
};
SHAKEDOWN_FIELDS(Watched, readings, throttled_readings, throttled_by, clock_mhz, power_w, hottest_c,
                 link, full_link, before, after)

// One device, in one round.
struct Burnt {
  int index = 0;
  std::vector<double> tflops;
  std::vector<Tally> results;
  std::vector<double> memory_gb_per_s;
  Bytes memory_tested;
  std::uint64_t wrong_words = 0;
  Watched watched;
  std::optional<Failure> failure;
};
SHAKEDOWN_FIELDS(Burnt, index, tflops, results, memory_gb_per_s, memory_tested, wrong_words,
                 watched, failure)

// From one device to another, or to the host and back if both are the same.
struct Copy {
  int from = 0;
  int to = 0;
  // With the host, that of the slower direction.
  std::vector<double> gb_per_s;
  std::uint64_t wrong_words = 0;
  // Just after a copy from the host.
  std::optional<PcieLink> link;
};
SHAKEDOWN_FIELDS(Copy, from, to, gb_per_s, wrong_words, link)

struct Copies {
  std::vector<Copy> made;
  std::optional<Failure> failure;
};
SHAKEDOWN_FIELDS(Copies, made, failure)

struct DiskSpeed {
  double write_gb_per_s = 0;
  double read_gb_per_s = 0;
};
SHAKEDOWN_FIELDS(DiskSpeed, write_gb_per_s, read_gb_per_s)

// One host, in one round.
struct HostBurn {
  std::vector<Burnt> devices;
  Copies copies;
};
SHAKEDOWN_FIELDS(HostBurn, devices, copies)

}  // namespace shakedown::burn

#pragma once

#include <optional>
#include <string>

#include "models/worksheet.h"
#include "records/collective.h"

// The latency and bandwidth model of a collective.
namespace shakedown::models {

// What joins the hosts of one zone, or the accelerators of one fast domain.
struct Fabric {
  // Of each step of a ring.
  double latency_s = 0;
  // What one member really gets.
  double bytes_per_s = 0;
};

struct ZoneLink {
  double rtt_s = 0;
  // What one host gets across, and what all of them together get each way.
  double bytes_per_s = 0;
  std::optional<double> total_bytes_per_s;
};

// What spanning zones adds to a transfer.
struct Crossing {
  double delay_s = 0;
  double wire_s = 0;

  double total_s() const { return delay_s + wire_s; }
};

struct Transfer {
  // A collective's name, or "send" for a hand-over between neighbours.
  std::string collective;
  // As nccl-tests defines it.
  double size_bytes = 0;
  // Of the ring.
  int members = 1;
  // How many such rings run side by side, on other hosts.
  int groups = 1;
  // The sender waits for the receiver's word before each piece, as MPI does for large ones.
  bool handshakes = false;
  // MPI's all-reduce swaps halves between distant ranks, where NCCL's goes round a ring.
  bool over_mpi = false;

  double steps() const;
  double bytes_per_member() const;
  double time_s(const Fabric& fabric) const;
  // What crosses from one zone to the next, in one direction.
  double crossing_bytes(int zones) const;
  // What spanning the zones adds to time_s. The slowest link sets the pace.
  Crossing crossing(const Fabric& fabric, const ZoneLink& link, int zones) const;
};

// Open MPI over TCP asks first once a piece, with its header, passes 64 KiB.
bool mpi_handshakes(double size_bytes, int ranks);
Transfer mpi_transfer(const std::string& collective, double size_bytes, int hosts, int ranks);

int hosts_in(const RankMap& ranks);
int zones_in(const RankMap& ranks);

struct SweepFit {
  Fabric fabric;
  int hosts = 0;
  // The least and most that a measured time is of the fitted one.
  Range error;
  double largest_bytes = 0;
  // The largest size took under twice as long as the fastest, so it says little about bandwidth.
  bool latency_bound = false;
};

// A line through the fastest size and the largest: those decide the two terms, and sizes between
// them change protocol. Empty without two hosts and two sizes whose times rise.
std::optional<SweepFit> fit_sweep(const CollectiveSweep& sweep);

}  // namespace shakedown::models

#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/fields.h"
#include "stage/yardstick.h"

// What the stages that examine hardware tell an acceptance.
namespace shakedown::stage {

// `fleet` is all the hosts together, where none of them stands out.
SHAKEDOWN_ENUM(Part, host, gpu, cpu, adapter, switch_, fleet)

// Something that is held against the hardware.
struct Finding {
  // The name of the check, such as "compute" or "rail".
  std::string check;
  Part part = Part::host;
  // Empty for a switch or the fleet.
  std::string host;
  // "GPU 3", "mlx5_2", "eth1" or a switch's name. Empty for a whole host.
  std::string device;
  Yardstick yardstick = Yardstick::health;
  // What was measured against what, as a clause that leaves out the host and the device:
  // "computes at 612 TFLOPS, 84% of its peers' 728 TFLOPS".
  std::string text;
  std::optional<double> measured;
  std::optional<double> against;
  std::string unit;
  // Since 1970.
  double at_s = 0;
  // A second measurement showed it too. Only such a finding rejects and is claimed. Any other
  // leaves the acceptance inconclusive.
  bool confirmed = false;
  // Raw lines: each measurement, counters before and after, a tool's own words.
  std::vector<std::string> evidence;
  // A shell line with a standard tool, which the provider can run.
  std::string reproduce;
  // Those that a switch or the fleet stands for.
  std::vector<std::string> hosts_behind;
};
SHAKEDOWN_FIELDS(Finding, check, part, host, device, yardstick, text, measured, against, unit, at_s,
                 confirmed, evidence, reproduce, hosts_behind)

// A check that could not be made. One that does not apply, such as NVLink without GPUs, is left
// out.
struct Unchecked {
  std::string check;
  // Empty: all of them.
  std::vector<std::string> hosts;
  // A clause, with the next step where there is one.
  std::string why;
  // Those hosts cannot be accepted without it.
  bool is_essential = false;
};
SHAKEDOWN_FIELDS(Unchecked, check, hosts, why, is_essential)

// What a check saw, good or bad. It is the evidence on which a host passes, and a cell of the map.
struct Figure {
  std::string check;
  // Empty for a group of hosts, which `device` then names: "8 hosts".
  std::string host;
  std::string device;
  // More is better. Nothing for a check that only passes or fails.
  std::optional<double> value;
  // "TFLOPS", "GB/s", "Gbit/s". One check has one unit.
  std::string unit;
};
SHAKEDOWN_FIELDS(Figure, check, host, device, value, unit)

// What a device is known by, whatever its host is called.
struct DeviceIdentity {
  std::string host;
  // As in a Finding.
  std::string device;
  std::string model;
  // A GPU's UUID, or an adapter's GUID.
  std::string uuid;
  std::string serial;
};
SHAKEDOWN_FIELDS(DeviceIdentity, host, device, model, uuid, serial)

// A stage adds one to the run directory when it has finished.
struct Examination {
  static constexpr const char* record_type = "examination";

  std::string stage;
  std::vector<Figure> figures;
  std::vector<Finding> findings;
  std::vector<Unchecked> unchecked;
  std::vector<DeviceIdentity> devices;
  // Sentences that hold nothing against a host, such as advice on its set-up.
  std::vector<std::string> warnings;
};
SHAKEDOWN_FIELDS(Examination, stage, figures, findings, unchecked, devices, warnings)

// A load that the hosts are bearing, as one lap of a soak. Calling it waits for the lap's end.
using Lap = std::function<Examination()>;

}  // namespace shakedown::stage

#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "records/evidence.h"
#include "stage/examination.h"
#include "stage/terms.h"

// What the run directory of an acceptance holds besides a pilot's records.
namespace shakedown::acceptance {

// The stages' names in their Examinations.
inline const std::string gate_stage_name = "preflight";
inline const std::string burn_stage_name = "burn";
inline const std::string fabric_stage_name = "fabric";
inline const std::string soak_stage_name = "soak";
// After a stage's name, for the hosts that were lost during it.
inline const std::string losses_suffix = "-losses";
// Holds the figures of the hosts that were not measured again.
inline const std::string earlier_stage_name = "earlier";

// A device that an earlier acceptance found at fault, under its host's name then.
struct BadDevice {
  stage::DeviceIdentity identity;
  stage::Finding finding;
};
SHAKEDOWN_FIELDS(BadDevice, identity, finding)

// What the cluster is held to. It is written first, and again once the hosts have said what they
// are.
struct Agreement {
  static constexpr const char* record_type = "acceptance";

  stage::Terms terms;
  std::optional<std::string> instance_type;
  // Of the expected figures. Empty where the table knows neither the type nor the GPU.
  std::vector<std::string> sources;
  std::optional<Seconds> soak;
  bool has_job = false;
  std::map<std::string, std::string> instance_ids;
  // The earlier acceptance, and the hosts whose pass is taken over from it.
  std::optional<std::string> after;
  std::vector<std::string> carried_over;
  std::vector<BadDevice> bad_devices;
};
SHAKEDOWN_FIELDS(Agreement, terms, instance_type, sources, soak, has_job, instance_ids, after,
                 carried_over, bad_devices)

struct SoakLap {
  static constexpr const char* record_type = "soak-lap";

  Seconds length{};
  // The hosts that bore both loads, and those that should have and did not.
  std::size_t loaded = 0;
  std::vector<std::string> idle;
  std::vector<stage::Finding> findings;
  std::vector<stage::Unchecked> unchecked;
};
SHAKEDOWN_FIELDS(SoakLap, length, loaded, idle, findings, unchecked)

// Nothing for a pilot.
std::optional<Agreement> agreement_in(const Evidence& evidence);
bool has_examination(const Evidence& evidence, const std::string& stage);

}  // namespace shakedown::acceptance

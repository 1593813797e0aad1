#pragma once

#include "stage/context.h"
#include "stage/terms.h"
#include "stages/fabric/ports.h"

// What the stage and a lap of the soak both start from.
namespace shakedown::fabric {

inline const std::string fabric_name = "fabric";

// The hosts, and the gauge that suits them.
struct Rig {
  stage::Terms terms;
  Hosts hosts;
  Survey survey;
  std::vector<Rail> tcp_rails;
  std::unique_ptr<Gauge> gauge;
  // Those that the gauge can load.
  Hosts usable;
  bool line_rates_apply = true;
  std::vector<stage::Unchecked> unchecked;
};

// `largest_call` bounds what NCCL takes of a GPU's memory.
Rig set_up_rig(const stage::Context& context, fleet::Fleet& fleet, Bytes largest_call);

Survey survey_hosts(fleet::Fleet& fleet, const Hosts& hosts);
// Those that are missing from the last survey.
void report_silent_hosts(fleet::Fleet& fleet, const Hosts& hosts, const Survey& last,
                         stage::Examination& found);

}  // namespace shakedown::fabric

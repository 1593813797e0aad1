#pragma once

#include "document/plot.h"
#include "records/evidence.h"
#include "records/signals.h"

namespace shakedown::monitor {

// "net", "candidate 2".
std::string monitored_name(const MonitorLog& log);
// "round trip, a to b".
std::string signal_label(const SignalKind& kind, const std::optional<std::string>& path);
// With its unit.
std::string signal_value(const SignalKind& kind, double value);

// The logs end to end, with the steps on top. Signals that stayed at 0 are left out; those in
// `must_show` come first where there are too many.
LaneChart timeline_chart(const Evidence& evidence, const std::vector<const MonitorLog*>& logs,
                         const std::vector<std::string>& must_show);

}  // namespace shakedown::monitor

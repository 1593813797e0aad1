#include "stage/stage.h"

#include "core/text.h"

namespace shakedown::stage {

std::optional<std::string> why_skipped(const Stage& stage, const Context& context) {
  if (stage.read_options != nullptr && !context.options.is_on(stage.name)) {
    return "the recipe turns it off";
  }
  return stage.why_idle ? stage.why_idle(context) : std::nullopt;
}

Gate gate_from(const std::string& stage, const Error& error) {
  return {stage, error.what(), error.next_step + "; then go on with --resume"};
}

std::optional<Gate> gate_for_lost_hosts(const std::string& stage, const Context& context,
                                        fleet::Fleet& fleet) {
  // A host that died while idle must be noticed now, not charged to the next run.
  while (fleet.next_event(os::Deadline(Seconds{0.02}))) {
  }
  std::vector<std::string> lost;
  for (const Host& host : context.placements.hosts()) {
    if (fleet.is_lost(host.name)) lost.push_back(host.name);
  }
  const std::optional<Error> first = lost.empty() ? std::nullopt : fleet.loss(lost.front());
  if (!first) return std::nullopt;
  Gate gate = gate_from(stage, *first);
  if (lost.size() > 1) gate.cause += " (lost in all: " + list_briefly(lost) + ")";
  return gate;
}

}  // namespace shakedown::stage

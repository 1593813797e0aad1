#include "formats/nccl/transport.h"
#include "pilot/placeholders.h"
#include "pilot/transport.h"

namespace shakedown::pilot {

void read_transport_table(const OptionValue& top, Recipe& recipe) {
  const std::optional<OptionValue> table = top.find("transport");
  if (!table) return;
  table->allow_only({"expect", "gate", "zone_try", "try_command", "try_limit", "socket_control"});
  job::TransportGate& gate = recipe.job.spec.transport;
  TransportRecipe& transport = recipe.transport;
  if (const auto expect = table->find("expect"))
    gate.expect = expect->choice(formats::expectable_transports());
  if (const auto stops = table->find("gate")) gate.stops = stops->boolean();
  if (const auto zone_try = table->find("zone_try")) transport.zone_try = zone_try->boolean();
  if (const auto command = table->find("try_command"))
    transport.try_command = read_command(*command);
  if (const auto limit = table->find("try_limit")) transport.try_limit = limit->positive_duration();
  const std::optional<OptionValue> control = table->find("socket_control");
  transport.socket_control = control && control->boolean();
  if (!control || !transport.socket_control) return;
  if (!recipe.baseline)
    throw control->wrong("needs a baseline", "add [baseline], or remove the key");
  if (!std::holds_alternative<std::string>(recipe.job.spec.work)) {
    throw control->wrong("has no effect on step replay", "give job.command, or remove the key");
  }
}

}  // namespace shakedown::pilot

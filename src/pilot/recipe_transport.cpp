#include "formats/nccl/transport.h"
#include "options/setting.h"
#include "pilot/placeholders.h"
#include "pilot/transport.h"

namespace shakedown::pilot {

void read_transport_table(const OptionValue& top, Recipe& recipe) {
  const std::optional<OptionValue> table = top.find("transport");
  if (!table) return;
  job::TransportGate& gate = recipe.job.spec.transport;
  TransportRecipe& transport = recipe.transport;
  read_table(
      {{"expect", as_choice(gate.expect, formats::expectable_transports()),
        "The transport of each placement that does not declare TCP; without it, the hosts must "
        "agree"},
       {"gate", as_switch(gate.stops), "Stop the pilot at a fault"},
       {"zone_try", as_switch(transport.zone_try), "Before the job, try one host a zone"},
       {"try_command",
        as_read("COMMAND", transport.try_command,
                [](const OptionValue& line) { return read_command(line); }),
        "A short NCCL program for that try"},
       {"try_limit", as_positive_time(transport.try_limit), "How long that program may take"},
       {"socket_control", as_switch(transport.socket_control),
        "After the verdict's runs, run the baseline once on sockets"}},
      *table);
  const std::optional<OptionValue> control = table->find("socket_control");
  if (!control || !transport.socket_control) return;
  if (!recipe.baseline)
    throw control->wrong("needs a baseline", "add [baseline], or remove the key");
  if (!std::holds_alternative<std::string>(recipe.job.spec.work)) {
    throw control->wrong("has no effect on step replay", "give job.command, or remove the key");
  }
}

}  // namespace shakedown::pilot

#include "drill/options.h"

#include <algorithm>

#include "core/host.h"
#include "core/json.h"
#include "core/text.h"
#include "options/setting.h"

namespace shakedown::drill {
namespace {

std::vector<std::string> read_spares(const OptionValue& value) {
  std::vector<std::string> names;
  for (const OptionValue& item : value.items())
    std::ranges::move(item.parsed(expand_host_list), std::back_inserter(names));
  return names;
}

double read_useful_share(const OptionValue& value) {
  const double share =
      value.json().is_string() ? value.parsed(parse_share) : value.positive_number();
  if (share > 0 && share <= 1) return share;
  throw value.wrong("must lie above 0, and at most at 1", "write 0.9 for 90%");
}

SettingList drill_settings(DrillOptions& o) {
  const auto read_recovery = [](const OptionValue& value) {
    return value.choice({"supervisor", "job"}) == "job";
  };
  const auto read_steps = [](const OptionValue& value) { return value.count(2); };
  const auto set_checkpoints = [&o](const OptionValue& value) {
    if (value.json().is_boolean()) {
      o.needs_checkpoint = value.boolean();
    } else {
      o.checkpoints = value.text().starts_with("{scratch}") ? value.text() : value.path().string();
    }
  };
  return {{"production", as_switch(o.production), "Outside the lab, only false allows a drill"},
          {"host", as_text("HOST", o.host), "The candidate's host to hurt; by default its last"},
          {"baseline_host", as_text("HOST", o.baseline_host), "The same for the baseline"},
          {"fault", as_name(o.fault), "kill, freeze or terminate"},
          {"recovery", as_read("WHO", o.job_recovers, read_recovery),
           "supervisor, or job for one that restarts itself"},
          {"spares", as_read("HOSTS", o.spares, read_spares),
           "By default, two free hosts of that zone"},
          {"resize_to", as_count(o.resize_to), "Afterwards, resume once more on this many hosts"},
          {"checkpoints",
           {"DIR", set_checkpoints},
           "The folder in which to wait for a checkpoint, or false; by default the one under "
           "{scratch} that the command saves to"},
          {"steady_steps", as_read("N", o.steady_steps, read_steps, "5"),
           "Steps that show the pace, before and after the fault"},
          {"useful_share", as_read("X", o.useful_share, read_useful_share, "0.9"),
           "The share of the former pace that counts as recovered"},
          {"limit", as_positive_time(o.limit),
           "A longer recovery has failed; by default twice job.start_limit"}};
}

}  // namespace

DrillOptions read_drill_table(const OptionValue& table) {
  DrillOptions options{.where = table.where()};
  read_table(drill_settings(options), table, {"enabled"});
  return options;
}

}  // namespace shakedown::drill

#include "pilot/drill.h"

#include <fmt/format.h>

#include "fleet/host_pool.h"
#include "os/progress.h"

namespace shakedown::pilot {

drill::Permit drill_permit(const Setup& setup) {
  const std::vector<std::string>& launcher = setup.recipe.cluster.launcher;
  const bool stays_in_lab =
      fleet::inside_lab() && (launcher.empty() || launcher == std::vector<std::string>{"lab"});
  return {setup.recipe.drill, setup.placements.baseline, setup.placements.candidate, stays_in_lab,
          setup.drill_confirmation};
}

std::string skipped_drill_warning(const std::string& placement, const std::string& why) {
  return fmt::format("The drill is skipped, so the {}'s recovery is not measured: {}.", placement,
                     why);
}

void settle_drill(Setup& setup) {
  const drill::Permit permit = drill_permit(setup);
  if (permit.options && permit.options->job_recovers &&
      !std::holds_alternative<std::string>(setup.recipe.job.spec.work)) {
    throw bad_input(permit.options->where, "the step replay does not recover by its own means",
                    "remove drill.recovery, or give job.command");
  }
  permit.check();
  setup.plan.drill = !permit.why_barred() && permit.is_confirmed(permit.candidate);
}

Option confirm_drill_option() {
  return {"--confirm-drill", "HOST[,HOST]",
          "Outside the lab: the candidate's host that the drill may hurt, and the baseline's"};
}

std::optional<std::string> confirm_drill(const Arguments& arguments, Setup& setup) {
  std::optional<std::string> barred = drill_permit(setup).why_barred();
  setup.drill_confirmation = arguments.find("--confirm-drill");
  if (!setup.drill_confirmation && !barred && !setup.plan.drill) {
    setup.drill_confirmation = drill_permit(setup).ask_for_confirmation();
  }
  settle_drill(setup);
  if (barred || setup.plan.drill) return barred;
  return drill_permit(setup).why_unconfirmed();
}

void confirm_drill_or_warn(const Arguments& arguments, Setup& setup) {
  const std::optional<std::string> why = confirm_drill(arguments, setup);
  if (why && !drill_permit(setup).why_barred()) {
    os::progress::warn(skipped_drill_warning(candidate_name, *why));
  }
}

}  // namespace shakedown::pilot

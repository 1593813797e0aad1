#include "fleet/agent/tasks.h"

#include "core/error.h"
#include "core/json.h"
#include "fleet/agent/fabric_devices.h"
#include "fleet/agent/free_port.h"
#include "fleet/agent/scratch.h"

namespace shakedown::agent {

Json run_task(const Tasks& more, const std::string& name, const Json& arguments) {
  static const Tasks own = {{"fabric_devices", fabric_devices},
                            {"find_free_port", find_free_port},
                            {"make_scratch", make_scratch},
                            {"remove_scratch", remove_scratch}};
  if (own.contains(name)) return own.at(name)(arguments);
  if (more.contains(name)) return more.at(name)(arguments);
  throw could_not_run("the agent has no task " + name, "use the same shakedown on every host");
}

}  // namespace shakedown::agent

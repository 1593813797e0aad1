#include "fleet/agent/tasks.h"

#include "checkpoints/host/tasks.h"
#include "core/error.h"
#include "core/json.h"
#include "fleet/agent/fabric_devices.h"
#include "fleet/agent/free_port.h"
#include "fleet/agent/scratch.h"
#include "job/host/tasks.h"
#include "job/host/traces.h"
#include "stages/monitor/host/tasks.h"
#include "stages/net/host/probe.h"
#include "stages/net/host/tasks.h"
#include "stages/preflight/host/checks.h"
#include "stages/storage/host/tasks.h"
#include "stages/traffic/host_meter.h"

namespace shakedown::agent {
namespace {

Tasks all_tasks() {
  Tasks tasks = {
      {"fabric_devices", fabric_devices},
      {"find_free_port", find_free_port},
      {"list_traces", job::list_traces},
      {"make_scratch", make_scratch},
      {"read_clock", preflight::read_clock},
      {"remove_scratch", remove_scratch},
      {"run_tool", preflight::run_tool},
      {"start_traffic_meter", traffic::start_traffic_meter},
      {"stop_traffic_meter", traffic::stop_traffic_meter},
      {"summarise_trace", job::summarise_trace},
      {"survey_host", preflight::survey_host},
  };
  for (const auto area : {net::probe_tasks, storage::storage_tasks, monitor::monitor_tasks,
                          job::supervisor_tasks, checkpoints::checkpoint_tasks})
    tasks.merge(area());
  return tasks;
}

}  // namespace

Json run_task(const std::string& name, const Json& arguments) {
  static const Tasks tasks = all_tasks();
  const auto task = tasks.find(name);
  if (task == tasks.end()) {
    throw could_not_run("the agent has no task " + name, "use the same shakedown on every host");
  }
  return task->second(arguments);
}

}  // namespace shakedown::agent

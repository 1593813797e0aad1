#include "job/host/tasks.h"

#include "fleet/agent/job_sentry.h"
#include "job/host/traces.h"
#include "job/srun/own_allocation.h"

namespace shakedown::job {

agent::Tasks supervisor_tasks() {
  return {{"end_job", agent::end_job},          {"find_rival", agent::find_rival},
          {"list_traces", list_traces},         {"narrow_allocation", narrow_allocation},
          {"summarise_trace", summarise_trace}, {"signal_workers", agent::signal_workers},
          {"watch_job", agent::watch_job}};
}

}  // namespace shakedown::job

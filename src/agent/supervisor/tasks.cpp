#include "agent/tasks.h"

#include "agent/supervisor/job_sentry.h"

namespace shakedown::agent {

Tasks supervisor_tasks() {
  return {{"end_job", end_job},
          {"find_rival", find_rival},
          {"signal_workers", signal_workers},
          {"watch_job", watch_job}};
}

}  // namespace shakedown::agent

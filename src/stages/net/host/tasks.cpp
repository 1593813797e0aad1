#include "stages/net/host/tasks.h"

#include "stages/net/host/probe.h"

namespace shakedown::net {

agent::Tasks probe_tasks() {
  return {{"probe_listen", probe_listen},
          {"probe_accept", probe_accept},
          {"probe_connect", probe_connect},
          {"probe_receive", probe_receive},
          {"probe_send", probe_send}};
}

}  // namespace shakedown::net

#pragma once

#include "stage/stage.h"
#include "stages/traffic/host_meter.h"

namespace shakedown::traffic {

// It counts bytes beside the other stages and the job; see TrafficWatch.
inline stage::Stage traffic_stage() {
  return {.name = "traffic", .host_tasks = [] {
            return agent::Tasks{{"start_traffic_meter", start_traffic_meter},
                                {"stop_traffic_meter", stop_traffic_meter}};
          }};
}

}  // namespace shakedown::traffic

#pragma once

#include "diagnose/scene.h"

namespace shakedown::diagnose {

bool is_recorder_dump(const Json& dump);

// Adds one rank's dump of PyTorch's flight recorder, from its pickle or its JSON. Throws a
// Json::exception if it has another shape.
void add_recorder_dump(const Json& dump, RankView& rank);

// "all-reduce", from "nccl:all_reduce", "ALLREDUCE" or "AllReduce".
std::string operation_name(std::string_view name);

}  // namespace shakedown::diagnose

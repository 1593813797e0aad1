#pragma once

#include "document/document.h"
#include "supervise/standing.h"

namespace shakedown::report {

// The run's timeline, and each incident with its evidence.
Document supervised_document(const supervise::SupervisedFolder& run);

}  // namespace shakedown::report

#pragma once

#include <string>
#include <vector>

#include "stage/stage.h"
#include "stages/tuning/records.h"

namespace shakedown::tuning {

// It only reports. The search runs the whole job, and so belongs to `tune`.
stage::Stage tuning_stage();

constexpr const char* section_title = "Tuning";

std::vector<Trial> trials_in(const Evidence& evidence);
// An unfinished one where the search has not ended.
Conclusion conclusion_in(const Evidence& evidence);

// "NCCL_ALGO=Tree {bucket}=100".
std::string adjustment_text(const Adjustment& adjustment);
// The result in a sentence or two.
std::string finding_text(const Conclusion& conclusion);
// What to paste where, and what else a reader of the finding must know.
Blocks advice_blocks(const Evidence& evidence);

}  // namespace shakedown::tuning

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/tool_json.h"
#include "records/dcgm.h"

namespace shakedown::formats {

// One status of one test, for some GPUs or for all.
struct DcgmResult {
  std::string test;
  DcgmStatus status = DcgmStatus::pass;
  std::vector<int> gpus;
  std::vector<std::string> messages;
  // Whether all its warnings are mild, by the numbers that DCGM's JSON gives them.
  std::optional<bool> is_mild;
};

// What one host printed, in either form.
struct DcgmOutput {
  std::vector<DcgmResult> results;
  std::vector<std::string> runtime_errors;
  std::string dcgm_version;
  std::string driver_version;
  bool cut_off = false;
};

// "Pass", "FAIL", "Not Run". Nothing for any other word.
std::optional<DcgmStatus> dcgm_status(std::string_view word);
// The numbers in "GPUs: 0, 1" or "0,1".
std::vector<int> dcgm_gpu_ids(std::string_view text);

void read_dcgm_document(const ToolDocument& document, DcgmOutput& output);

}  // namespace shakedown::formats

#pragma once

#include <string>
#include <vector>

namespace shakedown {

// From best to worst. A pass that carries a warning is `warn`.
enum class DcgmStatus { pass, skip, warn, fail };

struct DcgmTest {
  std::string name;
  // The worst over its GPUs, and over the runs and hosts in the file.
  DcgmStatus status = DcgmStatus::pass;
  // Sorted. Empty where the result names none.
  std::vector<int> failed_gpus;
  // The launcher's labels of the hosts where it failed, if the lines have any.
  std::vector<std::string> failed_on;
  // Its warnings and errors.
  std::vector<std::string> messages;
  // It failed, but only over a setting or something to watch, such as persistence mode.
  bool failure_is_mild = false;
};

// What `dcgmi diag` found. With no tests, nothing is known.
struct DcgmReport {
  std::vector<DcgmTest> tests;
  // Why it could not run, or not to its end.
  std::vector<std::string> runtime_errors;
  // Empty where not printed.
  std::string dcgm_version;
  std::string driver_version;
  // Every table or JSON document reaches its end, and there is no runtime error.
  bool complete = false;
};

}  // namespace shakedown

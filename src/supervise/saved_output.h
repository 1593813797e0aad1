#pragma once

#include <map>
#include <string>
#include <vector>

#include "os/files.h"

namespace shakedown::supervise {

os::Path output_file_of(const os::Path& out, std::size_t attempt);

// What an earlier supervisor saved of a start that still runs.
struct SavedOutput {
  struct Line {
    double at_s = 0;
    std::string label;
    std::string host;
    std::string text;
  };
  // Its first lines, which say how the steps are to be read, and its last.
  std::vector<Line> lines;
  // By host: the time of the last one.
  std::map<std::string, double> until_s;
};

// Cuts off a last line that was half written, since its host sends that again.
SavedOutput take_up_saved_output(const os::Path& file);

}  // namespace shakedown::supervise

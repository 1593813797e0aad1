#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.h"

namespace shakedown::formats {

// The header line of the plain step log.
struct CsvHeader {
  char separator = ',';
  std::size_t width = 0;
  // The place of each known column, by its proper name.
  std::map<std::string, std::size_t> columns;
  std::vector<std::string> unknown_columns;
};

// Nothing unless the line names the columns of the step and its time.
std::optional<CsvHeader> read_csv_header(std::string_view text, const Location& where);

}  // namespace shakedown::formats

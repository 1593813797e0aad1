#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace shakedown {

// What a cell says of a figure that was not measured.
inline const std::string unknown = "unknown";

struct Table {
  // May be empty, for a list of names and values.
  std::vector<std::string> header;
  std::vector<std::vector<std::string>> rows;

  // Its known cells all start with a digit, so it is aligned to the right.
  bool is_numeric(std::size_t column) const;
};

// The one table printer for the terminal.
std::string to_terminal(const Table& table);

// One line, with spaces for control characters.
std::string printable(std::string_view text);

}  // namespace shakedown

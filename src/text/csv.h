#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Tables as spreadsheets save them.
namespace shakedown {

// The cells of one line, without their quotes and the spaces around them.
std::vector<std::string> split_cells(std::string_view line, char separator);

// Only the letters and digits, in lower case, so that "Step time (s)" equals "step_time_s".
std::string column_key(std::string_view heading);

// The place of the heading whose column_key() is `key`.
std::optional<std::size_t> column_of(std::string_view key, std::string_view header, char separator);

// "1234.5" for "1.234,5" or "1 234,5" where `decimal_mark` is a comma, and for "1,234.5" where it
// is a point. The result need not be a number.
std::string plain_number(std::string_view cell, char decimal_mark);

}  // namespace shakedown

#pragma once

#include "formats/log_line.h"
#include "text/regex.h"

namespace shakedown::formats {

inline bool drop_line_timestamp(re2::StringPiece& rest) {
  std::string_view text = rest;
  const bool is_found = take_timestamp(text);
  rest = text;
  return is_found;
}

inline bool drop_host_label(re2::StringPiece& rest, std::string_view& host, bool any_word) {
  std::string_view text = rest;
  const bool is_found = take_host_label(text, host, any_word);
  rest = text;
  return is_found;
}

}  // namespace shakedown::formats

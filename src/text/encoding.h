#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace shakedown {

// A TensorBoard event file is the one binary format that is passed on as it is.
bool is_event_file(std::string_view head);

bool starts_with_utf16_mark(std::string_view head);

// For text that starts with its byte order mark. iconv would need modules that small images lack.
class Utf16Decoder {
 public:
  // Moves the whole characters of `utf16` to the end of `utf8`.
  void move_as_utf8(std::string& utf16, std::string& utf8);

 private:
  std::optional<bool> is_big_endian_;
};

// What a file that starts with `head` is, such as "a zip archive", unless it is text.
std::optional<std::string> binary_kind(std::string_view head);

}  // namespace shakedown

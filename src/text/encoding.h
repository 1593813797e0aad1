#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace shakedown {

enum class Encoding { utf8, utf16_little, utf16_big };

// A TensorBoard event file is the one binary format that is passed on as it is.
bool is_event_file(std::string_view head);

// By the byte order mark, or else by where the zero bytes are.
Encoding encoding_of(std::string_view head);

// Moves the whole characters of `utf16` to the end of `utf8`.
void move_as_utf8(std::string& utf16, Encoding encoding, std::string& utf8);

// What a file that starts with `head` is, such as "a zip archive", unless it is text.
std::optional<std::string> binary_kind(std::string_view head);

}  // namespace shakedown

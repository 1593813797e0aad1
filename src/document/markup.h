#pragma once

#include <string>
#include <string_view>

namespace shakedown {

// Safe as the text of an HTML or SVG element, and as a quoted attribute.
std::string escape_markup(std::string_view text);

// `text`, escaped, between the tags of `name`.
std::string text_element(std::string_view name, std::string_view text);

// At most `most` letters of a label. Hosts and network nodes differ at their ends.
std::string tail_of_name(const std::string& name, std::size_t most);

}  // namespace shakedown

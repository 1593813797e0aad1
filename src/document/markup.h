#pragma once

#include <string>
#include <string_view>

namespace shakedown {

// Safe as the text of an HTML or SVG element, and as a quoted attribute.
std::string escape_markup(std::string_view text);

// `text`, escaped, between the tags of `name`.
std::string text_element(std::string_view name, std::string_view text);

// A label in a plot. `style` names classes of the style sheet.
std::string svg_text(const char* style, double x, double y, std::string_view text);

// At most `most` letters of a label. Hosts and network nodes differ at their ends.
std::string tail_of_name(const std::string& name, std::size_t most);

}  // namespace shakedown

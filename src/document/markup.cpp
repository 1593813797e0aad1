#include "document/markup.h"

#include <fmt/format.h>

namespace shakedown {

std::string escape_markup(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '&') {
      escaped += "&amp;";
    } else if (c == '<') {
      escaped += "&lt;";
    } else if (c == '>') {
      escaped += "&gt;";
    } else if (c == '"') {
      escaped += "&quot;";
    } else {
      const bool control = static_cast<unsigned char>(c) < ' ' && c != '\n' && c != '\t';
      escaped += control ? ' ' : c;
    }
  }
  return escaped;
}

std::string text_element(std::string_view name, std::string_view text) {
  return fmt::format("<{0}>{1}</{0}>", name, escape_markup(text));
}

std::string svg_text(const char* style, double x, double y, std::string_view text) {
  return fmt::format(R"(<text class="{}" x="{:.1f}" y="{:.1f}">{}</text>)", style, x, y,
                     escape_markup(text));
}

std::string tail_of_name(const std::string& name, std::size_t most) {
  if (name.size() <= most) return name;
  std::size_t start = name.size() - (most - 1);
  while (start < name.size() && (static_cast<unsigned char>(name[start]) & 0xC0U) == 0x80) ++start;
  return "…" + name.substr(start);
}

}  // namespace shakedown

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/embedded.h"
#include "core/text.h"
#include "document/document.h"
#include "document/markup.h"

namespace shakedown {
namespace {

// Its policy has the browser refuse any script and any request.
constexpr const char* page_template = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
<title>{full_title}</title>
<style>
{style}</style>
</head>
<body>
<header class="{tone}">
<p class="title">{title}</p>
<h1><span id="verdict">{outcome}</span> {headline}</h1>
{notice}</header>
<nav>{links}</nav>
<main>
{sections}</main>
</body>
</html>
)";

// The style sheet's class for each Tone.
constexpr std::array tone_classes = {"neutral", "accept", "reject", "inconclusive"};

std::string html_of(const Subheading& heading) { return text_element("h3", heading.text); }

std::string html_of(const Paragraph& paragraph) { return text_element("p", paragraph.text); }

std::string html_of(const Preformatted& block) { return text_element("pre", block.text); }

std::string html_of(const Lines& lines) {
  std::string html;
  for (const std::string& line : lines.items) html += line.empty() ? "" : text_element("p", line);
  return html;
}

std::string html_of(const List& list) {
  std::string html = "<ul>";
  for (const std::string& item : list.items) html += text_element("li", item);
  return html + "</ul>";
}

std::string html_of(const Quotation& quotation) {
  return "<blockquote>" + text_element("p", quotation.text) +
         text_element("footer", quotation.source) + "</blockquote>";
}

std::string html_of(const Table& table) {
  std::vector<bool> numeric(table.header.size());
  for (std::size_t i = 0; i < numeric.size(); ++i) numeric[i] = table.is_numeric(i);
  const auto row_of = [&](const std::vector<std::string>& cells, const char* tag) {
    std::string html = "<tr>";
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const char* style = i < numeric.size() && numeric[i] ? R"( class="number")" : "";
      html += fmt::format("<{0}{1}>{2}</{0}>", tag, style, escape_markup(cells[i]));
    }
    return html + "</tr>\n";
  };
  std::string html = R"(<table class="facts">)";
  if (!table.header.empty()) html = "<table><thead>" + row_of(table.header, "th") + "</thead>";
  for (const std::vector<std::string>& row : table.rows) html += row_of(row, "td");
  return R"(<div class="table">)" + html + "</table></div>";
}

std::string html_of(const FoldedTable& folded) {
  return "<details>" + text_element("summary", folded.title) + html_of(folded.table) + "</details>";
}

std::string html_of(const Plot& plot) {
  std::string html = plot.half_width ? R"(<figure class="half">)" : "<figure>";
  html += text_element("figcaption", plot.title);
  if (!plot.figure.empty()) {
    html += fmt::format(R"(<p class="figure">{} {}</p>)", text_element("strong", plot.figure),
                        escape_markup(plot.remark));
  }
  html += to_svg(plot);
  if (!plot.caption.empty()) html += text_element("small", plot.caption);
  return html + "</figure>";
}

}  // namespace

std::string escape_markup(std::string_view text) {
  std::string escaped = replace_all(replace_all(text, "&", "&amp;"), "\"", "&quot;");
  const auto is_control = [](unsigned char c) { return c < ' ' && c != '\n' && c != '\t'; };
  std::ranges::replace_if(escaped, is_control, ' ');
  return replace_all(replace_all(escaped, "<", "&lt;"), ">", "&gt;");
}

std::string text_element(std::string_view name, std::string_view text) {
  return fmt::format("<{0}>{1}</{0}>", name, escape_markup(text));
}

std::string tail_of_name(const std::string& name, std::size_t most) {
  if (name.size() <= most) return name;
  std::size_t start = name.size() - (most - 1);
  while (start < name.size() && (static_cast<unsigned char>(name[start]) & 0xC0U) == 0x80) ++start;
  return "…" + name.substr(start);
}

std::string to_html(const Document& document) {
  std::string links;
  std::string sections;
  for (const Section& section : document.sections) {
    const std::string id = escape_markup(replace_all(to_lower(section.title), " ", "-"));
    links += fmt::format("<a href=\"#{}\">{}</a>\n", id, escape_markup(section.title));
    sections += fmt::format("<section id=\"{}\">\n{}\n", id, text_element("h2", section.title));
    for (const Block& block : section.blocks) {
      sections += std::visit([](const auto& content) { return html_of(content); }, block) + "\n";
    }
    sections += "</section>\n";
  }
  const std::string notice =
      document.notice ? R"(<p class="notice">)" + escape_markup(*document.notice) + "</p>\n" : "";
  return fmt::format(fmt::runtime(page_template), fmt::arg("title", escape_markup(document.title)),
                     fmt::arg("full_title", escape_markup(document.full_title())),
                     fmt::arg("tone", tone_classes.at(static_cast<std::size_t>(document.tone))),
                     fmt::arg("outcome", escape_markup(document.outcome)),
                     fmt::arg("style", embedded_file("src/document/report.css")),
                     fmt::arg("headline", escape_markup(document.headline)),
                     fmt::arg("notice", notice), fmt::arg("links", links),
                     fmt::arg("sections", sections));
}

}  // namespace shakedown

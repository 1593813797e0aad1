#include "supervise/saved_output.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>

#include "core/text.h"
#include "supervise/spool.h"

namespace shakedown::supervise {
namespace {

constexpr std::uintmax_t recalled_bytes_at_each_end = 1 << 20;

std::optional<SavedOutput::Line> parse_saved_line(const std::string& line) {
  const std::size_t open = line.find(" [");
  const std::size_t close = line.find("] ", open);
  const std::size_t on = line.rfind(" on ", close);
  if (close == std::string::npos || on == std::string::npos || on < open) return std::nullopt;
  const std::optional<double> at_s = parse_finite(line.substr(0, open));
  if (!at_s) return std::nullopt;
  return SavedOutput::Line{*at_s, line.substr(open + 2, on - open - 2),
                           line.substr(on + 4, close - on - 4), line.substr(close + 2)};
}

}  // namespace

os::Path output_file_of(const os::Path& out, std::size_t attempt) {
  return out / "output" / fmt::format("start-{}.log", attempt);
}

SavedOutput take_up_saved_output(const os::Path& file) {
  std::vector<os::Path> parts = parts_of_spool(file);
  std::error_code ignored;
  std::erase_if(parts, [&](const os::Path& part) { return !exists(part, ignored); });
  std::uintmax_t left = 0;
  for (const os::Path& part : parts) left += file_size(part, ignored);
  SavedOutput saved;
  std::uintmax_t read = 0;
  for (const os::Path& part : parts) {
    std::ifstream stream{part};
    for (std::string text; std::getline(stream, text);) {
      if (stream.eof()) {
        resize_file(part, file_size(part, ignored) - text.size(), ignored);
        break;
      }
      read += text.size() + 1;
      left -= std::min<std::uintmax_t>(left, text.size() + 1);
      std::optional<SavedOutput::Line> line = parse_saved_line(text);
      if (!line) continue;
      saved.until_s[line->host] = line->at_s;
      if (std::min(read, left) < recalled_bytes_at_each_end)
        saved.lines.push_back(std::move(*line));
    }
  }
  return saved;
}

}  // namespace shakedown::supervise

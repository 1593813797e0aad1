#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.h"

namespace shakedown {

// The lines of a user's file as UTF-8, streamed. gzip, a byte order mark (which UTF-16
// needs) and the kind of line end make no difference. The path "-" is standard input.
class TextSource {
 public:
  static constexpr std::size_t longest_line_bytes = std::size_t{64} << 20;

  explicit TextSource(const std::string& path);
  // Text that is in memory already, such as a tool's output. `name` stands in messages.
  static TextSource from_string(std::string name, std::string text);
  TextSource(TextSource&&) noexcept;
  ~TextSource();

  // Moves `from` to the end of `to`, changed. Unless it is the `last`, a little may stay behind.
  using Rewrite = std::function<void(std::string& from, bool last, std::string& to)>;
  // All the text passes through `rewrite`. Call it at most once, before reading.
  void rewrite_with(Rewrite rewrite);

  // Valid until the next call.
  std::optional<std::string_view> next_line();
  // Instead of next_line(), for a format without lines: the next piece, or none at the end.
  std::string_view next_block();
  // The start of the text, up to 256 KiB, to tell its format by. Call it before next_line().
  std::string_view head() const;
  // The place of the line last returned. A carriage return ends a line too, but where the file
  // has line feeds only those are counted, as in an editor.
  Location where() const;
  std::size_t line_number() const;
  // The line last returned was the file's last and had no line end.
  bool line_was_unfinished() const;
  // Once the lines have run out: the file is a gzip stream that stops before its end.
  bool gzip_was_cut_off() const;
  // Throws if so.
  void require_whole_gzip() const;
  // Adds a warning if so.
  void warn_of_cut_gzip(std::vector<std::string>& warnings) const;

 private:
  struct State;
  TextSource();

  std::unique_ptr<State> state_;
};

// A small file whole, decoded in the same way, with "\n" line ends.
std::string read_text(TextSource source);
inline std::string read_text(const std::string& path) { return read_text(TextSource(path)); }

}  // namespace shakedown

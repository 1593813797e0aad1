#include "text/text_source.h"

#include <algorithm>
#include <utility>

#include "text/byte_source.h"
#include "text/encoding.h"

namespace shakedown {
namespace {

constexpr std::size_t text_block_bytes = std::size_t{256} << 10;
constexpr std::string_view utf8_byte_order_mark = "\xef\xbb\xbf";

}  // namespace

struct TextSource::State {
  void begin() {
    if (file) file->append_to(text, text_block_bytes);
    if (starts_with_utf16_mark(text) && !is_event_file(text)) {
      utf16.emplace();
      undecoded.swap(text);
      // The head holds as much text in any encoding.
      fill_head();
    }
    if (text.starts_with(utf8_byte_order_mark)) text.erase(0, utf8_byte_order_mark.size());
    if (const auto kind = binary_kind(text)) {
      throw bad_input({name}, "the file is " + *kind + ", not text",
                      "unpack or export it as UTF-8 text; only gzip is unpacked for you");
    }
    find_first_line_ends();
  }

  void fill_head() {
    while (text.size() < text_block_bytes && read_on(text_block_bytes)) {
    }
  }

  // Adds about `count` bytes of the file to `text`. False at the end of the file.
  bool read_on(std::size_t count) {
    std::string& decoded = rewrite ? unrewritten : text;
    const bool more = file && file->append_to(utf16 ? undecoded : decoded, count);
    if (utf16) utf16->move_as_utf8(undecoded, decoded);
    if (rewrite) rewrite(unrewritten, !more, text);
    return more;
  }

  void find_first_line_ends() {
    find_line_ends();
    has_line_feeds = feed != std::string::npos;
  }

  void find_line_ends() {
    feed = text.find('\n', start);
    carriage_return = text.find('\r', start);
  }

  // Drops the lines that were handed out and reads on. False at the end of the file.
  bool refill() {
    if (text.size() - start > longest_line_bytes) {
      throw bad_input({name, next_number}, "the line is longer than 64 MiB",
                      "check that this is the right file, or remove the line");
    }
    text.erase(0, start);
    start = 0;
    // Growing with the line keeps the search for its end linear.
    const std::size_t count = std::max(text_block_bytes, text.size() / 4);
    const bool more = read_on(count);
    find_line_ends();
    return more;
  }

  // A carriage return at the end of the block may be half of a line end.
  bool holds_whole_line() const {
    return feed != std::string::npos ||
           (carriage_return != std::string::npos && carriage_return + 1 < text.size());
  }

  std::string name;
  // None for text that is in memory.
  std::optional<ByteSource> file;
  std::optional<Utf16Decoder> utf16;
  std::string undecoded;
  Rewrite rewrite;
  std::string unrewritten;
  std::string text;
  // Places in `text`: the next line's start, and the first of each line end from there on.
  std::size_t start = 0;
  std::size_t feed = 0;
  std::size_t carriage_return = 0;
  bool has_line_feeds = false;
  std::size_t number = 0;
  std::size_t next_number = 1;
  bool unfinished = false;
};

TextSource::TextSource() : state_(std::make_unique<State>()) {}

TextSource::TextSource(const std::string& path) : TextSource() {
  state_->name = state_->file.emplace(path).name();
  state_->begin();
}

TextSource TextSource::from_string(std::string name, std::string text) {
  TextSource source;
  source.state_->name = std::move(name);
  source.state_->text = std::move(text);
  source.state_->begin();
  return source;
}

TextSource::TextSource(TextSource&&) noexcept = default;
TextSource::~TextSource() = default;

void TextSource::rewrite_with(Rewrite rewrite) {
  state_->rewrite = std::move(rewrite);
  state_->unrewritten.swap(state_->text);
  state_->fill_head();
  state_->find_first_line_ends();
}

std::optional<std::string_view> TextSource::next_line() {
  State& state = *state_;
  while (!state.holds_whole_line() && state.refill()) {
  }
  const std::string_view text = state.text;
  if (state.start == text.size()) return std::nullopt;
  const std::size_t end = std::min({state.feed, state.carriage_return, text.size()});
  std::string_view line = text.substr(state.start, end - state.start);
  state.unfinished = end == text.size();
  state.number = state.next_number;
  const bool ends_in_feed = state.feed == end || (state.feed == end + 1);
  if (ends_in_feed || !state.has_line_feeds) ++state.next_number;
  state.start = ends_in_feed ? state.feed + 1 : std::min(end + 1, text.size());
  if (ends_in_feed) state.feed = text.find('\n', state.start);
  if (state.carriage_return == end) state.carriage_return = text.find('\r', state.start);
  // Files that were joined with cat keep their marks.
  if (line.starts_with(utf8_byte_order_mark)) line.remove_prefix(utf8_byte_order_mark.size());
  return line;
}

std::string_view TextSource::next_block() {
  State& state = *state_;
  while (state.start == state.text.size() && state.refill()) {
  }
  return std::string_view(state.text).substr(std::exchange(state.start, state.text.size()));
}

std::string_view TextSource::head() const {
  return std::string_view(state_->text).substr(0, text_block_bytes);
}
Location TextSource::where() const { return {state_->name, state_->number}; }
std::size_t TextSource::line_number() const { return state_->number; }
bool TextSource::line_was_unfinished() const { return state_->unfinished; }
bool TextSource::gzip_was_cut_off() const {
  return state_->file && state_->file->gzip_was_cut_off();
}

void TextSource::require_whole_gzip() const {
  if (!gzip_was_cut_off()) return;
  throw bad_input(where(), "the gzip data is cut off", "copy the whole file again");
}

void TextSource::warn_of_cut_gzip(std::vector<std::string>& warnings) const {
  if (gzip_was_cut_off())
    warnings.push_back(to_string(where()) + ": the gzip data is cut off here");
}

std::string read_text(TextSource source) {
  std::string text;
  while (const auto line = source.next_line()) {
    text += *line;
    if (!source.line_was_unfinished()) text += '\n';
  }
  source.require_whole_gzip();
  return text;
}

}  // namespace shakedown

#pragma once

#include <cstring>
#include <string_view>

namespace shakedown {

// Walks JSON text without building anything. It serves where a document is too large to hold, or
// has the bare NaN and unescaped strings that profilers and Python write. Strings keep their
// escapes, and what is skipped is checked only for its quotes and brackets.
class JsonCursor {
 public:
  struct Fault {};
  // The text ends inside a value.
  struct RanOut : Fault {};
  struct Malformed : Fault {
    explicit Malformed(const char* what) : expected(what) {}
    const char* expected;
  };

  explicit JsonCursor(std::string_view text) : at_(text.data()), end_(text.data() + text.size()) {}

  std::string_view rest() const { return {at_, static_cast<std::size_t>(end_ - at_)}; }

  // The next character that is not white space.
  char peek() {
    while (at_ != end_ && static_cast<unsigned char>(*at_) <= ' ') ++at_;
    if (at_ == end_) throw RanOut{};
    return *at_;
  }

  bool take(char mark) {
    if (peek() != mark) return false;
    ++at_;
    return true;
  }

  std::string_view key() {
    if (peek() != '"') throw Malformed{"a key in quotes"};
    const std::string_view name = quoted();
    if (!take(':')) throw Malformed{"a colon"};
    return name;
  }

  // A string without its quotes; any other value as it is written.
  std::string_view value() {
    const char first = peek();
    if (first == '"') return quoted();
    const char* start = at_;
    if (first == '{' || first == '[') {
      skip_nested();
    } else {
      while (at_ != end_ && !ends_word(*at_)) ++at_;
      if (at_ == end_) throw RanOut{};
      if (at_ == start) throw Malformed{"a value"};
    }
    return {start, static_cast<std::size_t>(at_ - start)};
  }

  // Calls `visit` with each key and value of the object that comes next.
  template <typename Visit>
  void members(const Visit& visit) {
    if (!take('{')) throw Malformed{"an object"};
    while (!take('}')) {
      const std::string_view name = key();
      visit(name, value());
      if (!take(',') && peek() != '}') throw Malformed{"a comma or }"};
    }
  }

 private:
  static bool ends_word(char letter) {
    return letter == ',' || letter == '}' || letter == ']' ||
           static_cast<unsigned char>(letter) <= ' ';
  }

  std::string_view quoted() {
    const char* start = ++at_;
    while (true) {
      const auto* quote = static_cast<const char*>(std::memchr(at_, '"', rest().size()));
      if (quote == nullptr) throw RanOut{};
      at_ = quote + 1;
      const char* escapes = quote;
      while (escapes[-1] == '\\') --escapes;
      if ((quote - escapes) % 2 == 0) return {start, static_cast<std::size_t>(quote - start)};
    }
  }

  void skip_nested() {
    std::size_t depth = 0;
    while (at_ != end_) {
      const char letter = *at_;
      if (letter == '"') {
        quoted();
        continue;
      }
      ++at_;
      if (letter == '{' || letter == '[') ++depth;
      if ((letter == '}' || letter == ']') && --depth == 0) return;
    }
    throw RanOut{};
  }

  const char* at_;
  const char* end_;
};

}  // namespace shakedown

#pragma once

#include <re2/re2.h>

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/text.h"

namespace shakedown {

// What a Regex found, if anything. Its groups count from 1, and point into the text.
struct Groups {
  explicit operator bool() const { return is_found; }
  // A group that took no part is empty, and its number is 0.
  std::string_view operator[](std::size_t at) const { return groups.at(at); }
  std::string text(std::size_t at) const { return std::string((*this)[at]); }
  std::int64_t integer(std::size_t at) const { return parse_integer((*this)[at]).value_or(0); }
  double number(std::size_t at) const { return parse_finite((*this)[at]).value_or(0); }

  std::array<re2::StringPiece, 14> groups;
  bool is_found = false;
};

// A regular expression over bytes, since a log need not be valid UTF-8.
class Regex : public RE2 {
 public:
  explicit Regex(const std::string& pattern) : RE2(pattern, RE2::Latin1) {}

  bool is_in(std::string_view text) const { return PartialMatch(text, *this); }
  bool matches(std::string_view text) const { return FullMatch(text, *this); }
  Groups search(std::string_view text) const { return groups_in(text, UNANCHORED); }
  Groups full_match(std::string_view text) const { return groups_in(text, ANCHOR_BOTH); }
  // Takes a match off the start of `text`.
  bool take(std::string_view& text) const {
    re2::StringPiece rest(text);
    const bool is_found = Consume(&rest, *this);
    text = rest;
    return is_found;
  }

 private:
  Groups groups_in(std::string_view text, Anchor anchor) const {
    Groups found;
    found.is_found =
        Match(text, 0, text.size(), anchor, found.groups.data(), NumberOfCapturingGroups() + 1);
    return found;
  }
};

}  // namespace shakedown

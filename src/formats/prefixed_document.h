#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace shakedown::formats {

// Gives back a JSON document or a topology whose lines gained labels, timestamps or colour.
class PrefixedDocument {
 public:
  // Nothing unless `head` starts such a document, of a kind that has no use for the prefixes.
  // Step logs take their times from them, and DCGM and iperf3 their hosts.
  static std::optional<PrefixedDocument> starting(std::string_view head);

  // Moves `prefixed` to the end of `plain`. Unless it is the `last`, a little may stay behind.
  void move_as_plain(std::string& prefixed, bool last, std::string& plain);

 private:
  explicit PrefixedDocument(int prefixes) : prefixes_(prefixes) {}

  // As many as the first line has, so that a number of the document's own is never taken for one.
  int prefixes_;
  bool at_line_start_ = true;
};

}  // namespace shakedown::formats

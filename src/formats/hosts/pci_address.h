#pragma once

#include <re2/re2.h>

#include <string>
#include <string_view>

#include "core/text.h"

namespace shakedown::formats {

// The first address in `text`, as "0000:4a:00" however it was spelt. Empty if there is none.
inline std::string pci_address_in(std::string_view text) {
  static const RE2 address(R"(([[:xdigit:]]{4}:[[:xdigit:]]{2}:[[:xdigit:]]{2}))", RE2::Latin1);
  std::string found;
  RE2::PartialMatch(text, address, &found);
  return to_lower(found);
}

}  // namespace shakedown::formats

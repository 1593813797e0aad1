#pragma once

#include <string>
#include <vector>

#include "document/document.h"
#include "records/placement.h"

// What the report's sections have in common.
namespace shakedown::stage {

inline Series series_of(const std::string& placement) {
  return placement == baseline_name ? Series::baseline : Series::candidate;
}

// The first `most` items, and how many more there are.
inline List short_list(std::vector<std::string> items, std::size_t most) {
  if (items.size() > most) {
    const std::size_t more = items.size() - most;
    items.resize(most);
    items.push_back("and " + std::to_string(more) + " more");
  }
  return {std::move(items)};
}

}  // namespace shakedown::stage

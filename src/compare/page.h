#pragma once

#include "compare/costs.h"
#include "document/document.h"

// `caveats` are what could not be checked, and stand right after the answer.
namespace shakedown::compare {

Blocks ranking_blocks(const Ranking& ranking, const std::vector<std::string>& caveats);
Document ranking_document(const Ranking& ranking, const std::vector<std::string>& caveats);

}  // namespace shakedown::compare

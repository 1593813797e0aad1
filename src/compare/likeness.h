#pragma once

#include <string>
#include <vector>

#include "compare/offer.h"

namespace shakedown::compare {

// Throws a bad-input Error unless the two did the same work, apart from what `allowed` names.
// Hardware may change how the work is split, and with what software. Returns what else differs.
std::vector<std::string> require_like_work(const Source& one, const Source& other,
                                           const std::vector<std::string>& allowed);

}  // namespace shakedown::compare

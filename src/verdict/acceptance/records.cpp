#include "verdict/acceptance/records.h"

#include <algorithm>

#include "core/json.h"
#include "records/run_directory.h"

namespace shakedown::acceptance {

std::optional<Agreement> agreement_in(const Evidence& evidence) {
  const std::vector<Agreement> all = records_of<Agreement>(evidence);
  return all.empty() ? std::nullopt : std::optional(all.back());
}

bool has_examination(const Evidence& evidence, const std::string& stage) {
  return std::ranges::count(records_of<stage::Examination>(evidence), stage,
                            &stage::Examination::stage) > 0;
}

}  // namespace shakedown::acceptance

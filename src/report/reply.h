#pragma once

#include "options/command.h"
#include "records/evidence.h"
#include "records/verdict.h"

namespace shakedown::report {

// The answer that `verdict`, `pilot` and `demo` share: keys, summary, warnings and exit code.
Reply verdict_reply(const Evidence& evidence, const Verdict& verdict);

// Null unless that side was drilled.
Json drill_json(const Evidence& evidence, const std::string& placement);

}  // namespace shakedown::report

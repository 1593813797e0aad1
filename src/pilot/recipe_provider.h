#pragma once

#include "options/value.h"
#include "supervise/providers/options.h"

namespace shakedown::pilot {

// [supervise.provider]
supervise::ProviderOptions read_provider_table(const OptionValue& table);

}  // namespace shakedown::pilot

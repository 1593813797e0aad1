#pragma once

#include "core/fields.h"

namespace shakedown::agent {

// A TCP port that nothing on this host uses now, for a job's rendezvous.
Json find_free_port(const Json& arguments);

}  // namespace shakedown::agent

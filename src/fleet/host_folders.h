#pragma once

#include "core/json.h"
#include "fleet/all_hosts.h"

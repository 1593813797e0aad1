#pragma once

#include "fleet/agent/protocol.h"

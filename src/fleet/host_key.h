#pragma once

#include "fleet/launcher.h"

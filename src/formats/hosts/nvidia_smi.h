#pragma once

#include "formats/hosts/host_tools.h"

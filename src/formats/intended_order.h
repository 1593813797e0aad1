#pragma once

#include "formats/rank_lines.h"

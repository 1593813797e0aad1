#pragma once

#include "formats/topology/topology_file.h"
#include "text/json_text.h"

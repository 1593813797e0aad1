#pragma once

#include "formats/topology/topology_file.h"

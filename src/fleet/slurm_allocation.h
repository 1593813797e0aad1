#pragma once

#include "fleet/slurm.h"

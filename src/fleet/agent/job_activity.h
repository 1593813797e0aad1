#pragma once

#include "fleet/agent/job_processes.h"

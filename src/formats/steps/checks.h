#pragma once

#include "formats/steps/step_log_reader.h"

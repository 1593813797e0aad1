#pragma once

#include "os/progress.h"

#pragma once

#include "os/signals.h"

#pragma once

#include "os/process.h"

#pragma once

#include "os/files.h"

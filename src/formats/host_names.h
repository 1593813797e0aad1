#pragma once

#include "formats/hosts_file.h"

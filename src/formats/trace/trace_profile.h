#pragma once

#include "formats/trace/trace_reader.h"

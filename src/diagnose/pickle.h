#pragma once

#include <string_view>

#include "core/fields.h"

namespace shakedown::diagnose {

bool is_pickle(std::string_view bytes);

// Reads a pickle of plain data: numbers, text, lists, tuples and dicts. Nothing in it is executed,
// and one that names a class or a function is refused, by a bad-input Error without a place.
// The "frames" of a flight recorder's older entries, which are most of a dump, are left out.
Json read_pickle(std::string_view bytes);

}  // namespace shakedown::diagnose

#pragma once

#include <initializer_list>
#include <string_view>

#include "os/files.h"

namespace shakedown::os {

// Makes the folder if need be, and closes it to all but its owner. One that holds an entry whose
// name starts with none of `own_names` serves other ends too, and keeps its mode.
void make_private_folder(const Path& path,
                         std::initializer_list<std::string_view> own_names = {""});

}  // namespace shakedown::os

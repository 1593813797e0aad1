#pragma once

#include <string>

namespace shakedown::pilot {

// The manual's page of every table and key, in Markdown.
std::string recipe_keys_page();

}  // namespace shakedown::pilot

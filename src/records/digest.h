#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace shakedown {

// Twelve hexadecimal digits. Whoever has them can try guesses at `bytes`.
std::string short_digest(std::string_view bytes);

// A short digest in a form that is safe to store: it is mixed with the user's key, which lies
// outside every run directory. Equal digests are sealed alike within one process only.
std::string seal_digest(std::string_view digest);

// What two digests, sealed or plain, can be compared by. Nothing if another key sealed it.
std::optional<std::string> comparable_digest(std::string_view digest);

}  // namespace shakedown

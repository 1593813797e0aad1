#pragma once

#include <re2/re2.h>

#include <string_view>

// Each takes one prefix off the start of a line, and says whether there was one.
namespace shakedown::formats {

inline constexpr int most_line_prefixes = 8;

bool drop_line_timestamp(re2::StringPiece& rest);
// The labels of srun, torchrun, Open MPI, Intel MPI, kubectl, Compose, the journal and pdsh.
// Sets `host` if it is empty. With `any_word`, a name of letters alone is a label too.
bool drop_host_label(re2::StringPiece& rest, std::string_view& host, bool any_word);

}  // namespace shakedown::formats

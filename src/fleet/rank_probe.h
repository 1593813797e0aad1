#pragma once

#include <string>
#include <vector>

namespace shakedown::fleet {

// The user's mpirun, srun or torchrun line with a probe for its program: in the place of the word
// "{probe}", or else at the end, where `place` writes COMMAND. Each rank prints "shakedown-rank
// RANK of SIZE on HOST". The probe needs only /bin/sh.
std::vector<std::string> with_rank_probe(const std::vector<std::string>& launch_line);

}  // namespace shakedown::fleet

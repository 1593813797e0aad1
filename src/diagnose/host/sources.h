#pragma once

#include "diagnose/host/ranks.h"
#include "diagnose/scene.h"
#include "os/clock.h"

// What a rank, or a tool beside it, tells when it is asked. None stops or signals the rank, and
// each gives what it has at the deadline.
namespace shakedown::diagnose {

// Adds its stack, by the step clock's hook or else py-spy. The hook also gives its steps and its
// flight recorder.
void question_rank(RankView& rank, const os::Deadline& deadline);
Stack stack_by_py_spy(pid_t pid, const os::Deadline& deadline);

// `address` is "HOST:PORT".
std::optional<RasReport> ask_ras(const std::string& address, const os::Deadline& deadline);

// nvidia-smi's words if it has lost a GPU; otherwise empty.
std::string lost_gpu(const os::Deadline& deadline);

}  // namespace shakedown::diagnose

#pragma once

#include "core/host.h"
#include "launch/launcher.h"
#include "supervise/checkpoints/options.h"

namespace shakedown::supervise {

// Where the job's checkpoints are: in a folder that this machine sees, in one that only the hosts
// share, or on each host's own disk.
enum class Sharing { here, hosts, none };

// By whether the folder, or its parent, exists here.
Sharing guess_sharing(const CheckpointOptions& options, const Hosts& hosts);
// Leaves a file on one machine and looks for it on others. Nothing if it cannot be written.
std::optional<Sharing> probe_sharing(const CheckpointOptions& options,
                                     const launch::Launcher& launcher, const Hosts& hosts);

}  // namespace shakedown::supervise

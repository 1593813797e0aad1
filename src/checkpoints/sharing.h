#pragma once

#include "checkpoints/options.h"
#include "core/host.h"
#include "fleet/launcher.h"

namespace shakedown::checkpoints {

// Where the job's checkpoints are: in a folder that this machine sees, in one that only the hosts
// share, or on each host's own disk.
enum class Sharing { here, hosts, none };

// By whether the folder, or its parent, exists here.
Sharing guess_sharing(const CheckpointOptions& options, const Hosts& hosts);
// Leaves a file on one machine and looks for it on others. Nothing if it cannot be written.
std::optional<Sharing> probe_sharing(const CheckpointOptions& options,
                                     const fleet::Launcher& launcher, const Hosts& hosts);

}  // namespace shakedown::checkpoints

#pragma once

#include <map>
#include <string>
#include <vector>

#include "job/run.h"

namespace shakedown::job {

// A placement's variable with this prefix fills the placeholder that has the rest of its name.
inline const std::string own_placeholder_prefix = "SHAKEDOWN_VALUE_";

// Replaces each {name} for which `fill` gives a text, and leaves the shell's own ${NAME} alone.
// `quote` is the quotation that the shell is in at that point, if any.
using BraceFiller = std::function<std::optional<std::string>(const std::string& name, char quote)>;
std::string replace_braces(std::string_view text, const BraceFiller& fill);

// What differs from one run to the next.
struct JobSite {
  std::string scratch;
  std::string master_port;
  std::string repetition;
  // Where job_files() are, if not in `scratch`.
  std::optional<std::string> files;
};

struct JobProcess {
  std::string host;
  std::string label;
  // With its placeholders filled.
  std::string shell_line;
  Environment env;
};

// The processes that run the user's command on a placement.
std::vector<JobProcess> job_processes(const std::string& command, Per per,
                                      const Placement& placement, const JobSite& site);

// What the command needs to find in its scratch folder, by name.
std::map<std::string, std::string> job_files(const std::string& command, Per per,
                                             const Hosts& hosts);

// Where the one process of a job runs under Slurm, it is to see an allocation of just these hosts.
// `files` is the folder of job_files().
void narrow_slurm_allocation(fleet::Fleet& fleet, const Hosts& hosts, const std::string& files,
                             JobProcess& process);

}  // namespace shakedown::job

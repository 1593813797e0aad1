#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "lab/layout.h"

// What a lab is built from, in the order in which it is built.
namespace shakedown::lab {

// Names this machine, and makes /proc and /sys show its own processes and network devices.
void take_identity(const std::string& name);

// Mounts the lab's own /run, with the hosts file and `shakedown`, and makes the names resolve.
void mount_lab_files(const std::vector<LabHost>& hosts);

// Starts the host's first process, which holds its namespaces, starts commands and suffers faults.
pid_t start_host(const LabHost& host);

// The host's side of one `lab exec`, in a process of its own: runs the command that the caller
// sends, passes signals to it and reports its exit code.
int serve_session(const std::string& host, int caller);

struct RunningHost {
  LabHost host;
  // Its first process, which holds its namespaces.
  pid_t id = -1;
};

// Gives each zone a bridge with a port for the relay, and each host a cable and its addresses.
void wire_network(const LabSpec& spec, const std::vector<RunningHost>& hosts);

// `bridge_side` is any socket of the login node's. False, with errno set, if there is no such port.
bool plug_cable(const os::Descriptor& bridge_side, const std::string& port, bool is_in);

// Starts the lab's network storage beside the login node, and names it in this process's
// environment. See os/lab_storage.h.
void start_storage_server();

// Starts the process that carries frames between the zones' bridges, impaired as `spec` says.
// It stands in for netem, which many kernels lack.
pid_t start_relay(const LabSpec& spec);

}  // namespace shakedown::lab

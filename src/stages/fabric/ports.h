#pragma once

#include "stage/examination.h"
#include "stages/fabric/gauge.h"
#include "stages/fabric/host/survey.h"

// What the hosts' ports say of themselves.
namespace shakedown::fabric {

// By host. One that did not answer is left out.
using Survey = std::map<std::string, Ports>;

Survey survey_hosts(fleet::Fleet& fleet, const Hosts& hosts);
// Those that are missing from the last survey.
void report_silent_hosts(fleet::Fleet& fleet, const Hosts& hosts, const Survey& last,
                         stage::Examination& found);

// The first is the one that the hosts' names lead to. Each of the others joins interfaces of one
// name or, where names differ, of one subnet.
std::vector<Rail> tcp_rails_in(const Hosts& hosts, const Survey& survey);

// What most hosts have.
int active_rdma_ports(const Survey& survey);

// Ports that are down or slower than on most hosts. A finding needs every survey to be confirmed.
void judge_port_states(const std::vector<Survey>& surveys, stage::Examination& found);

// Links that went down, and errors that were counted, on RDMA ports and on the rails.
void judge_port_counters(const std::vector<Survey>& surveys, const std::vector<Rail>& rails,
                         stage::Examination& found);

}  // namespace shakedown::fabric

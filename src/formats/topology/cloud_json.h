#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/topology/topology_file.h"
#include "text/json_text.h"

// The replies of aws, kubectl and gcloud.
namespace shakedown::formats {

bool claims_cloud_json(std::string_view head);
// Adds a reply's hosts to `file`. The first reply sets the format, and the others must keep it.
void read_cloud_json(const JsonDocument& reply, bool is_first, TopologyFile& file);

// Google's "/cluster/rack/machine" without the machine.
std::vector<std::string> path_above_machine(std::string_view physical_host);

}  // namespace shakedown::formats

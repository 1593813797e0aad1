#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/fields.h"
#include "records/topology.h"
#include "text/text_source.h"

namespace shakedown {
struct JsonDocument;
}

namespace shakedown::formats {

// Where files name one host differently, the earliest of these gives the name.
SHAKEDOWN_ENUM(TopologyFormat, hosts_file, slurm_tree, slurm_block, kubernetes, gcp_physical_host,
               aws_instances, aws_topology, ibnetdiscover)

// What one file says of one host.
struct HostMention {
  // Its zone is the zone's name.
  SitedHost host;
  std::size_t line = 0;
  // Unlike a zone's name, the same in every account.
  std::optional<std::string> zone_id;
  // What to log in to, where the file's name for the host is only an id.
  std::optional<std::string> dns_name;
  // The cloud says that it is not running.
  bool stopped = false;
};

// One file as it stands: a host may be mentioned twice, and a page may be missing.
struct TopologyFile {
  std::string name;
  TopologyFormat format = TopologyFormat::hosts_file;
  std::vector<HostMention> mentions;
  // The line of the last reply's token for a further page.
  std::optional<std::size_t> next_page_line;
  std::vector<std::int64_t> block_sizes;
  std::vector<std::string> warnings;
};

// Strict, as a log must not be taken for a topology.
bool claims_topology(std::string_view head);
// Whatever is of no other format is read as a hosts file.
TopologyFile read_topology_file(TextSource& source);

bool claims_ibnetdiscover(std::string_view head);
void read_ibnetdiscover_topology(TextSource& source, TopologyFile& file);

// topology.conf with switches or blocks, or what `scontrol show topology` prints.
void read_slurm_topology(TextSource& source, TopologyFile& file);

// The replies of aws, kubectl and gcloud.
bool claims_cloud_json(std::string_view head);
// Adds a reply's hosts to `file`. The first reply sets the format, and the others must keep it.
void read_cloud_json(const JsonDocument& reply, bool is_first, TopologyFile& file);
// Google's "/cluster/rack/machine" without the machine.
std::vector<std::string> path_above_machine(std::string_view physical_host);

}  // namespace shakedown::formats

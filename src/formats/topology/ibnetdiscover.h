#pragma once

#include <map>

#include "formats/topology/topology_file.h"

namespace shakedown::formats {

// An InfiniBand subnet, as ibnetdiscover lists it.
struct IbSubnet {
  struct Node {
    std::string description;
    bool is_switch = false;
    // Where its own entry starts; 0 if it is only the far end of a link.
    std::size_t line = 0;

    // An adapter's, where it describes itself as "HOST DEVICE".
    std::optional<std::string> host() const;
  };
  // A node's id, such as "S-248a070300f0aab0", and one of its ports.
  using End = std::pair<std::string, int>;

  std::map<std::string, Node> nodes;
  // Each cable once, with its width and speed: "4xNDR".
  std::map<std::pair<End, End>, std::string> links;
  // Every link is listed at both of its ends.
  bool is_complete = true;
};

bool claims_ibnetdiscover(std::string_view head);
IbSubnet read_ibnetdiscover(TextSource& source);
void read_ibnetdiscover_topology(TextSource& source, TopologyFile& file);

}  // namespace shakedown::formats

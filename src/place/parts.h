#pragma once

#include "options/command.h"
#include "topology/place.h"

// What `place` reads, and what it writes.
namespace shakedown::place {

std::vector<Option> place_options();
// The TOPOLOGY files, joined with what AWS says if --aws is given.
Topology topology_from(const Arguments& arguments);
// Adds a warning where a volume had to be assumed and could change the order.
topology::PlaceRequest place_request_from(const Arguments& arguments, const Topology& tree,
                                          std::vector<std::string>& warnings);

struct WrittenFile {
  std::string path;
  std::optional<std::string> launch_line;
};
SHAKEDOWN_FIELDS(WrittenFile, path, launch_line)

// By kind, such as "mpi_hostfile".
using WrittenFiles = std::map<std::string, WrittenFile>;

// Writes the files that make a launcher keep the order, and tells how to use each.
Lines write_launch_files(const Arguments& arguments, const Topology& tree,
                         const topology::PlaceResult& result, WrittenFiles& written);

}  // namespace shakedown::place

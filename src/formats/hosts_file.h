#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "core/host.h"
#include "text/text_source.h"

namespace shakedown::formats {

// Lines of `name [slots=N] [zone=a] [address=IP]`, in rank order.
Hosts read_hosts_file(const std::string& path);

struct ListedHost {
  Host host;
  std::size_t line = 0;
  bool slots_given = false;
};
std::vector<ListedHost> read_listed_hosts(TextSource& source);

// Up to the #, and with plain spaces for those that do not break.
std::string without_comment(std::string_view line);
// Only letters, digits, dots, - and _.
bool is_plain_label(std::string_view text);
// Names reach command lines, so nothing passes that ssh or a shell would read as more.
bool can_name_a_host(const std::string& text);

// Refuses more hosts than one file may name, with an Error that has no place.
void check_host_count(std::size_t hosts);

// The names in a list of hosts, as they come: a hosts file, bare names or ranges, a rankfile, CSV
// with a `host` column, or JSON with `order` or `ranks`. The file may be empty. A name that is
// repeated for each of its ranks counts once.
std::vector<std::string> read_host_names(const std::string& path);

}  // namespace shakedown::formats

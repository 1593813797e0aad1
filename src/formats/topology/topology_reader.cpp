#include "formats/topology/topology_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "core/text.h"
#include "formats/hosts_file.h"
#include "formats/prefixed_document.h"
#include "formats/topology/same_hosts.h"

namespace shakedown::formats {
namespace {

// The pages of one reply may lie in several files, so a format's last file decides.
void refuse_missing_page(const std::vector<TopologyFile>& files) {
  std::map<TopologyFormat, const TopologyFile*> last;
  for (const TopologyFile& file : files) last[file.format] = &file;
  for (const auto& [format, file] : last) {
    if (!file->next_page_line) continue;
    throw bad_input({file->name, *file->next_page_line},
                    "a page is missing: the reply ends with a token (NextToken) for more hosts",
                    "save it again without --max-items, --max-results or --no-paginate, or give "
                    "all its pages in order");
  }
}

bool is_only_in(const SameHost& host, TopologyFormat format) {
  return host.size() == 1 && host[0].file->format == format;
}

const std::string& login_name_of(const SameHost& host) {
  const HostMention& first = *host[0].mention;
  return first.dns_name ? *first.dns_name : first.host.name;
}

template <typename Test>
void leave_out_hosts(std::vector<SameHost>& hosts, const Test& test, std::string_view why,
                     std::vector<std::string>& warnings) {
  std::vector<std::string> names;
  std::erase_if(hosts, [&](const SameHost& host) {
    if (!test(host)) return false;
    names.push_back(in_quotes(login_name_of(host)));
    return true;
  });
  if (names.empty()) return;
  warnings.push_back(
      fmt::format("left out {} {}: {}", counted(names.size(), "host"), why, list_briefly(names)));
}

void keep_listed_hosts(std::vector<SameHost>& hosts, std::vector<std::string>& warnings) {
  const auto is_unlisted = [](const SameHost& host) {
    return host[0].file->format != TopologyFormat::hosts_file;
  };
  const auto listed = std::ranges::find_if_not(hosts, is_unlisted);
  if (listed == hosts.end()) return;
  const auto unlisted = std::ranges::find_if(hosts, is_unlisted);
  const bool any_matched = std::ranges::any_of(
      hosts, [&](const SameHost& host) { return !is_unlisted(host) && host.size() > 1; });
  if (unlisted != hosts.end() && !any_matched) {
    throw bad_input(listed->front().where(),
                    fmt::format("no host of this file is in {}, which has names such as {}",
                                unlisted->front().file->name, in_quotes(login_name_of(*unlisted))),
                    "use the same names or addresses in both; on AWS, also give the reply of "
                    "describe-instances");
  }
  leave_out_hosts(hosts, is_unlisted, "that the hosts file does not list", warnings);
  std::ranges::sort(hosts, {},
                    [](const SameHost& host) { return std::pair(host[0].file, host[0].mention); });
}

// describe-instances also lists login nodes and the like, which must get no ranks.
void drop_other_instance_types(std::vector<SameHost>& hosts, std::vector<std::string>& warnings) {
  std::set<std::optional<std::string>> types;
  for (const SameHost& host : hosts) {
    if (is_only_in(host, TopologyFormat::aws_instances)) continue;
    for (const FiledMention& filed : host) types.insert(filed.mention->host.instance_type);
  }
  const auto is_other = [&](const SameHost& host) {
    return !types.empty() && is_only_in(host, TopologyFormat::aws_instances) &&
           !types.contains(host[0].mention->host.instance_type);
  };
  leave_out_hosts(hosts, is_other, "of other types that only describe-instances lists", warnings);
}

std::optional<std::string> zone_id_of(const SameHost& host) {
  for (const FiledMention& filed : host) {
    if (filed.mention->zone_id) return filed.mention->zone_id;
  }
  return std::nullopt;
}

// A cloud's word on a zone counts for more than a hosts file's.
std::optional<std::string> best_zone_of(const SameHost& host) {
  std::optional<std::string> zone = zone_id_of(host);
  for (auto filed = host.rbegin(); !zone && filed != host.rend(); ++filed) {
    zone = filed->mention->host.zone;
  }
  return zone;
}

// Each zone's id by its names, so that hosts with an id and hosts with only a name come together.
std::map<std::string, std::string> usual_zone_names(const std::vector<SameHost>& hosts,
                                                    std::vector<std::string>& warnings) {
  std::map<std::string, std::set<std::string>> meanings;
  for (const SameHost& host : hosts) {
    const std::optional<std::string> best = best_zone_of(host);
    for (const FiledMention& filed : host) {
      const std::optional<std::string>& name = filed.mention->host.zone;
      if (name && best && name != best) meanings[*name].insert(*best);
    }
  }
  std::map<std::string, std::string> usual;
  for (const auto& [name, zones] : meanings) {
    if (zones.size() == 1) {
      usual[name] = *zones.begin();
    } else {
      warnings.push_back(fmt::format("the zone name {} stands for several zones: {}",
                                     in_quotes(name), list_briefly({zones.begin(), zones.end()})));
    }
  }
  return usual;
}

SitedHost merge_mentions(const SameHost& same) {
  SitedHost host;
  host.name = login_name_of(same);
  host.zone = best_zone_of(same);
  const std::string own_name = to_lower(host.name);
  for (const FiledMention& filed : same) {
    const SitedHost& told = filed.mention->host;
    if (!host.address) host.address = told.address;
    if (!host.slots) host.slots = told.slots;
    if (!host.instance_type) host.instance_type = told.instance_type;
    if (!host.fast_domain) host.fast_domain = told.fast_domain;
    if (told.path.size() > host.path.size()) host.path = told.path;
    for (const std::string& name : filed.names) {
      const bool is_new = std::ranges::find(host.aliases, name) == host.aliases.end();
      if (is_new && name != own_name) host.aliases.push_back(name);
    }
  }
  for (const std::string& name : {host.name, host.address.value_or(host.name)}) {
    if (can_name_a_host(name)) continue;
    throw bad_input(same[0].where(), in_quotes(name) + " is not a host name or IP address",
                    "use only letters, digits, dots, - and _, and start with a letter or digit");
  }
  if (host.zone && !is_plain_label(*host.zone)) {
    throw bad_input(same[0].where(), in_quotes(*host.zone) + " is not a zone name",
                    "use only letters, digits, dots, - and _");
  }
  return host;
}

bool paths_disagree(const SameHost& same, const std::vector<std::string>& chosen) {
  return std::ranges::any_of(same, [&](const FiledMention& filed) {
    const std::vector<std::string>& path = filed.mention->host.path;
    return filed.file->format != TopologyFormat::slurm_block &&
           !std::equal(path.begin(), path.end(), chosen.begin());
  });
}

}  // namespace

std::vector<TopologyFile> read_topology_files(const std::vector<std::string>& paths) {
  std::vector<TopologyFile> files;
  for (const std::string& path : paths) {
    TextSource source = open_document(path);
    files.push_back(read_topology_file(source));
  }
  return files;
}

Topology join_topology(const std::vector<TopologyFile>& files) {
  refuse_missing_page(files);
  Topology topology;
  std::vector<std::string>& warnings = topology.warnings;
  for (const TopologyFile& file : files) {
    warnings.insert(warnings.end(), file.warnings.begin(), file.warnings.end());
  }
  std::vector<SameHost> hosts = match_same_hosts(files);
  keep_listed_hosts(hosts, warnings);
  const auto is_stopped = [](const SameHost& host) {
    return std::ranges::any_of(host, [](const auto& filed) { return filed.mention->stopped; });
  };
  leave_out_hosts(hosts, is_stopped, "not running", warnings);
  drop_other_instance_types(hosts, warnings);
  if (hosts.empty()) {
    throw bad_input({files.empty() ? "" : files[0].name}, "there are no running hosts in it",
                    "check the region and the filters that it was made with");
  }
  const std::map<std::string, std::string> zones = usual_zone_names(hosts, warnings);
  std::vector<std::string> disputed;
  for (const SameHost& same : hosts) {
    SitedHost& host = topology.hosts.emplace_back(merge_mentions(same));
    // A hosts file's label may lead to a zone's name, and that to its id.
    for (int step = 0; step < 2 && !zone_id_of(same); ++step) {
      if (host.zone && zones.contains(*host.zone)) host.zone = zones.at(*host.zone);
    }
    if (paths_disagree(same, host.path)) disputed.push_back(host.name);
  }
  if (!disputed.empty()) {
    warnings.push_back("the files give different paths, of which the longest counts, for " +
                       list_briefly(disputed));
  }
  return topology;
}

Topology read_topology(const std::vector<std::string>& paths) {
  return join_topology(read_topology_files(paths));
}

}  // namespace shakedown::formats

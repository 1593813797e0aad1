#include "formats/topology/topology_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <unordered_map>
#include <utility>

#include "core/text.h"
#include "formats/hosts_file.h"
#include "formats/prefixed_document.h"

namespace shakedown::formats {
namespace {

struct FiledMention {
  const TopologyFile* file;
  const HostMention* mention;
  // In lower case: its name, and those of its other names that no other host of its format has.
  std::vector<std::string> names;

  Location where() const { return {file->name, mention->line}; }
};

// All that is said of one host: at most one mention for each format, in the formats' order.
using SameHost = std::vector<FiledMention>;

std::vector<std::string> every_name_of(const HostMention& mention) {
  std::vector<std::string> names;
  const auto add = [&](std::string_view name) {
    std::string lower = to_lower(name);
    if (std::ranges::find(names, lower) == names.end()) names.push_back(std::move(lower));
  };
  const auto add_with_short_form = [&](const std::string& name) {
    add(name);
    const std::string_view first_label = std::string_view(name).substr(0, name.find('.'));
    if (!first_label.empty() && !parse_integer(first_label)) add(first_label);
  };
  add_with_short_form(mention.host.name);
  if (mention.dns_name) add_with_short_form(*mention.dns_name);
  if (mention.host.address) add(*mention.host.address);
  for (const std::string& alias : mention.host.aliases) add(alias);
  return names;
}

Error duplicate_mention(const FiledMention& first, const FiledMention& second) {
  const std::string& name = first.mention->host.name;
  return bad_input(second.where(),
                   fmt::format("duplicate host {}: it is already at {}{}",
                               in_quotes(second.mention->host.name), to_string(first.where()),
                               name == second.mention->host.name ? "" : ", as " + in_quotes(name)),
                   "give each host, each reply and each file once");
}

std::vector<FiledMention> filed_mentions(const std::vector<TopologyFile>& files) {
  std::vector<FiledMention> mentions;
  std::map<TopologyFormat, std::unordered_map<std::string, int>> holders;
  for (const TopologyFile& file : files) {
    for (const HostMention& mention : file.mentions) {
      mentions.push_back({&file, &mention, every_name_of(mention)});
      // A stopped instance's tag or address may have passed to its replacement.
      if (mention.stopped) mentions.back().names.resize(1);
      for (const std::string& name : mentions.back().names) ++holders[file.format][name];
    }
  }
  for (FiledMention& filed : mentions) {
    const auto is_shared = [&](const std::string& name) {
      return holders[filed.file->format][name] > 1;
    };
    filed.names.erase(std::remove_if(filed.names.begin() + 1, filed.names.end(), is_shared),
                      filed.names.end());
  }
  return mentions;
}

// Matches mentions that share a name, an id or an address. The hosts come in the order of their
// first mentions, and point into `files`. Refuses a host that one format gives twice.
std::vector<SameHost> match_same_hosts(const std::vector<TopologyFile>& files) {
  std::vector<FiledMention> mentions = filed_mentions(files);
  // A forest in which each host's root is its first mention.
  std::vector<std::size_t> earlier(mentions.size());
  std::iota(earlier.begin(), earlier.end(), std::size_t{0});
  const auto root = [&](std::size_t i) {
    while (earlier[i] != i) i = earlier[i] = earlier[earlier[i]];
    return i;
  };
  std::unordered_map<std::string, std::size_t> first_with_name;
  for (std::size_t i = 0; i < mentions.size(); ++i) {
    for (const std::string& name : mentions[i].names) {
      const std::size_t theirs = root(first_with_name.try_emplace(name, i).first->second);
      const std::size_t ours = root(i);
      earlier[std::max(ours, theirs)] = std::min(ours, theirs);
    }
  }
  std::vector<SameHost> hosts(mentions.size());
  for (std::size_t i = 0; i < mentions.size(); ++i) {
    SameHost& host = hosts[root(i)];
    const TopologyFormat format = mentions[i].file->format;
    const auto place = std::ranges::find_if(
        host, [&](const FiledMention& other) { return other.file->format >= format; });
    if (place != host.end() && place->file->format == format) {
      throw duplicate_mention(*place, mentions[i]);
    }
    host.insert(place, std::move(mentions[i]));
  }
  std::erase_if(hosts, [](const SameHost& host) { return host.empty(); });
  return hosts;
}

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
  const auto is_only_listed_there = [](const SameHost& host) {
    return host.size() == 1 && host[0].file->format == TopologyFormat::aws_instances;
  };
  std::set<std::optional<std::string>> types;
  for (const SameHost& host : hosts) {
    if (is_only_listed_there(host)) continue;
    for (const FiledMention& filed : host) types.insert(filed.mention->host.instance_type);
  }
  const auto is_other = [&](const SameHost& host) {
    return !types.empty() && is_only_listed_there(host) &&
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

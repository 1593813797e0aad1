#include "formats/topology/same_hosts.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_map>

#include "core/text.h"

namespace shakedown::formats {
namespace {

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

}  // namespace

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

}  // namespace shakedown::formats

#include "formats/topology/topology_file.h"

#include <algorithm>

#include "core/text.h"
#include "formats/hosts_file.h"
#include "text/json_text.h"

namespace shakedown::formats {
namespace {

using TopologyWords = std::vector<std::string>;

// The words of a line such as `NAME /a/b/c`, which gcloud may also print as CSV.
TopologyWords topology_words(std::string_view line) {
  const std::string text = replace_all(replace_all(without_comment(line), ",", " "), "\"", " ");
  const std::vector<std::string_view> words = split_words(text);
  return {words.begin(), words.end()};
}

bool is_gcloud_heading(const TopologyWords& words) {
  return words.size() == 2 && to_lower(words[0]) == "name" &&
         to_lower(words[1]).starts_with("physical");
}

bool gives_physical_host(const TopologyWords& words) {
  return words.size() >= 2 && words[1].starts_with('/');
}

// The first lines that say something.
std::vector<TopologyWords> opening_topology_lines(std::string_view head) {
  constexpr std::size_t enough = 200;
  std::vector<TopologyWords> lines;
  while (!head.empty() && lines.size() < enough) {
    const std::size_t end = std::min(head.find_first_of("\r\n"), head.size());
    TopologyWords words = topology_words(head.substr(0, end));
    if (!words.empty() && !is_gcloud_heading(words)) lines.push_back(std::move(words));
    head.remove_prefix(std::min(end + 1, head.size()));
  }
  return lines;
}

bool starts_with_slurm_key(const TopologyWords& words) {
  const std::string key = to_lower(words[0].substr(0, words[0].find('=')));
  return key == "switchname" || key == "blockname" || key == "blocksizes";
}

bool is_physical_host_line(const TopologyWords& words) {
  return can_name_a_host(words[0]) &&
         (words.size() == 1 ||
          (words.size() == 2 && gives_physical_host(words) && split(words[1], '/').size() >= 4));
}

bool is_hosts_file_key(const std::string& word) {
  return word.starts_with("zone=") || word.starts_with("slots=") || word.starts_with("address=");
}

void read_physical_hosts(TextSource& source, TopologyFile& file) {
  file.format = TopologyFormat::gcp_physical_host;
  while (const auto line = source.next_line()) {
    const TopologyWords words = topology_words(*line);
    if (words.empty() || is_gcloud_heading(words)) continue;
    if (words.size() > 2 || (words.size() == 2 && !gives_physical_host(words))) {
      throw bad_input(source.where(), in_quotes(*line) + " is not a name and a physical host",
                      "write `NAME /cluster/rack/host`, or the name alone if its place is unknown");
    }
    file.mentions.push_back({.host = {.name = words[0]}, .line = source.line_number()});
    if (words.size() == 2) file.mentions.back().host.path = path_above_machine(words[1]);
  }
}

void read_zoned_hosts(TextSource& source, TopologyFile& file) {
  for (const ListedHost& listed : read_listed_hosts(source)) {
    SitedHost host{.name = listed.host.name};
    host.zone = listed.host.zone;
    host.address = listed.host.address;
    if (listed.slots_given) host.slots = listed.host.slots;
    file.mentions.push_back({host, listed.line});
  }
}

void refuse_other_aws_output(const std::vector<TopologyWords>& lines, const std::string& name) {
  if (lines.empty()) return;
  const std::string& first = lines[0][0];
  const bool is_text = (first == "INSTANCES" || first == "RESERVATIONS") && lines[0].size() > 1;
  if (is_text || first == "Instances:" || first == "Reservations:" || first == "apiVersion:") {
    throw bad_input({name, 1}, "this reply was saved as text or YAML",
                    "save it again with --output json");
  }
}

}  // namespace

bool claims_topology(std::string_view head) {
  if (starts_like_json(head)) return claims_cloud_json(head);
  const std::vector<TopologyWords> lines = opening_topology_lines(head);
  if (lines.empty()) return false;
  if (starts_with_slurm_key(lines[0])) return true;
  if (std::ranges::any_of(lines, gives_physical_host)) {
    return std::ranges::all_of(lines, is_physical_host_line);
  }
  const TopologyWords& first = lines[0];
  return first.size() > 1 && std::all_of(first.begin() + 1, first.end(), is_hosts_file_key);
}

TopologyFile read_topology_file(TextSource& source) {
  TopologyFile file;
  file.name = source.where().file;
  const std::vector<TopologyWords> lines = opening_topology_lines(source.head());
  refuse_other_aws_output(lines, file.name);
  if (starts_like_json(source.head())) {
    JsonText documents(source);
    for (bool first = true; const auto document = documents.next(); first = false) {
      read_cloud_json(*document, first, file);
    }
  } else if (claims_ibnetdiscover(source.head())) {
    read_ibnetdiscover_topology(source, file);
  } else if (std::ranges::any_of(lines, starts_with_slurm_key)) {
    read_slurm_topology(source, file);
  } else if (std::ranges::any_of(lines, gives_physical_host)) {
    read_physical_hosts(source, file);
  } else {
    read_zoned_hosts(source, file);
  }
  source.require_whole_gzip();
  return file;
}

}  // namespace shakedown::formats

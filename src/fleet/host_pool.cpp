#include "fleet/host_pool.h"

#include <re2/re2.h>

#include <algorithm>
#include <iterator>
#include <set>

#include "core/text.h"
#include "fleet/slurm.h"
#include "formats/hosts_file.h"

namespace shakedown::fleet {
namespace {

const std::string lab_hosts_variable = "SHAKEDOWN_LAB_HOSTS";

// AWS's zone ids start with the region in short: "apse2" for "ap-southeast-2".
std::string short_region_name(std::string region) {
  for (const std::string_view word : {"north", "south", "east", "west", "central", "gov"}) {
    region = replace_all(region, word, word.substr(0, 1));
  }
  return replace_all(region, "-", "");
}

}  // namespace

bool inside_lab() { return os::environment_value(lab_hosts_variable).has_value(); }

std::optional<HostPool> find_host_pool(const std::optional<os::Path>& hosts_file) {
  if (hosts_file) return HostPool{formats::read_hosts_file(*hosts_file), hosts_file->string()};
  if (const auto file = os::environment_value(lab_hosts_variable)) {
    return HostPool{formats::read_hosts_file(*file), "the lab"};
  }
  const Hosts allocation = slurm_allocation_hosts();
  if (allocation.empty()) return std::nullopt;
  return HostPool{allocation, "the Slurm allocation"};
}

Hosts hosts_in_zone(const Hosts& hosts, const std::string& zone) {
  Hosts found;
  std::ranges::copy_if(hosts, std::back_inserter(found),
                       [&](const Host& host) { return host.zone == zone; });
  return found;
}

std::vector<std::string> regions_of(const std::vector<std::string>& zones) {
  static const RE2 aws_name(R"(([a-z]{2}(?:-gov)?-[a-z]+-\d+)(?:[a-z]|-[a-z]+-\d+[a-z]))");
  static const RE2 aws_id(R"(([a-z]+\d+)(?:-[a-z]+\d+)?-az\d+)");
  static const RE2 google_name(R"(([a-z]+-[a-z]+\d+)-[a-z])");
  std::vector<std::string> regions;
  std::set<std::string> seen;
  for (const std::string& zone : zones) {
    const std::string name = to_lower(zone);
    std::string region;
    const bool known = RE2::FullMatch(name, aws_name, &region) ||
                       RE2::FullMatch(name, aws_id, &region) ||
                       RE2::FullMatch(name, google_name, &region);
    if (known && seen.insert(short_region_name(region)).second) regions.push_back(region);
  }
  return regions;
}

}  // namespace shakedown::fleet

#include <fmt/format.h>
#include <re2/re2.h>

#include <set>

#include "core/json.h"
#include "core/text.h"
#include "fleet/cluster_options.h"
#include "formats/hosts_file.h"
#include "job/command.h"
#include "pilot/placeholders.h"
#include "pilot/recipe.h"

namespace shakedown::pilot {
namespace {

// `seen` holds the names that may not come again.
std::vector<HostMention> read_host_mentions(const OptionValue& list, std::set<std::string>& seen) {
  static const RE2 host_name(R"([\w\pL][^\s;=]*)");
  std::vector<HostMention> hosts;
  for (const OptionValue& item : list.items()) {
    for (const std::string& name : item.parsed(expand_host_list)) {
      if (!RE2::FullMatch(name, host_name)) {
        throw item.wrong("holds " + in_quotes(name) + ", which is not a host name",
                         R"(list the hosts like ["a1", "a2"] or ["gpu[01-16]"])");
      }
      if (!seen.insert(to_lower(name)).second) {
        throw item.wrong("names the host " + name + " a second time", "list each host once");
      }
      hosts.push_back({name, item.where()});
    }
    located(item.where(), [&] { formats::check_host_count(seen.size()); });
  }
  if (hosts.empty()) throw list.wrong("names no host", R"(list them like ["gpu[01-16]"])");
  return hosts;
}

os::Path existing_recipe_file(const OptionValue& value, const std::string& whose) {
  std::error_code ignored;
  if (std::filesystem::exists(value.path(), ignored)) return value.path();
  throw value.wrong("names " + value.path().string() + ", which does not exist",
                    "give " + whose + " path, relative to the recipe");
}

std::string text_or_integer(const OptionValue& value) {
  return value.json().is_number_integer() ? to_text(value.json()) : value.text();
}

void add_recipe_env(const std::optional<OptionValue>& table, Environment& env) {
  if (!table) return;
  for (const auto& [name, value] : table->members()) {
    check_variable_name(value, name);
    env[name] = value.json() == Json("") ? "" : text_or_integer(value);
    check_env_placeholders(value, env[name]);
  }
}

void add_declared_settings(const std::optional<OptionValue>& table, Settings& settings) {
  if (!table) return;
  // The pilot sees the warm-up and the world size for itself.
  table->allow_only({setting::global_batch, setting::gradient_accumulation,
                     setting::sequence_length, setting::precision, setting::checkpoint_policy,
                     setting::data_snapshot, setting::storage_location, setting::software});
  for (const auto& [name, value] : table->members()) {
    settings[name] = text_or_integer(value);
  }
}

}  // namespace

ClusterRecipe read_cluster_table(const OptionValue& table) {
  ClusterRecipe cluster;
  SettingList settings = fleet::settings_of(cluster);
  settings.insert(
      settings.begin(),
      {read_apart(
           "hosts",
           "A hosts file; by default the lab, the allocation, or the names in the placements"),
       {"slots", as_count(cluster.slots, 1, 4096),
        "Accelerators on each host, where the hosts' source does not say"},
       read_apart("zones", R"(Hosts by zone, as in `{ a = "gpu[01-16]", b = "gpu[17-32]" }`)"),
       read_apart("topology", "Files that give each host's zone and place")});
  read_table(settings, table);
  cluster.launcher_where = table.find("launcher").value_or(table).where();
  if (const auto file = table.find("hosts")) {
    if (file->json().is_array()) {
      throw file->wrong("names a hosts file, so it cannot be a list",
                        "list hosts under [baseline] and [candidate]");
    }
    cluster.hosts_file = existing_recipe_file(*file, "the hosts file's");
  }
  if (const auto files = table.find("topology")) {
    for (const OptionValue& file : files->items()) {
      cluster.topology_files.push_back(existing_recipe_file(file, "a topology file's").string());
    }
  }
  if (const auto zones = table.find("zones")) {
    std::set<std::string> seen;
    for (const auto& [zone, hosts] : zones->members()) {
      cluster.zones[zone] = read_host_mentions(hosts, seen);
    }
  }
  return cluster;
}

std::vector<int> read_hosts_per_zone(const OptionValue& list) {
  std::vector<int> counts;
  for (const OptionValue& item : list.items()) counts.push_back(item.count());
  if (counts.empty()) throw list.wrong("is empty", "give a count for each zone, like [8, 8]");
  return counts;
}

PlacementRecipe read_placement_table(const OptionValue& recipe, const std::string& name) {
  const OptionValue table = recipe.need(name, fmt::format("a [{}] table with its hosts", name));
  read_table({read_apart("hosts", "Names or ranges, in rank order"),
              read_apart("hosts_per_zone", "Instead of hosts, a count for each zone"),
              read_apart("order",
                         "best or given; by default given for hosts, and best for hosts_per_zone"),
              read_apart("env", "Variables for this side only"),
              read_apart("settings", "Like [settings], for this side only"),
              read_apart("image", "Like job.image, for this side only")},
             table);
  PlacementRecipe placement{.name = name};
  const std::optional<OptionValue> counts = table.find("hosts_per_zone");
  if (counts && table.find("hosts")) {
    throw counts->wrong("cannot stand beside hosts", "keep one of the two");
  }
  if (counts) {
    placement.hosts_per_zone = read_hosts_per_zone(*counts);
    placement.hosts_where = counts->where();
  } else {
    const OptionValue hosts =
        table.need("hosts", R"(hosts = ["gpu[01-16]"] or hosts_per_zone = [8, 8])");
    std::set<std::string> seen;
    placement.hosts = read_host_mentions(hosts, seen);
    placement.hosts_where = hosts.where();
  }
  const std::optional<OptionValue> order = table.find("order");
  placement.keeps_order = order ? order->choice({"best", "given"}) == "given" : !counts;
  add_declared_settings(recipe.find("settings"), placement.settings);
  add_declared_settings(table.find("settings"), placement.settings);
  for (const OptionValue& source : {recipe.need("job", "a [job] table"), table}) {
    add_recipe_env(source.find("env"), placement.env);
    if (const auto image = source.find("image")) placement.image = {image->path(), image->where()};
  }
  for (const auto& [own, value] : read_own_placeholders(recipe)) {
    placement.env.emplace(job::own_placeholder_prefix + own, value);
  }
  return placement;
}

}  // namespace shakedown::pilot

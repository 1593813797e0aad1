#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "collective/spec.h"
#include "core/error.h"
#include "core/json.h"
#include "drill/options.h"
#include "fleet/cluster_options.h"
#include "job/run.h"
#include "records/policy.h"
#include "records/preflight.h"
#include "stage/context.h"
#include "stages/traffic/traffic.h"
#include "supervise/options.h"
#include "topology/job_shape.h"

namespace shakedown::pilot {

// What a recipe says, checked for all that needs no other file. A Location is for the errors that
// only the hosts can show.

struct HostMention {
  std::string name;
  Location where;
};

struct ClusterRecipe : fleet::LauncherOptions {
  std::vector<std::string> topology_files;
  std::optional<os::Path> hosts_file;
  // These two overrule what the source of the hosts says.
  std::optional<int> slots;
  std::map<std::string, std::vector<HostMention>> zones;
};

struct ImageFile {
  os::Path path;
  Location where;
};

struct PlacementRecipe {
  std::string name;
  // Exactly one of the two is filled.
  std::vector<HostMention> hosts;
  std::vector<int> hosts_per_zone;
  Location hosts_where;
  // The hosts stay in the order given, even where another is better.
  bool keeps_order = false;
  // These three include what the recipe says of both sides.
  Environment env;
  Settings settings;
  std::optional<ImageFile> image;
};

struct TransportRecipe {
  // Before the job, one host a zone tries to reach the others.
  bool zone_try = true;
  // A short NCCL program for that try, and how long it may take.
  std::optional<std::string> try_command;
  Seconds try_limit{120};
  bool socket_control = false;
};

struct JobRecipe {
  job::JobSpec spec;
  Location where;
  // For all of the job's runs together.
  std::optional<Seconds> budget;
  // The user means the job to save into a folder that exists.
  bool overwrite = false;
  // The user's guess, for estimates only.
  std::optional<Seconds> expected_step;
  topology::JobShape shape;
  // Of the traces that the recipe names.
  std::optional<JobProfile> profile;
};

struct CostRecipe {
  Tariff tariff;
  std::vector<traffic::PeerRule> peers;
};

// An acceptance makes its recipe from flags, so its messages must not speak of a pilot or a key.
SHAKEDOWN_ENUM(Purpose, pilot, acceptance)

struct Recipe {
  Purpose purpose = Purpose::pilot;
  std::string file;
  // The keys and values as written, secrets included.
  Json values;
  ClusterRecipe cluster;
  std::optional<PlacementRecipe> baseline;
  PlacementRecipe candidate;
  stage::Options stages;
  JobRecipe job;
  TransportRecipe transport;
  Policy policy;
  std::optional<drill::DrillOptions> drill;
  supervise::Options supervise;
  CostRecipe cost;
  std::optional<Decision> decision;
};

Recipe read_recipe(const std::string& file);
// `file` names the text in errors, and its folder is where relative paths start.
Recipe parse_recipe(const std::string& file, std::string_view text);
// For a command that gives no verdict, and so needs neither a baseline nor a target.
Recipe parse_recipe_without_target(const std::string& file, std::string_view text);

// The readers of its larger tables. `recipe` is the whole document.
ClusterRecipe read_cluster_table(const OptionValue& cluster);
PlacementRecipe read_placement_table(const OptionValue& recipe, const std::string& name);
std::vector<int> read_hosts_per_zone(const OptionValue& counts);
JobRecipe read_job_table(const OptionValue& job, const Environment& own_placeholders);

}  // namespace shakedown::pilot

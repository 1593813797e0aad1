#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cloud/capacity.h"
#include "core/host.h"

namespace shakedown::cloud {

struct LaunchWish {
  std::string reservation;
  std::string image;
  std::string subnet;
  std::vector<std::string> security_groups;
  // By default, all that the reservation holds.
  std::optional<int> count;
  std::optional<std::string> key_name;
  std::optional<std::string> instance_profile;
  std::optional<std::string> placement_group;
  // By default the reservation's id, so that launching again starts nothing more.
  std::optional<std::string> client_token;
  // On each instance. By default, all that TCP needs for its full rate.
  std::optional<int> most_addresses;
};

// The run-instances request, once the wish has been checked against what AWS says.
Json prepare_launch(const AwsOptions& aws, const LaunchWish& wish);
void rehearse_launch(const AwsOptions& aws, const Json& request);

struct Launched {
  std::vector<std::string> instance_ids;
  Hosts hosts;
};

Launched launch_instances(const AwsOptions& aws, const Json& request);

}  // namespace shakedown::cloud

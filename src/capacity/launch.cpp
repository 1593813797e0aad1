#include <fmt/format.h>

#include "capacity/commands.h"
#include "cloud/aws.h"
#include "cloud/instances.h"
#include "core/host_line.h"
#include "core/json.h"
#include "core/text.h"
#include "os/files.h"

namespace shakedown::capacity {
namespace {

cloud::LaunchWish launch_wish_from(const Arguments& arguments) {
  cloud::LaunchWish wish{.reservation = arguments.text("RESERVATION"),
                         .image = arguments.text("--image"),
                         .subnet = arguments.text("--subnet"),
                         .security_groups = arguments.list("--security-group"),
                         .key_name = arguments.find("--key-name"),
                         .instance_profile = arguments.find("--instance-profile"),
                         .placement_group = arguments.find("--placement-group"),
                         .client_token = arguments.find("--client-token")};
  if (arguments.has("--count")) wish.count = arguments.integer("--count", 1, 100000);
  if (arguments.has("--addresses")) wish.most_addresses = arguments.integer("--addresses", 1, 32);
  if (wish.client_token && wish.client_token->size() > 64) {
    throw bad_input({"--client-token"}, "is too long", "give at most 64 characters");
  }
  return wish;
}

struct InstanceLaunch {
  bool dry_run = false;
  // In EC2's own terms.
  Json request;
  Sometimes<std::vector<std::string>> instances;
  Sometimes<Hosts> hosts;
};
SHAKEDOWN_FIELDS(InstanceLaunch, dry_run, request, instances, hosts)

Answer<InstanceLaunch> answer_capacity_launch(const Arguments& arguments) {
  const cloud::AwsOptions aws = cloud::aws_options_from(arguments);
  const Json request = cloud::prepare_launch(aws, launch_wish_from(arguments));
  if (arguments.has("--dry-run")) {
    cloud::rehearse_launch(aws, request);
    return {{.dry_run = true, .request = request},
            {Lines{{to_text(request, 2), "Dry run: AWS would allow this. Nothing was launched."}}}};
  }
  const auto [ids, hosts] = cloud::launch_instances(aws, request);
  Lines hosts_file;
  for (const Host& host : hosts) hosts_file.items.push_back(hosts_file_line(host));
  if (const auto path = arguments.find("--out"))
    os::write_file_atomically(*path, hosts_file.text());
  const std::string next =
      fmt::format("  shakedown place --aws --instance-ids {}{}{}", join(ids, ","),
                  aws.region ? " --region " + shell_quote(*aws.region) : "",
                  aws.profile ? " --profile " + shell_quote(*aws.profile) : "");
  return {{false, request, ids, hosts}, {hosts_file, Lines{{"Once they run, order them:", next}}}};
}

}  // namespace

Command capacity_launch_command() {
  return {
      .name = "capacity launch",
      .summary = "Launch instances with EFA into a Capacity Block or a reservation",
      .example =
          "capacity launch cr-0123 --image ami-0123 --subnet subnet-0123 "
          "--security-group sg-0123 --out hosts.txt",
      .options = cloud::with_aws_options(
          {{.name = "RESERVATION", .help = "Its id", .required = true},
           {"--image", "AMI", "The machine image", "", true},
           {"--subnet", "ID", "In the reservation's zone", "", true},
           {"--security-group", "IDS", "For EFA, open to and from itself", "", true},
           {"--count", "N", "By default, all that the reservation holds"},
           {"--addresses", "N", "The most on each instance; fewer save the subnet's, and slow TCP"},
           {"--key-name", "NAME", "The ssh key pair"},
           {"--instance-profile", "NAME", "The instances' IAM profile"},
           {"--placement-group", "NAME", "A cluster placement group, but not for a block"},
           {"--client-token", "TEXT", "A new one launches anew; the same one never twice"},
           {"--out", "FILE", "Write a hosts file"},
           {"--dry-run", "", "Print the request, and have AWS check it"}}),
      .answer = answer_capacity_launch};
}

}  // namespace shakedown::capacity

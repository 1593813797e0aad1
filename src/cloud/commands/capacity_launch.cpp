#include <fmt/format.h>

#include "cloud/aws_options.h"
#include "cloud/commands.h"
#include "cloud/instances.h"
#include "core/host_line.h"
#include "core/json.h"
#include "core/text.h"
#include "os/files.h"

namespace shakedown::cloud {
namespace {

LaunchWish launch_wish_from(const Arguments& arguments) {
  LaunchWish wish;
  wish.reservation = arguments.text("RESERVATION");
  wish.image = arguments.text("--image");
  wish.subnet = arguments.text("--subnet");
  wish.security_groups = arguments.list("--security-group");
  if (arguments.has("--count"))
    wish.count = static_cast<int>(arguments.integer("--count", 1, 100000));
  wish.key_name = arguments.find("--key-name");
  wish.instance_profile = arguments.find("--instance-profile");
  wish.placement_group = arguments.find("--placement-group");
  wish.client_token = arguments.find("--client-token");
  if (wish.client_token && wish.client_token->size() > 64) {
    throw bad_input({"--client-token"}, "is too long", "give at most 64 characters");
  }
  return wish;
}

Reply answer_capacity_launch(const Arguments& arguments) {
  const AwsOptions aws = aws_options_from(arguments);
  const Json request = prepare_launch(aws, launch_wish_from(arguments));
  Reply reply{.json = {{"dry_run", arguments.has("--dry-run")}, {"request", request}}};
  if (arguments.has("--dry-run")) {
    rehearse_launch(aws, request);
    reply.text = to_text(request, 2) + "\nDry run: AWS would allow this. Nothing was launched.\n";
    return reply;
  }
  const Launched launched = launch_instances(aws, request);
  reply.json["instances"] = launched.instance_ids;
  reply.json["hosts"] = launched.hosts;
  std::string lines;
  for (const Host& host : launched.hosts) lines += hosts_file_line(host) + "\n";
  if (arguments.has("--out")) os::write_file_atomically(arguments.text("--out"), lines);
  reply.text = fmt::format(
      "{}\nOnce they run, order them:\n  shakedown place --aws --instance-ids {}{}{}\n", lines,
      join(launched.instance_ids, ","), aws.region ? " --region " + shell_quote(*aws.region) : "",
      aws.profile ? " --profile " + shell_quote(*aws.profile) : "");
  return reply;
}

}  // namespace

Command capacity_launch_command() {
  return {.name = "capacity launch",
          .summary = "Launch instances with EFA into a Capacity Block or a reservation",
          .example =
              "capacity launch cr-0123 --image ami-0123 --subnet subnet-0123 "
              "--security-group sg-0123 --out hosts.txt",
          .options = with_aws_options(
              {{.name = "RESERVATION", .help = "Its id", .required = true},
               {"--image", "AMI", "The machine image", "", true},
               {"--subnet", "ID", "In the reservation's zone", "", true},
               {"--security-group", "IDS", "For EFA, open to and from itself", "", true},
               {"--count", "N", "By default, all that the reservation holds"},
               {"--key-name", "NAME", "The ssh key pair"},
               {"--instance-profile", "NAME", "The instances' IAM profile"},
               {"--placement-group", "NAME", "A cluster placement group, but not for a block"},
               {"--client-token", "TEXT", "A new one launches anew; the same one never twice"},
               {"--out", "FILE", "Write a hosts file"},
               {"--dry-run", "", "Print the request, and have AWS check it"}}),
          .answer = answer_capacity_launch};
}

}  // namespace shakedown::cloud

#include "place/files.h"

#include <filesystem>
#include <set>

#include "cloud/aws_options.h"
#include "cloud/live_topology.h"
#include "core/json.h"
#include "core/text.h"
#include "formats/topology/topology_reader.h"
#include "os/files.h"
#include "topology/writers.h"

namespace shakedown::place {
namespace {

std::vector<Option> live_topology_options() {
  std::vector<Option> options = {
      {.name = "--instance-ids", .value = "ID", .help = "Only these instances", .many = true},
      {.name = "--placement-group",
       .value = "NAME",
       .help = "Only the instances of this placement group",
       .many = true}};
  return cloud::with_aws_options(options);
}

// Split at white space too, as "$(aws ... --output text)" gives them.
std::vector<std::string> typed_instance_ids(const Arguments& arguments) {
  std::vector<std::string> ids;
  std::set<std::string> seen;
  for (const std::string& value : arguments.list("--instance-ids")) {
    for (const std::string_view id : split_words(value)) {
      if (!id.starts_with("i-")) {
        throw bad_input({"--instance-ids"}, in_quotes(id) + " is not an instance id",
                        "give ids such as i-0123456789abcdef0, or the names in a hosts file");
      }
      if (!seen.emplace(id).second) {
        throw bad_input({"--instance-ids"}, "duplicate instance " + in_quotes(id),
                        "give each id once");
      }
      ids.emplace_back(id);
    }
  }
  if (ids.empty() && arguments.has("--instance-ids")) {
    throw bad_input({"--instance-ids"}, "the list is empty", "give at least one id");
  }
  return ids;
}

void refuse_to_overwrite_topology(const Arguments& arguments, const std::string& path) {
  for (const std::string& input : arguments.all("TOPOLOGY")) {
    std::error_code missing;
    if (!std::filesystem::equivalent(input, path, missing)) continue;
    throw bad_input({"--out"}, "this would overwrite the input " + input, "choose another folder");
  }
}

}  // namespace

std::vector<Option> place_file_options() {
  std::vector<Option> options = {
      {"--out", "DIR", "Write the files for mpirun, srun and torchrun, and the rank map"},
      {"--aws", "", "Ask AWS for the topology, through the aws command"}};
  for (const Option& option : live_topology_options()) options.push_back(option);
  return options;
}

Topology topology_from(const Arguments& arguments) {
  std::vector<formats::TopologyFile> files =
      formats::read_topology_files(arguments.all("TOPOLOGY"));
  if (arguments.has("--aws")) {
    const cloud::InstanceChoice choice{typed_instance_ids(arguments),
                                       arguments.all("--placement-group")};
    for (formats::TopologyFile& file :
         cloud::fetch_topology(cloud::aws_options_from(arguments), choice)) {
      files.push_back(std::move(file));
    }
    return formats::join_topology(files);
  }
  for (const Option& option : live_topology_options()) {
    if (!arguments.has(option.name)) continue;
    throw bad_input({option.name}, "it goes with --aws", "add --aws, or leave it out");
  }
  if (files.empty()) {
    throw bad_input({"TOPOLOGY"}, "no topology is given", "name a file, or ask AWS with --aws");
  }
  return formats::join_topology(files);
}

void write_launch_files(const Arguments& arguments, const Topology& tree,
                        const topology::PlaceResult& result, Reply& reply) {
  if (!arguments.has("--out")) return;
  if (arguments.text("--out").empty()) throw bad_input({"--out"}, "it is empty", "name a folder");
  reply.json["files"] = Json::object();
  if (reply.exit != ExitCode::done) {
    reply.text += "No files were written.\n";
    return;
  }
  // The launch lines then work from any directory.
  const std::string folder = std::filesystem::absolute(arguments.text("--out")).lexically_normal();
  const std::vector<topology::LaunchFile> files = topology::launch_files(tree, result, folder);
  for (const topology::LaunchFile& file : files) refuse_to_overwrite_topology(arguments, file.path);
  reply.text += "\nWritten to " + folder + ", each with the line that uses it:\n";
  for (const topology::LaunchFile& file : files) {
    os::write_file_atomically(file.path, file.content);
    const bool has_line = !file.launch_line.empty();
    reply.json["files"][file.kind] = {{"path", file.path},
                                      {"launch_line", has_line ? Json(file.launch_line) : Json()}};
    reply.text += "  " + os::Path(file.path).filename().string() + "\n";
    if (has_line) reply.text += "    " + file.launch_line + "\n";
  }
}

}  // namespace shakedown::place
